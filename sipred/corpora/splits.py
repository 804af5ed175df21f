"""Validation folds that share no listener, system or scene with their training trials."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from sipred.core.errors import SipredError
from sipred.corpora.corpus import trial_ids

Fold = tuple[np.ndarray, np.ndarray]
"""Positions of the training rows and of the validation rows."""


def disjoint_keys(table: pd.DataFrame, asked: Sequence[str] | None) -> list[str]:
    """The columns to keep apart: those asked for, or else listener, system and scene, where the table has several."""
    if asked is None:
        return [key for key in ("listener", "system", "scene") if key in table and table[key].nunique() > 1]
    for key in asked:
        if key not in table or table[key].nunique() < 2:
            raise SipredError(f"data.disjoint names {key!r}, but the trials do not have two values of it.")
    return list(asked)


def _ranks(table: pd.DataFrame, keys: Sequence[str], seed: int) -> list[np.ndarray]:
    """For each key, its values numbered in a random order. With no key, each row is its own value."""
    random = np.random.default_rng(seed)
    codes = [pd.factorize(table[key], sort=True, use_na_sentinel=False)[0] for key in keys] or [np.arange(len(table))]
    return [random.permutation(code.max() + 1)[code] for code in codes]


def holdout_folds(table: pd.DataFrame, keys: Sequence[str], count: int, seed: int) -> list[Fold]:
    """Each fold holds out about one in ``count`` values of every key, and validates on the rows that have them all."""
    folds = []
    for fold in range(count):
        training, validation = np.ones(len(table), bool), np.ones(len(table), bool)
        for rank in _ranks(table, keys, seed):
            size = rank.max() + 1
            turn = (rank - fold * size // count) % size
            # Taken from values that the remaining rows have, so that a sparse design still validates on something.
            held = np.isin(turn, np.unique(turn[validation])[: max(size // count, 1)])
            training, validation = training & ~held, validation & held
        folds.append(_checked(training, validation, keys))
    return folds


def crossed_folds(table: pd.DataFrame, keys: Sequence[str], count: int, seed: int) -> Iterator[Fold]:
    """Cut every key into ``count`` groups, and predict each cell from the rows that share none of its groups."""
    groups = np.stack(_ranks(table, keys, seed)) % count
    for cell in itertools.product(range(count), repeat=len(groups)):
        inside = groups == np.array(cell)[:, None]
        if inside.all(0).any():
            yield _checked(~inside.any(0), inside.all(0), keys)


def _checked(training: np.ndarray, validation: np.ndarray, keys: Sequence[str]) -> Fold:
    if training.sum() < 2:
        raise SipredError(
            f"Too few trials are left to train on once validation is disjoint in {', '.join(keys) or 'trials'}. "
            "Add trials, or name fewer columns in data.disjoint."
        )
    return np.flatnonzero(training), np.flatnonzero(validation)


def refuse_overlap(training: pd.DataFrame, test: pd.DataFrame) -> None:
    if count := len({*trial_ids(training)} & {*trial_ids(test)}):
        raise SipredError(f"{count} test trials are also training trials. Choose splits that do not overlap.")
