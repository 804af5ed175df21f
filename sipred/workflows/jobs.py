"""Records in jobs that share their audio and its analyses."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import torch

from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.core.record import Record
from sipred.dsp.trial import Audio, Trial
from sipred.io.audio import read, read_reference
from sipred.metrics.scorer import Scorer

_MOST_RECORDS, _MOST_SIGNALS, _MOST_BYTES = 96, 16, 2**25
Key = TypeVar("Key")


def absolute(record: Record) -> Record:
    """For workers that have another working folder."""
    signal, reference = (path and path.absolute() for path in (record.signal, record.reference))
    return replace(record, signal=signal, reference=reference)


def in_jobs(records: Sequence[tuple[Key, Record]]) -> list[list[tuple[Key, Record]]]:
    """Jobs of bounded memory that keep each signal's records together, and each reference's where they fit."""
    jobs: list[list[tuple[Key, Record]]] = []
    signals = size = 0
    ordered = sorted(records, key=lambda item: (str(item[1].reference), str(item[1].signal)))
    for _, of_reference in itertools.groupby(ordered, key=lambda item: item[1].reference):
        groups = [list(group) for _, group in itertools.groupby(of_reference, key=lambda item: item[1].signal)]
        is_new = (
            not jobs or signals + len(groups) > _MOST_SIGNALS or len(jobs[-1]) + sum(map(len, groups)) > _MOST_RECORDS
        )
        for group in groups:
            path = group[0][1].signal
            file_size = path.stat().st_size if path and path.is_file() else 0
            if (
                is_new
                or signals == _MOST_SIGNALS
                or size + file_size > _MOST_BYTES
                or len(jobs[-1]) >= 4 * _MOST_RECORDS
            ):
                jobs.append([])
                signals, size, is_new = 0, 0, False
            jobs[-1] += [(key, absolute(record)) for key, record in group]
            signals, size = signals + 1, size + file_size
    return jobs


class _Loader:
    """Reads each file of a job once."""

    def __init__(self, full_scale_db_spl: float | None, reference_level_db_spl: float | None, device: str) -> None:
        self.signal = cache(lambda path: Audio.of(read(path, full_scale_db_spl=full_scale_db_spl), device))
        self.reference = cache(
            lambda path: Audio.of(read_reference(path, full_scale_db_spl, reference_level_db_spl), device)
        )
        self.trials: dict[Any, Trial] = {}

    def trial(self, record: Record) -> Trial:
        key = record.signal, record.reference, record.gain_db, record.prompt, *record.known.values()
        if key not in self.trials:
            if record.signal is None:
                raise SipredError("the signal cell is empty.")
            signal = self.signal(record.signal)
            if record.gain_db:
                signal = replace(signal, samples=signal.samples * 10 ** (record.gain_db / 20))
            reference = self.reference(record.reference) if record.reference else signal
            self.trials[key] = Trial(signal, reference, record.prompt, record.known)
        return self.trials[key]


def over_trials(
    job: Sequence[tuple[Key, Record]],
    scorers: Sequence[Scorer],
    compute: Callable[[Scorer, Trial, Listener], Any],
    *,
    full_scale_db_spl: float | None = None,
    reference_level_db_spl: float | None = None,
    device: str = "cpu",
) -> Iterator[tuple[Key, list[Any]]]:
    """For each record, what ``compute`` gives with each scorer, or the ``SipredError`` that stopped it."""
    loader = _Loader(full_scale_db_spl, reference_level_db_spl, device)
    loaded = []
    for key, record in job:
        try:
            loaded.append((key, record, loader.trial(record)))
        except SipredError as error:
            yield key, [error] * len(scorers)
    uses = Counter(owner for _, _, trial in loaded for owner in (trial, trial.signal, trial.reference))
    # One listener at a time, so that what a reference's analysis owes to the listener is shared too.
    loaded.sort(key=lambda item: (str(item[1].reference), repr(item[1].listener.ears)))

    def attempt(scorer: Scorer, record: Record, trial: Trial, action: Callable[..., Any]) -> Any:
        try:
            if scorer.needs_reference and record.reference is None:
                raise SipredError(f"{scorer.name} needs a reference, and there is none.")
            scorer.check(trial)
            with torch.no_grad():
                return action(scorer, trial, record.listener)
        except SipredError as error:
            return error

    for scorer in scorers:
        with suppress(SipredError), torch.no_grad():  # The record at fault raises it again, below.
            scorer.prepare([t for _, record, t in loaded if attempt(scorer, record, t, lambda *_: None) is None])
    for key, record, trial in loaded:
        yield key, [attempt(scorer, record, trial, compute) for scorer in scorers]
        for owner in (trial, trial.signal, trial.reference):
            uses[owner] -= 1
            if not uses[owner]:
                owner.memory.clear()
