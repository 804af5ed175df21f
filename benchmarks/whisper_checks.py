"""Checks that need Whisper's ears.

python -m benchmarks.whisper_checks bias        sipred's 8-bit, 10 s Whisper against the plain model
python -m benchmarks.whisper_checks aid AID...  word accuracy on what impaired listeners hear through some aids
"""

import itertools
import sys

import numpy as np
import pandas as pd
import torch

import sipred
from sipred.features.transcript import WHISPER, load_recogniser, whisper_input
from sipred.features.words import match, words_of
from tests import material

SENTENCES = 100
THRESHOLD_NOISE_DB_SPL = 15  # Whisper turns any sound up, so without this it would hear what is under threshold.


def percent_correct(prompts, transcripts):
    pairs = zip(prompts, transcripts, strict=True)
    return np.array([100 * match(words_of(prompt), words_of(heard)).hit.mean() for prompt, heard in pairs])


def bias():
    import transformers

    rows, trials = material.sentences(), []
    for index in range(SENTENCES):
        clean, snr_db = material.speech(index), (-6, -3, 0, 3, 6)[index // 20]
        noisy = material.with_noise(clean, snr_db, material.NOISES[index % 3])
        trials.append(material.trial(noisy, clean, prompt=rows[index % len(rows)][1]))
    processor = transformers.WhisperProcessor.from_pretrained(WHISPER)
    model, plain = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER), []
    for first in range(0, SENTENCES, 10):
        sounds = [whisper_input(trial.signal).numpy() for trial in trials[first : first + 10]]
        features = processor(sounds, sampling_rate=16_000, return_tensors="pt").input_features
        with torch.no_grad():
            tokens = model.generate(features, language="en", task="transcribe", max_new_tokens=40)
        plain += processor.batch_decode(tokens, skip_special_tokens=True)
    prompts = [trial.prompt for trial in trials]
    ours, theirs = percent_correct(prompts, load_recogniser().hear_signals(trials)), percent_correct(prompts, plain)
    print(f"ours {ours.mean():.1f}% of words, plain {theirs.mean():.1f}%; {_difference(ours, theirs)}")


def _difference(first, second):
    return f"difference {np.mean(first - second):+.1f} ± {1.96 * np.std(first - second) / np.sqrt(len(first)):.1f}"


def through_aids(aids):
    cases = list(itertools.product(("N3", "N4"), (None, 10), range(10)))
    prompts, scores = [material.sentences()[index][1] for *_, index in cases], {}
    for aid in ("none", *aids):
        trials = []
        for listener, snr_db, index in cases:
            clean = material.speech(index, level_db_spl=60)
            said = material.sound(clean if snr_db is None else material.with_noise(clean, snr_db))
            heard = sipred.simulate(sipred.process(said, listener, aid=aid), listener).to_array()[0]
            trials.append(material.trial(heard + material.hiss(len(heard), THRESHOLD_NOISE_DB_SPL), clean))
        scores[aid] = percent_correct(prompts, load_recogniser().hear_signals(trials))
        by_listener = pd.Series(scores[aid]).groupby([case[0] for case in cases]).mean().round(1).to_dict()
        print(f"{aid}: {scores[aid].mean():.1f}% of words {by_listener}; {_difference(scores[aid], scores['none'])}")


if __name__ == "__main__":
    bias() if sys.argv[1] == "bias" else through_aids(sys.argv[2:])
