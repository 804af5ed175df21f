"""DeepMFC's full-size network: the gated convolutional recurrent network of Tan and Wang 2020."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

_CHANNELS = (2, 16, 32, 64, 128, 256)
_BINS, _WIDTH, _GROUPS = 161, 1024, 2
_UNIT_PA = 0.004  # A loud bin of speech at 65 dB SPL.


def _gated(convolution: Any, inputs: int, outputs: int, **options: Any) -> nn.Module:
    return nn.Sequential(
        convolution(inputs, 2 * outputs, (1, 3), (1, 2), **options), nn.GLU(1), nn.BatchNorm2d(outputs), nn.ELU()
    )


def _decoder() -> nn.ModuleList:
    sizes = zip(_CHANNELS[:0:-1], (*_CHANNELS[-2:0:-1], 1), strict=True)
    layers = [
        _gated(nn.ConvTranspose2d, 2 * wide, narrow, output_padding=(0, int(narrow == 16))) for wide, narrow in sizes
    ]
    return nn.ModuleList([*layers, nn.Linear(_BINS, _BINS)])


class Gcrn(nn.Module):
    """Maps complex spectra directly, with one decoder for the real part and one for the imaginary."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(_gated(nn.Conv2d, *sizes) for sizes in pairwise(_CHANNELS))
        self.memories = nn.ModuleList(
            nn.LSTM(_WIDTH // _GROUPS, _WIDTH // _GROUPS, batch_first=True) for _ in range(2 * _GROUPS)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in range(2))
        self.decoders: Any = nn.ModuleList(_decoder() for _ in range(2))

    def start(self) -> Callable[[Tensor], Tensor]:
        """A function from successive ``(row, frame, bin)`` spectra to the clean ones."""
        states: list[Any] = [None] * len(self.memories)

        def step(spectra: Tensor) -> Tensor:
            x, skips = torch.view_as_real(spectra / _UNIT_PA).movedim(-1, 1), []
            for layer in self.encoder:
                skips.append(x := layer(x))
            x = x.transpose(1, 2).flatten(2)
            for depth, norm in enumerate(self.norms):
                groups = []
                for index, group in enumerate(x.chunk(_GROUPS, -1), start=depth * _GROUPS):
                    output, states[index] = self.memories[index](group, states[index])
                    groups.append(output)
                x = norm(
                    torch.cat(groups, -1) if depth else torch.stack(groups, -1).flatten(-2)
                )  # Interleaved between layers.
            parts = []
            for *layers, linear in self.decoders:
                y = x.unflatten(-1, (_CHANNELS[-1], -1)).transpose(1, 2)
                for layer, skip in zip(layers, skips[::-1], strict=True):
                    y = layer(torch.cat([y, skip], 1))
                parts.append(linear(y[:, 0]).float())
            return torch.complex(*parts) * _UNIT_PA

        return step
