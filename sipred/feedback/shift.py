"""Frequency shifting (Schroeder 1964), which keeps a howl from building up at one frequency."""

import numpy as np
import torch
from torch import Tensor

from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.streams import History
from sipred.feedback.paths import RATE_HZ

_HALF = 32


@constant
def _analytic_filter() -> np.ndarray:
    """``(tap, 2)``, last tap first: a pure delay, and a Hilbert transformer."""
    offsets = np.arange(_HALF, -_HALF - 1, -1)
    hilbert = 2 / (np.pi * np.where(offsets, offsets, 1)) * (offsets % 2) * np.kaiser(len(offsets), 3)
    return np.stack([1.0 * (offsets == 0), hilbert], -1)


class FrequencyShift:
    latency = _HALF

    def __init__(self, shift_hz: float = 10.0) -> None:
        self.shift_hz, self.history, self.count = shift_hz, History(2 * _HALF), 0

    def __call__(self, block: Tensor) -> Tensor:
        parts = self.history.extend(block).unfold(-1, 2 * _HALF + 1, 1) @ _analytic_filter(like=block)
        phase = 2 * np.pi * self.shift_hz / RATE_HZ * (self.count + np.arange(block.shape[-1]))
        self.count += block.shape[-1]
        return torch.linalg.vecdot(parts, as_tensor(np.stack([np.cos(phase), -np.sin(phase)], -1), block))
