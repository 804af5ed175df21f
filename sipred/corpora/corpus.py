"""A table of trials together with its listeners."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from sipred.core.errors import SipredError, unknown
from sipred.core.listener import Listener
from sipred.core.record import Record
from sipred.io.files import digest

REAL_LISTENERS = "real listeners"
_CPC3_NAME = re.compile(r"(CEC\d)_(\w+?)_(S\d+)_(L\d+)")
_CPC1_NAME = re.compile(r"(S\d+)_(L\d+)_(E\w+)")


@dataclass(frozen=True)
class Corpus:
    """Trials and their listeners.

    Attributes:
        table: A row for each trial. Its paths are relative to ``root``.
        partitions: The official pairs of training and test split, by name. The table then has a ``split`` column.
        labelled_by: Who or what gave the ``correctness`` column.
        fitted_on: Hashed ids of the real trials behind a model that labelled it.
    """

    table: pd.DataFrame
    listeners: Mapping[str, Listener]
    root: Path
    layout: str = "table"
    partitions: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    labelled_by: str = REAL_LISTENERS
    fitted_on: frozenset[str] = frozenset()

    @property
    def is_precomputed(self) -> bool:
        """Whether the table holds HASPI values in place of audio."""
        return "haspi" in self.table and "reference" not in self.table

    @property
    def splits(self) -> list[str]:
        return list(self.table["split"].unique()) if "split" in self.table else []

    def where(self, keep: Any) -> "Corpus":
        return replace(self, table=self.table[keep])

    def split(self, *names: str) -> "Corpus":
        if missing := [name for name in names if name not in self.splits]:
            if not self.splits:
                raise SipredError(f"There is no split {missing[0]!r}: the table has no 'split' column.")
            raise unknown("split", missing[0], self.splits)
        return self.where(self.table["split"].isin(names) if names else slice(0))

    def distinct(self) -> "Corpus":
        """Each trial once, though several splits may list it."""
        return self.where(~trial_ids(self.table).duplicated())

    def records(self, known: tuple[str, ...] = ()) -> Iterator[Record]:
        """``known`` names more columns to take as precomputed."""
        columns = ("whisper_transcript", *(("haspi", *known) if self.is_precomputed else ()))
        for row in _rows(self.table):
            yield Record(
                signal=None if self.is_precomputed else self._path(row.get("signal")),
                reference=self._path(row.get("reference")),
                listener=self.listeners[row["listener"]],
                prompt=row.get("prompt"),
                gain_db=row.get("gain_db", 0.0),
                known={name: row[name] for name in columns if name in row},
            )

    def _path(self, cell: str | None) -> Path | None:
        return self.root / cell.replace("\\", "/") if cell else None


def _rows(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each row's cells that are not empty."""
    for cells in table.itertuples(index=False, name=None):
        filled = zip(table.columns, cells, strict=True)
        yield {
            name: cell
            for name, cell in filled
            if cell not in ("", None) and not (isinstance(cell, float) and math.isnan(cell))
        }


def trial_ids(table: pd.DataFrame) -> pd.Series:
    """A hash for each trial. One of Clarity's has the same hash under the file names of all three challenges."""
    return pd.Series([digest(*_identity(row))[:12] for row in _rows(table)], index=table.index, dtype=object)


def _identity(row: dict[str, Any]) -> tuple[Any, ...]:
    if "signal" not in row:
        return tuple(row.get(name) for name in ("listener", "system", "scene", "prompt", "haspi"))
    path = PurePosixPath(row["signal"].replace("\\", "/"))
    if named := _CPC3_NAME.fullmatch(path.stem):
        return named.groups()
    if named := _CPC1_NAME.fullmatch(path.stem):
        scene, listener, system = named.groups()
        return "CEC2" if path.parent.name == "CEC2" else "CEC1", system.removesuffix("_hr"), scene, listener
    return path.parts[-3:], row.get("listener"), row.get("gain_db", 0.0)
