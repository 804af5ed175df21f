"""Training any model from a recipe."""

import logging
import shutil
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from sipred.core.config import differences
from sipred.core.errors import SipredError
from sipred.core.progress import Progress, silent
from sipred.io.checkpoints import read_checkpoint
from sipred.io.files import PathLike, exclusive, read_text, write_text
from sipred.io.results import read_results, write_results
from sipred.workflows.execution import Execution
from sipred.workflows.fit_predictors import PredictorRecipe
from sipred.workflows.kinds import KINDS, read_recipe
from sipred.workflows.recipes import Recipe
from sipred.workflows.runs import Run
from sipred.workflows.score_table import score_table

RECIPE, MODEL, TEST = "recipe.toml", "model", "test.csv"
_MAY_CHANGE = ("description", "search.trials")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """What a run or a search leaves.

    Attributes:
        models: Each checkpoint's folder, with its validation figures. There are three for CPC2's partitions.
        test: The results on the test trials, if there are any.
    """

    models: dict[Path, dict[str, float]]
    test: Path | None

    @property
    def model(self) -> Path:
        return next(iter(self.models))


def train(
    recipe: PathLike,
    *,
    out: PathLike,
    data: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Trained:
    """Train what a recipe file, or a shipped recipe's name, describes. The same call resumes a run that was cut short.

    Args:
        out: The run's folder. The checkpoint is its ``model`` folder.
        data: The corpus or, for a model of sound, the folder of speech.
        changes: New values for the recipe's keys, such as ``{"training.epochs": 3}``.
    """
    read = read_recipe(recipe, data=data, changes=changes)
    run = Run(Path(out), Execution(jobs, scheduler), progress)
    with exclusive(run.folder.absolute()):
        claim(run.folder, read, overwrite=overwrite, inputs=[recipe])
        return over_partitions(read, run, fit_once)


def claim(folder: Path, recipe: Recipe, *, overwrite: bool, inputs: list[Any], name: str = RECIPE) -> None:
    """Make ``folder`` this recipe's, or check that it is."""
    stored = folder / name
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir()) and not (folder / f".{name}.run").exists()):
        raise SipredError(f"{folder} exists, and is not the folder of such a run; choose another --out.")
    if overwrite and stored.exists():
        sources = [*inputs, recipe.start_from, *pd.json_normalize(recipe.values()["data"]).stack().explode()]
        paths = [
            Path(source).resolve() for source in sources if isinstance(source, str | Path) and Path(source).exists()
        ]
        if inside := [path for path in paths if path.is_relative_to(folder.resolve())]:
            raise SipredError(f"{folder} holds the input {inside[0]}; choose another --out.")
        shutil.rmtree(folder)
    if stored.exists():
        old, new = (type(recipe).parse(tomllib.loads(text)).values() for text in (read_text(stored), recipe.to_toml()))
        changed = [line for line in differences(old, new) if not line.startswith(_MAY_CHANGE)]
        has_begun = any(path.name not in (name, f".{name}.run") for path in folder.iterdir())
        if changed and has_begun:
            raise SipredError(
                f"{folder} was begun with another recipe ({'; '.join(changed)}). "
                "Choose another --out, or pass --overwrite to start again."
            )
    write_text(folder / f".{name}.run", "")
    write_text(stored, recipe.to_toml())


def fit_once(recipe: Recipe, run: Run) -> Path:
    """The checkpoint in the run's folder. Going over a finished run checks that it still matches its data."""
    model = KINDS[recipe.kind].fit(recipe, run)
    if not (run.folder / MODEL).exists():
        model.save(run.folder / MODEL)
    return run.folder / MODEL


def over_partitions(recipe: Recipe, run: Run, fit: Callable[[Any, Run], Path]) -> Trained:
    """Fit a model, or one for each of CPC2's partitions, and score the test trials."""
    names = recipe.data.partitions() if isinstance(recipe, PredictorRecipe) else []
    parts = [(recipe.changed({"data.partition": n}), replace(run, folder=run.folder / f"partition-{n}")) for n in names]
    for part, _ in parts:
        part.data.select()  # type: ignore[attr-defined]
    models, tests = {}, []
    for part, part_run in parts or [(recipe, run)]:
        model = fit(part, part_run)
        models[model] = read_checkpoint(model).provenance["validation"]
        if isinstance(part, PredictorRecipe) and len((test := part.data.select()[1]).table):
            tests.append(part_run.folder / TEST)
            score_table(test, models=model, out=tests[-1], progress=run.progress, overwrite=True, **vars(run.execution))
    if parts and tests:
        _pool(tests, run.folder / TEST, run.folder.resolve().name.lower())
    return Trained(models, run.folder / TEST if tests else None)


def _pool(parts: list[Path], out: Path, name: str) -> None:
    results = [read_results(part) for part in parts]
    table = pd.concat([one.table.rename(columns=dict.fromkeys(one.models, name)) for one in results])
    described = [model for one in results for model in one.models.values()]
    model = described[0] | {"digest": None, "fitted_on": " ".join(model["fitted_on"] for model in described).strip()}
    listeners = {key: listener for one in results for key, listener in one.listeners.items()}
    write_results(out, replace(results[0], table=table, models={name: model}, listeners=listeners))
