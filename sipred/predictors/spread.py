"""How far real scores fall from a prediction: 80% intervals, learnt from out-of-fold errors."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from sipred.core.config import Config

COVERAGE = 0.8
_TRIALS_PER_KNOT = 150
_MAX_KNOTS = 12


class Spread(Config):
    """In percentage points.

    Attributes:
        predicted: Knots, at which ``low`` and ``high`` give the 10th and 90th percentile of measured scores.
        trial_sd: The standard deviation of a trial's error at each knot.
        shared_share: The share of the error's variance that all of a listener's trials with one system have in common.
    """

    predicted: tuple[float, ...] = Field(min_length=1)
    low: tuple[float, ...]
    high: tuple[float, ...]
    trial_sd: tuple[float, ...]
    shared_share: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _same_lengths(self) -> Self:
        if {len(self.low), len(self.high), len(self.trial_sd)} != {len(self.predicted)}:
            raise ValueError("low, high and trial_sd need a value for each of predicted")
        return self

    @classmethod
    def learn(cls, predicted: np.ndarray, measured: np.ndarray, groups: Sequence[object]) -> Self:
        """``groups`` tells which trials share a listener and a system."""
        knots = int(np.clip(len(predicted) // _TRIALS_PER_KNOT, 1, _MAX_KNOTS))
        parts = np.array_split(np.argsort(predicted), knots)
        errors = pd.Series(measured - predicted)
        grouped = errors.groupby(pd.factorize(pd.Series(groups))[0])
        pairs = (grouped.size() * (grouped.size() - 1)).sum()
        covariance = (grouped.sum().pow(2).sum() - errors.pow(2).sum()) / max(pairs, 1)
        return cls(
            predicted=tuple(predicted[part].mean() for part in parts),
            low=tuple(np.quantile(measured[part], (1 - COVERAGE) / 2) for part in parts),
            high=tuple(np.quantile(measured[part], (1 + COVERAGE) / 2) for part in parts),
            trial_sd=tuple(np.sqrt(errors[part].pow(2).mean()) for part in parts),
            shared_share=float(np.clip(covariance / max(errors.pow(2).mean(), 1e-9), 0, 1)),
        )

    def _at(self, values: Sequence[float], predictions: np.ndarray) -> np.ndarray:
        """Scores cannot go below 0, so nothing spreads round a prediction of 0."""
        return np.interp(predictions, (0, *self.predicted), (0, *values))

    def interval(self, predictions: float | Sequence[float] | np.ndarray) -> tuple[float, float]:
        """For one trial's score, or for the mean score of one listener and system over several."""
        values = np.atleast_1d(np.asarray(predictions, dtype=float))
        mean = float(values.mean())
        if len(values) == 1:
            return min(float(self._at(self.low, values)[0]), mean), max(float(self._at(self.high, values)[0]), mean)
        sd = self._at(self.trial_sd, values)
        variance = self.shared_share * sd.mean() ** 2 + (1 - self.shared_share) * np.mean(sd**2) / len(values)
        half = NormalDist().inv_cdf((1 + COVERAGE) / 2) * float(np.sqrt(variance))
        return max(mean - half, 0.0), min(mean + half, 100.0)
