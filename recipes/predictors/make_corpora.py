"""Make the model-labelled corpora behind the shipped stm-vit and nsim-svr: python make_corpora.py DATA OUT

DATA is the folder described in docs/development.md. The two corpora share no talker, noise or real audiogram.
"""

import sys
from pathlib import Path

import pandas as pd

import sipred

data, out = map(Path, sys.argv[1:3])
real = list(sipred.read_listeners(data / "clarity" / "listeners_83.json").values())

noises = ("chainsaw", "sea_waves", "babble.flac", "modulated.flac", "speech_shaped.flac")
test = sipred.synthesize(
    data / "speech" / "transcribed",
    noise=[data / "noise" / name for name in noises],
    listeners=real[63:],
    scenes=256,
    seed=1,
    out=out / "test",
)
# Fixed before any student is trained: as many trials in each fifth of the teacher's range as the thinnest has.
fifths = test.groupby(pd.cut(test["correctness"], range(0, 101, 20), include_lowest=True), observed=True)
fifths.sample(fifths.size().min(), random_state=0).sort_index().to_csv(out / "test" / "balanced.csv", index=False)

training = sipred.synthesize(
    data / "speech" / "untranscribed",
    noise=[data / "noise" / name for name in ("fire_crackling", "helicopter", "rain")],
    listeners=real[:63],
    scenes=4608,
    out=out / "train",
)
# Three inputs need few trials, and neurograms are slow: a row of every third early scene, each of its four in turn.
training.iloc[:6144:13].to_csv(out / "train" / "sample.csv", index=False)
