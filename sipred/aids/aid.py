"""What every hearing aid offers."""

from collections.abc import Sequence

from torch import Tensor, nn

from sipred.core.audiogram import Audiogram
from sipred.core.sound import pascals
from sipred.dsp.maths import FLOOR_PA2, amplitude, level_db_spl
from sipred.dsp.streams import FallingPeak, Stream, run_aligned

PEAK_LIMIT_DB_SPL = 110.0
_LIMITER_RELEASE_DB_PER_S = 100.0


class Aid(nn.Module):
    """Sound in, sound out, in pascals. Each row is one ear, with its own audiogram."""

    def stream(self, audiograms: Sequence[Audiogram], rate_hz: int) -> Stream:
        """Fresh running state for block-by-block use."""
        raise NotImplementedError

    def forward(self, samples_pa: Tensor, audiograms: Sequence[Audiogram], rate_hz: int) -> Tensor:
        """``(row, time)`` processed whole, and time-aligned with the input."""
        return run_aligned(self.stream(audiograms, rate_hz), samples_pa)


class Limiter:
    """Turns the gain down at once, so that no sample's pressure exceeds the limit, and recovers slowly."""

    latency = 0

    def __init__(self, rate_hz: int, limit_db_spl: float = PEAK_LIMIT_DB_SPL) -> None:
        self.limit_db_spl = limit_db_spl
        self.peak = FallingPeak(_LIMITER_RELEASE_DB_PER_S / rate_hz)

    def __call__(self, block: Tensor) -> Tensor:
        if not block.shape[-1]:
            return block
        excess_db = (self.peak(level_db_spl(block.square() + FLOOR_PA2)) - self.limit_db_spl).relu()
        ceiling = pascals(self.limit_db_spl)
        return (block * amplitude(-excess_db)).clamp(-ceiling, ceiling)  # The clamp only absorbs rounding.
