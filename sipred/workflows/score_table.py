"""Scoring many signals, resumably."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from sipred.core.errors import SipredError
from sipred.core.progress import Progress, silent
from sipred.core.record import Record
from sipred.core.sound import FULL_SCALE_DB_SPL, check_level
from sipred.core.version import __version__
from sipred.corpora.corpus import Corpus, trial_ids
from sipred.corpora.reading import read_corpus
from sipred.io.checkpoints import find_checkpoint
from sipred.io.files import PathLike, check_output, digest, exclusive
from sipred.io.results import Journal, Results
from sipred.io.tables import column_name, numbers
from sipred.metrics.scorer import Scorer
from sipred.predictors.catalog import INDICES, PREDICTORS, cached_scorer, model_version
from sipred.predictors.predictor import Predictor
from sipred.workflows.devices import checked_device
from sipred.workflows.execution import Execution
from sipred.workflows.jobs import in_jobs, over_trials

Row = tuple[list[float], str]  # A value for each model, and the cause of any that is missing.
_RESERVED = {"signal", "reference", "listener", "system", "scene", "prompt", "correctness", "error", "split", "snr"}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Scoring:
    """What a worker needs. It loads each model once, however many jobs it is sent."""

    models: Sequence[Any]
    reference_has_nal_r: bool
    device: str
    levels: dict[str, Any] = field(default_factory=dict)

    @property
    def scorers(self) -> list[Scorer]:
        return [
            cached_scorer(model, reference_has_nal_r=self.reference_has_nal_r, device=self.device)
            for model in self.models
        ]

    def __call__(self, job: list[tuple[str, Record]]) -> dict[str, Row]:
        rows = {}
        for key, outcomes in over_trials(job, self.scorers, _value, device=self.device, **self.levels):
            causes = dict.fromkeys(str(outcome) for outcome in outcomes if isinstance(outcome, SipredError))
            rows[key] = (
                [math.nan if isinstance(outcome, SipredError) else outcome for outcome in outcomes],
                " ".join(causes),
            )
        return rows


def _value(scorer: Scorer, *item: Any) -> float:
    return float(scorer.score(*item))


def _portable(model: Any) -> Any:
    """A user's checkpoint by its absolute path, for workers that have another working folder."""
    is_named = isinstance(model, Scorer) or str(model).lower() in (*INDICES, *PREDICTORS)
    return Path(model).absolute() if not is_named and find_checkpoint(model) else model


def score_table(
    trials: PathLike | pd.DataFrame | Corpus,
    *,
    models: Any = "stm-vit",
    out: PathLike | None = None,
    listeners: Any = None,
    references: PathLike | None = None,
    split: Sequence[str] = (),
    labels: Sequence[PathLike] = (),
    fibres: str | None = None,
    full_scale_db_spl: float = FULL_SCALE_DB_SPL,
    reference_level_db_spl: float | None = None,
    reference_has_nal_r: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Score a table, a Clarity folder or a folder of signals; see ``read_corpus`` for those and their options.

    Returns the table with a column for each model. A row that cannot be scored has its cause under ``error``.
    With ``out`` the results are saved there, and the same call resumes a run that was cut short.
    """
    execution = Execution(jobs, scheduler)
    check_level("full_scale_db_spl", full_scale_db_spl)
    check_level("reference_level_db_spl", reference_level_db_spl or 0)
    corpus = read_corpus(trials, listeners=listeners, references=references, labels=labels, split=split, fibres=fibres)
    corpus = corpus.distinct() if corpus.partitions else corpus
    levels = {"full_scale_db_spl": full_scale_db_spl, "reference_level_db_spl": reference_level_db_spl}
    specs = list(dict.fromkeys(map(_portable, models if isinstance(models, list | tuple) else [models])))
    scoring = _Scoring(specs, reference_has_nal_r, device if scheduler else checked_device(device), levels)
    scorers = replace(scoring, device="cpu" if scheduler else device).scorers
    described = _described(scorers, [model_version(spec) for spec in specs], corpus)
    records = list(precomputed_records(corpus, scorers))
    settings = {**levels, "reference_has_nal_r": reference_has_nal_r, "sipred": __version__}

    with ExitStack() as stack:
        journal = None
        if out is not None:
            sources = [trials, *(listeners if isinstance(listeners, list | tuple) else [listeners]), *labels]
            path = check_output(out, overwrite=True, inputs=[*sources, corpus.root / "trials.csv"])
            if path.suffix.lower() != ".csv" or path.is_dir():
                raise SipredError(f"{path}: results are written as CSV, so the name must end in .csv.")
            stack.enter_context(exclusive(path))
            versions = {name: model["digest"] for name, model in described.items()}
            identity = {"models": versions, "model_order": list(versions), "table": _table_digest(corpus)}
            journal = Journal(path, settings | identity, overwrite=overwrite)
        if corpus.is_precomputed:
            rows = [([_from_columns(scorer, record) for scorer in scorers], "") for record in records]
        else:
            rows = _score(records, scoring, execution, journal, progress)
        table = corpus.table.drop(columns="error", errors="ignore").reset_index(drop=True)
        table[list(described)] = pd.DataFrame([values for values, _ in rows]).round(6)
        if any(cause for _, cause in rows):
            table["error"] = [cause for _, cause in rows]
        results = Results(
            table, described, {name: corpus.listeners[name] for name in table["listener"].unique()}, settings
        )
        if journal:
            journal.deliver(results)
    return results.frame()


def _described(scorers: Sequence[Scorer], versions: Sequence[str | None], corpus: Corpus) -> dict[str, dict[str, Any]]:
    described = {}
    present = set(trial_ids(corpus.table))
    for scorer, version in zip(scorers, versions, strict=True):
        name = column_name(scorer.name)
        if name in described or name in _RESERVED:
            raise SipredError(f"Two columns of the results would be called {name!r}; rename the model's folder.")
        if scorer.needs_reference and "reference" not in corpus.table and not corpus.is_precomputed:
            raise SipredError(f"{name} needs references: add a 'reference' column, or give --reference FOLDER.")
        seen = present.intersection(getattr(scorer, "provenance", {}).get("fitted_on", "").split())
        described[name] = {"unit": scorer.unit, "digest": version, "fitted_on": " ".join(sorted(seen))}
    return described


def precomputed_records(corpus: Corpus, scorers: Sequence[Scorer]) -> Iterator[Record]:
    """The corpus's records, with the columns of any other scorers that these take as inputs."""
    names = tuple(name for scorer in scorers for name in getattr(scorer, "input_names", ()) if corpus.is_precomputed)
    if missing := [name for name in names if name not in corpus.table]:
        raise SipredError(f"The table has no audio, so it needs a column {missing[0]!r}.")
    for name in names:
        corpus.table[name] = numbers(corpus.table, name)
    return corpus.records(names)


def _from_columns(scorer: Scorer, record: Record) -> float:
    if scorer.name == "haspi":
        return record.known.get("haspi", math.nan)
    if not isinstance(scorer, Predictor):
        raise SipredError(f"{scorer.name} needs audio: give a table with 'signal' and 'reference' columns.")
    features = scorer.tabulated_features(record.known, record.prompt, record.listener)
    return float(scorer.predict(features)) if features and scorer.can_predict(features) else math.nan


def _table_digest(corpus: Corpus) -> str:
    hearing = [
        (name, corpus.listeners[name].ears, corpus.listeners[name].fibres) for name in corpus.table["listener"].unique()
    ]
    return digest(corpus.table.to_csv(index=False), hearing)


def _stamp(path: Path | None) -> Any:
    status = path.stat() if path and path.is_file() else None
    return path and (str(path.absolute()), status and (status.st_size, status.st_mtime_ns))


def _score(
    records: Sequence[Record], scoring: _Scoring, execution: Execution, journal: Journal | None, progress: Progress
) -> list[Row]:
    stamp = lru_cache(maxsize=1024)(_stamp)
    keys = [digest(index, stamp(record.signal), stamp(record.reference))[:16] for index, record in enumerate(records)]
    rows: dict[str, Row] = {key: (journal.rows[key], "") for key in keys if journal and key in journal.rows}
    if rows:
        log.info("Resuming: %d of %d rows are done already.", len(rows), len(keys))
    progress("Scoring", len(rows), len(keys))
    waiting = [(key, record) for key, record in zip(keys, records, strict=True) if key not in rows]
    for finished in execution.run(scoring, in_jobs(waiting)):
        rows |= finished
        if journal:
            journal.add({key: values for key, (values, cause) in finished.items() if not cause})
        progress("Scoring", len(rows), len(keys))
    return [rows[key] for key in keys]
