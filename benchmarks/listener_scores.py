"""Accuracy on the real listeners' scores: python -m benchmarks.listener_scores"""

import importlib.util
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import sipred
from sipred.corpora.splits import crossed_folds
from sipred.predictors.fusion import Fusion, FusionConfig
from sipred.predictors.listener_fit import fit_calibration
from sipred.predictors.predictor import calibrated
from sipred.predictors.spread import Spread
from sipred.workflows.execution import Execution
from sipred.workflows.extraction import corpus_features
from sipred.workflows.fit_predictors import TrainingSet, out_of_fold
from tests.material import data

KEYS = ["listener", "system", "prompt"]


def rmse(predicted, measured):
    return float(np.sqrt(np.mean((predicted - measured) ** 2)))


def pyclarity_recipe(name):
    return runpy.run_path(
        str(
            Path(importlib.util.find_spec("clarity").origin).parent.parent
            / "recipes"
            / "cpc2"
            / "baseline"
            / f"{name}.py"
        )
    )


def cross_validated(seed, ablations=()):
    """The table, with each model's predictions from rows that share no listener, system or prompt with theirs."""
    corpus = sipred.read_corpus(data() / "clarity" / "listener_scores.csv")
    models = {name: sipred.load(name) for name in ("haspi-fit", "fusion")}
    models |= {f"without {part}": Fusion(FusionConfig(without=[part])) for part in ablations}
    table = corpus.table.copy()
    for name, model in models.items():
        trials = TrainingSet(*corpus_features(corpus, model, Execution(1)), KEYS)
        table[name] = out_of_fold(model, trials, crossed_folds(table, KEYS, 4, seed))
    return table


def interval_quality(table):
    """Each listener's intervals are learnt from the other listeners."""
    table, bounds, means = table.dropna(subset="fusion"), [], []
    for listener, own in table.groupby("listener"):
        others = table[table["listener"] != listener]
        spread = Spread.learn(
            others["fusion"].to_numpy(),
            others["correctness"].to_numpy(),
            (others["listener"] + others["system"]).tolist(),
        )
        half = np.quantile((others["correctness"] - others["fusion"]).abs(), 0.8)
        found = np.array([spread.interval(value) for value in own["fusion"]])
        bounds.append(own.assign(low=found[:, 0], high=found[:, 1], half=half))
        for _, sentences in own.groupby("system"):
            low, high = spread.interval(sentences["fusion"])
            means += [low <= sentences["correctness"].mean() <= high] * (len(sentences) >= 5)
    table = pd.concat(bounds)
    measured = table["correctness"]

    def score(low, high):
        return float(np.mean(high - low + 10 * (low - measured).clip(0) + 10 * (measured - high).clip(0)))

    is_covered = measured.between(table["low"], table["high"])
    return {
        "coverage by third": is_covered.groupby(table["fusion"] // (100 / 3)).mean().round(3).tolist(),
        "interval score": score(table["low"], table["high"]),
        "constant width's score": score(
            (table["fusion"] - table["half"]).clip(0), (table["fusion"] + table["half"]).clip(upper=100)
        ),
        "coverage of means": float(np.mean(means)),
    }


def gain_from_adapting(table, model, trials=20):
    """The fall in RMSE on a held-out listener's other trials, over ten random draws."""
    random, rows = np.random.default_rng(0), []
    for _, own in table.dropna(subset=model).groupby("listener"):
        for _ in range(10 * (len(own) > trials)):
            predicted, measured = torch.tensor(random.permutation(own[[model, "correctness"]].to_numpy(float))).T
            offset, slope, _ = fit_calibration(predicted[:trials], measured[:trials])
            rows.append(
                torch.stack([predicted, 100 * calibrated(predicted / 100, offset, slope), measured])[:, trials:]
            )
    before, after, measured = torch.cat(rows, 1).numpy()
    return rmse(before, measured) - rmse(after, measured)


if __name__ == "__main__":
    tables = [cross_validated(seed, ("haspi", "transcript", "prompt", "audiogram")) for seed in range(5)]
    models = list(tables[0].loc[:, "haspi-fit":])
    errors = pd.DataFrame(
        [{m: rmse(t[m][t["fusion"].notna()], t["correctness"][t["fusion"].notna()]) for m in models} for t in tables]
    )
    print("RMSE on the transcribed trials, over five seeds:", errors.agg(["mean", "std"]).T.round(2), sep="\n")
    print("fusion over the baseline:", (errors["fusion"] / errors["haspi-fit"]).round(3).tolist())
    print("haspi-fit on all trials:", np.mean([rmse(t["haspi-fit"], t["correctness"]) for t in tables]).round(2))
    print(pd.DataFrame(map(interval_quality, tables)).map(np.array).sum().div(5).to_string())
    print("Gain from 20 trials:", {m: np.mean([gain_from_adapting(t, m) for t in tables]).round(2) for m in models[:2]})
