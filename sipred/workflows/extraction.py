"""A predictor's features for a whole corpus, computed once and cached."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.core.progress import Progress, silent
from sipred.core.record import Record
from sipred.corpora.corpus import Corpus
from sipred.dsp.trial import Trial
from sipred.io.files import write_text
from sipred.predictors.predictor import Features, Predictor
from sipred.training.cache import CachedFeatures, cache_path, store_features
from sipred.workflows.execution import Execution
from sipred.workflows.jobs import in_jobs, over_trials
from sipred.workflows.score_table import precomputed_records

log = logging.getLogger(__name__)


def listed(items: Sequence[Any], most: int = 3) -> str:
    return "; ".join(map(str, items[:most])) + (f"; and {len(items) - most} more" if len(items) > most else "")


def refuse_missing_files(corpus: Corpus) -> None:
    if corpus.is_precomputed:
        return
    paths = dict.fromkeys(path for record in corpus.records() for path in (record.signal, record.reference))
    if None in paths:
        raise SipredError("Every trial needs a signal and a reference, and some cells are empty.")
    if missing := [path for path in paths if path and not path.is_file()]:
        raise SipredError(f"{len(missing)} audio files are missing: {listed(missing)}. `sipred info` lists them all.")


def _blank_marker(path: Path) -> Path:
    return path.with_suffix(".blank")


def _features(predictor: Any, trial: Trial, listener: Listener) -> Features | None:
    return None if trial.signal.is_silent else predictor.features(trial, listener)


@dataclass(frozen=True)
class _Extraction:
    predictor: Predictor

    def __call__(self, job: list[tuple[Path, Record]]) -> tuple[int, list[str]]:
        causes = []
        for path, (features,) in over_trials(job, [self.predictor], _features):
            if isinstance(features, SipredError):
                causes.append(str(features))
            elif features is None:
                write_text(_blank_marker(path), "")
            else:
                store_features(path, features)
        return len(job), causes


def corpus_features(
    corpus: Corpus, predictor: Predictor, execution: Execution, progress: Progress = silent
) -> tuple[Corpus, Sequence[Features]]:
    """The trials that can be used, and their features. Blank signals are reported and left out."""
    records = list(precomputed_records(corpus, [predictor]))
    if corpus.is_precomputed:
        found = [predictor.tabulated_features(record.known, record.prompt, record.listener) for record in records]
        if not all(found):
            log.warning("%d rows lack a value that %s needs, and are left out.", found.count(None), predictor.kind)
        return corpus.where(np.array([one is not None for one in found])), [one for one in found if one]

    refuse_missing_files(corpus)
    settings, paths = predictor.feature_settings(), []
    for record in records:
        paths.append(cache_path(record, settings).absolute())
        progress("Checking the cache", len(paths), len(records))
    waiting = {
        path: r for path, r in zip(paths, records, strict=True) if not (path.exists() or _blank_marker(path).exists())
    }
    causes: list[str] = []
    done = 0
    for count, failures in execution.run(_Extraction(predictor.measurer()), in_jobs(list(waiting.items()))):
        done, causes = done + count, causes + failures
        progress("Extracting features", done, len(waiting))
    if causes:
        raise SipredError(f"{len(causes)} trials cannot be used: {listed(list(dict.fromkeys(causes)))}")
    is_blank = np.array([_blank_marker(path).exists() for path in paths])
    if is_blank.any():
        log.warning(
            "%d blank signals are left out: %s.", is_blank.sum(), listed(list(corpus.table["signal"][is_blank]), 10)
        )
    return corpus.where(~is_blank), CachedFeatures(
        [path for path, blank in zip(paths, is_blank, strict=True) if not blank]
    )
