"""One ear's hearing thresholds, and the published ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sipred.core.errors import SipredError

FREQUENCY_RANGE_HZ = (50, 20_000)
THRESHOLD_RANGE_DB_HL = (-20, 130)
CLARITY_FREQUENCIES_HZ = (250, 500, 1000, 2000, 3000, 4000, 6000, 8000)


@dataclass(frozen=True, init=False)
class Audiogram:
    """Thresholds in dB HL by frequency in Hz: ``Audiogram({500: 25, 4000: 60})``. ``None`` marks an untested one."""

    frequencies_hz: tuple[float, ...]
    thresholds_db_hl: tuple[float, ...]

    def __init__(self, thresholds: Mapping[Any, Any]) -> None:
        points = sorted(_checked(hz, db_hl) for hz, db_hl in thresholds.items() if db_hl is not None)
        if not points:
            raise SipredError("the audiogram has no thresholds; give at least one, such as 1000:35.")
        object.__setattr__(self, "frequencies_hz", tuple(hz for hz, _ in points))
        object.__setattr__(self, "thresholds_db_hl", tuple(db_hl for _, db_hl in points))

    @classmethod
    def from_lists(cls, frequencies_hz: Any, thresholds_db_hl: Any) -> "Audiogram":
        if len(frequencies_hz) != len(thresholds_db_hl):
            raise SipredError(f"there are {len(frequencies_hz)} frequencies but {len(thresholds_db_hl)} thresholds.")
        if len(set(frequencies_hz)) != len(frequencies_hz):
            raise SipredError(f"a frequency is given twice in {[float(hz) for hz in frequencies_hz]}.")
        return cls(dict(zip(frequencies_hz, thresholds_db_hl, strict=True)))

    @classmethod
    def of(cls, value: Any) -> "Audiogram":
        """Accept our audiogram, pyclarity's, or a mapping of thresholds."""
        if isinstance(value, cls):
            return value
        if isinstance(value, Mapping):
            return cls(value)
        if hasattr(value, "frequencies") and hasattr(value, "levels"):
            return cls.from_lists(value.frequencies, value.levels)
        raise SipredError(f"{value!r:.60} is not an audiogram; give thresholds by frequency, such as {{1000: 35}}.")

    def at(self, frequencies_hz: Sequence[float] | np.ndarray) -> np.ndarray:
        """Thresholds interpolated on log frequency, and held beyond the tested range."""
        return interpolate_on_log_frequency(frequencies_hz, self.frequencies_hz, self.thresholds_db_hl)

    def shifted(self, change_db: float | np.ndarray) -> "Audiogram":
        """With more loss at each of its frequencies, kept within the measurable range."""
        return self.from_lists(
            self.frequencies_hz, np.add(self.thresholds_db_hl, change_db).clip(*THRESHOLD_RANGE_DB_HL)
        )

    @property
    def average_db_hl(self) -> float:
        """The pure-tone average at 0.5, 1, 2 and 4 kHz."""
        return float(self.at((500, 1000, 2000, 4000)).mean())


def interpolate_on_log_frequency(at_hz: Any, known_hz: Any, values: Any) -> np.ndarray:
    return np.interp(np.log(np.maximum(at_hz, 1e-3)), np.log(known_hz), values)


def _checked(frequency: Any, threshold: Any) -> tuple[float, float]:
    try:
        hz, db_hl = float(frequency), float(threshold)
    except (TypeError, ValueError, OverflowError):
        raise SipredError(f"{frequency!r}: {threshold!r} is not a frequency in Hz with a threshold in dB HL.") from None
    low, high = FREQUENCY_RANGE_HZ
    if not low <= hz <= high:
        raise SipredError(f"the frequency {hz:g} is outside {low} to {high} Hz; give Hz, not kHz.")
    low, high = THRESHOLD_RANGE_DB_HL
    if not low <= db_hl <= high:
        raise SipredError(
            f"the threshold {db_hl:g} at {hz:g} Hz is outside {low} to {high} dB HL; leave an untested frequency out."
        )
    return hz, db_hl


def _slope(loss_at_8_khz_db: float) -> Audiogram:
    """Verhulst et al. 2018: outer-hair-cell loss that grows evenly along the cochlea above 1 kHz."""
    hz = np.array([250, 500, 1000, 1500, 2000, 3000, 4000, 6000, 8000, 12_000])
    place = np.log((hz + 140.6) / 1142.05).clip(0) / np.log(8133.75 / 1142.05)
    return Audiogram.from_lists(hz, (loss_at_8_khz_db * place).round(2))


_BISGAARD_HZ = (250, 375, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000)
_BISGAARD = {  # Bisgaard et al. 2010
    "N1": (10, 10, 10, 10, 10, 10, 15, 20, 30, 40),
    "N2": (20, 20, 20, 22.5, 25, 30, 35, 40, 45, 50),
    "N3": (35, 35, 35, 35, 40, 45, 50, 55, 60, 65),
    "N4": (55, 55, 55, 55, 55, 60, 65, 70, 75, 80),
    "N5": (65, 67.5, 70, 72.5, 75, 80, 80, 80, 80, 80),
    "N6": (75, 77.5, 80, 82.5, 85, 90, 90, 95, 100, 100),
    "N7": (90, 92.5, 95, 100, 105, 105, 105, 105, 105, 105),
    "S1": (10, 10, 10, 10, 10, 10, 15, 30, 55, 70),
    "S2": (20, 20, 20, 22.5, 25, 35, 55, 75, 95, 95),
    "S3": (30, 30, 35, 47.5, 60, 70, 75, 80, 80, 85),
}
NORMAL = Audiogram(dict.fromkeys(CLARITY_FREQUENCIES_HZ, 0))
STAND_INS = {  # What CPC3's baseline uses for each severity grade.
    "Mild": Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, (10, 15, 19, 25, 28, 31, 35, 38)),
    "Moderate": Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, (20, 20, 25, 35, 40, 45, 50, 55)),
    "Moderately severe": Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, (19, 28, 40, 52, 56, 58, 58, 63)),
}
STANDARD_AUDIOGRAMS = {
    "NH": NORMAL,
    **{name: Audiogram.from_lists(_BISGAARD_HZ, levels) for name, levels in _BISGAARD.items()},
    **STAND_INS,
    "Slope25": _slope(25),
    "Slope35": _slope(35),
    "Flat35": NORMAL.shifted(35),
    # Cheema and Puria 2025, Table 1
    "Sloping": Audiogram({125: 0, 250: 0, 500: 10, 1000: 20, 2000: 23, 4000: 45, 8000: 75}),
}
