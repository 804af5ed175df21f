"""Reduced frequency selectivity, imposed on a waveform (Baer and Moore 1993)."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from sipred.dsp.constants import constant
from sipred.dsp.filters import fast_length, frames, overlap_add
from sipred.dsp.maths import power

_HOP_S = 64 / 44_100  # Frames are four hops long, and padded to eight.
_FRAMES_AT_ONCE = 512


def _excitation(lower: float, upper: float, bins: int, spacing_hz: float, reach: int) -> np.ndarray:
    """``(centre, bin)`` rounded-exponential filters whose sides are ``lower`` and ``upper`` times as wide as normal."""
    centres = spacing_hz * np.arange(bins)[:, None]
    offsets = spacing_hz * np.arange(reach) - centres
    erbs = 1 + 0.00437 * centres
    distance = 4 * np.abs(offsets) / (24.7 * erbs * np.where(offsets < 0, lower, upper))
    weights = (1 + distance) * np.exp(-distance)
    weights[0, 1:] = 0
    return weights / (erbs * (lower + upper) / 2)


@lru_cache
def _normal_inverse(bins: int, spacing_hz: float) -> np.ndarray:
    # The filters run on past the last bin, which keeps the inverse tame at the top.
    return np.linalg.pinv(_excitation(1, 1, bins, spacing_hz, 3 * bins // 2))[:bins]


@constant
def _smearing_matrix(lower: float, upper: float, bins: int, spacing_hz: float) -> np.ndarray:
    """Maps a power spectrum to the one that excites a normal ear as the first excites the broadened one."""
    matrix = _normal_inverse(bins, spacing_hz) @ _excitation(lower, upper, bins, spacing_hz, bins)
    return np.pad(np.where(np.abs(matrix) > 1e-12, matrix, 0), (0, 1)).T


@constant
def _window(size: int) -> np.ndarray:
    return np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2 / np.sqrt(1.5)


def smear(x: Tensor, lower: float, upper: float, *, rate_hz: int) -> Tensor:
    """Smear the short-time spectrum of ``(time,)`` pascals, keeping its phase."""
    if lower == upper == 1:  # A normal ear.
        return x
    hop = fast_length(round(_HOP_S * rate_hz))
    window = _window(4 * hop, like=x)
    matrix = _smearing_matrix(lower, upper, 4 * hop, rate_hz / (8 * hop), like=x)
    played = []
    every_frame = frames(x, 4 * hop, hop, before=3 * hop, count=-(-len(x) // hop) + 3)
    for some in every_frame.split(_FRAMES_AT_ONCE if x.device.type == "cpu" else len(every_frame)):
        spectra = torch.fft.rfft(some * window, 8 * hop)
        original = power(spectra, 1e-14)
        # The matrix has negative entries, so a weak bin can come out below zero.
        gain = ((original @ matrix).abs() / original + 1e-12).sqrt()
        played.append(torch.fft.irfft(spectra * gain, 8 * hop)[:, : 4 * hop] * window)
    return overlap_add(torch.cat(played), hop)[3 * hop : 3 * hop + len(x)]
