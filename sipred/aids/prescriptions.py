"""Gain rules: NAL-R, NAL-RP and Plack2004."""

import numpy as np
from torch import Tensor

from sipred.core.audiogram import Audiogram, interpolate_on_log_frequency
from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.filters import design_fir

# Byrne and Dillon 1986; Byrne et al. 1990, 1991.
NAL_FREQUENCIES_HZ = (250, 500, 1000, 1500, 2000, 3000, 4000, 6000)
_NAL_OFFSETS_DB = np.array([-17, -8, 1, 1, -1, -2, -2, -2])
_PROFOUND_AT_2_KHZ_DB_HL = (95, 100, 105, 110, 115, 120)
_PROFOUND_CORRECTIONS_DB = np.array(
    [
        [4, 3, 0, -1, -2, -2, -2, -2],
        [6, 4, 0, -2, -3, -3, -3, -3],
        [8, 5, 0, -3, -5, -5, -5, -5],
        [11, 7, 0, -3, -6, -6, -6, -6],
        [13, 8, 0, -4, -8, -8, -8, -8],
        [15, 9, 0, -5, -9, -9, -9, -9],
    ]
)
# The 80-phon contour minus 80, as openMHA's Plack2004 rule tabulates it.
_CONTOUR_HZ = (100, 200, 300, 400, 600, 1000, 1600, 2000, 3000, 4000, 5000, 7000, 9000, 10_000, 16_000)
_CONTOUR_DB = (12, 5, 2, 1, 0, 0, 2, 0, -2, -1, 4, 10, 13, 13, 5)


def nal_gains_db(audiogram: Audiogram, *, severe: bool = False, profound: bool = False) -> np.ndarray:
    """Insertion gains at ``NAL_FREQUENCIES_HZ``: NAL-R, or NAL-RP with both its corrections. No loss, no gain."""
    loss = audiogram.at(NAL_FREQUENCIES_HZ)
    average = audiogram.at((500, 1000, 2000)).mean()
    gains = 0.31 * loss + 0.15 * average + _NAL_OFFSETS_DB
    if severe:
        gains += 0.2 * max(average - 60, 0)
    if profound:
        at_2_khz = loss[NAL_FREQUENCIES_HZ.index(2000)]
        gains += [np.interp(at_2_khz, _PROFOUND_AT_2_KHZ_DB_HL, row, left=0) for row in _PROFOUND_CORRECTIONS_DB.T]
    return gains.clip(0) * (loss.max() > 0)


def nal_curve_db(audiogram: Audiogram, frequencies_hz: np.ndarray, *, profound: bool = False) -> np.ndarray:
    """NAL-R or NAL-RP at any frequency, falling to no gain at 50 Hz and 10 kHz."""
    gains = nal_gains_db(audiogram, severe=profound, profound=profound)
    return interpolate_on_log_frequency(frequencies_hz, (50, *NAL_FREQUENCIES_HZ, 10_000), (0, *gains, 0))


@constant
def nal_filter(audiogram: Audiogram, rate_hz: int, profound: bool) -> np.ndarray:
    """The prescription as a linear-phase filter of 16 ms."""
    window = np.kaiser(2 * round(0.008 * rate_hz) + 1, 3)
    return design_fir(lambda hz: 10 ** (nal_curve_db(audiogram, hz, profound=profound) / 20), window, rate_hz)


def plack_gain_db(level_db_spl: Tensor, audiogram: Audiogram, centres_hz: np.ndarray) -> Tensor:
    """The Plack2004 rule for ``(..., band, time)`` levels: up to 40 dB of gain, compressed away at a ratio of 62/22."""
    full_gain = as_tensor(audiogram.at(centres_hz).clip(0, 40)[:, None], level_db_spl)
    knee = as_tensor(25 + interpolate_on_log_frequency(centres_hz, _CONTOUR_HZ, _CONTOUR_DB)[:, None], level_db_spl)
    return (full_gain - (level_db_spl - knee).relu() * (40 / 62)).relu()
