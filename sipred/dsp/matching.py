"""Giving one sound another's long-term spectrum."""

from dataclasses import replace

import numpy as np
import torch

from sipred.dsp.constants import constant
from sipred.dsp.filterbank import erb_hz
from sipred.dsp.filters import convolve, frames, periodic_hann
from sipred.dsp.maths import FLOOR_PA2, power
from sipred.dsp.trial import Audio

_FRAME = 512
_EMPTY = 1e-6  # Of the strongest band's power. What is weaker is not raised all the way.


@constant
def _smoothing(rate_hz: int) -> np.ndarray:
    """Over about two auditory filters, so that harmonics and formants are left alone."""
    hz = np.fft.rfftfreq(_FRAME, 1 / rate_hz)
    weights = np.exp(-(((hz[:, None] - hz) / (1.5 * erb_hz(hz))) ** 2))
    return weights / weights.sum(0)


def with_spectrum_of(model: Audio, audio: Audio) -> Audio:
    """``audio`` through a linear-phase equaliser. Both have one channel, and the same rate."""
    window, smoothing = periodic_hann(_FRAME, like=audio.samples), _smoothing(audio.rate_hz, like=audio.samples)
    wanted, present = (
        power(torch.fft.rfft(frames(one.samples[0], _FRAME, _FRAME // 2) * window), FLOOR_PA2).mean(0) @ smoothing
        for one in (model, audio)
    )
    taps = torch.fft.irfft((wanted / (present + _EMPTY * present.max())).sqrt()).roll(_FRAME // 2) * window
    return replace(audio, samples=convolve(audio.samples, taps[1:]))
