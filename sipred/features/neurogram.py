"""Neurograms: the auditory nerve's firing by characteristic frequency and time."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.core.fibres import Fibres
from sipred.dsp.constants import as_tensor
from sipred.dsp.filters import smooth
from sipred.ear.cochlea import PLAN
from sipred.ear.nerve import RATE_HZ, Periphery

PERIPHERY = Periphery(tuple(np.geomspace(250, 8000, 30)))  # Hines and Harte 2012
Timing = Literal["mean-rate", "fine-timing"]
HOPS: dict[Timing, int] = {"mean-rate": 128, "fine-timing": 3}  # 6.4 ms and 150 us; windows are two hops long.
_HAMMING = 0.08
_BLOCK = math.lcm(*HOPS.values(), PLAN.block - PLAN.past)  # Cuts fall between frames, and between the cochlea's blocks.
_PIECE, _RUN_IN = 32 * _BLOCK, 5 * _BLOCK  # 9.8 s, and 1.5 s for the synapses to adapt as they had.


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


def neurograms(
    samples_pa: Tensor, audiogram: Audiogram, fibres: Fibres, *, by_type: bool, spike_seed: int | None = None
) -> dict[Timing, Tensor]:
    """Of both timings. A long sound is taken in pieces, as the rates behind it need 25 MB a second."""
    parts: dict[Timing, list[Tensor]] = {timing: [] for timing in HOPS}
    for start in range(0, len(samples_pa), _PIECE):
        lead = min(start, _RUN_IN)
        piece = samples_pa[start - lead : start + _PIECE + _BLOCK]
        seed = None if spike_seed is None else spike_seed + start
        activity = nerve_activity(piece, audiogram, fibres, by_type=by_type, spike_seed=seed)
        for timing, hop in HOPS.items():
            parts[timing].append(activity.neurogram(timing)[..., lead // hop : (lead + _PIECE) // hop])
    return {timing: torch.cat(pieces, -1) for timing, pieces in parts.items()}
