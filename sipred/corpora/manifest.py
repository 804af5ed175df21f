"""A user's own trials: a table, or two folders matched by file name."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sipred.core.errors import SipredError, concerning
from sipred.core.listener import Listener
from sipred.corpora.corpus import Corpus
from sipred.io.audio import audio_files
from sipred.io.listeners import parse_listener
from sipred.io.tables import column_name, numbers, read_table

MAX_GAIN_DB = 120
_EXPECTED = "the columns 'signal', 'reference' and 'listener'"


def read_manifest(path: Path, listeners: Sequence[Listener]) -> Corpus:
    table = read_table(path, lambda names: "signal" in names or "haspi" in names, _EXPECTED)
    with concerning(path):
        return manifest_corpus(table, path.parent, listeners)


def manifest_corpus(table: pd.DataFrame, root: Path, listeners: Sequence[Listener]) -> Corpus:
    """``listeners`` give meaning to the ``listener`` column. Without that column, each of them hears every row."""
    table = typed(table.rename(columns=lambda name: column_name(str(name))))
    if table.empty or ("signal" not in table and "haspi" not in table):
        raise SipredError(f"the table needs rows, and {_EXPECTED}.")
    named = by_name(listeners)
    if "listener" not in table:
        if "severity" in table:
            table["listener"] = table["severity"]
        elif named:
            table = table.merge(pd.DataFrame({"listener": list(named)}, dtype=object), how="cross")
        else:
            raise SipredError("there is no 'listener' column; add one, or name listeners with --listener.")
    folded = {name.casefold(): listener for name, listener in named.items()}
    found = {}
    for line, row in table.drop_duplicates("listener").iterrows():
        name = row["listener"]
        with concerning(f"line {line}"):
            found[name] = replace(named.get(name) or folded.get(name.casefold()) or _unlisted(row, named), name=name)
    return Corpus(table.reset_index(drop=True), found, root)


def _unlisted(row: pd.Series, named: Mapping[str, Listener]) -> Listener:
    name = row["listener"]
    if Listener.is_standard(name) or ":" in name or "/" in name:
        return parse_listener(name)
    if row.get("severity"):
        return Listener.standard(row["severity"])
    among = f"nor among the {len(named)} listeners given" if named else "and no --listeners file was given"
    raise SipredError(f"the listener {name!r} is not a standard name such as N3, {among}.")


def by_name(listeners: Sequence[Listener]) -> dict[str, Listener]:
    named: dict[str, Listener] = {}
    for listener in listeners:
        if named.setdefault(listener.name, listener) != listener:
            raise SipredError(f"two different listeners are both called {listener.name!r}; rename one.")
    return named


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that sipred reads, as numbers or as text, with their ranges checked."""
    table = table.copy()
    for name in {"signal", "reference", "listener", "system", "scene", "prompt", "severity", "split"} & {
        *table.columns
    }:
        table[name] = table[name].fillna("").astype(str).astype(object)
    if "gain_db" in table:
        table["gain_db"] = _within(numbers(table, "gain_db", "db"), -MAX_GAIN_DB, MAX_GAIN_DB)
    if "haspi" in table:
        table["haspi"] = _within(numbers(table, "haspi"), 0, 1.1)
    if "correctness" in table:
        table["correctness"] = _percent(table)
    return table


def _within(values: pd.Series, low: float, high: float) -> pd.Series:
    outside = values[(values < low) | (values > high)]
    if len(outside):
        raise SipredError(
            f"line {outside.index[0]}: {values.name} is {outside.iloc[0]:g}; it must be from {low} to {high}."
        )
    return values


def _percent(table: pd.DataFrame) -> pd.Series:
    values = _within(numbers(table, "correctness", "%"), 0, 100)
    if 0 < values.max() <= 1 and not table["correctness"].astype(str).str.contains("%").any():
        raise SipredError("no correctness is above 1, so it looks like a proportion; give percent, from 0 to 100.")
    return values


def match_folders(signals: Path, references: Path | None, listeners: Sequence[Listener]) -> Corpus:
    """Each signal with the reference of the same name, for every listener. A signal's subfolder is its system."""
    known: dict[str, list[Path]] = {}
    clean = audio_files(references) if references else []
    for path in clean:
        known.setdefault(path.stem.casefold(), []).append(path)
    rows = []
    for path in sorted({*audio_files(signals)} - {*clean}):
        system = path.parent.relative_to(signals).as_posix()
        row = {"signal": str(path), "system": signals.resolve().name if system == "." else system, "scene": path.stem}
        if references:
            matches = known.get(path.stem.casefold(), [references / path.name])
            if len(matches) > 1:
                raise SipredError(f"{path} matches both {matches[0]} and {matches[1]}; use a table to say which.")
            row["reference"] = str(matches[0])
        rows.append(row)
    with concerning(signals):
        return manifest_corpus(pd.DataFrame(rows), Path(os.curdir), listeners)
