"""The chance of each prompt word being heard, from HASPI, a recogniser's transcript and the prompt itself.

A first regression, fitted on every trial, needs no transcript. A second adds the transcript to its verdict.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from sipred.core.config import Config
from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.dsp.constants import as_tensor
from sipred.dsp.stored import Stored
from sipred.dsp.trial import Trial
from sipred.features.audibility import within_audibility
from sipred.features.transcript import WHISPER, Recogniser, load_recogniser
from sipred.features.words import familiarity, match, words_of
from sipred.io.checkpoints import Checkpoint
from sipred.io.files import digest
from sipred.metrics.scorer import Scorer
from sipred.predictors.bridge import as_real, as_tabulated
from sipred.predictors.haspi_fit import bridged_haspi
from sipred.predictors.logistic import Logistic, sigmoid
from sipred.predictors.predictor import Examples, Features, PredictorConfig, TabularPredictor, tabulated
from sipred.predictors.word_features import Passage, heard_columns, unheard_columns, word_outcomes

_PENALTIES = (1e-3, 3e-3, 1e-2, 3e-2)
_FIRST_PENALTY = 1e-4
_INNER_FOLDS = 3
_COMMON = 3.0  # On the Zipf scale.
Part = Literal["haspi", "audiogram", "prompt", "transcript"]


class Embedded(Config):
    """Another predictor, whose weights are stored among fusion's own."""

    name: str
    kind: str
    config: dict[str, Any]


class FusionConfig(PredictorConfig):
    """The ``[model]`` of fusion.

    Attributes:
        whisper: The recogniser's name on the model hub, or its folder. ``SIPRED_WHISPER`` overrides it.
        inputs: More scorers to learn from, by name or folder.
        without: Parts to leave out, to see what each adds.
    """

    whisper: str = WHISPER
    inputs: tuple[str | Embedded, ...] = ()
    without: tuple[Part, ...] = ()


class Fusion(TabularPredictor):
    kind = "fusion"
    config_class = FusionConfig
    is_differentiable = False

    def __init__(self, config: FusionConfig) -> None:
        scorers = [_input_scorer(entry) for entry in config.inputs]
        super().__init__(config.model_copy(update={"inputs": tuple(map(_entry, scorers))}))
        self.scorers: Any = nn.ModuleList(scorers)
        blank = tabulated(haspi=0, loss=0, **dict.fromkeys(self.input_names, 0)) | {"prompt": "a", "transcript": ""}
        _, unheard, heard = self._design(blank)
        self.first, self.second = Logistic(unheard.shape[1]), Logistic(heard.shape[1] + 1)

    @property
    def input_names(self) -> list[str]:
        return [scorer.name for scorer in self.scorers]

    @property
    def whisper(self) -> str:
        return os.environ.get("SIPRED_WHISPER") or self.config.whisper

    @property
    def recogniser(self) -> Recogniser:
        return load_recogniser(self.whisper)

    def feature_settings(self) -> Any:
        weights = [digest(values.cpu().numpy().tobytes()) for values in self.scorers.state_dict().values()]
        return self.kind, self.whisper, self.config.inputs, weights

    def prepare(self, trials: Sequence[Trial]) -> None:
        """Transcribe in batches, and leave the texts in the trials' memories."""
        waiting = [trial for trial in dict.fromkeys(trials) if Fusion not in trial.memory]
        unprompted = [*{t.reference: 0 for t in waiting if not t.prompt and Fusion not in t.reference.memory}]
        for reference, text in zip(
            unprompted, self.recogniser.hear_references(unprompted) if unprompted else (), strict=True
        ):
            reference.memory[Fusion] = text
        unheard = [trial for trial in waiting if "whisper_transcript" not in trial.known]
        heard = dict(zip(unheard, self.recogniser.hear_signals(unheard) if unheard else (), strict=True))
        doubted = [
            *{t.reference: 0 for t, text in heard.items() if t.prompt and not _is_evidently_english(t.prompt, text)}
        ]
        if doubted:
            self.recogniser.check_english(doubted)
        for trial in waiting:
            transcript = trial.known.get("whisper_transcript", heard.get(trial))
            trial.memory[Fusion] = {"prompt": trial.prompt or trial.reference.memory[Fusion], "transcript": transcript}

    def measure(self, segment: Trial, listener: Listener) -> dict[str, Tensor]:
        haspi = bridged_haspi(segment, listener)
        others = {scorer.name: scorer.score(segment, listener).to(haspi) for scorer in self.scorers}
        return {"haspi": haspi, "loss": as_tensor(_tabulated_loss(listener), haspi), **others}

    def features(self, trial: Trial, listener: Listener) -> Features:
        self.prepare([trial])
        if not words_of(trial.memory[Fusion]["prompt"]):
            raise SipredError(f"There are no words in the prompt for {trial.reference.name}; give the sentence spoken.")
        return super().features(trial, listener) | trial.memory[Fusion]

    def tabulated_features(self, known: Mapping[str, Any], prompt: str | None, listener: Listener) -> Features | None:
        if not (prompt and words_of(prompt)) or not all(name in known for name in ("haspi", *self.input_names)):
            return None
        numbers = {name: known[name] for name in ("haspi", *self.input_names)}
        texts = {"prompt": prompt} | (
            {"transcript": known["whisper_transcript"]} if "whisper_transcript" in known else {}
        )
        return tabulated(loss=_tabulated_loss(as_real(listener)), **numbers) | texts

    def can_predict(self, features: Features) -> bool:
        return "transcript" in features

    def _design(self, features: Features) -> tuple[Passage, np.ndarray, np.ndarray]:
        """The passage, and its ``(word, column)`` inputs to the first and the second regression."""
        arrays = {
            name: value.detach().cpu().double().numpy() for name, value in features.items() if isinstance(value, Tensor)
        }
        passage = Passage.spread_over(words_of(features["prompt"]), arrays["share"])
        haspi = arrays["haspi"][passage.segment] * ("haspi" not in self.config.without)
        parts = unheard_columns(passage, haspi, arrays["loss"][0])
        unheard = [
            column for part, columns in parts.items() if part not in self.config.without for column in columns.values()
        ]
        unheard += [arrays[name][passage.segment] for name in self.input_names]
        is_heard = "transcript" in features and "transcript" not in self.config.without
        heard = list(heard_columns(passage, haspi, words_of(features["transcript"])).values()) if is_heard else []
        return passage, np.reshape(unheard, (-1, len(haspi))).T, np.reshape(heard, (-1, len(haspi))).T

    def word_chances(self, features: Features) -> tuple[list[str], np.ndarray]:
        passage, unheard, heard = self._design(features)
        chances = sigmoid(self.second.log_odds(np.column_stack([self.first.log_odds(unheard), heard])))
        audible = self.gate(features).detach().cpu()[passage.segment]
        return passage.words, within_audibility(torch.from_numpy(chances), audible).numpy()

    def uncalibrated(self, features: Features) -> Tensor:
        return as_tensor(self.word_chances(features)[1].mean(), features["share"])

    def details(self, trial: Trial, listener: Listener, value: float) -> dict[str, Any]:
        features = self.features(trial, listener)
        words, chances = self.word_chances(features)
        percent = (100 * self.calibrate(torch.from_numpy(chances))).tolist()
        told = {"words": list(zip(words, percent, strict=True)), "transcript": features["transcript"]}
        return super().details(trial, listener, value) | told

    def fitter(self, features: Sequence[Features], examples: Examples) -> Callable[[np.ndarray], None]:
        passages, unheard_parts, heard_parts = zip(*map(self._design, features), strict=True)
        answers = zip(passages, examples.responses, examples.percent / 100, strict=True)
        outcomes = np.concatenate(
            [word_outcomes(passage.words, words_of(text), share) for passage, text, share in answers]
        )
        trial = np.repeat(np.arange(len(features)), [len(passage.words) for passage in passages])
        is_heard = np.array([self.can_predict(one) for one in features])
        unheard = np.concatenate(unheard_parts)
        heard = np.concatenate([part for part, kept in zip(heard_parts, is_heard, strict=True) if kept])
        heard_words = np.flatnonzero(is_heard[trial])

        def fit(rows: np.ndarray) -> None:
            chosen = np.isin(trial, rows)
            words = heard_words[chosen[heard_words]]
            if not len(words):
                raise SipredError("Too few trials have a whisper_transcript to fit fusion on.")
            self.first.fit(unheard[chosen], outcomes[chosen], _FIRST_PENALTY)
            if "audiogram" not in self.config.without:
                self.first.limits[0, 0] = 0  # The one extrapolation: the trend with loss goes on to normal hearing.
            inputs = np.column_stack([self.first.log_odds(unheard[words]), heard[chosen[heard_words]]])
            penalty = _best_penalty(inputs, outcomes[words], examples.listeners[trial[words]])
            self.second.fit(inputs, outcomes[words], penalty)

        return fit


def _best_penalty(inputs: np.ndarray, outcomes: np.ndarray, listeners: np.ndarray) -> float:
    """By cross-validation over the listeners who are being fitted."""
    folds = np.unique(listeners, return_inverse=True)[1] % _INNER_FOLDS
    model = Logistic(inputs.shape[1])

    def error(penalty: float, fold: int) -> float:
        model.fit(inputs[folds != fold], outcomes[folds != fold], penalty)
        return float(np.sum((sigmoid(model.log_odds(inputs[folds == fold])) - outcomes[folds == fold]) ** 2))

    if not folds.any():
        return _PENALTIES[-1]
    return min(_PENALTIES, key=lambda penalty: sum(error(penalty, fold) for fold in np.unique(folds)))


def _tabulated_loss(listener: Listener) -> float:
    return as_tabulated(listener).better_ear.average_db_hl


def _is_evidently_english(prompt: str, transcript: str) -> bool:
    """An English prompt that was partly recognised spares a second pass of Whisper, over the reference."""
    words = words_of(prompt)
    common = np.array([familiarity(word) > _COMMON for word in words])
    return bool(words) and common.mean() > 0.75 and match(words, words_of(transcript)).hit.mean() >= 0.25


def _input_scorer(entry: str | Embedded) -> Scorer:
    from sipred.predictors import catalog

    if isinstance(entry, str):
        return catalog.load_scorer(entry)
    predictor_class = catalog.predictor_class(Checkpoint(entry.kind, entry.config, {}))
    scorer = predictor_class(predictor_class.config_class.parse(entry.config))  # type: ignore[arg-type]
    scorer.name = entry.name
    return scorer.eval()


def _entry(scorer: Scorer) -> str | Embedded:
    if isinstance(scorer, Stored):
        return Embedded(name=scorer.name, kind=scorer.kind, config=scorer.config.model_dump(mode="json"))
    return scorer.name
