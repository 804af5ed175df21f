"""Causal processing that gives the same samples however the input is cut into blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.filters import convolve, exponential_filter, fit_length, frames, overlap_add


class Stream(Protocol):
    """Takes the next ``(row, time)`` block, in pascals, and returns as many samples, ``latency`` samples late."""

    latency: int

    def __call__(self, block: Tensor, /) -> Tensor: ...


def run_aligned(stream: Stream, x: Tensor) -> Tensor:
    """All of ``x`` through a fresh stream, with the latency taken out."""
    return stream(fit_length(x, x.shape[-1] + stream.latency))[..., stream.latency :]


class Chain:
    """Streams one after another."""

    def __init__(self, *streams: Stream) -> None:
        self.streams = streams
        self.latency = sum(stream.latency for stream in streams)

    def __call__(self, block: Tensor) -> Tensor:
        for stream in self.streams:
            block = stream(block)
        return block


class History:
    """Puts the last ``length`` samples of the past before each block."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.past: Tensor | None = None

    def extend(self, block: Tensor) -> Tensor:
        past = block.new_zeros(*block.shape[:-1], self.length) if self.past is None else self.past
        joined = torch.cat([past, block], -1)
        self.past = joined[..., block.shape[-1] :]
        return joined


class FirStream:
    """A linear-phase filter; ``taps`` is one filter, or one for each row."""

    def __init__(self, taps: Tensor) -> None:
        self.taps = taps
        self.history = History(taps.shape[-1] - 1)
        self.latency = self.history.length // 2

    def __call__(self, block: Tensor) -> Tensor:
        return convolve(self.history.extend(block), self.taps.to(block), delay=0)[..., self.history.length :]


class FallingPeak:
    """Follows a level in dB up at once, and down by at most ``fall_db`` a step."""

    def __init__(self, fall_db: float) -> None:
        self.fall_db = fall_db
        self.last: Tensor | None = None

    def __call__(self, level_db: Tensor) -> Tensor:
        ramp = self.fall_db * torch.arange(1, level_db.shape[-1] + 1, dtype=torch.float64, device=level_db.device)
        peak = (level_db + ramp).cummax(-1).values
        if self.last is not None:
            peak = peak.maximum(self.last)
        peak = peak - ramp
        self.last = peak[..., -1:]
        return peak.to(level_db.dtype)


class RunningMean:
    """The mean of all so far, with weights that fall by e every ``steps`` into the past."""

    def __init__(self, steps: float) -> None:
        self.pole = math.exp(-1 / steps)
        self.total: Tensor | None = None
        self.count = 0

    def __call__(self, x: Tensor) -> Tensor:
        if self.total is not None:
            x = torch.cat([x[..., :1] + self.pole * self.total, x[..., 1:]], -1)
        totals = exponential_filter(x, [(1.0, self.pole)]) if x.shape[-1] > 1 else x
        weights = (1 - self.pole ** (self.count + 1 + np.arange(x.shape[-1]))) / (1 - self.pole)
        self.total, self.count = totals[..., -1:], self.count + x.shape[-1]
        return totals / as_tensor(weights, x)


@dataclass(frozen=True)
class Framing:
    """Long frames, of which only the last two hops are played: fine spectra at a short delay (Mauler and Martin)."""

    size: int
    hop: int

    def frequencies_hz(self, rate_hz: float) -> np.ndarray:
        return np.fft.rfftfreq(self.size, 1 / rate_hz)


@constant
def _analysis_window(framing: Framing) -> np.ndarray:
    rise, fall = (np.sin(np.pi / 2 * (np.arange(n) + 0.5) / n) for n in (framing.size - framing.hop, framing.hop))
    window = np.concatenate([rise, fall[::-1]])
    # With this scale the squared bins add up to the frame's mean square.
    return window * np.sqrt(2 / (framing.size * np.sum(window**2)))


@constant
def _synthesis_window(framing: Framing) -> np.ndarray:
    played = 2 * framing.hop
    analysis = _analysis_window.__wrapped__(framing)  # type: ignore[attr-defined]
    return np.sin(np.pi * (np.arange(played) + 0.5) / played) ** 2 / analysis[-played:]


class SpectralStream:
    """Applies ``change`` to successive ``(row, frame, bin)`` spectra. It may keep state from call to call."""

    def __init__(self, framing: Framing, change: Callable[[Tensor], Tensor]) -> None:
        self.framing, self.change = framing, change
        self.latency = 2 * framing.hop
        self.buffers: tuple[Tensor, ...] = ()

    def __call__(self, block: Tensor) -> Tensor:
        size, hop = self.framing.size, self.framing.hop
        unread, overlap, ready = self.buffers or (block.new_zeros(len(block), n) for n in (size - hop, hop, hop))
        unread = torch.cat([unread, block], -1)
        if count := (unread.shape[-1] - size) // hop + 1:
            spectra = torch.fft.rfft(
                frames(unread, size, hop, count=count) * _analysis_window(self.framing, like=block)
            )
            played = torch.fft.irfft(self.change(spectra), size)[..., -2 * hop :]
            added = overlap_add(played * _synthesis_window(self.framing, like=block), hop)
            ready = torch.cat([ready, added[:, :hop] + overlap, added[:, hop:-hop]], -1)
            unread, overlap = unread[:, count * hop :], added[:, -hop:]
        self.buffers = unread, overlap, ready[:, block.shape[-1] :]
        return ready[:, : block.shape[-1]]
