"""Random listening scenes: a talker and maskers in a room, heard through a simulated hearing aid."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sipred.aids.baselines import Compressor, Nal
from sipred.core.listener import Listener
from sipred.dsp.filters import convolve, fit_length
from sipred.dsp.segments import at_speech_level
from sipred.training.sources import RATE_HZ, Random, equalised, masker, recoloured, respoken, unit_rms, white_noise

_MAX_INTERAURAL_DELAY_S = 0.0007
_HEAD_SHADOW = ((250, 1000, 4000, 8000), np.array([1.0, 4.0, 7.0, 9.0]))  # dB at each ear, for a source at the side.


@dataclass(frozen=True)
class Scene:
    """``(channel, time)`` pascals at 16 kHz, and a name for what was done to the signal."""

    signal: Tensor
    reference: Tensor
    system: str


def reverberation(random: Random, channels: int, decay_s: float) -> Tensor:
    """Impulse responses of unit energy without a direct sound, whose high frequencies die first."""
    time = torch.arange(round(decay_s * RATE_HZ)) / RATE_HZ
    noise = white_noise(random, channels, len(time)) * (time > random.uniform(0.003, 0.02))
    low = equalised(noise, (1000, 4000), (0, -30))
    tail = low * 10 ** (-3 * time / decay_s) + (noise - low) * 10 ** (-5 * time / decay_s)
    return tail / tail.norm(dim=-1, keepdim=True)


def _placed(source: Tensor, random: Random, channels: int, spread: float, decay_s: float) -> tuple[Tensor, Tensor]:
    """A source's direct sound at the ears, and the same with the room's."""
    direct = source[None]
    if channels == 2:
        side = float(np.sin(random.uniform(-1, 1) * spread))
        lag = round(side * _MAX_INTERAURAL_DELAY_S * RATE_HZ / 2)
        ears = [fit_length(source, len(source), sign * lag) for sign in (1, -1)]
        frequencies, shadow = _HEAD_SHADOW
        direct = torch.stack(
            [equalised(ear, frequencies, s * side * shadow) for ear, s in zip(ears, (1, -1), strict=True)]
        )
    if not decay_s:
        return direct, direct
    room = convolve(source[None], reverberation(random, channels, decay_s), delay=0)
    return direct, direct + room * 10 ** (-random.uniform(-5, 12) / 20)


def _denoised(speech: Tensor, noise: Tensor, random: Random) -> Tensor:
    """Masked in time and frequency: by spectral subtraction, or by an estimate of the ideal mask with errors."""
    window = torch.hann_window(512)
    wanted, unwanted = (torch.stft(x, 512, 128, window=window, return_complex=True) for x in (speech, noise))
    mixture = wanted + unwanted
    if random.random() < 0.35:
        subtracted = random.uniform(1, 4) * unwanted.abs().square().mean(-1, keepdim=True)
        gain = 1 - subtracted / (mixture.abs().square() + 1e-20)
    else:
        coarse = white_noise(random, 1, 1, 12, mixture.shape[-1] // 8 + 2) * random.uniform(0, 4)
        errors = torch.nn.functional.interpolate(coarse, mixture.shape[-2:], mode="bilinear")[0]
        log_snr = 2 * ((wanted.abs() + 1e-10) / (unwanted.abs() + 1e-10)).log()
        gain = torch.sigmoid((log_snr + errors) * random.uniform(0.4, 2))
    floor = 10 ** (-random.uniform(6, 35) / 20)
    return torch.istft(mixture * gain.clamp_min(floor), 512, 128, window=window, length=speech.shape[-1])


def _distorted(x: Tensor, random: Random) -> tuple[Tensor, str]:
    kind = str(random.choice(["", "clipped", "band-limited", "recoloured", "cut"], p=[0.66, 0.09, 0.12, 0.09, 0.04]))
    if kind == "clipped":
        ceiling = float(x.square().mean().sqrt()) * 10 ** (random.uniform(-20, 8) / 20)
        x = unit_rms(x.clamp(-ceiling, ceiling)) * x.square().mean().sqrt()
    elif kind == "band-limited":
        low, high = np.exp(random.uniform(np.log(30), np.log(1500))), np.exp(random.uniform(np.log(500), np.log(7000)))
        low = min(low, high / 2)
        x = equalised(x, (low / 1.3, low, high, high * 1.3), (-70, 0, 0, -70))
    elif kind == "recoloured":
        x = recoloured(x, random, 7.0)
    elif kind == "cut":
        kept = torch.arange(x.shape[-1]) < random.uniform(0.1, 0.9) * x.shape[-1]
        x = x * (kept if random.random() < 0.7 else ~kept)
    return x, kind


def random_scene(
    speech: Tensor, other_speech: Sequence[Path], noises: Sequence[Path], listener: Listener, random: Random
) -> Scene:
    """One scene round the clip ``speech``, with any hearing aid in it fitted to ``listener``."""
    speech = respoken(speech, random)[: 8 * RATE_HZ]
    margin = round(0.3 * RATE_HZ)
    speech = fit_length(speech, min(len(speech) + 2 * margin, 8 * RATE_HZ), -min(margin, 8 * RATE_HZ - len(speech)))
    channels = 2 if random.random() < 0.5 else 1
    decay_s = float(np.exp(random.uniform(np.log(0.15), np.log(1.5)))) if random.random() < 0.4 else 0.0
    direct, target = _placed(speech, random, channels, 0.7, decay_s)
    level_db_spl = random.normal(66, 6) if random.random() < 0.8 else random.uniform(40, 95)
    target = at_speech_level(target, level_db_spl)

    maskers = (masker(other_speech, noises, len(speech), random) for _ in range(1 + (random.random() < 0.25)))
    noise = torch.stack([_placed(source, random, channels, np.pi, decay_s)[1] for source in maskers]).sum(0)
    snr_db = random.choice([random.uniform(-10, 8), random.uniform(0, 22), 70], p=[0.55, 0.3, 0.15])
    noise = unit_rms(noise) * target.square().mean().sqrt() * 10 ** (-snr_db / 20)
    if random.random() < 0.04:  # None of the sentence at all: only noise, or only another talker.
        target, noise = 0 * target, unit_rms(noise) * target.square().mean().sqrt()

    steps = []
    signal = target + noise
    if random.random() < 0.25:
        signal = _denoised(target, noise, random)
        steps.append("denoised")
    aid = random.choice(["unaided", "nal-r", "compressed"], p=[0.35, 0.4, 0.25])
    if aid != "unaided":
        device = Nal() if aid == "nal-r" else Compressor(release_db_per_s=random.uniform(20, 600))
        signal = device(signal, listener.ears[:channels], RATE_HZ)
    signal, distortion = _distorted(signal, random)
    reference = direct if random.random() < 0.5 else speech[None]
    return Scene(signal, at_speech_level(reference), "+".join([str(aid), *steps, distortion]).rstrip("+"))
