"""HASPI mapped to percent correct by a logistic (Zhou et al. 2025, eq. 1): the Clarity challenges' baseline."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sipred.core.listener import Listener
from sipred.dsp.trial import Trial
from sipred.metrics.haspi import Haspi
from sipred.predictors.bridge import as_tabulated
from sipred.predictors.predictor import Examples, Features, PredictorConfig, TabularPredictor, tabulated


def bridged_haspi(segment: Trial, listener: Listener) -> Tensor:
    """Better-ear HASPI on the scale of the tabulated values."""
    return Haspi().score(segment, as_tabulated(listener))


def fit_logistic(index: np.ndarray, percent: np.ndarray) -> tuple[float, float]:
    """The steepness and midpoint that fit best by least squares."""
    from scipy.optimize import least_squares
    from scipy.special import expit

    steepness, midpoint = least_squares(lambda p: 100 * expit(p[0] * (index - p[1])) - percent, (4.0, 0.5)).x
    return float(steepness), float(midpoint)


class HaspiFit(TabularPredictor):
    kind = "haspi-fit"
    config_class = PredictorConfig
    logistic: Tensor

    def __init__(self, config: PredictorConfig) -> None:
        super().__init__(config)
        self.register_buffer("logistic", torch.tensor([1.0, 0.5]))

    def measure(self, segment: Trial, listener: Listener) -> dict[str, Tensor]:
        return {"haspi": bridged_haspi(segment, listener)}

    def tabulated_features(self, known: Mapping[str, Any], prompt: str | None, listener: Listener) -> Features | None:
        return tabulated(haspi=known["haspi"]) if "haspi" in known else None

    def segment_scores(self, features: Features) -> Tensor:
        steepness, midpoint = self.logistic.to(features["haspi"])
        return torch.sigmoid(steepness * (features["haspi"] - midpoint))

    def fitter(self, features: Sequence[Features], examples: Examples) -> Callable[[np.ndarray], None]:
        index = np.array([float(trial["haspi"] @ trial["share"]) for trial in features])

        def fit(rows: np.ndarray) -> None:
            self.logistic = torch.tensor(fit_logistic(index[rows], examples.percent[rows]))

        return fit
