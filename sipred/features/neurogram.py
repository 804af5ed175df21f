"""Neurograms: the auditory nerve's firing by characteristic frequency and time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.core.fibres import Fibres
from sipred.dsp.constants import as_tensor
from sipred.dsp.filters import smooth
from sipred.ear.nerve import RATE_HZ, Periphery

PERIPHERY = Periphery(tuple(np.geomspace(250, 8000, 30)))  # Hines and Harte 2012
Timing = Literal["mean-rate", "fine-timing"]
HOPS: dict[Timing, int] = {"mean-rate": 128, "fine-timing": 3}  # 6.4 ms and 150 us; windows are two hops long.
_HAMMING = 0.08


@dataclass(frozen=True)
class NerveActivity:
    """``(type, cf, time)`` spikes a second at 20 kHz, of all the fibres of each type, or of all types as one."""

    rates: Tensor

    def neurogram(self, timing: Timing = "mean-rate") -> Tensor:
        """``(type, cf, frame)``."""
        hop = HOPS[timing]
        frames = smooth(self.rates.flatten(0, 1), 2 * hop, hop, -0.5, _HAMMING)
        return frames[:, 1 : max(self.rates.shape[-1] // hop, 2)].unflatten(0, self.rates.shape[:2])


def nerve_activity(
    samples_pa: Tensor,
    audiogram: Audiogram,
    fibres: Fibres,
    *,
    by_type: bool = False,
    spike_seed: int | None = None,
    periphery: Periphery = PERIPHERY,
) -> NerveActivity:
    """For ``(time,)`` pascals at 20 kHz: expected rates or, given a seed, Poisson spikes drawn from them."""
    if by_type:
        rates = periphery.fibre_rates(samples_pa[None], [audiogram])[:, 0]
        rates = (rates * as_tensor(periphery.counts([fibres])[:, 0], rates)).contiguous()
    else:
        rates = periphery.response(samples_pa[None], [audiogram], [fibres]).contiguous()
    if spike_seed is not None:
        rates = RATE_HZ * torch.poisson(rates.detach() / RATE_HZ, torch.Generator(rates.device).manual_seed(spike_seed))
    return NerveActivity(rates)
