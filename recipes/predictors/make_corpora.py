"""Make the model-labelled corpora behind the shipped stm-vit and nsim-svr: python make_corpora.py DATA OUT

DATA is the folder described in docs/development.md. The test corpus shares no talker, noise or real audiogram with the
others.
"""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
from rough_sources import write_noises, write_rough_speech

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

write_rough_speech(sorted((data / "speech" / "untranscribed").glob("*.flac")), out / "rough_speech")
write_noises(out / "rough_noise")
rough = sipred.synthesize(
    out / "rough_speech", noise=out / "rough_noise", listeners=real[:63], scenes=3328, seed=2, out=out / "rough"
)

both, tables, listeners = out / "both", [], {}
for name, table in (("train", training), ("rough", rough)):
    tables.append(table.assign(**{column: f"../{name}/" + table[column] for column in ("signal", "reference")}))
    tables[-1]["scene"] = name + table["scene"]
    listeners |= json.loads((out / name / "listeners.json").read_text())
both.mkdir(exist_ok=True)
pd.concat(tables).to_csv(both / "trials.csv", index=False)
(both / "listeners.json").write_text(json.dumps(listeners))
shutil.copy(out / "train" / "corpus.json", both)
