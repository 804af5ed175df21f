"""What each degree of hearing loss does to frequency and temporal resolution."""

from dataclasses import astuple, dataclass

import numpy as np

from sipred.core.audiogram import Audiogram


@dataclass(frozen=True)
class Resolution:
    """Filter widths are multiples of the normal ERB."""

    broadening: float
    band_count: float
    smearing_lower: float
    smearing_upper: float
    time_constant_s: float


# Zhou et al. 2025, Tables 1 and 2; the smearing is MSBG's.
NORMAL = Resolution(1.0, 36, 1.0, 1.0, 0.0022)
MILD = Resolution(1.5, 36, 1.6, 1.1, 0.0034)
MODERATE = Resolution(2.0, 28, 2.4, 1.6, 0.0050)
SEVERE = Resolution(3.0, 19, 4.0, 2.0, 0.0094)
_CLASSES = (NORMAL, MILD, MODERATE, SEVERE)
_BOUNDARIES_DB_HL = (15, 35, 56)
_MIDDLES_DB_HL = (5, 25, 45.5, 66)
_HIGH_FREQUENCIES_HZ = (2000, 3000, 4000, 6000, 8000)


def stepped_resolution(audiogram: Audiogram) -> Resolution:
    """MSBG's classes, by the mean of the thresholds measured from 2 to 8 kHz."""
    measured = [hz for hz in audiogram.frequencies_hz if 2000 <= hz <= 8000]
    return _CLASSES[np.searchsorted(_BOUNDARIES_DB_HL, audiogram.at(measured or _HIGH_FREQUENCIES_HZ).mean())]


def smooth_resolution(audiogram: Audiogram) -> Resolution:
    """Each class's values at its middle, and straight lines between."""
    loss = audiogram.at(_HIGH_FREQUENCIES_HZ).mean()
    return Resolution(
        *(float(np.interp(loss, _MIDDLES_DB_HL, column)) for column in np.array([*map(astuple, _CLASSES)]).T)
    )
