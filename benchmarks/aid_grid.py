"""The shipped aid against NAL-R turned to the same output level: python -m benchmarks.aid_grid [AID]"""

import itertools
import sys

import pandas as pd

import sipred
from tests import material

CONDITIONS = {"quiet": None, "babble 0 dB": 0, "babble 5 dB": 5}
LEVELS_DB_SPL = (50, 65, 80)


def grid(aid, clips, listeners, babble):
    rows = []
    cells = itertools.product(listeners, CONDITIONS.items(), LEVELS_DB_SPL)
    for number, (listener, (condition, snr_db), level) in enumerate(cells):
        for clip in clips(number):
            clean = material.at_level(clip, level)
            noisy = material.sound(clean if snr_db is None else babble(clean, snr_db))
            outputs = {
                name: sipred.process(noisy, listener, aid=one)
                for name, one in (("aid", aid), ("NAL-R", "nal-r"), ("Plack2004", "plack2004"))
            }
            matched = outputs["NAL-R"].to_array()
            outputs["NAL-R, same level"] = sipred.Sound.from_array(
                matched, rate_hz=16_000, level_db_spl=outputs["aid"].level_db_spl
            )
            for name, output in outputs.items():
                scores = {
                    m: sipred.score(output, listener, reference=material.sound(clean), model=m).value
                    for m in ("haspi", "hasqi")
                }
                rows.append(
                    {"aid": name, "condition": condition, "input_db_spl": level, "output_db_spl": output.level_db_spl}
                    | scores
                )
    return pd.DataFrame(rows)


def show(table):
    for keys in ([], ["condition"], ["input_db_spl"]):
        print(table.groupby([*keys, "aid"])[["haspi", "hasqi", "output_db_spl"]].mean().round(3), end="\n\n")


if __name__ == "__main__":
    real = list(sipred.read_listeners(material.data() / "clarity" / "listeners_83.json").values())[63::3]
    people = [
        *map(sipred.Listener.standard, ("N2", "N3", "N4")),
        *(sipred.Listener.symmetric(one.left) for one in real),
    ]
    aid = sys.argv[1] if len(sys.argv) > 1 else "causal-aid"
    show(
        grid(
            aid,
            lambda n: [material.speech(n), material.speech(n + 11)],
            people,
            lambda x, snr: material.with_noise(x, snr, "babble"),
        )
    )
