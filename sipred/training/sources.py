"""Random speech, noise and listeners, drawn from a user's folders."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import CLARITY_FREQUENCIES_HZ, STANDARD_AUDIOGRAMS, Audiogram, interpolate_on_log_frequency
from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.dsp.constants import as_tensor
from sipred.dsp.filters import convolve, design_fir, fit_length, stretch
from sipred.dsp.resample import resample
from sipred.dsp.segments import speech_spans
from sipred.dsp.trial import ALIGNMENT_RATE_HZ, Audio
from sipred.io.audio import audio_files, read
from sipred.io.files import PathLike

RATE_HZ = 16_000
_SHAPES = ("NH", "N1", "N2", "N3", "N4", "N5", "N6", "N7", "S1", "S2", "S3")
_SHAPE_SHARES = np.array([14, 12, 16, 16, 14, 6, 2, 1, 7, 6, 6]) / 100
Random = np.random.Generator
Item = TypeVar("Item")


@lru_cache(maxsize=512)
def recording(path: Path) -> Tensor:
    """A file's first channel at 16 kHz."""
    sound = read(path)
    return resample(torch.from_numpy(sound.pressure_pa[0]), sound.rate_hz, RATE_HZ)


def files_in(sources: PathLike | Sequence[PathLike]) -> list[Path]:
    """The audio files that folders or files name."""
    places = [Path(source).absolute() for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    return [path for place in places for path in ([place] if place.is_file() else audio_files(place))]


def talker_of(path: Path) -> str:
    """``1688`` for ``1688-142285-0000.flac``, ``p225`` for ``p225_001.wav``."""
    return re.split(r"[-_]", path.stem)[0]


@dataclass(frozen=True)
class Clip:
    """A stretch of speech between pauses."""

    path: Path
    start: int
    length: int

    @property
    def samples(self) -> Tensor:
        return fit_length(recording(self.path), self.length, self.start)


def speech_clips(files: Sequence[Path]) -> list[Clip]:
    """Every stretch of 2 to 8 s."""
    scale = RATE_HZ / ALIGNMENT_RATE_HZ
    clips = [
        Clip(path, round(span.start * scale), round(span.length * scale))
        for path in files
        if recording(path).any()
        for span in speech_spans(Audio(recording(path)[None], RATE_HZ))
        if span.length >= 2 * ALIGNMENT_RATE_HZ
    ]
    if not clips:
        raise SipredError("The speech files hold no stretch of 2 s or more.")
    return clips


def pick(items: Sequence[Item], random: Random) -> Item:
    return items[int(random.integers(len(items)))]


def unit_rms(x: Tensor) -> Tensor:
    return x / x.square().mean().sqrt().clamp_min(1e-20)


def white_noise(random: Random, *shape: int) -> Tensor:
    return torch.from_numpy(random.standard_normal(shape, dtype=np.float32))


def equalised(x: Tensor, frequencies_hz: Sequence[float], gains_db: Sequence[float] | np.ndarray) -> Tensor:
    def gain(hz: np.ndarray) -> np.ndarray:
        return 10 ** (interpolate_on_log_frequency(hz, frequencies_hz, gains_db) / 20)

    return convolve(x, as_tensor(design_fir(gain, np.blackman(513), RATE_HZ), x))


def recoloured(x: Tensor, random: Random, spread_db: float) -> Tensor:
    """With a random smooth change of spectrum, as another microphone or loudspeaker would make."""
    gains = random.normal(0, spread_db, 7) + random.normal(0, spread_db) * np.linspace(-1, 1, 7)
    return equalised(x, (125, 250, 500, 1000, 2000, 4000, 8000), gains)


def respoken(x: Tensor, random: Random) -> Tensor:
    """Faster or slower, higher or lower, and recoloured: nearly another talker."""
    return recoloured(resample(x, RATE_HZ, RATE_HZ + 500 * int(random.integers(-3, 4))), random, 2.0)


def excerpt(files: Sequence[Path], length: int, random: Random) -> Tensor:
    """A random stretch of a random file, looped if need be."""
    samples = recording(pick(files, random))
    spare = len(samples) - length
    start = int(random.integers(spare if spare > 0 else len(samples)))
    return unit_rms(samples[(start + torch.arange(length)) % len(samples)])


def masker(speech: Sequence[Path], noises: Sequence[Path], length: int, random: Random, kind: str = "") -> Tensor:
    """Steady, coloured, fluctuating, babble or everyday noise with an RMS of 1; of a random kind by default."""
    kind = kind or random.choice(
        ["steady", "coloured", "fluctuating", "babble", "everyday"], p=[0.2, 0.1, 0.15, 0.3, 0.25]
    )
    if kind == "everyday" and noises:
        return unit_rms(recoloured(excerpt(noises, length, random), random, 3.0))
    if kind == "coloured":
        return unit_rms(recoloured(white_noise(random, length), random, 8.0))
    talkers = int(random.choice([1, 2, 3, 4, 4, 6, 10]))
    babble = torch.stack([excerpt(speech, length, random) for _ in range(talkers)]).sum(0)
    if kind in ("babble", "everyday"):
        return unit_rms(babble)
    spectrum = torch.fft.rfft(babble).abs()
    noise = torch.fft.irfft(spectrum * torch.fft.rfft(white_noise(random, length)), length)
    if kind == "fluctuating":
        step = int(RATE_HZ / random.uniform(3, 25))
        noise = (
            noise * stretch(white_noise(random, length // step + 1), step)[:length].mul(random.uniform(1, 4)).sigmoid()
        )
    return unit_rms(noise)


def random_listener(real: Sequence[Listener], random: Random) -> Listener:
    """Half the time one of ``real``; otherwise a standard audiogram, from normal to profound, varied."""
    if real and random.random() < 0.5:
        return pick(real, random)
    shape = STANDARD_AUDIOGRAMS[random.choice(_SHAPES, p=_SHAPE_SHARES)].at(CLARITY_FREQUENCIES_HZ)
    left = shape * random.uniform(0.85, 1.15) + random.normal(0, 1, 8) * random.uniform(0, 5)
    right = left + (random.normal(0, 10) + random.normal(0, 4, 8)) * (random.random() < 0.4)
    ears = (Audiogram.from_lists(CLARITY_FREQUENCIES_HZ, ear.clip(-5, 120).round()) for ear in (left, right))
    return Listener(next(ears), next(ears))
