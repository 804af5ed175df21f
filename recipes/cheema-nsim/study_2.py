"""Figure 3 of Cheema and Puria 2025, for a folder of recorded words: python study_2.py WORDS FIGURE"""

import itertools
import sys

import librosa
import numpy as np
import pandas as pd
import scipy.signal
import torch

import sipred
from sipred.io.audio import audio_files
from sipred.metrics.nsim import Nsim, cnd_effect
from sipred.report.figures import new_figure, save_figure

LEVELS_DB_SPL = (50, 65, 80, 95)
PROFILES = ("cnd0", "cnd20", "cnd40", "cnd60", "cnd80", "cnd100", "cnd100h20")
DECAY_S = 0.3  # The paper gives none. This is the usual one in clinical tests with compressed, reverberant words.


def materials(word, rate_hz):
    compressed = librosa.effects.time_stretch(word, rate=1 / 0.65, n_fft=2 ** round(np.log2(0.02 * rate_hz)))
    time = np.arange(round(DECAY_S * rate_hz)) / rate_hz
    room = np.random.default_rng(0).standard_normal(len(time)) * 10 ** (-3 * time / DECAY_S)
    room[0] = np.linalg.norm(room)  # As much direct sound as reverberation.
    reverberant = scipy.signal.fftconvolve(compressed, room)
    return {"Plain": word, "Compressed to 65%": compressed, "Compressed, reverberant": reverberant}


def effects(folder):
    """The CND effect (eq. 6) for each material and level, with a column for each profile."""
    scorer, listeners, rows = Nsim(by_type=True), [f"Sloping-{profile}" for profile in PROFILES], []
    for path in audio_files(folder):
        word = sipred.read(path)
        for (name, samples), level in itertools.product(
            materials(word.to_array()[0], word.rate_hz).items(), LEVELS_DB_SPL
        ):
            played = sipred.Sound.from_array(samples, rate_hz=word.rate_hz, level_db_spl=level).to_array()
            copies = torch.from_numpy(played).expand(len(listeners), -1)
            batch = sipred.Batch.from_samples(copies, reference=copies, listeners=listeners, rate_hz=word.rate_hz)
            rows.append([name, level, *scorer(batch).tolist()])
    means = pd.DataFrame(rows, columns=["material", "level_db_spl", *PROFILES])
    means = means.groupby(["material", "level_db_spl"], sort=False).mean()
    return means.apply(lambda column: cnd_effect(means["cnd0"], column))


if __name__ == "__main__":
    table = effects(sys.argv[1])
    print(table.round(3).to_string())
    figure, axes = new_figure(1, 3, (13, 4), sharey=True)
    for axis, (name, rows) in zip(axes[0], table.groupby("material", sort=False), strict=True):
        axis.plot(LEVELS_DB_SPL, rows, marker="o", label=PROFILES)
        axis.set(title=name, xlabel="Level (dB SPL)", xticks=LEVELS_DB_SPL)
    axes[0, 0].set_ylabel("CND effect")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center")
    save_figure(sys.argv[2], figure)
