"""Fitting the models that learn from sound alone: hearing aids and feedback controllers."""

from pathlib import Path
from typing import Any

from pydantic import Field

from sipred.aids import dnn_ha
from sipred.aids.catalog import TRAINED
from sipred.core.config import Names
from sipred.core.errors import SipredError
from sipred.dsp.stored import Stored
from sipred.feedback.deepmfc import DeepMfc
from sipred.io.listeners import resolve_listeners
from sipred.losses import WeightedSum
from sipred.training.aid_task import AidTask, LossTerm
from sipred.training.feedback_task import FeedbackTask, Loops
from sipred.training.sound_task import SoundTask
from sipred.training.sounds import SoundData, Sounds
from sipred.training.sources import RATE_HZ, recording, talker_of
from sipred.workflows.recipes import Recipe
from sipred.workflows.runs import Run, new_model, training_summary, weights_digest


class AidRecipe(Recipe):
    """``listener`` holds listener specs. With none, or for ``random_listener_share`` of examples, they are random."""

    data_key = "speech"

    data: SoundData
    listener: Names = ()
    random_listener_share: float = Field(default=0.0, ge=0, le=1)
    loss: tuple[LossTerm, ...] = Field(min_length=1)


class FeedbackRecipe(Recipe):
    data_key = "speech"

    data: SoundData
    loops: Loops = Loops()


def fit_deepmfc(recipe: FeedbackRecipe, run: Run) -> Stored:
    return _fit(
        FeedbackTask(new_model(recipe, DeepMfc), *Sounds.split(recipe.data), recipe.seed, recipe.loops), recipe, run
    )


def fit_aid(recipe: AidRecipe, run: Run) -> Stored:
    model = new_model(recipe, TRAINED[recipe.kind])
    listeners = resolve_listeners(recipe.listener) if recipe.listener else []
    if isinstance(model, dnn_ha.DnnHa) and (len(listeners) != 1 or recipe.random_listener_share):
        raise SipredError('A dnn-ha is trained for one listener; name one, as in listener = "Slope25".')
    rate_hz = dnn_ha.RATE_HZ if isinstance(model, dnn_ha.DnnHa) else RATE_HZ
    criterion = WeightedSum({term.build(rate_hz): term.weight for term in recipe.loss})
    share = recipe.random_listener_share if listeners else 1.0
    task = AidTask(model, *Sounds.split(recipe.data), recipe.seed, criterion, listeners, share)
    teachers = " ".join(getattr(part, "provenance", {}).get("fitted_on", "") for part in (model, *criterion.modules()))
    model.provenance["fitted_on"] = " ".join(sorted(set(teachers.split())))
    return _fit(task, recipe, run, [(one.ears, one.fibres) for one in listeners])


def _fit(task: SoundTask, recipe: Any, run: Run, *pinned: Any) -> Stored:
    model, training, validation = task.network, task.training, task.validation
    files: list[Path] = [*training.speech, *validation.speech, *training.music, *validation.music, *training.noises]
    if silent := [path for path in files[:: len(files) // 500 + 1] if not recording(path).any()]:
        raise SipredError(f"{silent[0]} is silent; take it out.")
    run.pin([(path.name, path.stat().st_size) for path in files], weights_digest(model), *pinned)
    state = run.train(task, recipe)
    talkers = len({talker_of(path) for path in training.speech})
    model.provenance |= {
        "data": f"{talkers} talkers, {len(training.music)} pieces of music and {len(training.noises)} noises",
        "split": "every tenth talker or piece validates",
        "training": training_summary([state], recipe),
        "validation": {"loss": state.best["validation_error"]},
    }
    return model
