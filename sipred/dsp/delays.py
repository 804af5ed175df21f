"""Finding and removing delays."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sipred.dsp.filters import fast_length, frames

_BLOCK = 4096


@torch.no_grad()
def find_delay(signal: Tensor, reference: Tensor) -> int:
    """Samples by which ``signal`` lags ``reference``, at any distance and either polarity; both ``(channel, time)``."""
    # Blocks, and an FFT across them, give the whole cross-correlation in a third of the time of one long FFT.
    heard_count, clean_count = (-(-x.shape[-1] // _BLOCK) for x in (signal, reference))
    count = fast_length(heard_count + clean_count)
    heard = frames(signal - signal.mean(-1, keepdim=True), 2 * _BLOCK, _BLOCK, before=_BLOCK, count=heard_count + 1)
    clean = frames(reference - reference.mean(-1, keepdim=True), _BLOCK, _BLOCK)
    heard, clean = (torch.fft.fft(torch.fft.rfft(x, 2 * _BLOCK).mT, count) for x in (heard, clean))
    strength = torch.fft.irfft(torch.fft.ifft(heard * clean.conj()).mT)[..., :_BLOCK].abs().sum(0)
    block, offset = divmod(int(strength.argmax()), _BLOCK)
    return ((block if block <= heard_count else block - count) - 1) * _BLOCK + offset


@torch.no_grad()
def find_band_delays(signal: Tensor, reference: Tensor, limit: int, oversampling: int) -> np.ndarray:
    """For each row of ``(band, time)``, the delay within ``limit`` samples at which the two correlate best.

    The result is in samples, in steps of ``1 / oversampling``.
    """
    size = 2 ** (min(6 * limit, signal.shape[-1] + 2 * limit)).bit_length()
    hop = size - 2 * limit
    heard = torch.fft.rfft(frames(signal, size, hop, before=limit))
    clean = torch.fft.rfft(frames(reference, hop, hop), size)
    strength = torch.fft.irfft(torch.linalg.vecdot(clean, heard, dim=-2), size * oversampling)
    return strength[..., : 2 * limit * oversampling].argmax(-1).cpu().numpy() / oversampling - limit


class _Advance(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, samples: list[int]) -> Tensor:
        ctx.samples = samples
        moved = torch.zeros_like(x)
        for source, target, count in zip(x, moved, samples, strict=True):
            kept = max(len(source) - abs(count), 0)
            target[max(-count, 0) :][:kept] = source[max(count, 0) :][:kept]
        return moved

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Advance.apply(gradient, [-count for count in ctx.samples]), None


def advance(x: Tensor, samples: np.ndarray) -> Tensor:
    """Move each row of ``(band, time)`` earlier by its own count, rounded, filling with zeros."""
    return _Advance.apply(x, samples.round().astype(int).tolist())
