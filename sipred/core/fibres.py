"""How many auditory-nerve fibres of each type a listener has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sipred.core.audiogram import FREQUENCY_RANGE_HZ, interpolate_on_log_frequency
from sipred.core.errors import SipredError

FIBRE_TYPES = ("high", "medium", "low")
MAX_FIBRES = 100
Count = float | Mapping[float, float]


@dataclass(frozen=True, init=False)
class Fibres:
    """Fibres per inner hair cell, by spontaneous rate: ``Fibres(high=7, medium=0, low=0)``.

    A count is a number, or numbers by characteristic frequency in Hz. ``normal`` is the healthy ear that the counts
    are set against, as (high, medium, low); the default is that of Verhulst et al. 2018.
    """

    counts: tuple[tuple[tuple[float, float], ...], ...]
    normal: tuple[float, float, float]

    def __init__(
        self, *, high: Count = 13, medium: Count = 3, low: Count = 3, normal: tuple[float, float, float] = (13, 3, 3)
    ) -> None:
        object.__setattr__(self, "counts", tuple(map(_points, FIBRE_TYPES, (high, medium, low))))
        object.__setattr__(self, "normal", tuple(map(float, normal)))

    def at(self, frequencies_hz: Any) -> np.ndarray:
        """``(type, frequency)`` counts, in the order of ``FIBRE_TYPES``."""
        return np.stack([interpolate_on_log_frequency(frequencies_hz, *np.array(points).T) for points in self.counts])

    @property
    def healthy(self) -> "Fibres":
        high, medium, low = self.normal
        return Fibres(high=high, medium=medium, low=low, normal=self.normal)


def _points(kind: str, count: Any) -> tuple[tuple[float, float], ...]:
    try:
        pairs = count.items() if isinstance(count, Mapping) else [(1000, count)]
        points = tuple(sorted((float(hz), float(number)) for hz, number in pairs))
    except (TypeError, ValueError, OverflowError):
        points = ()
    low, high = FREQUENCY_RANGE_HZ
    if not points or not all(low <= hz <= high and 0 <= number <= MAX_FIBRES for hz, number in points):
        raise SipredError(f"{kind} is {count!r}; give 0 to {MAX_FIBRES} fibres, or such counts by frequency in Hz.")
    return points


FIBRE_PROFILES = {
    # Drakopoulos and Verhulst 2023 name theirs high,medium,low.
    "13,3,3": Fibres(),
    "13,0,0": Fibres(medium=0, low=0),
    "7,0,0": Fibres(high=7, medium=0, low=0),
    # Cheema and Puria 2025, Table 2: the percentage of low- and medium-rate fibres lost.
    **{f"cnd{20 * n}": Fibres(high=12, medium=5 - n, low=5 - n, normal=(12, 5, 5)) for n in range(6)},
    "cnd100h20": Fibres(high=10, medium=0, low=0, normal=(12, 5, 5)),
}
