"""The auditory nerve's response to sound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.core.errors import SipredError
from sipred.core.fibres import Fibres
from sipred.dsp.constants import as_tensor
from sipred.dsp.recurrence import LANES
from sipred.ear.cochlea import bundle_displacement_nm, greenwood_cfs_hz
from sipred.ear.hair_cell import RATE_HZ, firing_rates, receptor_potential_mv, resting_rates

__all__ = ["RATE_HZ", "Periphery"]
_CF_RANGE_HZ = (80, 16_000)


@dataclass(frozen=True)
class Periphery:
    """Middle ear, cochlea, inner hair cells and three types of fibre, at any characteristic frequencies.

    Its methods take ``(row, time)`` pascals at 20 kHz, and an audiogram and fibres for each row.
    """

    cfs_hz: tuple[float, ...] = greenwood_cfs_hz(21)

    def __post_init__(self) -> None:
        object.__setattr__(self, "cfs_hz", tuple(map(float, self.cfs_hz)))
        low, high = _CF_RANGE_HZ
        if not self.cfs_hz or not all(low <= cf <= high for cf in self.cfs_hz):
            raise SipredError(f"Characteristic frequencies must be from {low} to {high} Hz, not {self.cfs_hz!r:.80}.")

    @classmethod
    def greenwood(cls, count: int) -> "Periphery":
        """Evenly spaced along the cochlea, from 113 Hz to 12 kHz."""
        return cls(greenwood_cfs_hz(count))

    def portions(self) -> Iterator["Periphery"]:
        """Parts small enough to keep memory low, each filling the kernels' lanes."""
        for first in range(0, len(self.cfs_hz), LANES):
            yield Periphery(self.cfs_hz[first : first + LANES])

    def fibre_rates(self, samples_pa: Tensor, audiograms: Sequence[Audiogram]) -> Tensor:
        """``(type, row, cf, time)`` spikes a second of one fibre of each type: high, medium, low."""
        parts = [
            firing_rates(receptor_potential_mv(bundle_displacement_nm(samples_pa, audiograms, part.cfs_hz)))
            for part in self.portions()
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 2)

    def counts(self, fibres: Sequence[Fibres]) -> np.ndarray:
        """``(type, row, cf, 1)``."""
        return np.stack([one.at(self.cfs_hz) for one in fibres], 1)[..., None]

    def response(self, samples_pa: Tensor, audiograms: Sequence[Audiogram], fibres: Sequence[Fibres]) -> Tensor:
        """``(row, cf, time)`` spikes a second, summed over each hair cell's fibres."""
        parts = []
        for part in self.portions():
            # Time comes first in the kernels' memory, so the sum is quickest in that order.
            rates = part.fibre_rates(samples_pa, audiograms).movedim(-1, 0)
            parts.append((rates * as_tensor(part.counts(fibres)[..., 0], rates)).sum(1).movedim(0, -1))
        return torch.cat(parts, 1)

    def population(self, samples_pa: Tensor, audiograms: Sequence[Audiogram], fibres: Sequence[Fibres]) -> Tensor:
        """``(row, time)``: the response summed over all CFs (Drakopoulos and Verhulst 2023, eq. 3)."""
        return torch.stack([part.response(samples_pa, audiograms, fibres).sum(1) for part in self.portions()]).sum(0)

    def resting_response(self, fibres: Sequence[Fibres]) -> np.ndarray:
        """``(row, cf, 1)``: the response in silence."""
        return np.tensordot(resting_rates(), self.counts(fibres), 1)
