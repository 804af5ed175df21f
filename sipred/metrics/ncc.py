"""The STM-ViT's correlation matrix by itself, as an index."""

import torch
from torch import Tensor

from sipred.core.listener import Listener
from sipred.dsp.constants import as_tensor
from sipred.dsp.segments import segments, speech_shares
from sipred.dsp.trial import Trial
from sipred.features.modulation import Layout, stm_features
from sipred.metrics.scorer import Scorer


class Ncc(Scorer):
    """The mean correlation over all modulation filters, in the better ear. The reference is set to 65 dB SPL."""

    name = "ncc"

    def score(self, trial: Trial, listener: Listener) -> Tensor:
        values = torch.stack(
            [
                torch.stack(
                    [stm_features(*ear, Layout())[1].mean() for ear in part.trial.distinct_ears(listener)]
                ).amax()
                for part in segments(trial)
            ]
        )
        return values @ as_tensor(speech_shares(trial), values)
