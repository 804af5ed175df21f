"""Additional stable gain: python -m benchmarks.feedback_gain speech|music|simulated [CONTROLLER ...]

The first two use measured paths; "simulated" is speech on paths like those that DeepMFC learnt on.
"""

import sys

import numpy as np

import sipred
from sipred.feedback import simulated_path
from tests import material

SECONDS, SETTLE_S = 7, 3
CONTROLLERS = {
    "speech": ("none", "fs", "pem-afc0", "pem-afc", "deepmfc", "pem-afc+deepmfc"),
    "music": ("pem-afc", "deepmfc", "pem-afc+deepmfc"),
    "simulated": ("pem-afc", "pem-afc+deepmfc"),
}

if __name__ == "__main__":
    kind, *controllers = sys.argv[1:]
    paths = np.load(material.data() / "feedback_paths_16khz.npy")
    if kind == "speech":
        source, paths, index = material.long_speech(SECONDS), paths[::15], "hasqi"
    elif kind == "simulated":
        random = np.random.default_rng(2023)
        paths = np.stack([simulated_path(random)[:200] for _ in range(20)])
        source, index = material.long_speech(SECONDS), "hasqi"
    else:
        track = material.load(material.data() / "music" / "vibe_ace.ogg")
        source, paths, index = material.at_level(track[160_000:][: SECONDS * 16_000], 65), paths[::60], "haaqi"
    options = {"margins_db": range(3, -19, -3), "indices": [index], "settle_s": SETTLE_S}
    sweep = sipred.feedback_sweep(
        material.sound(source), paths, controllers=controllers or CONTROLLERS[kind], **options
    )
    print(sweep.table(index).to_string(index=False))
    normal = sweep.scores[sweep.scores["listener"] == "NH"]
    print(normal.pivot_table(index, "margin_db", "controller", sort=False).round(3).to_string())
