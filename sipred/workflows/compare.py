"""Which hearing aid is best, for whom, and how surely."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from sipred.core.errors import SipredError, concerning
from sipred.core.listener import Listener
from sipred.corpora.manifest import typed
from sipred.io.checkpoints import INDEX_NAMES
from sipred.io.files import PathLike, check_output, write_text
from sipred.io.results import read_results
from sipred.io.tables import numbers
from sipred.report.comparison import RESAMPLES, Comparison, compare_systems
from sipred.report.page import render_page

_MOST_SYSTEMS = 50
log = logging.getLogger(__name__)


def compare(
    results: PathLike | pd.DataFrame, *, model: str | None = None, out: PathLike | None = None, overwrite: bool = False
) -> Comparison:
    """Compare the systems in a table of results by one model, the first by default. ``out`` is an HTML report.

    Trials are paired by listener, by ``snr`` if there is one, and by the first of ``scene``, ``reference`` and
    ``prompt`` that the systems share.
    """
    if out and check_output(out, overwrite=overwrite, inputs=[results]).suffix.lower() not in (".html", ".htm"):
        raise SipredError(f"{out}: the report is a web page, so its name must end in .html.")
    read = read_results(results, [model] if model else [])
    name, described = next(iter(read.models.items()))
    unit = described.get("unit", "" if name in INDEX_NAMES or read.table[name].max() <= 1 else "% words correct")
    with concerning("The results" if isinstance(results, pd.DataFrame) else results):
        table = typed(read.table)
        trials, sentence = _trials(table, name)
        comparison = compare_systems(trials, name, is_percent=bool(unit))
    if len(trials) < len(table):
        log.warning("%d rows have no %s, and are left out.", len(table) - len(trials), name)
    if out:
        standard = {one: Listener.standard(one) for one in trials["listener"].unique() if Listener.is_standard(one)}
        settings = {
            "results": "a data frame" if isinstance(results, pd.DataFrame) else Path(results).name,
            "model": f"{name} ({described['digest']})" if described.get("digest") else name,
            "trials": f"{len(trials):,}, and {len(table) - len(trials):,} more without a score",
            "paired by": f"listener and {sentence}" + (" and snr" if "snr" in table else ""),
            "intervals": f"{RESAMPLES:,} resamples of listeners and sentences; differences corrected for their number",
            **{key: value for key, value in read.settings.items() if value is not None},
        }
        write_text(out, render_page(comparison, trials, unit, standard | read.listeners, settings))
    return comparison


def _trials(table: pd.DataFrame, model: str) -> tuple[pd.DataFrame, str]:
    """The columns that ``compare_systems`` needs, and the one that tells sentences apart."""
    keys = [key for key in ("scene", "reference", "prompt") if key in table and table[key].ne("").all()]
    if "system" not in table or "listener" not in table or not keys:
        raise SipredError("a comparison needs the columns 'system', 'listener', and 'scene', 'reference' or 'prompt'.")
    if table["system"].eq("").any():
        raise SipredError(f"line {table['system'].eq('').idxmax()} has no system.")
    if table["system"].nunique() > _MOST_SYSTEMS:
        raise SipredError(f"there are {table['system'].nunique()} systems; the limit is {_MOST_SYSTEMS}.")
    sentence = next((key for key in keys if table.groupby(key)["system"].nunique().max() > 1), keys[0])
    trials = table[["system", "listener"]].assign(
        sentence=table[sentence],
        snr=numbers(table.replace({"snr": {r"(?i)^(quiet|clean|inf)$": ""}}, regex=True), "snr", "db")
        if "snr" in table
        else np.nan,
        value=table[model],
        signal=table["signal" if "signal" in table else sentence],
    )
    if trials["value"].isna().all():
        raise SipredError(f"no row has a value for {model}.")
    return trials.dropna(subset="value"), sentence
