"""The benchmarks' files, made from talkers and noises that nothing was trained or tuned on."""

import itertools

import numpy as np
import pandas as pd

from tests import material
from tests.made_corpora import write_wav

LISTENERS = 20


def pair(seconds, rate_hz, ears=1, start_s=0):
    """``(ear, time)`` speech in babble, 15 dB up, and the clean speech. The two ears differ in both."""
    clean = material.long_speech(start_s + seconds, rate_hz)[round(start_s * rate_hz) :]
    cleans = np.stack([clean, 0.8 * np.roll(clean, 5)][:ears])
    noisy = [material.with_noise(x, 5, kind, rate_hz) for x, kind in zip(cleans, ("babble", "modulated"), strict=False)]
    return 5.6 * np.stack(noisy), cleans


def write_pair(folder, seconds, rate_hz, ears=1):
    signal, reference = pair(seconds, rate_hz, ears)
    return write_wav(folder / "signal.wav", signal, rate_hz), write_wav(folder / "reference.wav", reference, rate_hz)


def feedback_path():
    return np.load(material.data() / "feedback_paths_16khz.npy")[0]


def write_table(folder, sentences, systems, listeners=LISTENERS, *, fitted):
    """Two-ear trials of 6 s at 32 kHz. With ``fitted`` each listener has a signal of their own, as aids give."""
    import sipred

    audiograms = material.data() / "clarity" / "listeners_83.json"
    names, rows = list(sipred.read_listeners(audiograms))[-listeners:], []
    signals, references = pair(6 + sentences / 2, 32_000, 2)
    for sentence in range(sentences):
        part = slice(16_000 * sentence, 16_000 * sentence + 192_000)
        reference = write_wav(folder / f"clean-{sentence}.wav", references[:, part], 32_000)
        for system, (place, listener) in itertools.product(range(systems), enumerate(names)):
            signal = folder / f"{sentence}-{system}-{place * fitted}.wav"
            if not signal.exists():
                write_wav(signal, signals[:, part] * (1 + system / 3 + place / 50), 32_000)
            rows.append([signal.name, reference.name, listener, system, sentence, len(rows) % 101])
    columns = ["signal", "reference", "listener", "system", "scene", "correctness"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "trials.csv", index=False)
    return folder / "trials.csv", audiograms
