"""A sound that knows its sample rate and its level."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sipred.core.errors import SipredError, concerning

REFERENCE_PA = 20e-6
FULL_SCALE_DB_SPL = 100.0  # Clarity's convention: samples with an RMS of 1 are at this level.
MAX_DURATION_S = 600
MAX_LEVEL_DB_SPL = 160.0
RATES_HZ = (4_000, 384_000)


def pascals(level_db_spl: float) -> float:
    """The RMS pressure of a level."""
    return REFERENCE_PA * 10 ** (level_db_spl / 20)


def check_level(option: str, level_db_spl: float) -> None:
    if not 0 <= level_db_spl <= MAX_LEVEL_DB_SPL:
        raise SipredError(f"{option} is {level_db_spl:g}; it must be from 0 to {MAX_LEVEL_DB_SPL:g} dB SPL.")


def check_shape(channels: int, frames: int, rate_hz: float) -> None:
    """Refuse audio past sipred's limits, before any of it is read."""
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1] or rate_hz != int(rate_hz):
        raise SipredError(f"the sample rate is {rate_hz}; give a whole number of Hz, {RATES_HZ[0]} to {RATES_HZ[1]}.")
    if frames == 0 or channels == 0:
        raise SipredError("there are no samples.")
    if channels > 2:
        hint = "Transpose it to (channel, time)." if frames <= 2 else "Keep only the left and right ear."
        raise SipredError(f"there are {channels} channels; the limit is 2. {hint}")
    if frames > MAX_DURATION_S * rate_hz:
        raise SipredError(f"it lasts {frames / rate_hz:.0f} s; the limit is {MAX_DURATION_S} s (10 minutes). Split it.")


@dataclass(frozen=True, eq=False)
class Sound:
    """One or two channels of sound pressure. Make one with ``sipred.read`` or ``Sound.from_array``.

    Attributes:
        pressure_pa: ``(channel, time)``; the left ear comes first.
        full_scale_db_spl: The level of samples with an RMS of 1, used again by ``to_array``.
        name: What error messages call it.
    """

    pressure_pa: np.ndarray
    rate_hz: int
    full_scale_db_spl: float = FULL_SCALE_DB_SPL
    name: str = "the array"

    @classmethod
    def from_array(
        cls,
        samples: Any,
        *,
        rate_hz: float,
        full_scale_db_spl: float | None = None,
        level_db_spl: float | None = None,
        name: str = "the array",
    ) -> Self:
        """Calibrate samples.

        Args:
            samples: ``(time,)`` or ``(channel, time)``. PCM integers are scaled so that full scale is 1.
            full_scale_db_spl: The level of samples with an RMS of 1; 100 by default.
            level_db_spl: Instead, scale the samples so that their RMS, over all channels, is at this level.
        """
        with concerning(name):
            if full_scale_db_spl is not None and level_db_spl is not None:
                raise SipredError("give full_scale_db_spl or level_db_spl, not both.")
            full_scale = FULL_SCALE_DB_SPL if full_scale_db_spl is None else full_scale_db_spl
            check_level("full_scale_db_spl", full_scale)
            array = _as_float(samples, rate_hz)
            rms = _rms(array)
            if not math.isfinite(rms):
                first = int(np.argmax(~np.isfinite(array).all(axis=0)))
                raise SipredError(f"there is a NaN or infinite sample at {first / rate_hz:.3f} s.")
            scale = pascals(full_scale)
            if level_db_spl is not None:
                check_level("level_db_spl", level_db_spl)
                if rms == 0:
                    raise SipredError(f"it is silent, so it cannot be scaled to {level_db_spl:g} dB SPL.")
                scale = pascals(level_db_spl) / rms
            elif rms * scale > pascals(MAX_LEVEL_DB_SPL):
                raise SipredError(
                    f"its level is {full_scale + 20 * math.log10(rms):.0f} dB SPL; the limit is {MAX_LEVEL_DB_SPL:g}. "
                    "If these are PCM integers stored as floats, divide them by their full scale."
                )
        return cls(np.multiply(array, scale, dtype=np.float32, order="C"), int(rate_hz), full_scale, name)

    def to_array(self) -> np.ndarray:
        """``(channel, time)`` samples, in the convention that the sound came in."""
        return self.pressure_pa / np.float32(pascals(self.full_scale_db_spl))

    @property
    def duration_s(self) -> float:
        return self.pressure_pa.shape[-1] / self.rate_hz

    @property
    def level_db_spl(self) -> float:
        """The RMS level over all channels and the whole duration."""
        rms = _rms(self.pressure_pa)
        return 20 * math.log10(rms / REFERENCE_PA) if rms else -math.inf


def _rms(array: np.ndarray) -> float:
    return math.sqrt(np.einsum("ct,ct->", array, array, dtype=np.float64) / array.size)


def _as_float(samples: Any, rate_hz: float) -> np.ndarray:
    array = np.asarray(samples)
    if array.ndim not in (1, 2):
        raise SipredError(f"the shape is {array.shape}; give (time,) or (channel, time).")
    array = np.atleast_2d(array)
    check_shape(len(array), array.shape[1], rate_hz)
    if array.dtype.kind == "f":
        return array
    if array.dtype == np.uint8:
        return (array.astype(np.float32) - 128) / 128
    if array.dtype.kind == "i" and array.itemsize <= 4:
        return array.astype(np.float32) / -np.iinfo(array.dtype).min
    raise SipredError(f"samples of type {array.dtype} have no known full scale; give floats, int16 or int32.")
