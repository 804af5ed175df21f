"""A training run's folder, and what every kind of model does in it."""

import importlib.metadata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from sipred.core.errors import SipredError, concerning
from sipred.core.progress import Progress, silent
from sipred.core.version import __version__
from sipred.dsp.stored import Stored, seeded
from sipred.io.checkpoints import Checkpoint, read_checkpoint
from sipred.io.files import digest, write_text
from sipred.training.loop import State, Task, run_training
from sipred.workflows.execution import Execution
from sipred.workflows.recipes import Recipe, with_changes

Model = TypeVar("Model", bound=Stored)
_LEARNT_SETTINGS = ("spread", "offset", "slope")


@dataclass(frozen=True)
class Run:
    """``on_epoch`` is told each epoch's number and validation error, and may stop the run by raising."""

    folder: Path
    execution: Execution = field(default_factory=Execution)
    progress: Progress = silent
    on_epoch: Callable[[int, float], None] = lambda epoch, error: None

    def pin(self, *data: Any) -> None:
        """Refuse to resume on other data than the run began with."""
        path = self.folder / "data.digest"
        if path.exists() and path.read_text() != digest(*data):
            raise SipredError(
                f"The data or the starting weights have changed since {self.folder} was begun. "
                "Choose another --out, or pass --overwrite to start again."
            )
        write_text(path, digest(*data))

    def train(self, task: Task, recipe: Recipe, member: int | None = None) -> State:
        folder = self.folder if member is None else self.folder / f"member-{member + 1}"
        earlier = (member or 0) * recipe.training.epochs
        seed = recipe.seed + (member or 0)
        return run_training(
            task, recipe.training, folder, seed, self.progress, lambda n, error: self.on_epoch(earlier + n, error)
        )


def starting_point(recipe: Recipe) -> Checkpoint | None:
    if recipe.start_from is None:
        return None
    start = read_checkpoint(recipe.start_from)
    if start.kind != recipe.kind:
        raise SipredError(f"start_from is a {start.kind}, but the recipe trains a {recipe.kind}.")
    return start


def model_config(recipe: Recipe, model_class: type[Stored]) -> Any:
    """The recipe's settings, over those of the checkpoint that it starts from."""

    def dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        nested = (dotted(v, f"{prefix}{k}.") if isinstance(v, dict) else {prefix + k: v} for k, v in table.items())
        return {key: value for part in nested for key, value in part.items()}

    start = starting_point(recipe)
    inherited = {key: value for key, value in (start.config if start else {}).items() if key not in _LEARNT_SETTINGS}
    with concerning("[model]"):
        return model_class.config_class.parse(with_changes(inherited, dotted(recipe.model)))


def new_model(recipe: Recipe, model_class: type[Model], **options: Any) -> Model:
    """With seeded weights, or those that the recipe starts from, and the provenance that is known before training."""
    with seeded(recipe.seed):
        model = model_class(model_config(recipe, model_class), **options)
    versions = {"sipred": __version__} | {
        name: importlib.metadata.version(name) for name in ("torch", "timm", "pyclarity")
    }
    model.provenance = {"description": recipe.description, "seed": recipe.seed, "versions": versions}
    if start := starting_point(recipe):
        with concerning(f"start_from = {recipe.start_from!r}"):
            model.start_from(start.weights)
        model.provenance |= {
            "started_from": Path(recipe.start_from or "").name,
            "fitted_on": " ".join(sorted(start.fitted_on)),
        }
    return model


def weights_digest(model: Stored) -> str:
    return digest(*(digest(values.tobytes()[:4096]) for values in model.checkpoint().weights.values()))


def training_summary(states: list[State], recipe: Recipe) -> str:
    steps, minutes = sum(state.step for state in states), sum(state.elapsed_s for state in states) / 60
    return f"{steps:,} steps of {recipe.training.batch_size} examples, in {minutes:.1f} minutes"
