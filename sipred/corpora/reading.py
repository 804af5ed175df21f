"""From whatever a user points at to a corpus."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sipred.core.errors import SipredError
from sipred.corpora.clarity import read_clarity, with_labels
from sipred.corpora.corpus import Corpus
from sipred.corpora.manifest import manifest_corpus, match_folders, read_manifest
from sipred.io.files import PathLike, read_json
from sipred.io.listeners import parse_fibres, resolve_listeners

TRIALS, LISTENERS, ORIGIN = "trials.csv", "listeners.json", "corpus.json"


def read_corpus(
    source: PathLike | pd.DataFrame | Corpus,
    *,
    listeners: Any = None,
    references: PathLike | None = None,
    labels: Sequence[PathLike] = (),
    split: Sequence[str] = (),
    fibres: str | None = None,
) -> Corpus:
    """Read a Clarity folder, a table of trials, a folder that holds ``trials.csv``, or a folder of signals.

    Args:
        listeners: Listener specs or files. They give meaning to a table's ids, or each hears every signal.
        references: For a folder of signals, the folder of references with the same names.
        labels: Files with measured scores, for splits that come without them.
        split: Keep only these splits.
        fibres: Auditory-nerve fibres to give every listener.
    """
    corpus = source if isinstance(source, Corpus) else _read(source, listeners, references)
    if labels:
        corpus = replace(corpus, table=with_labels(corpus.table, [Path(path) for path in labels]))
    if fibres:
        counts = parse_fibres(fibres)
        corpus = replace(
            corpus, listeners={name: replace(one, fibres=counts) for name, one in corpus.listeners.items()}
        )
    return corpus.split(*split) if split else corpus


def _read(source: PathLike | pd.DataFrame, specs: Any, references: PathLike | None) -> Corpus:
    listeners = resolve_listeners(specs) if specs else []
    if isinstance(source, pd.DataFrame):
        return manifest_corpus(source, Path(), listeners)
    path = Path(source) / TRIALS if (Path(source) / TRIALS).is_file() and not references else Path(source)
    if path.is_dir():
        if not references and (clarity := read_clarity(path, listeners)):
            return clarity
        if not listeners:
            raise SipredError(
                f"{path} holds neither a Clarity corpus (no metadata folder with its records) nor {TRIALS}. "
                "To score a folder of signals, give --reference FOLDER and --listener."
            )
        return match_folders(path, Path(references) if references else None, listeners)
    if references:
        raise SipredError(f"{path} is not a folder of signals; a table names its references in a 'reference' column.")
    if not listeners and path.name == TRIALS and path.with_name(LISTENERS).is_file():
        listeners = resolve_listeners(path.with_name(LISTENERS))
    corpus = read_manifest(path, listeners)
    if path.with_name(ORIGIN).is_file():
        origin = read_json(path.with_name(ORIGIN))
        return replace(corpus, labelled_by=origin["labelled_by"], fitted_on=frozenset(origin["fitted_on"].split()))
    return corpus
