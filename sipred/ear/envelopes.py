"""The predictor's ear: band envelopes after MSBG's stages and the temporal low-pass, continuous in the audiogram."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.core.sound import REFERENCE_PA
from sipred.dsp.constants import constant
from sipred.dsp.filterbank import Subbands, erb_hz, erb_spaced_hz
from sipred.dsp.filters import convolve, smooth
from sipred.dsp.maths import level_db_spl, power
from sipred.dsp.trial import Audio, shared, shared_briefly
from sipred.ear.msbg import ear_filter, lowpass_envelope, recruitment_gain
from sipred.ear.severity import Resolution, smooth_resolution
from sipred.ear.smearing import smear

RATE_HZ = 16_000
FRAME_RATE_HZ = 250
ROWS = 36
_LOW_HZ, _HIGH_HZ = 100, 7000  # What any recording at 16 kHz or more holds.
_ENVELOPE_RATE_HZ = 2 * FRAME_RATE_HZ
_PLANS = {  # By the highest centre frequency that each serves.
    500: Subbands(step=16, block=8192, past=512, future=512),
    1900: Subbands(step=8, block=4096, past=256, future=256, folds=2),
    math.inf: Subbands(step=4, block=2048, past=128, future=128, folds=2),
}


def _positions(resolution: Resolution) -> np.ndarray:
    """Along the ERB scale. They count down from the top, so that they slide smoothly as the count changes."""
    return 1 - np.arange(math.ceil(resolution.band_count))[::-1] / (resolution.band_count - 1)


@lru_cache(maxsize=256)
def centres_hz(resolution: Resolution) -> np.ndarray:
    return erb_spaced_hz(_LOW_HZ, _HIGH_HZ, _positions(resolution))


@constant
def _filters(resolution: Resolution, top_hz: float) -> np.ndarray:
    """Zero-phase gammatones with MSBG's cut of the low tail, scaled to give the mean of the rectified band."""
    bottom_hz = max((limit for limit in _PLANS if limit < top_hz), default=0)
    centres = centres_hz(resolution)
    centres = centres[(bottom_hz < centres) & (centres <= top_hz), None, None]
    hz = _PLANS[top_hz].frequencies_hz(RATE_HZ)
    gammatone = (1 + ((hz - centres) / (1.019 * resolution.broadening * erb_hz(centres))) ** 2) ** -2
    return (4 / np.pi * gammatone * hz**2 / (hz**2 + (0.2 * centres) ** 2)).astype(complex)


@constant
def _to_rows(resolution: Resolution) -> np.ndarray:
    positions = _positions(resolution)
    return np.stack([np.interp(np.linspace(0, 1, ROWS), positions, band) for band in np.eye(len(positions))], 1)


@shared
def _at_cochlea(audio: Audio) -> Tensor:
    samples = audio.at_rate(RATE_HZ).samples[0]
    return convolve(samples, ear_filter(RATE_HZ, False, like=samples))


@shared_briefly
def _band_envelopes(audio: Audio, resolution: Resolution) -> Tensor:
    x = smear(_at_cochlea(audio), resolution.smearing_lower, resolution.smearing_upper, rate_hz=RATE_HZ)
    groups = []
    for top_hz, plan in _PLANS.items():
        magnitude = plan.join(power(plan.filter(plan.analyse(x), _filters(resolution, top_hz, like=x))), len(x)).sqrt()
        factor = RATE_HZ // plan.step // _ENVELOPE_RATE_HZ
        groups.append(smooth(magnitude, 2 * factor, factor))
    return torch.cat(groups)


def heard_envelopes_db(
    audio: Audio, audiogram: Audiogram, *, is_reference: bool = False, gain: Tensor | float = 1.0
) -> Tensor:
    """``(row, frame)`` levels above threshold for one channel, with the listener's 19 to 36 bands spread on 36 rows.

    A reference gets the listener's resolution but not their raised thresholds, which could hide it altogether.
    """
    resolution = smooth_resolution(audiogram)
    envelopes = gain * _band_envelopes(audio, resolution)
    if not is_reference:
        envelopes = envelopes * recruitment_gain(smooth(envelopes, 6, 1), audiogram, centres_hz(resolution))
    blurred = lowpass_envelope(envelopes, resolution.time_constant_s, rate_hz=_ENVELOPE_RATE_HZ)
    levels = level_db_spl(blurred.square() + REFERENCE_PA**2)  # Nothing is heard below 0 dB.
    return _to_rows(resolution, like=levels) @ smooth(levels, 4, 2)
