"""Time everything, on one thread unless a job says otherwise: python -m benchmarks [NAME ...]

The peers take minutes on the long sound; SKIP_LONG_PEERS=1 leaves that out.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import features
from benchmarks.jobs import JOBS
from benchmarks.measure import isolated, run_stage

STAGES = ("gradients", "training_step", "fusion_batch", "neurogram", "whole_nerve", "long_music", "streaming")
NAMES = [*features.FEATURES, *STAGES, *JOBS]


def measure(name, folder):
    if name in features.FEATURES:
        return features.measure(name, folder)
    return {name: JOBS[name](folder) if name in JOBS else isolated(run_stage, name)}


if __name__ == "__main__":
    if not os.environ.get("SIPRED_TEST_DATA") or set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"Set SIPRED_TEST_DATA (see docs/development.md), and name any of: {', '.join(NAMES)}")
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    for name in sys.argv[1:] or NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            for title, figures in measure(name, Path(scratch)).items():
                print(f"{title:18}", " | ".join(f"{key} {value:.3g}" for key, value in figures.items()), flush=True)
