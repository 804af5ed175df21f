"""Agreement of results with measured scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sipred.core.errors import SipredError, concerning
from sipred.core.listener import Listener
from sipred.corpora.clarity import signal_ids, with_labels
from sipred.corpora.corpus import trial_ids
from sipred.corpora.manifest import typed
from sipred.io.checkpoints import INDEX_NAMES, read_checkpoint, shipped_checkpoints
from sipred.io.files import PathLike, check_output
from sipred.io.results import Results, read_results
from sipred.io.tables import write_table
from sipred.report.agreement import with_intervals
from sipred.report.figures import check_picture_suffix, draw_agreement, save_figure

GROUPINGS = ("severity", "listener", "system")
_CLUSTERS_NEEDED = 10


@dataclass(frozen=True)
class Evaluation:
    """Predictions set against measured scores.

    Attributes:
        figures: A row for each model and group. ``by`` is "all", "not fitted on", or one of the groupings.
        overlap: For each model, how many of the trials it, its teacher or its starting weights were fitted on.
        left_out: For each model, how many rows lack a prediction or a measured score.
    """

    figures: pd.DataFrame
    overlap: dict[str, int]
    left_out: dict[str, int]


def evaluate(
    results: PathLike | pd.DataFrame,
    *,
    models: Sequence[str] = (),
    labels: Sequence[PathLike] = (),
    by: Sequence[str] = GROUPINGS,
    out: PathLike | None = None,
    figure: PathLike | None = None,
    submission: PathLike | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """RMSE, Pearson, Kendall and Std with 95% bootstrap intervals. An index has only the two correlations.

    Args:
        labels: Files with the measured scores, if the results have no ``correctness``.
        out: A CSV file for the figures.
        figure: A picture of predictions against measured scores.
        submission: A CSV file in the Clarity challenges' form. It needs no measured scores.
    """
    for path in filter(None, (out, figure, submission)):
        check_output(path, overwrite=overwrite, inputs=[results, *labels])
    if figure:
        check_picture_suffix(figure)
    read = read_results(results, models)
    with concerning("The results" if isinstance(results, pd.DataFrame) else results):
        table = _with_severity(with_labels(typed(read.table), [Path(path) for path in labels]), read)
        if wrong := [key for key in by if key not in table and key not in GROUPINGS]:
            raise SipredError(f"there is no column {wrong[0]!r} to group by.")
        predictors = [name for name, model in read.models.items() if model.get("unit", name not in INDEX_NAMES)]
        if proportions := [name for name in predictors if not read.models[name] and 0.05 < table[name].max() <= 1]:
            raise SipredError(
                f"no {proportions[0]} is above 1, so it looks like a proportion; give percent, from 0 to 100."
            )
        if submission:
            write_table(submission, _submission(table, predictors))
        if "correctness" not in table or table["correctness"].isna().all():
            if submission:
                return Evaluation(pd.DataFrame(), {}, {})
            raise SipredError("there are no measured scores; add a 'correctness' column, or give --labels.")

    rows, overlap, left_out, ids = [], {}, {}, trial_ids(table)
    for name, model in read.models.items():
        known = table.dropna(subset=[name, "correctness"])
        seen = ids[known.index].isin(_fitted_on(name, model))
        overlap[name], left_out[name] = int(seen.sum()), len(table) - len(known)
        groups = [("all", "", known), *([("not fitted on", "", known[~seen])] if seen.any() else [])]
        groups += [
            (key, group, part) for key in by if key in known for group, part in known.groupby(key) if group != ""
        ]
        for key, group, part in groups:
            rows.append(
                {"model": name, "by": key, "group": group, "trials": len(part)}
                | _figures(part, name, name in predictors)
            )
    evaluation = Evaluation(pd.DataFrame(rows), overlap, left_out)
    if out:
        write_table(out, evaluation.figures)
    if figure:
        drawn = [name for name in predictors if left_out[name] < len(table)]
        if not drawn:
            raise SipredError("The figure needs a predictor of percent correct, and these results have none.")
        save_figure(figure, draw_agreement(table, drawn))
    return evaluation


def _with_severity(table: pd.DataFrame, read: Results) -> pd.DataFrame:
    if "severity" in table or "listener" not in table:
        return table.reset_index(drop=True)
    people = {name: Listener.standard(name) for name in table["listener"].unique() if Listener.is_standard(name)}
    grades = {name: listener.severity for name, listener in (people | read.listeners).items()}
    return table.assign(severity=table["listener"].map(grades).fillna("")).reset_index(drop=True)


def _fitted_on(name: str, model: dict[str, Any]) -> set[str]:
    if "fitted_on" in model:
        return set(model["fitted_on"].split())
    return read_checkpoint(name).fitted_on if name in shipped_checkpoints() else set()


def _figures(part: pd.DataFrame, model: str, is_percent: bool) -> dict[str, float]:
    if part.empty:
        return {}
    by_listener = "listener" in part and part["listener"].nunique() >= _CLUSTERS_NEEDED
    clusters = pd.factorize(part["listener"])[0] if by_listener else np.arange(len(part))
    figures = with_intervals(part[model].to_numpy(float), part["correctness"].to_numpy(float), clusters)
    return {name: value for name, value in figures.items() if is_percent or name.startswith(("pearson", "kendall"))}


def _submission(table: pd.DataFrame, predictors: Sequence[str]) -> pd.DataFrame:
    if len(predictors) != 1 or "signal" not in table:
        found = ", ".join(predictors) or "none"
        raise SipredError(
            f"a submission needs a 'signal' column and one predictor; pick it with --model (there are: {found})."
        )
    submission = pd.DataFrame({"signal_ID": signal_ids(table), "intelligibility_score": table[predictors[0]]})
    if missing := submission["intelligibility_score"].isna().sum():
        raise SipredError(f"{missing} signals have no prediction, and a submission needs them all.")
    if submission["signal_ID"].duplicated().any():
        raise SipredError(
            f"the signal {submission['signal_ID'].mode()[0]} is there more than once; score one split at a time."
        )
    return submission
