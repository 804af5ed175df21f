"""One listener's calibration, from a few of their scored trials."""

import numpy as np
import torch
from torch import Tensor

from sipred.predictors.predictor import calibrated

# How much listeners differ, on the log-odds scale, and how much one trial's score varies round its prediction.
_OFFSET_SD, _LOG_SLOPE_SD, _TRIAL_SD = 0.6, 0.15, 24.0


def fit_calibration(predicted: Tensor, measured: Tensor) -> tuple[float, float, float]:
    """The posterior mean offset and slope, which few trials leave near 0 and 1, and the RMSE that they give."""
    steps = torch.linspace(-5, 5, 101, dtype=predicted.dtype)
    offsets, log_slopes = torch.meshgrid(steps * _OFFSET_SD, steps[::4] * _LOG_SLOPE_SD, indexing="ij")

    def squared_error(offset: Tensor, log_slope: Tensor) -> Tensor:
        return (
            (100 * calibrated(predicted / 100, offset[..., None], log_slope.exp()[..., None]) - measured)
            .square()
            .sum(-1)
        )

    surprise = (
        squared_error(offsets, log_slopes) / _TRIAL_SD**2
        + (offsets / _OFFSET_SD) ** 2
        + (log_slopes / _LOG_SLOPE_SD) ** 2
    )
    belief = torch.softmax(-surprise.flatten() / 2, 0)
    offset, log_slope = belief @ offsets.flatten(), belief @ log_slopes.flatten()
    return (
        float(offset),
        float(log_slope.exp()),
        float(np.sqrt(float(squared_error(offset, log_slope)) / len(measured))),
    )
