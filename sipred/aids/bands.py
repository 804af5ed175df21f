"""The frame of a multiband aid: band levels in, band gains out, at any sample rate and with 8 ms of delay."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from sipred.dsp.constants import constant
from sipred.dsp.filters import fast_length
from sipred.dsp.maths import FLOOR_PA2, amplitude, level_db_spl, power
from sipred.dsp.streams import Framing, SpectralStream

HOP_S = 0.004
_TOP_HZ = 8000


def band_stream(centres_hz: np.ndarray, gains_db: Callable[[Tensor], Tensor], rate_hz: int) -> SpectralStream:
    """``gains_db`` maps ``(row, frame, band)`` levels in dB SPL to gains of the same shape."""
    hop = round(HOP_S * rate_hz)
    framing = Framing(fast_length(4 * hop), hop)
    design = (tuple(centres_hz), framing, rate_hz)

    def change(spectra: Tensor) -> Tensor:
        levels = level_db_spl(power(spectra, 0.0) @ _band_weights(*design, like=spectra).T + FLOOR_PA2)
        return spectra * amplitude(gains_db(levels) @ _band_weights(*design, like=spectra))

    return SpectralStream(framing, change)


@constant
def _band_weights(centres_hz: tuple[float, ...], framing: Framing, rate_hz: int) -> np.ndarray:
    """``(band, bin)`` triangles that add up to 1, fading out below 100 Hz and above 8 kHz."""
    knots = (0, min(centres_hz[0], 100) - 1, *centres_hz, _TOP_HZ + 1, 1.25 * _TOP_HZ)
    shapes = np.pad(np.pad(np.eye(len(centres_hz)), ((0, 0), (1, 1)), "edge"), ((0, 0), (1, 1)))
    return np.stack([np.interp(framing.frequencies_hz(rate_hz), knots, shape) for shape in shapes])
