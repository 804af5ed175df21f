"""The table of model kinds: how each is described, built and fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sipred.aids.catalog import TRAINED
from sipred.core.errors import SipredError, concerning, unknown
from sipred.dsp.stored import Stored
from sipred.feedback.deepmfc import DeepMfc
from sipred.io.checkpoints import find_checkpoint, read_checkpoint
from sipred.io.files import PathLike
from sipred.predictors.catalog import PREDICTORS, load_scorer
from sipred.workflows.fit_predictors import PredictorRecipe, fit_stm_vit, fit_tabular
from sipred.workflows.fit_sound_models import AidRecipe, FeedbackRecipe, fit_aid, fit_deepmfc
from sipred.workflows.recipes import Recipe, read_recipe_values, with_absolute_paths, with_changes
from sipred.workflows.runs import Run, model_config


@dataclass(frozen=True)
class Kind:
    model: type[Stored]
    recipe: type[Recipe]
    fit: Callable[[Any, Run], Stored]


KINDS = {
    **{
        name: Kind(model, PredictorRecipe, fit_stm_vit if name == "stm-vit" else fit_tabular)
        for name, model in PREDICTORS.items()
    },
    **{name: Kind(model, AidRecipe, fit_aid) for name, model in TRAINED.items()},
    DeepMfc.kind: Kind(DeepMfc, FeedbackRecipe, fit_deepmfc),
}


def load(model: PathLike) -> Any:
    """Any model by its name or its checkpoint's folder: a scorer, a hearing aid or a feedback controller."""
    if find_checkpoint(model) and (checkpoint := read_checkpoint(model)).kind not in PREDICTORS:
        with concerning(model):
            return KINDS[checkpoint.kind].model.from_checkpoint(checkpoint)
    return load_scorer(model)


def read_recipe(source: PathLike, *, data: PathLike | None = None, changes: Mapping[str, Any] | None = None) -> Any:
    """A checked recipe. Paths in the file are relative to it; ``data`` and ``changes``, to the working folder."""
    values = read_recipe_values(source)
    with concerning(f"Recipe {source}"):
        values = with_changes(values, changes or {})
        if not isinstance(values.get("kind"), str) or values["kind"] not in KINDS:
            raise unknown("kind", str(values.get("kind")), KINDS)
        recipe_class = KINDS[values["kind"]].recipe
        if data is not None:
            values = with_changes(values, {f"data.{recipe_class.data_key}": data})
        if "data" not in values:
            raise SipredError(f"it names no data; give --data, or set data.{recipe_class.data_key}.")
        return checked(recipe_class.parse(with_absolute_paths(values, Path.cwd())))


def checked(recipe: Any) -> Any:
    model_config(recipe, KINDS[recipe.kind].model)
    return recipe
