"""Recipes: TOML files that say what to train, on what, and how."""

import copy
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import tomli_w
from pydantic import Field, model_validator

from sipred.core.config import Config
from sipred.core.errors import SipredError, concerning, unknown
from sipred.io.checkpoints import check_format, shipped_checkpoints
from sipred.io.files import PathLike, read_text, shipped_recipes
from sipred.training.loop import Training

FORMAT_VERSION = 1
_PATH_KEYS = ("corpus", "listeners", "labels", "speech", "noise", "music")


class Range(Config):
    """One dimension of a search: ``choices``, or from ``low`` to ``high``. Whole bounds give whole numbers."""

    choices: tuple[bool | int | float | str, ...] = ()
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        is_span = (
            self.low is not None and self.high is not None and self.low <= self.high and (self.low > 0 or not self.log)
        )
        if bool(self.choices) == is_span:
            raise ValueError("give choices, or low and high in rising order (above 0 with log)")
        return self


class Search(Config):
    """``space`` maps keys of the recipe, such as "training.learning_rate", to their ranges."""

    trials: int = Field(default=20, ge=1)
    space: dict[str, Range] = Field(default_factory=dict)


class Recipe(Config):
    """What all recipes have. ``model`` holds the settings of the model's kind; each kind adds its own ``data``."""

    data_key: ClassVar[str]  # What --data sets.

    format_version: int = FORMAT_VERSION
    kind: str
    description: str = ""
    seed: int = Field(default=0, ge=0)
    start_from: str | None = None
    model: dict[str, Any] = Field(default_factory=dict)
    training: Training = Training()
    search: Search = Search()

    def values(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return self.parse(with_changes(self.values(), changes))

    def to_toml(self) -> str:
        return tomli_w.dumps(self.values(), multiline_strings=True)


def with_changes(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which dotted keys have new values."""
    values = copy.deepcopy(values)
    for key, value in changes.items():
        *tables, last = key.split(".")
        table: Any = values
        for name in tables:
            table = (
                table[int(name)]
                if isinstance(table, list) and name.isdecimal() and int(name) < len(table)
                else (table.setdefault(name, {}) if isinstance(table, dict) else None)
            )
        if not isinstance(table, dict):
            raise SipredError(f"Cannot set {key}: {'.'.join(tables)} is not a table of settings.")
        table[last] = value
    return values


def parse_change(text: str) -> tuple[str, Any]:
    """``training.epochs=3`` as a key and a TOML value. Anything that is not TOML is taken as text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise SipredError(f"--set {text}: write KEY=VALUE, such as training.epochs=3.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()


def read_recipe_values(source: PathLike) -> dict[str, Any]:
    """A recipe file, or a shipped recipe by name, with its paths made absolute."""
    path = Path(source) if Path(source).is_file() else shipped_recipes().get(str(source))
    if path is None:
        raise unknown("recipe, or missing file:", str(source), shipped_recipes())
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SipredError(f"{path} is not valid TOML: {error}.") from error
    with concerning(path):
        check_format(values.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return with_absolute_paths(values, path.parent)


def with_absolute_paths(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [absolute(one) for one in value]
        return str((folder / str(value).replace("\\", "/")).resolve()) if isinstance(value, str | Path) else value

    data = values["data"] if isinstance(values.get("data"), dict) else {}
    changes = {f"data.{key}": absolute(data[key]) for key in _PATH_KEYS if key in data}
    if "start_from" in values and str(values["start_from"]) not in shipped_checkpoints():
        changes["start_from"] = absolute(values["start_from"])
    return with_changes(values, changes)
