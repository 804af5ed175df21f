"""The DNN hearing aid of Drakopoulos and Verhulst 2023: a waveform U-Net, trained for one listener."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from sipred.aids.aid import Aid
from sipred.core.audiogram import Audiogram
from sipred.core.config import Config
from sipred.core.errors import SipredError
from sipred.dsp.filters import fit_length, frames
from sipred.dsp.resample import resample
from sipred.dsp.stored import Stored
from sipred.dsp.streams import Stream

RATE_HZ = 20_000
WINDOW = 2048
_FILTERS = (16, 32, 32, 64, 64, 128, 128, 256)
_SHAPE = {"kernel_size": 32, "stride": 2, "padding": 15}
_UNIT_PA = 0.03  # Brings speech to the size that tanh, and Adam's steps, suit.


class DnnHaConfig(Config):
    """``residual`` adds the network's output to its input, so that training starts from no change."""

    layers: Literal[10, 12, 16] = 16
    activation: Literal["prelu", "tanh"] = "prelu"
    residual: bool = True


class DnnHa(Aid, Stored):
    """It works on windows of 102.4 ms, one by one, and takes no notice of the audiograms that it is given."""

    kind = "dnn-ha"
    config_class = DnnHaConfig

    def __init__(self, config: DnnHaConfig) -> None:
        super().__init__(config)
        down = _FILTERS[: config.layers // 2]
        up = (*down[-2::-1], 1)
        joined = (down[-1], *(2 * count for count in up[:-1]))
        self.encoder = nn.ModuleList(nn.Conv1d(*sizes, **_SHAPE) for sizes in zip((1, *down), down, strict=False))  # type: ignore[arg-type]
        self.decoder = nn.ModuleList(nn.ConvTranspose1d(*sizes, **_SHAPE) for sizes in zip(joined, up, strict=True))  # type: ignore[arg-type]
        self.activations = nn.ModuleList(
            nn.PReLU(n) if config.activation == "prelu" else nn.Tanh() for n in (*down, *up[:-1])
        )
        if config.residual:
            nn.init.zeros_(self.decoder[-1].get_parameter("weight"))

    def _network(self, x: Tensor) -> Tensor:
        activations, skips = iter(self.activations), []
        for layer in self.encoder:
            skips.append(layer(x))
            x = next(activations)(skips[-1])
        for layer, skip in zip(self.decoder, skips[-2::-1], strict=False):
            x = torch.cat([next(activations)(layer(x)), skip], 1)
        return self.decoder[-1](x)

    def windows_output(self, samples_pa: Tensor) -> Tensor:
        """The network's own output for ``(row, time)`` at 20 kHz."""
        windows = frames(samples_pa / _UNIT_PA, WINDOW, WINDOW).reshape(-1, 1, WINDOW).to(next(self.parameters()))
        # What the biases make of silence would be heard as tones, so it is taken away.
        outputs = torch.cat([self._network(some) for some in torch.cat([0 * windows[:1], windows]).split(128)])
        return (outputs[1:] - outputs[0]).to(samples_pa).view(len(samples_pa), -1)[:, : samples_pa.shape[-1]] * _UNIT_PA

    def forward(self, samples_pa: Tensor, audiograms: Sequence[Audiogram], rate_hz: int) -> Tensor:
        output = resample(self.windows_output(resample(samples_pa, rate_hz, RATE_HZ)), RATE_HZ, rate_hz)
        return fit_length(output, samples_pa.shape[-1]) + samples_pa * self.config.residual

    def stream(self, audiograms: Sequence[Audiogram], rate_hz: int) -> Stream:
        if rate_hz != RATE_HZ:
            raise SipredError(f"A dnn-ha runs block by block only at {RATE_HZ} Hz, not at {rate_hz} Hz.")
        return _WindowStream(self)


class _WindowStream:
    latency = WINDOW

    def __init__(self, aid: DnnHa) -> None:
        self.aid = aid
        self.buffers: tuple[Tensor, ...] = ()

    def __call__(self, block: Tensor) -> Tensor:
        unread, ready = self.buffers or (block[:, :0], block.new_zeros(len(block), WINDOW))
        unread = torch.cat([unread, block], -1)
        if whole := unread.shape[-1] // WINDOW * WINDOW:
            ready = torch.cat([ready, self.aid(unread[:, :whole], (), RATE_HZ)], -1)
        self.buffers = unread[:, whole:], ready[:, block.shape[-1] :]
        return ready[:, : block.shape[-1]]
