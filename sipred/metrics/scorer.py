"""One interface for metrics, predictors and losses."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from sipred.core.audiogram import Audiogram
from sipred.core.errors import concerning
from sipred.core.listener import Listener
from sipred.dsp.batch import Batch, full_precision
from sipred.dsp.trial import Trial


class Scorer(nn.Module):
    """From a batch to a value for each item. A subclass sets ``name`` and implements ``score``."""

    name: str
    unit = ""
    best = 1.0  # The top of its scale.
    is_differentiable = True
    needs_reference = True
    minimum_s = 0.5

    def forward(self, batch: Batch) -> Tensor:
        """``(batch,)`` values. Each item is cut to its own length first, so padding and neighbours change nothing."""
        with full_precision(batch.signal):
            trials = batch.trials
            for index, trial in enumerate(trials):
                with concerning(f"Item {index}"):
                    self.check(trial)
            self.prepare(trials)
            return torch.stack([self.score(*item) for item in zip(trials, batch.listeners, strict=True)])

    def check(self, trial: Trial) -> None:
        trial.check(self.minimum_s, with_reference=self.needs_reference)

    def prepare(self, trials: Sequence[Trial]) -> None:
        """Do ahead whatever is quicker for many trials at once."""

    def score(self, trial: Trial, listener: Listener) -> Tensor:
        """One trial's value, as a scalar tensor."""
        raise NotImplementedError

    def details(self, trial: Trial, listener: Listener, value: float) -> dict[str, Any]:
        """Whatever else a result can tell."""
        return {}


class BetterEar(Scorer):
    """An index of one ear. With two, the higher value counts; a silent ear scores 0."""

    def score(self, trial: Trial, listener: Listener) -> Tensor:
        ears = trial.distinct_ears(listener)
        values = [0 * ear.signal.samples.sum() if ear.signal.is_silent else self.score_ear(ear, a) for ear, a in ears]
        return torch.stack(values).amax()

    def score_ear(self, ear: Trial, audiogram: Audiogram) -> Tensor:
        raise NotImplementedError
