"""Fitting a predictor to one listener."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from sipred.core.errors import SipredError, unknown
from sipred.core.progress import Progress, silent
from sipred.corpora.corpus import trial_ids
from sipred.corpora.reading import read_corpus
from sipred.io.files import PathLike, check_output
from sipred.predictors.catalog import load_scorer
from sipred.predictors.listener_fit import fit_calibration
from sipred.predictors.predictor import Predictor
from sipred.workflows.score_table import score_table


def adapt(
    trials: PathLike | pd.DataFrame,
    *,
    model: PathLike = "stm-vit",
    out: PathLike | None = None,
    listener_id: str | None = None,
    listeners: Any = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Predictor:
    """A copy of ``model`` calibrated to one listener's scored trials, saved as an ordinary checkpoint in ``out``.

    Args:
        trials: A table or corpus with ``correctness``. Twenty trials are a useful number.
        listener_id: Whose trials to use, if there are several listeners'.
        listeners: The listener file that the table's ids refer to.
    """
    predictor = load_scorer(model)
    if not isinstance(predictor, Predictor):
        raise SipredError(f"{predictor.name} is an index; only a predictor of percent correct can be adapted.")
    if out:
        check_output(out, overwrite=overwrite, inputs=[model, trials])
    corpus = read_corpus(trials, listeners=listeners)
    names = list(corpus.table["listener"].unique())
    if listener_id is None and len(names) > 1:
        raise SipredError(f"The trials are of {len(names)} listeners; pick one with --id, such as {names[0]}.")
    if listener_id is not None and listener_id not in names:
        raise unknown("listener", listener_id, names)
    if "correctness" not in corpus.table:
        raise SipredError("The trials have no 'correctness' column to fit to.")
    name = listener_id or names[0]
    corpus = corpus.where((corpus.table["listener"] == name) & corpus.table["correctness"].notna())
    predictor.config = predictor.config.model_copy(update={"offset": 0.0, "slope": 1.0})
    predictor.name = predictor.kind
    scored = score_table(corpus, models=predictor, progress=progress) if len(corpus.table) else corpus.table
    if "error" in scored:
        raise SipredError(f"Not all of {name}'s trials can be scored: {scored['error'].max()}")
    scored = scored.dropna(subset=predictor.name) if len(scored) else scored
    if scored.empty:
        raise SipredError(f"{name} has no trial with both a correctness and a prediction.")
    predicted, measured = (torch.tensor(scored[column].to_numpy(float)) for column in (predictor.name, "correctness"))
    offset, slope, rmse = fit_calibration(predicted, measured)
    predictor.config = predictor.config.model_copy(update={"offset": offset, "slope": slope})
    before = float(np.sqrt(np.mean((predicted - measured).numpy() ** 2)))
    summary = f"to {len(scored)} trials of the listener {name}; on those the RMSE went from {before:.1f} to {rmse:.1f}"
    seen = {*predictor.provenance.get("fitted_on", "").split(), *trial_ids(scored)}
    predictor.provenance = predictor.provenance | {"adapted": summary, "fitted_on": " ".join(sorted(seen))}
    if out:
        predictor.save(out, overwrite=overwrite)
        predictor.name = Path(out).name
    return predictor
