"""One small, causal aid for every audiogram: a network that adjusts a prescription's gains, band by band."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from sipred.aids.aid import Aid
from sipred.aids.bands import HOP_S, band_stream
from sipred.aids.prescriptions import nal_curve_db
from sipred.core.audiogram import Audiogram
from sipred.core.config import Config
from sipred.dsp.constants import as_tensor
from sipred.dsp.filterbank import erb_spaced_hz
from sipred.dsp.stored import Stored
from sipred.dsp.streams import FallingPeak, RunningMean, Stream

_CENTRES_HZ = erb_spaced_hz(150, 7500, np.linspace(0, 1, 20))
_SMOOTHING_S = (0.012, 0.06)
_PEAK_FALL_DB_PER_S, _FLOOR_RISE_DB_PER_S = 12.0, 8.0
_QUIETEST_DB_SPL = 0.0
_INPUTS = 12


class CausalAidConfig(Config):
    """The ``[model]`` of a causal aid.

    Attributes:
        prescription: The gains that an untrained network gives.
        reach_db: How far from them it may go.
    """

    width: int = Field(default=24, ge=1, le=512)
    prescription: Literal["nal-rp", "none"] = "nal-rp"
    reach_db: float = Field(default=20.0, gt=0, le=60)


class CausalAid(Aid, Stored):
    """Every band runs the same layers, on its own levels and on a summary of all the bands'. The delay is 8 ms."""

    kind = "causal-aid"
    config_class = CausalAidConfig

    def __init__(self, config: CausalAidConfig) -> None:
        super().__init__(config)
        width, bands = config.width, len(_CENTRES_HZ)
        self.band_embedding = nn.Parameter(0.3 * torch.randn(bands, width))
        self.own = nn.Linear(_INPUTS, width)
        self.across = nn.Parameter(torch.eye(bands).roll(1, 0) / 2 + torch.eye(bands).roll(-1, 0) / 2)
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.SiLU(), nn.Linear(width, 1))
        for parameter in self.head[-1].parameters():
            nn.init.zeros_(parameter)

    def adjustment_db(self, inputs: Tensor) -> Tensor:
        """From ``(row, frame, band, input)`` to ``(row, frame, band)``."""
        own = nn.functional.silu(self.own(inputs.to(self.across)) + self.band_embedding)
        joined = torch.cat([own, self.across @ own, own.mean(2, keepdim=True).expand_as(own)], -1)
        return self.config.reach_db * torch.tanh(self.head(joined)[..., 0].to(inputs))

    def stream(self, audiograms: Sequence[Audiogram], rate_hz: int) -> Stream:
        loss_db = np.stack([ear.at(_CENTRES_HZ) for ear in audiograms])[..., None]
        prescribed_db = np.stack([nal_curve_db(ear, _CENTRES_HZ, profound=True) for ear in audiograms])[..., None]
        fixed = np.stack([loss_db, prescribed_db * (self.config.prescription != "none")])
        means = [RunningMean(seconds / HOP_S) for seconds in _SMOOTHING_S]
        peak, floor = FallingPeak(_PEAK_FALL_DB_PER_S * HOP_S), FallingPeak(_FLOOR_RISE_DB_PER_S * HOP_S)

        def gains_db(levels: Tensor) -> Tensor:
            loss, prescribed = as_tensor(fixed, levels)
            now = levels.mT.clamp_min(_QUIETEST_DB_SPL)
            quick, slow = (mean(now) for mean in means)
            top, bottom = peak(quick), -floor(-slow)
            overall = top.amax(1, keepdim=True)
            contrasts = [now - quick, quick - slow, (quick - top) / 2, (quick - bottom) / 2, (top - bottom - 20) / 2]
            settings = [
                top - 55,
                overall - 65,
                top - overall,
                top + prescribed - loss - 20,
                quick + prescribed - loss,
                loss - 45,
            ]
            inputs = [*(x / 6 for x in contrasts), *(x / 15 for x in settings), (prescribed - 15) / 15]
            return prescribed.mT + self.adjustment_db(torch.stack(torch.broadcast_tensors(*inputs), -1).transpose(1, 2))

        return band_stream(_CENTRES_HZ, gains_db, rate_hz)
