"""Linear filters along the last axis, each in time proportional to the signal's length."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sipred.dsp.constants import as_tensor, constant

_CHUNK = 32


def fast_length(length: int) -> int:
    """The next length that is a power of two times 8, 9, 10, 12, 14 or 15, where FFTs are quick."""
    unit = 2 ** max(length.bit_length() - 4, 0)
    return next(factor * unit for factor in (8, 9, 10, 12, 14, 15, 16) if factor * unit >= length)


def fit_length(x: Tensor, length: int, start: int = 0) -> Tensor:
    """``length`` samples from ``start``, with zeros wherever that lies outside ``x``."""
    first, last = max(start, 0), min(start + length, x.shape[-1])
    if last <= first:
        return pad(x[..., :0], (0, length))
    inside = x[..., first:last]
    return inside if last - first == length else pad(inside, (first - start, start + length - last))


class _Frames(torch.autograd.Function):
    """``unfold``, whose own backward pass is slow."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, size: int, hop: int) -> Tensor:
        ctx.hop = hop
        return x.unfold(-1, size, hop)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return overlap_add(gradient, ctx.hop), None, None


def frames(x: Tensor, size: int, hop: int, *, before: int = 0, count: int | None = None) -> Tensor:
    """``(..., frame, size)``, the first starting ``before`` samples early; by default, one for each hop of ``x``."""
    count = -(-x.shape[-1] // hop) if count is None else count
    return _Frames.apply(fit_length(x, (count - 1) * hop + size, -before), size, hop)


class _OverlapAdd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, hop: int) -> Tensor:
        count, size = x.shape[-2:]
        ctx.size, ctx.hop = size, hop
        total = x.new_zeros(*x.shape[:-2], count + (size - 1) // hop, hop)
        for index, part in enumerate(x.split(hop, -1)):
            total[..., index : index + count, : part.shape[-1]] += part
        return total.flatten(-2)[..., : (count - 1) * hop + size]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.unfold(-1, ctx.size, ctx.hop), None


def overlap_add(x: Tensor, hop: int) -> Tensor:
    return _OverlapAdd.apply(x, hop)


def convolve(x: Tensor, taps: Tensor, *, delay: int | None = None) -> Tensor:
    """FIR filtering by overlap-save, with ``delay`` samples removed: by default, that of a linear-phase filter."""
    order, length = taps.shape[-1] - 1, x.shape[-1]
    delay = order // 2 if delay is None else delay
    size = min(2 ** (6 * order + 512).bit_length(), fast_length(length + order))
    spectra = torch.fft.rfft(frames(x, size, size - order, before=order - delay))
    blocks = torch.fft.irfft(spectra * torch.fft.rfft(taps, size)[..., None, :], size)
    return blocks[..., order:].flatten(-2)[..., :length]


def design_fir(gain: Callable[[np.ndarray], np.ndarray], window: np.ndarray, rate_hz: float) -> np.ndarray:
    """The linear-phase filter, as long as ``window`` (an odd length), whose gain by frequency is near ``gain``."""
    size = 2 ** (8 * len(window)).bit_length()
    response = np.fft.irfft(gain(np.fft.rfftfreq(size, 1 / rate_hz)))
    return np.roll(response, len(window) // 2)[: len(window)] * window


@constant
def periodic_hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1]


def hann(width: float) -> np.ndarray:
    """A Hann window whose zeros are ``width`` samples apart, with an odd length and a sum of 1."""
    half = math.ceil(width / 2) - 1
    window = np.cos(np.pi * np.arange(-half, half + 1) / width) ** 2
    return window / window.sum()


def smooth(x: Tensor, width: float, hop: int, offsets: np.ndarray | float = 0.0, pedestal: float = 0.0) -> Tensor:
    """Averages of ``(band, time)`` under a Hann window of ``width`` samples, centred on every ``hop``-th sample.

    Args:
        offsets: Moves each band's windows later, by up to one sample.
        pedestal: The window's height at its ends; 0.08 makes it a Hamming window.
    """
    half = math.ceil(width / 2 + np.abs(offsets).max()) - 1
    places = np.arange(2 * half + 1 + -(2 * half + 1) % hop) - half - np.reshape(offsets, (-1, 1))
    windows = (pedestal + (1 - pedestal) * np.cos(np.pi * places / width) ** 2) * (np.abs(places) < width / 2)
    phases = as_tensor((windows / windows.sum(-1, keepdims=True)).reshape(len(windows), -1, hop), x)
    count = -(-x.shape[-1] // hop)
    padded = fit_length(x, (count + phases.shape[1] - 1) * hop, -half).unflatten(-1, (-1, hop))
    partial = torch.bmm(phases.expand(len(x), -1, -1), padded.mT).unbind(1)
    return sum((part[:, index : index + count] for index, part in enumerate(partial)), x.new_zeros(()))


def stretch(x: Tensor, factor: int) -> Tensor:
    """Linear interpolation to ``factor`` times the rate; the last value is held."""
    following = torch.cat([x[..., 1:], x[..., -1:]], -1)
    return (torch.stack([x, following], -1) @ _ramps(factor, like=x)).flatten(-2)


@constant
def _ramps(factor: int) -> np.ndarray:
    rising = np.arange(factor) / factor
    return np.stack([1 - rising, rising])


@constant
def _decay_tables(direct: float, modes: tuple[tuple[float, float], ...]) -> np.ndarray:
    """Rows for a chunk's own response, then for what each mode carries out of a chunk, and into the next."""
    weights, poles = np.array(modes).T[..., None]
    step = np.arange(_CHUNK)
    response = (weights * poles**step).sum(0) + direct * (step == 0)
    table = np.vstack([np.triu(response[step - step[:, None]]), poles ** step[::-1], weights * poles ** (step + 1)])
    return np.where(np.abs(table) > 1e-14, table, 0)  # Denormal products are very slow.


def exponential_filter(x: Tensor, modes: Sequence[tuple[float, float]], direct: float = 0.0) -> Tensor:
    """The recursive filter with the impulse response ``direct * delta[n] + sum(weight * pole**n)``.

    Short chunks are filtered by one matrix product. What they hand on obeys the same recurrence, at a lower rate.

    Args:
        modes: ``(weight, pole)`` pairs.
    """
    length = x.shape[-1]
    own, leaving, entering = _decay_tables(direct, tuple(modes), like=x).split([_CHUNK, len(modes), len(modes)])
    chunks = fit_length(x, length + -length % _CHUNK).reshape(-1, _CHUNK)
    output = chunks @ own
    if length > _CHUNK and any(pole > 1e-14 for _, pole in modes):
        ends = (leaving @ chunks.T).view(len(modes), *x.shape[:-1], -1)
        carried = [exponential_filter(end, [(1.0, pole**_CHUNK)]) for end, (_, pole) in zip(ends, modes, strict=True)]
        output.addmm_(pad(torch.stack(carried), (1, -1)).view(len(modes), -1).T, entering)
    return output.view(*x.shape[:-1], -1)[..., :length]


def one_pole_lowpass(x: Tensor, time_constant_s: float, *, rate_hz: float) -> Tensor:
    """The analogue low-pass ``1 / (1 + s tau)``, exact for an input that is straight between its samples."""
    steps = time_constant_s * rate_hz
    pole = math.exp(-1 / steps)
    weight = steps * (1 - pole) ** 2 / pole
    return exponential_filter(x, [(weight, pole)], direct=1 - steps * (1 - pole) - weight)
