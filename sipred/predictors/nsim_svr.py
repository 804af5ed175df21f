"""Support-vector regression on mean-rate NSIM, fine-timing NSIM and the pure-tone average (Cheema and Puria 2025)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sipred.core.listener import Listener
from sipred.dsp.constants import as_tensor
from sipred.dsp.matching import with_spectrum_of
from sipred.dsp.trial import Trial, shared
from sipred.features.audibility import audibility
from sipred.features.neurogram import HOPS
from sipred.metrics.nsim import ear_nsim, nsim_above_chance
from sipred.predictors.predictor import Examples, Features, PredictorConfig, TabularPredictor

_MOST_TRIALS = 20_000  # Fitting takes time by the square of this.


class NsimSvrConfig(PredictorConfig):
    """All but ``reference`` are scikit-learn's settings, for standardised inputs and scores from 0 to 1.

    Attributes:
        reference: "normal" plays it to a normal ear, as the paper does for unaided speech. NSIM then mostly measures
            an aid's gain, so "matched" gives it the signal's long-term spectrum and polarity, and the listener's
            thresholds, and counts only similarity above chance.
    """

    reference: Literal["matched", "normal"] = "matched"
    kernel: Literal["rbf", "linear"] = "rbf"
    c: float = Field(default=1.0, gt=0)
    epsilon: float = Field(default=0.05, ge=0)
    gamma: float = Field(default=1 / 3, gt=0)


@shared
def _matched(ear: Trial) -> Trial:
    reference = with_spectrum_of(ear.signal, ear.reference)
    is_inverted = (ear.signal.samples * reference.samples).sum() < 0  # Fine timing sees polarity; listeners do not.
    return replace(ear, reference=replace(reference, samples=-reference.samples) if is_inverted else reference)


class NsimSvr(TabularPredictor):
    """Fitted by scikit-learn, then kept as plain tensors, which need no pickle and have gradients."""

    kind = "nsim-svr"
    config_class = NsimSvrConfig
    is_quick_to_fit = False
    scaling: Tensor
    vectors: Tensor
    weights: Tensor

    def __init__(self, config: NsimSvrConfig) -> None:
        super().__init__(config)
        self.register_buffer("scaling", torch.ones(2, 3))
        self.register_buffer("vectors", torch.zeros(0, 3))
        self.register_buffer("weights", torch.zeros(1))

    def load_weights(self, weights: dict[str, np.ndarray]) -> None:
        count = len(weights.get("vectors", ()))
        self.vectors, self.weights = torch.zeros(count, 3), torch.zeros(count + 1)
        super().load_weights(weights)

    def feature_settings(self) -> Any:
        return self.kind, self.config.reference

    def measure(self, segment: Trial, listener: Listener) -> dict[str, Tensor]:
        """Of the ear that hears most: the one with the highest mean-rate NSIM times its audibility."""
        ears = []
        for ear, audiogram in segment.distinct_ears(listener):
            pair, index = (_matched(ear), nsim_above_chance) if self.config.reference == "matched" else (ear, ear_nsim)
            similarities = [index(pair, audiogram, listener.fibres, t) * (not ear.signal.is_silent) for t in HOPS]
            merit = similarities[0] * audibility(ear, Listener.symmetric(audiogram))
            inputs = torch.stack([*similarities, as_tensor(audiogram.average_db_hl, merit)])
            ears.append((float(merit.detach()), inputs))
        return {"inputs": max(ears, key=lambda ear: ear[0])[1]}

    def segment_scores(self, features: Features) -> Tensor:
        mean, scale = self.scaling.to(features["inputs"])
        inputs = (features["inputs"] - mean) / scale
        vectors, weights = self.vectors.to(inputs), self.weights.to(inputs)
        if self.config.kernel == "linear":
            similarity = inputs @ vectors.T
        else:
            similarity = torch.exp(-self.config.gamma * (inputs[:, None] - vectors).square().sum(-1))
        return (weights[0] + similarity @ weights[1:]).clamp(0, 1)

    def fitter(self, features: Sequence[Features], examples: Examples) -> Callable[[np.ndarray], None]:
        from sklearn.svm import SVR

        inputs = np.stack([(trial["share"] @ trial["inputs"]).numpy() for trial in features])

        def fit(rows: np.ndarray) -> None:
            rows = rows[:: -(-len(rows) // _MOST_TRIALS)]
            mean, scale = inputs[rows].mean(0), inputs[rows].std(0)
            scale = np.where(scale > 1e-4, scale, np.maximum(np.abs(mean), 1))
            svr = SVR(kernel=self.config.kernel, C=self.config.c, epsilon=self.config.epsilon, gamma=self.config.gamma)
            svr.fit((inputs[rows] - mean) / scale, examples.percent[rows] / 100)
            fitted = np.stack([mean, scale]), svr.support_vectors_, np.r_[svr.intercept_, svr.dual_coef_[0]]
            self.scaling, self.vectors, self.weights = (torch.tensor(part, dtype=torch.float32) for part in fitted)

        return fit
