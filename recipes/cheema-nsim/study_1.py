"""Table 3 of Cheema and Puria 2025, on Boys Town's qVCV data: python study_1.py QVCV_FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import sipred
from sipred.metrics.nsim import Nsim

FREQUENCIES_HZ = (250, 500, 1000, 2000, 3000, 4000, 6000, 8000)
SHAPES = [sipred.Listener.standard(name).left for name in ("NH", "N1", "N2", "N3", "N4", "N5")]
GRID = {"svr__kernel": ["rbf", "linear"], "svr__C": [0.25, 1, 2.5], "svr__epsilon": [0.05, 0.1]}
SHUFFLES = 20
MODELS = {  # The inputs, and the paper's MSE and R².
    "MR NSIM": (["mean-rate"], 0.023, 0.485),
    "FT NSIM": (["fine-timing"], 0.028, 0.352),
    "MR and FT NSIM": (["mean-rate", "fine-timing"], 0.018, 0.588),
    "MR and FT NSIM, PTA": (["mean-rate", "fine-timing", "pta_db_hl"], 0.0157, 0.639),
    "PTA alone": (["pta_db_hl"], np.nan, np.nan),
}


def assumed_listener(pta_db_hl):
    """The data has no audiograms, so take the one with this average between the standard sloping audiograms."""
    averages = [shape.at((1000, 2000, 4000)).mean() for shape in SHAPES]
    thresholds = [np.interp(pta_db_hl, averages, [shape.at([hz])[0] for shape in SHAPES]) for hz in FREQUENCIES_HZ]
    return sipred.Listener.symmetric(dict(zip(FREQUENCIES_HZ, thresholds, strict=True)))


def listeners_table(folder):
    """Each listener's share correct, and the NSIM of the noisy tokens in their nerve against a normal one."""
    table = pd.read_csv(folder / "scores.csv").groupby(["set", "listener", "pta_db_hl"]).sum().reset_index()
    tokens = [sipred.read(folder / name, level_db_spl=65) for name in pd.read_csv(folder / "stimuli.csv")["noisy"]]
    clips = [torch.from_numpy(token.to_array()[0]) for token in tokens]
    samples, scorers = (
        torch.nn.utils.rnn.pad_sequence(clips, batch_first=True),
        [Nsim("mean-rate"), Nsim("fine-timing")],
    )
    same = {"reference": samples, "rate_hz": tokens[0].rate_hz, "lengths": list(map(len, clips))}
    similarities = {}
    for pta_db_hl in table["pta_db_hl"].unique():
        batch = sipred.Batch.from_samples(samples, listeners=assumed_listener(pta_db_hl), **same)
        similarities[pta_db_hl] = {scorer.timing: float(scorer(batch).mean()) for scorer in scorers}
    return table.assign(correct=table["n_correct"] / table["n_trials"]).join(pd.DataFrame(similarities).T, "pta_db_hl")


def squared_error(inputs, correct, shuffle):
    """By three-fold cross-validation over listeners, with the hyperparameters chosen inside each fold."""
    folds = KFold(3, shuffle=True, random_state=shuffle)
    tuned = GridSearchCV(make_pipeline(StandardScaler(), SVR()), GRID, cv=folds, scoring="neg_mean_squared_error")
    return np.mean((cross_val_predict(tuned, inputs, correct, cv=folds) - correct) ** 2)


def table_3(folder):
    table, rows = listeners_table(folder), {}
    correct = table["correct"].to_numpy()
    for name, (inputs, *paper) in MODELS.items():
        error = np.mean([squared_error(table[inputs].to_numpy(), correct, shuffle) for shuffle in range(SHUFFLES)])
        rows[name] = [error, 1 - error / correct.var(), *paper]
    return pd.DataFrame(rows, ["MSE", "R²", "paper's MSE", "paper's R²"]).T


if __name__ == "__main__":
    print(table_3(Path(sys.argv[1])).round(4).to_string(na_rep=""))
