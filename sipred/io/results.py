"""Result tables: a CSV file, a JSON file of the settings beside it, and a journal that lets a run resume."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from sipred.core.config import differences
from sipred.core.errors import SipredError, concerning
from sipred.core.listener import Listener
from sipred.io.checkpoints import INDEX_NAMES, PREDICTOR_NAMES, check_format
from sipred.io.files import PathLike, file_digest, read_json, write_json, write_text
from sipred.io.listeners import listener_to_json, listeners_from_json
from sipred.io.tables import numbers, read_table, write_table

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Results:
    """A table of scores, and how they were made.

    Attributes:
        models: By column: its ``unit``, a ``digest`` of its weights, and the real trials that it was ``fitted_on``.
        settings: The options that the scores were made with.
    """

    table: pd.DataFrame
    models: dict[str, dict[str, Any]]
    listeners: dict[str, Listener] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def description(self) -> dict[str, Any]:
        listeners = {name: listener_to_json(listener) for name, listener in self.listeners.items()}
        return {
            "format_version": FORMAT_VERSION,
            "settings": self.settings,
            "models": self.models,
            "listeners": listeners,
        }

    def frame(self) -> pd.DataFrame:
        """The table, carrying the rest along for ``read_results``."""
        self.table.attrs["sipred"] = json.dumps(self.description())  # As text, which pandas need not copy.
        return self.table


def settings_path(path: PathLike) -> Path:
    return Path(path).with_name(Path(path).name + ".json")


def write_results(path: PathLike, results: Results) -> None:
    write_json(settings_path(path), results.description())
    write_table(path, results.table)


def read_results(source: PathLike | pd.DataFrame, columns: Iterable[str] = ()) -> Results:
    """Results from a file or a data frame. ``columns`` names more columns to take as models."""
    columns = list(columns)
    if isinstance(source, pd.DataFrame):
        table, described = source.copy(), json.loads(source.attrs.get("sipred", "{}"))
    else:
        described = read_json(settings_path(source)) if settings_path(source).is_file() else {}
        if described:
            with concerning(settings_path(source)):
                check_format(described.get("format_version") if isinstance(described, dict) else None, FORMAT_VERSION)
        wanted = {*described.get("models", ()), *columns, *PREDICTOR_NAMES, *INDEX_NAMES}
        table = read_table(
            source, lambda names: len(names) > 1 and bool(wanted & {*names}), "a model's column, such as 'stm-vit'"
        )
    stored = described.get("models") or {name: {} for name in table.columns if name in PREDICTOR_NAMES + INDEX_NAMES}
    if missing := [name for name in columns if name not in table]:
        raise SipredError(f"There is no column {missing[0]!r}; the models here are {', '.join(stored) or 'none'}.")
    models = {name: stored.get(name, {}) for name in columns or stored if name in table}
    if not models:
        raise SipredError("The results have no model's column; name one with --model.")
    with concerning("The results" if isinstance(source, pd.DataFrame) else source):
        for name in models:
            table[name] = numbers(table, name, "%")
        listeners = listeners_from_json(described["listeners"]) if described.get("listeners") else {}
    return Results(table, models, listeners, described.get("settings", {}))


class Journal:
    """The finished rows of the results at ``path``, a line each, under a first line with their settings.

    It outlives the run, so that the same command later scores only the rows that failed or changed.
    """

    def __init__(self, path: Path, settings: dict[str, Any], *, overwrite: bool) -> None:
        self.results, self.path = path, path.with_name(f".{path.name}.journal")
        self.rows: dict[str, list[float]] = {}
        text = "" if overwrite or not self.path.exists() else self.path.read_text(encoding="utf-8")
        entries = [json.loads(line) for line in text.split("\n")[:-1]]  # A last line without its end was cut short.
        was_delivered = any("wrote" in entry for entry in entries)
        if entries and (changed := differences(entries[0], json.loads(json.dumps(settings)))):
            if path.exists() or not was_delivered:
                raise SipredError(
                    f"{path} was begun with other settings ({'; '.join(changed)}). "
                    "Choose another name, or pass --overwrite to start again."
                )
            entries = []
        if path.exists() and not overwrite and {"wrote": file_digest(path)} not in entries:
            raise SipredError(f"{path} exists already; choose another name, or pass --overwrite.")
        entries = entries or [settings]
        write_text(self.path, "".join(json.dumps(entry) + "\n" for entry in entries))
        for entry in entries[1:]:
            self.rows |= entry.get("rows", {})

    def add(self, rows: dict[str, list[float]]) -> None:
        self.rows |= rows
        self._append({"rows": rows})

    def deliver(self, results: Results) -> None:
        write_results(self.results, results)
        self._append({"wrote": file_digest(self.results)})

    def _append(self, entry: dict[str, Any]) -> None:
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")
        except OSError as error:
            raise SipredError(f"Cannot write beside {self.results}: {error.strerror}. Run again to resume.") from error
