"""Ridge-penalised logistic regression on shares, which never extrapolates."""

import numpy as np
import torch
from torch import Tensor, nn

_NEWTON_STEPS = 7


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


class Logistic(nn.Module):
    """Each input is held to the range that it was fitted on."""

    weights: Tensor
    limits: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(inputs + 1, dtype=torch.float64))
        self.register_buffer("limits", torch.zeros(2, inputs, dtype=torch.float64))

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        weights = self.weights.cpu().numpy()
        return weights[0] + inputs.clip(*self.limits.cpu().numpy()) @ weights[1:]

    def fit(self, inputs: np.ndarray, shares: np.ndarray, penalty: float) -> None:
        """By Newton's method, as scikit-learn's logistic regression takes no fractional outcomes."""
        limits = np.quantile(inputs[:: len(inputs) // 5000 + 1], (0.002, 0.998), axis=0)
        held = inputs.clip(*limits)
        mean, scale = held.mean(0), np.where(limits[1] > limits[0], held.std(0), 1.0)
        design = np.column_stack([np.ones(len(held)), (held - mean) / scale])
        ridge = np.diag(np.r_[1e-6, np.full(len(mean), penalty * len(held))])
        weights = np.zeros(design.shape[1])
        for _ in range(_NEWTON_STEPS):
            chance = sigmoid(design @ weights)
            curvature = (design.T * (chance * (1 - chance))) @ design + ridge
            weights += np.linalg.solve(curvature, design.T @ (shares - chance) - ridge @ weights)
        slopes = weights[1:] / scale
        self.weights, self.limits = (
            torch.from_numpy(np.r_[weights[0] - mean @ slopes, slopes]),
            torch.from_numpy(limits),
        )
