"""Sample-rate conversion with gradients."""

import math

import numpy as np
import torch
from torch import Tensor

from sipred.dsp.constants import constant
from sipred.dsp.filters import fast_length, frames

_TRANSITION = 0.03  # The share of the lower Nyquist frequency over which the gain falls to zero.
_GUARD = 512  # Samples at the lower rate, by which that filter's ringing has died away.


@constant
def _lowpass(bins: int, gain: float) -> np.ndarray:
    return gain * np.sin(np.pi / 2 * (np.linspace(1, 0, bins) / _TRANSITION).clip(max=1)) ** 2


def resample(x: Tensor, from_hz: int, to_hz: int) -> Tensor:
    """Band-limited resampling of the last axis by the exact ratio, without delay."""
    if from_hz == to_hz:
        return x
    common = math.gcd(from_hz, to_hz)
    down, up = from_hz // common, to_hz // common
    # Lengths are counted in periods: `down` samples in, `up` samples out.
    guard = -(-_GUARD // min(down, up))
    size = fast_length(16 * guard)
    hop = size - 2 * guard
    bins = size * min(down, up) // 2 + 1
    spectra = torch.fft.rfft(frames(x, size * down, hop * down, before=guard * down))[..., :bins]
    blocks = torch.fft.irfft(spectra * _lowpass(bins, up / down, like=x), size * up)
    return blocks[..., guard * up : (guard + hop) * up].flatten(-2)[..., : -(-x.shape[-1] * up // down)]
