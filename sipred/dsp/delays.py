"""Finding and removing delays."""

from typing import Any

import torch
from torch import Tensor

from sipred.dsp.filters import fast_length, frames


@torch.no_grad()
def find_delay(signal: Tensor, reference: Tensor) -> int:
    """Samples by which ``signal`` lags ``reference``, at any distance and either polarity; both ``(channel, time)``."""
    size = fast_length(signal.shape[-1] + reference.shape[-1])
    heard, clean = (torch.fft.rfft(x - x.mean(-1, keepdim=True), size) for x in (signal, reference))
    strength = torch.fft.irfft(heard * clean.conj(), size).abs_().sum(0)
    peak = int(strength.argmax())
    return peak if peak < signal.shape[-1] else peak - size


@torch.no_grad()
def find_band_delays(signal: Tensor, reference: Tensor, limit: int, oversampling: int = 1) -> list[int]:
    """For each row of ``(band, time)``, the delay within ``limit`` samples at which the two correlate best."""
    size = fast_length(min(12 * limit, signal.shape[-1] + 2 * limit))
    hop = size - 2 * limit
    heard, clean = torch.fft.rfft(frames(signal, size, hop, before=limit)), torch.fft.rfft(frames(reference, hop, hop), size)
    strength = torch.fft.irfft(torch.linalg.vecdot(clean, heard, dim=-2), size * oversampling)
    return ((strength[..., : 2 * limit * oversampling].argmax(-1) + oversampling // 2) // oversampling - limit).tolist()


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
        return advance(gradient, [-count for count in ctx.samples]), None


def advance(x: Tensor, samples: list[int]) -> Tensor:
    """Move each row of ``(band, time)`` earlier by its own count, filling with zeros."""
    return _Advance.apply(x, samples)
