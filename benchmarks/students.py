"""Predictors against their teacher's labels: python -m benchmarks.students CORPORA [MODEL ...]

CORPORA is the folder that recipes/predictors/make_corpora.py made.
"""

import sys
from pathlib import Path

import sipred

if __name__ == "__main__":
    folder, models = Path(sys.argv[1]) / "test", sys.argv[2:] or ["stm-vit", "haspi-fit", "nsim-svr"]
    results = sipred.score_table(folder / "balanced.csv", listeners=folder / "listeners.json", models=models)
    print(sipred.evaluate(results, by=()).figures.round(2).to_string(index=False))
