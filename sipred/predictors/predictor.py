"""What every predictor of percent correct shares: segments, audibility, calibration and intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sipred.core.config import Config
from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.dsp.constants import as_tensor
from sipred.dsp.segments import segments, speech_present, speech_shares
from sipred.dsp.stored import Stored
from sipred.dsp.trial import Trial
from sipred.features.audibility import audibility, within_audibility
from sipred.metrics.scorer import Scorer
from sipred.predictors.bridge import as_real
from sipred.predictors.spread import Spread

Features = dict[str, Any]
"""All that a predictor needs of one trial: tensors whose first axis is the segment, and texts."""


class PredictorConfig(Config):
    """What every predictor's ``[model]`` has.

    Attributes:
        audibility: Limit each segment's score, down to 0, as its speech sinks under the listener's thresholds.
        offset, slope: One listener's calibration, on the log-odds of the score.
        spread: Known only for a model that was validated on real listeners.
    """

    audibility: bool = True
    offset: float = 0.0
    slope: float = Field(default=1.0, gt=0)
    spread: Spread | None = None


def calibrated(share: Tensor, offset: float | Tensor, slope: float | Tensor) -> Tensor:
    """A share of words, moved on the log-odds scale. What is inaudible stays so."""
    return torch.sigmoid(slope * torch.logit(share, 1e-6) + offset) * (share > 1e-6)


class Predictor(Scorer, Stored):
    """A subclass implements ``measure`` and ``segment_scores``."""

    unit = "% words correct"
    best = 100.0

    def __init__(self, config: PredictorConfig) -> None:
        super().__init__(config)
        self.name = self.kind

    def measure(self, segment: Trial, listener: Listener) -> dict[str, Tensor]:
        """The features of one aligned segment, whose reference is at 65 dB SPL."""
        raise NotImplementedError

    def segment_scores(self, features: Features) -> Tensor:
        """``(segment,)`` shares of words correct, if they are audible."""
        raise NotImplementedError

    def feature_settings(self) -> Any:
        """Everything in the configuration that ``features`` depends on."""
        return self.kind

    def measurer(self) -> "Predictor":
        """A predictor with the same ``features``, light enough to send to other processes."""
        return self

    def features(self, trial: Trial, listener: Listener) -> Features:
        listener = as_real(listener)
        parts = [
            self.measure(s.trial, listener) | {"audibility": audibility(s.trial, listener)} for s in segments(trial)
        ]
        stacked = {name: torch.stack([part[name] for part in parts]) for name in parts[0]}
        return stacked | {"share": as_tensor(speech_shares(trial), trial.signal.samples)}

    def tabulated_features(self, known: Mapping[str, Any], prompt: str | None, listener: Listener) -> Features | None:
        """Features from a table's precomputed columns, or None where the row lacks one."""
        raise SipredError(f"{self.name} needs audio: give a table with 'signal' and 'reference' columns.")

    def can_predict(self, features: Features) -> bool:
        """False for a tabulated trial that lacks an input, and so can only help to fit."""
        return True

    def gate(self, features: Features) -> Tensor:
        return features["audibility"] if self.config.audibility else torch.ones_like(features["audibility"])

    def uncalibrated(self, features: Features) -> Tensor:
        return (within_audibility(self.segment_scores(features), self.gate(features)) * features["share"]).sum()

    def calibrate(self, share: Tensor) -> Tensor:
        is_plain = (self.config.offset, self.config.slope) == (0, 1)
        return share if is_plain else calibrated(share, self.config.offset, self.config.slope)

    def predict(self, features: Features) -> Tensor:
        return 100 * self.calibrate(self.uncalibrated(features))

    def score(self, trial: Trial, listener: Listener) -> Tensor:
        # What is left of a sentence that was cut short can look clear, but the missing words were not heard.
        return self.predict(self.features(trial, listener)).clamp(max=100 * speech_present(trial))

    def interval(self, predictions: float | Sequence[float] | np.ndarray) -> tuple[float, float]:
        """The 80% interval for one trial's real score, or for the mean of one listener's scores on several."""
        if self.config.spread is None:
            raise SipredError(f"{self.name} was not validated on real listeners, so it has no interval. Use fusion.")
        return self.config.spread.interval(predictions)

    def details(self, trial: Trial, listener: Listener, value: float) -> dict[str, Any]:
        return {"interval": self.interval(value)} if self.config.spread else {}


@dataclass(frozen=True)
class Examples:
    """What is known of each training trial besides its features."""

    percent: np.ndarray
    responses: Sequence[str]
    listeners: np.ndarray


class TabularPredictor(Predictor):
    """A predictor with so few inputs that it is fitted in one go, without the training loop."""

    is_quick_to_fit = True

    def fitter(self, features: Sequence[Features], examples: Examples) -> Callable[[np.ndarray], None]:
        """A function that fits this predictor to any subset of the trials, given by position."""
        raise NotImplementedError


def tabulated(**values: float) -> Features:
    """The features of a trial that is one audible segment."""
    return {
        name: torch.tensor([float(value)], device="cpu")
        for name, value in {"audibility": 1, "share": 1, **values}.items()
    }
