"""Feedback paths: impulse responses from the receiver to the microphone, at 16 kHz."""

import re
from pathlib import Path

import numpy as np
import torch

from sipred.core.errors import SipredError, concerning
from sipred.dsp.resample import resample
from sipred.io.audio import read
from sipred.io.files import PathLike, existing_file

RATE_HZ = 16_000
MAX_TAPS = 16_000
_GRID = 2**16


def simulated_path(random: np.random.Generator) -> np.ndarray:
    """A decaying, randomly modulated sine of 200 to 300 taps (after Zhan et al. 2025, eq. 12)."""
    step = np.arange(random.integers(200, 301))
    ring = np.sin(2 * np.pi * random.uniform(0.1, 0.3) * step + random.uniform(0, 2 * np.pi))
    decay = np.exp(-random.uniform(0.02, 0.15) * (step - random.integers(11)).clip(0))
    path = np.pad(ring * np.abs(random.standard_normal(len(step))) * decay, (int(random.integers(21)), 0))[: len(step)]
    return path * 10 ** ((maximum_stable_gain_db(path) - random.normal(15, 3)) / 20)


def remeasured(path: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The same ear after the aid is put in again: another gain and delay, and a response that differs by about 30%."""
    frequency = np.fft.rfftfreq(4 * len(path))
    ripple = np.fft.rfft(random.standard_normal(8) * 0.3 / np.sqrt(8), 4 * len(path))
    change = 10 ** (random.normal(0, 1) / 20) * np.exp(-2j * np.pi * frequency * random.normal(0, 0.2)) * (1 + ripple)
    return np.fft.irfft(np.fft.rfft(path, 4 * len(path)) * change)[: len(path)]


def maximum_stable_gain_db(path: np.ndarray) -> float:
    """The gain at which the loop's magnitude first reaches 1. The gain margin is this minus the gain."""
    return float(-20 * np.log10(np.abs(np.fft.rfft(path, _GRID)).max() + 1e-30))


def loop_gain(path: np.ndarray, gain_db: float, delay: int) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in Hz, and the complex gain once round the loop with a forward delay in samples."""
    return np.fft.rfftfreq(_GRID, 1 / RATE_HZ), 10 ** (gain_db / 20) * np.fft.rfft(np.pad(path, (delay, 0)), _GRID)


def is_stable(path: np.ndarray, gain_db: float, delay: int) -> bool:
    """Nyquist's condition: without control, the loop howls if and only if its gain encircles the point 1."""
    phase = np.unwrap(np.angle(1 - loop_gain(path, gain_db, delay)[1]))
    return bool(abs(phase[-1] - phase[0]) < np.pi / 2)


def read_paths(source: PathLike | np.ndarray, *, rate_hz: int = RATE_HZ) -> np.ndarray:
    """``(path, tap)`` at 16 kHz, from an array or a WAV, NumPy or MATLAB file. ``FILE#3`` or ``FILE#0:20`` picks some.

    Args:
        rate_hz: Of arrays. A WAV file states its own.
    """
    picked = None if isinstance(source, np.ndarray) else re.fullmatch(r"(.*)#(\d+)(?::(\d+))?", str(source))
    name = picked[1] if picked else source
    if isinstance(name, np.ndarray) or Path(name).suffix.lower() in (".npy", ".npz", ".mat"):
        values = name if isinstance(name, np.ndarray) else _stored_array(existing_file(name))
    else:
        sound = read(name)
        values, rate_hz = sound.to_array(), sound.rate_hz
    with concerning("The feedback path" if isinstance(name, np.ndarray) else name):
        if values.dtype.kind not in "fiu" or values.ndim not in (1, 2) or not np.isfinite(values).all():
            raise SipredError(f"it must hold finite real taps, a path to a row; it is {values.dtype} {values.shape}.")
        paths = np.atleast_2d(values.T if values.shape[-1] == 1 else values).astype(float)
        if picked:
            first, stop = int(picked[2]), int(picked[3] or int(picked[2]) + 1)
            if not first < stop <= len(paths):
                raise SipredError(
                    f"it holds paths 0 to {len(paths) - 1}, so {str(source).rpartition('#')[2]} is not there."
                )
            paths = paths[first:stop]
        if not paths.size or not paths.any(1).all():
            raise SipredError("a path is empty or all zeros.")
        if not 8000 <= rate_hz <= 384_000 or paths.shape[1] > MAX_TAPS * rate_hz / RATE_HZ:
            raise SipredError(f"it has {paths.shape[1]} taps at {rate_hz} Hz; the limit is 1 s, at 8 kHz or more.")
    # A filter keeps its gain only if its taps scale with the sample period.
    return resample(torch.from_numpy(paths), rate_hz, RATE_HZ).numpy() * (rate_hz / RATE_HZ)


def _stored_array(path: Path) -> np.ndarray:
    import scipy.io

    try:
        content = scipy.io.loadmat(path) if path.suffix.lower() == ".mat" else np.load(path)
    except (ValueError, OSError, EOFError, NotImplementedError, scipy.io.matlab.MatReadError) as error:
        raise SipredError(f"{path} is not a plain NumPy array or a MATLAB file up to version 7: {error}") from error
    if isinstance(content, np.ndarray):
        return content
    arrays = {name: value for name, value in content.items() if isinstance(value, np.ndarray) and value.size > 1}
    if len(arrays) != 1:
        raise SipredError(f"{path} must hold one array of taps, but it holds {', '.join(arrays) or 'none'}.")
    return next(iter(arrays.values()))
