"""Complex filterbanks that compute each band only at the rate it needs.

A signal is cut into overlapping blocks. Each block's spectrum is multiplied by the filters over a range of bins, and
a short inverse FFT gives exact samples of every band at a fraction of the input rate.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sipred.dsp.constants import constant
from sipred.dsp.filters import fit_length, frames

_CACHE_VALUES = 2**18  # A CPU is fastest when the bands worked on together fit its cache.
_GPU_VALUES = 2**26


def erb_hz(frequency_hz: np.ndarray) -> np.ndarray:
    """The normal auditory filter's bandwidth (Glasberg and Moore 1990)."""
    return 24.7 + frequency_hz / 9.26449


def erb_spaced_hz(low_hz: float, high_hz: float, positions: np.ndarray) -> np.ndarray:
    """Frequencies at ``positions`` along the ERB scale, where 0 is ``low_hz`` and 1 is ``high_hz``."""
    corner_hz = 24.7 * 9.26449
    return (low_hz + corner_hz) * ((high_hz + corner_hz) / (low_hz + corner_hz)) ** positions - corner_hz


@dataclass(frozen=True)
class Subbands:
    """How one group of bands is computed. Lengths are in input samples, and multiples of ``step``.

    Attributes:
        step: The output holds every ``step``-th sample.
        block: The FFT's length.
        past: How long the filters ring.
        future: How far they look ahead.
        lowest: Where the range of frequencies starts, as a share of the input rate.
        folds: The range's width, in output rates. With more than one, the samples are exact but aliased.
    """

    step: int
    block: int
    past: int
    future: int = 0
    lowest: float = 0.0
    folds: int = 1

    @property
    def bins(self) -> np.ndarray:
        """``(fold, bin)`` signed FFT bins, each in the column that it aliases to."""
        width, first = self.block // self.step, round(self.lowest * self.block)
        return np.roll(np.arange(first, first + self.folds * width).reshape(self.folds, width), first, axis=1)

    def frequencies_hz(self, rate_hz: float) -> np.ndarray:
        return self.bins * (rate_hz / self.block)

    def analyse(self, x: Tensor) -> Tensor:
        """The ``(..., fold, block, bin)`` spectra that any number of filters can then share."""
        blocks = frames(x, self.block, self.block - self.past - self.future, before=self.past)
        spectra = torch.fft.rfft(blocks).index_select(-1, _positive_bins(self, like=x))
        signed = torch.view_as_complex(torch.view_as_real(spectra) * _conjugation(self, like=x))
        return signed.unflatten(-1, (self.folds, -1)).transpose(-2, -3)

    def filter(self, spectra: Tensor, response: Tensor) -> Tensor:
        """The complex outputs of the filters ``(..., band, fold, bin)``, as ``(..., band, block, time)``."""
        product = spectra[..., None, 0, :, :] * response[..., 0, None, :]
        for fold in range(1, self.folds):
            product.addcmul_(spectra[..., None, fold, :, :], response[..., fold, None, :])
        kept = slice(self.past // self.step, (self.block - self.future) // self.step)
        return torch.fft.ifft(product, norm="forward")[..., kept]

    def join(self, blocks: Tensor, length: int) -> Tensor:
        """Blocks end to end, for an input of ``length`` samples."""
        return blocks.flatten(-2)[..., : -(-length // self.step)]

    def synthesise(self, analytic: Tensor) -> Tensor:
        """The real signal at the input rate, from a joined band or sum of bands."""
        width, guard = self.block // self.step, self.past // self.step
        spectra = torch.fft.fft(frames(analytic, width, width - 2 * guard, before=guard), norm="forward")
        below = -int(self.bins.min())
        positive, negative = (spectra * _edge_taper(self, like=analytic)).split([width - below, below], -1)
        mirrored = torch.cat([positive[..., :1], negative.flip(-1)], -1).conj()
        blocks = torch.fft.irfft(positive + fit_length(mirrored, width - below), self.block, norm="forward")
        return blocks[..., self.past : self.block - self.past].flatten(-2)

    def portions(self, bands: range, like: Tensor) -> Iterator[range]:
        """``bands`` in even portions, small enough for the signal ``like`` to be worked on quickly."""
        budget = _CACHE_VALUES if like.device.type == "cpu" else _GPU_VALUES
        count = min(-(-len(bands) * like.numel() // (self.step * budget)), len(bands))
        for index in range(count):
            yield bands[index * len(bands) // count : (index + 1) * len(bands) // count]


def _wrapped(plan: Subbands) -> np.ndarray:
    return (plan.bins.ravel() + plan.block // 2) % plan.block - plan.block // 2


@constant
def _positive_bins(plan: Subbands) -> np.ndarray:
    return np.abs(_wrapped(plan))


@constant
def _conjugation(plan: Subbands) -> np.ndarray:
    """Turns a real signal's positive bins into signed ones, and holds the inverse FFT's scale."""
    sign = np.where(_wrapped(plan) < 0, -1.0, 1.0)
    return np.stack([np.ones_like(sign), sign], -1) / plan.block


@constant
def _edge_taper(plan: Subbands) -> np.ndarray:
    """Halves the bins, which a real inverse FFT counts twice, and fades both ends so that they do not ring."""
    bins = plan.bins[0]
    inside = np.minimum(bins - bins.min(), bins.max() - bins) / len(bins)
    return 0.5 * np.sin(np.pi / 2 * (inside / 0.04).clip(max=1)) ** 2
