"""Worse recordings of clear speech, and more kinds of noise, so that a student meets more than audiobooks."""

from pathlib import Path

import librosa
import numpy as np
import soundfile
import torch

from sipred.dsp.filters import convolve, stretch
from sipred.training.scenes import reverberation
from sipred.training.sources import RATE_HZ, equalised, recoloured, recording, unit_rms, white_noise

COPIES = 2
NOISES_OF_A_KIND = 12
NOISE_LENGTH = 9 * RATE_HZ


def hurried(x, random):
    return torch.from_numpy(librosa.effects.time_stretch(x.numpy(), rate=random.uniform(1.05, 1.4), n_fft=256))


def mumbled(x, random):
    """The spectrum's shape is blurred over time, as when the tongue does not reach its targets."""
    window = torch.hann_window(512)
    spectra = torch.stft(x, 512, 128, window=window, return_complex=True)
    power = spectra.abs().square()[None] + 1e-5 * spectra.abs().square().mean()

    def blurred(values, bins, frames):
        size = (2 * bins + 1, 2 * frames + 1)
        return torch.nn.functional.avg_pool2d(values, size, 1, (bins, frames), count_include_pad=False)

    shape = blurred(power, 4, 0).log() / 2
    change = (blurred(shape, 0, int(random.integers(4, 12))) - shape)[0].clamp(-3, 2)
    change = change - change.mean(0)
    return torch.istft(spectra * (random.uniform(0.3, 0.9) * change).exp(), 512, 128, window=window, length=len(x))


def in_a_room(x, random):
    room = convolve(x[None], reverberation(random, 1, random.uniform(0.15, 0.6)), delay=0)[0]
    return x + room * 10 ** (-random.uniform(0, 15) / 20)


def through_a_poor_microphone(x, random):
    low, high = random.uniform(60, 400), random.uniform(2500, 7000)
    return equalised(recoloured(x, random, 4.0), (low / 2, low, high, 2 * high), (-24, 0, 0, -random.uniform(10, 50)))


def with_hiss(x, random):
    hiss = unit_rms(recoloured(white_noise(random, len(x)), random, 8.0))
    return x + hiss * x.std() * 10 ** (-random.uniform(20, 40) / 20)


def drift(random, rate_hz):
    """A smooth random curve of about unit size."""
    step = int(RATE_HZ / rate_hz)
    return stretch(white_noise(random, NOISE_LENGTH // step + 2), step)[:NOISE_LENGTH]


def hum(random):
    pitch_hz = 40 * 25 ** random.random() * (random.uniform(0, 0.3) * drift(random, random.uniform(0.3, 4))).exp()
    phase = 2 * np.pi * pitch_hz.double().cumsum(0) / RATE_HZ
    harmonics = range(1, int(RATE_HZ / 2 / pitch_hz.max()) + 1)
    tones = sum(random.lognormal() / k**0.7 * (k * phase + random.uniform(0, 7)).sin() for k in harmonics)
    return unit_rms(tones.float()) + random.uniform(0, 0.7) * gusts(random)


def gusts(random):
    bands = (unit_rms(recoloured(white_noise(random, NOISE_LENGTH), random, 8.0)) for _ in range(2))
    return unit_rms(sum(band * drift(random, random.uniform(0.3, 3)).exp() for band in bands))


def clatter(random):
    strikes = white_noise(random, NOISE_LENGTH)
    strikes *= torch.from_numpy(random.random(NOISE_LENGTH) < random.uniform(2, 30) / RATE_HZ)
    return convolve(strikes[None], reverberation(random, 1, random.uniform(0.05, 0.6)), delay=0)[0]


def _write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, (0.9 * samples / samples.abs().max()).numpy(), RATE_HZ)


def write_rough_speech(files: list[Path], folder: Path) -> None:
    """A copy keeps its talker's name, so that validation can hold out both."""
    for number, path in enumerate(files):
        for copy in range(COPIES):
            random, x = np.random.default_rng([number, copy]), recording(path)
            for fault in (hurried, mumbled, in_a_room, through_a_poor_microphone, with_hiss):
                if random.random() < 0.4:
                    x = fault(x, random)
            _write(folder / f"{path.stem}-{copy}.flac", x)


def write_noises(folder: Path) -> None:
    random = np.random.default_rng(0)
    for kind in (hum, gusts, clatter):
        for number in range(NOISES_OF_A_KIND):
            _write(folder / f"{kind.__name__}-{number}.flac", kind(random))
