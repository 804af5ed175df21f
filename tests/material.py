"""Real speech, noise and music from SIPRED_TEST_DATA, and made signals that need no data."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile

from sipred.core.audiogram import CLARITY_FREQUENCIES_HZ
from sipred.core.listener import Listener
from sipred.core.sound import Sound
from sipred.dsp.trial import Audio, Trial

NOISES = ("speech_shaped", "babble", "modulated")


def data():
    if not os.environ.get("SIPRED_TEST_DATA"):
        pytest.skip("SIPRED_TEST_DATA does not name the folder of real speech and scores")
    return Path(os.environ["SIPRED_TEST_DATA"])


def at_level(samples, level_db_spl):
    return samples * (10 ** ((level_db_spl - 100) / 20) / np.sqrt(np.mean(np.square(samples))))


@cache
def load(path, rate_hz=16_000):
    samples, file_rate_hz = soundfile.read(path, always_2d=True)
    return scipy.signal.resample_poly(samples[:, 0], rate_hz, file_rate_hz)


@cache
def sentences(shortest_s=2.5, longest_s=6.0):
    """(path, text) of utterances from the talkers that no model trained on, a talker at a time in turn."""
    folder = data() / "speech" / "transcribed"
    rows = [line.split(",", 1) for line in (folder / "transcripts.csv").read_text().splitlines()[1:]]
    fitting = [
        (folder / file, text)
        for file, text in rows
        if shortest_s <= soundfile.info(folder / file).duration <= longest_s
    ]
    talkers = [path.name.split("-")[0] for path, _ in fitting]
    return [row for _, row in sorted((talkers[:n].count(talkers[n]), row) for n, row in enumerate(fitting))]


def speech(index=0, rate_hz=16_000, level_db_spl=65):
    return at_level(load(sentences()[index % len(sentences())][0], rate_hz), level_db_spl)


def long_speech(seconds, rate_hz=16_000):
    files = sorted((data() / "speech" / "transcribed").glob("*.flac"))[::-3]
    return at_level(
        np.concatenate([at_level(load(path, rate_hz), 65) for path in files])[: round(seconds * rate_hz)], 65
    )


def with_noise(clean, snr_db, kind="speech_shaped", rate_hz=16_000):
    noise = np.resize(load(data() / "noise" / f"{kind}.flac", rate_hz), len(clean))
    return clean + noise * clean.std() / noise.std() * 10 ** (-snr_db / 20)


def buzz(seconds=1.0, rate_hz=16_000, seed=0):
    """Something like speech, at 65 dB SPL: syllables of gliding harmonics under moving formants."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate_hz)) / rate_hz
    pitch = 130 + 25 * np.sin(2 * np.pi * 0.9 * time + random.uniform(0, 6))
    formant = 1500 + 1100 * np.sin(2 * np.pi * 2.3 * time + random.uniform(0, 6))
    phase = 2 * np.pi * np.cumsum(pitch) / rate_hz
    voice = sum(np.sin(n * phase) * (1 / n + np.exp(-(((n * pitch - formant) / 400) ** 2)) / 2) for n in range(1, 45))
    return at_level(voice * (0.02 + np.sin(2 * np.pi * 2 * time + random.uniform(0, 6)) ** 2), 65)


def hiss(length, level_db_spl, seed=0):
    return at_level(np.random.default_rng(seed).standard_normal(length), level_db_spl)


def tone(frequency_hz, level_db_spl, seconds=0.5, rate_hz=16_000):
    return at_level(np.sin(2 * np.pi * frequency_hz * np.arange(round(seconds * rate_hz)) / rate_hz), level_db_spl)


def sound(samples, rate_hz=16_000):
    return Sound.from_array(samples, rate_hz=rate_hz)


def trial(signal, reference, rate_hz=16_000, prompt=None):
    return Trial(Audio.of(sound(signal, rate_hz)), Audio.of(sound(reference, rate_hz)), prompt)


def pyclarity_audiogram(listener):
    from clarity.utils.audiogram import Audiogram

    return Audiogram(listener.left.at(CLARITY_FREQUENCIES_HZ), CLARITY_FREQUENCIES_HZ)


def case(index, rate_hz, *, music=False):
    """One of a fixed series of (signal, reference, listener) that spans audiograms, levels, noises and distortions."""
    random = np.random.default_rng(index)
    name = ("NH", "N1", "N2", "N3", "N4", "S1", "S2", "S3", "Moderate", "N5")[index % 10]
    listener = Listener.symmetric(pyclarity_audiogram(Listener.standard(name)))
    if music:
        track = load(sorted((data() / "music").glob("*.ogg"))[index % 4], rate_hz)
        start = random.integers(max(len(track) - 8 * rate_hz, 1))
        clean = at_level(track[start : start + 2 * rate_hz], 65)
    else:
        clean = speech(index, rate_hz)[: round(2.5 * rate_hz)]
    signal = with_noise(clean, random.choice([-3, 1, 4, 8, 15, 25, 50]), NOISES[index % 3], rate_hz)
    if index % 7 == 1:
        signal = signal.clip(-signal.std(), signal.std())
    if index % 7 == 3:
        signal = scipy.signal.sosfilt(scipy.signal.butter(4, 2500, fs=rate_hz, output="sos"), signal)
    if index % 7 == 5:
        room = load(data() / "rooms" / "brir_R00001_t_CH1.wav", rate_hz)
        signal = scipy.signal.fftconvolve(signal, room)[: len(signal)]
    return at_level(signal, random.uniform(55, 78) + 0.4 * listener.left.average_db_hl), clean, listener
