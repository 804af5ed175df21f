"""DeepMFC (Zheng et al. 2022, 2023): a network in the forward path that takes feedback out of the microphone signal."""

from typing import Any, Literal

from pydantic import Field
from torch import Tensor

from sipred.core.config import Config
from sipred.dsp.stored import Stored
from sipred.dsp.streams import Framing, SpectralStream, run_aligned
from sipred.feedback.compact import Compact
from sipred.feedback.gcrn import Gcrn

FRAMING = Framing(size=320, hop=64)  # 20 ms frames at 16 kHz, for a latency of 8 ms.


class DeepMfcConfig(Config):
    """``width`` is the compact network's."""

    network: Literal["compact", "gcrn"] = "compact"
    width: int = Field(default=24, ge=1, le=512)


class DeepMfc(Stored):
    kind = "deepmfc"
    config_class = DeepMfcConfig

    def __init__(self, config: DeepMfcConfig) -> None:
        super().__init__(config)
        self.network: Any = Compact(config.width) if config.network == "compact" else Gcrn()

    def stream(self) -> SpectralStream:
        return SpectralStream(FRAMING, self.network.start())

    def forward(self, microphone_pa: Tensor) -> Tensor:
        """``(row, time)`` processed in an open loop, and time-aligned."""
        return run_aligned(self.stream(), microphone_pa)
