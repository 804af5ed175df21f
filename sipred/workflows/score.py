"""Scoring one signal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.core.sound import Sound
from sipred.dsp.trial import Audio, Trial
from sipred.io.audio import as_sound
from sipred.io.files import PathLike
from sipred.io.listeners import resolve_listener
from sipred.metrics.scorer import Scorer
from sipred.predictors.catalog import cached_scorer
from sipred.workflows.devices import checked_device


@dataclass(frozen=True)
class Result:
    """One model's score for one listener.

    Attributes:
        value: Percent words correct, or the index.
        level_db_spl: The signal's level, as it was taken. Check it: every result depends on it.
        interval: Where 80% of real listeners' scores on such a trial fall, if the model knows.
        words: Each word of the prompt with its chance of being heard, in percent. Only ``fusion`` gives these.
        transcript: What ``fusion``'s recogniser heard.
    """

    model: str
    listener: str
    value: float
    unit: str
    level_db_spl: float
    full_scale_db_spl: float
    interval: tuple[float, float] | None = None
    words: list[tuple[str, float]] | None = None
    transcript: str | None = None


def score(
    signal: Sound | PathLike,
    listener: Any,
    *,
    reference: Sound | PathLike | None = None,
    model: PathLike | Scorer = "stm-vit",
    prompt: str | None = None,
    reference_has_nal_r: bool = False,
    device: str = "cpu",
) -> Result:
    """Score what reached a listener's ears against the clean speech in it.

    Args:
        listener: A ``Listener``, an audiogram, pyclarity's own of either, or a spec such as "N3".
        model: A predictor's or an index's name, or a checkpoint's folder.
        prompt: The words spoken, for ``fusion``. Without them it transcribes the reference.
        reference_has_nal_r: For HASQI and HAAQI: do not add NAL-R to the reference.
    """
    options: dict[str, Any] = {"prompt": prompt, "reference_has_nal_r": reference_has_nal_r, "device": device}
    return next(score_many(signal, [resolve_listener(listener)], [model], reference=reference, **options))


def score_many(
    signal: Sound | PathLike,
    listeners: Sequence[Listener],
    models: Sequence[PathLike | Scorer],
    *,
    reference: Sound | PathLike | None,
    prompt: str | None = None,
    reference_has_nal_r: bool = False,
    device: str = "cpu",
) -> Iterator[Result]:
    """Every listener with every model, sharing all the work that they can."""
    scorers = [
        cached_scorer(model, reference_has_nal_r=reference_has_nal_r, device=checked_device(device)) for model in models
    ]
    sound = as_sound(signal)
    audio = Audio.of(sound, device)
    trial = Trial(audio, audio if reference is None else Audio.of(as_sound(reference), device), prompt)
    for scorer in scorers:
        if scorer.needs_reference and reference is None:
            raise SipredError(f"{scorer.name} needs the clean sound as a reference; only srmr does without.")
        scorer.check(trial)
    for listener in listeners:
        for scorer in scorers:
            with torch.no_grad():
                value = float(scorer.score(trial, listener))
                details = scorer.details(trial, listener, value)
            yield Result(
                scorer.name, listener.name, value, scorer.unit, sound.level_db_spl, sound.full_scale_db_spl, **details
            )
