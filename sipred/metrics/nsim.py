"""The neurogram similarity index (Hines and Harte 2012; Cheema and Puria 2025)."""

import math

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import NORMAL, Audiogram
from sipred.core.fibres import Fibres
from sipred.core.listener import Listener
from sipred.dsp.constants import as_tensor
from sipred.dsp.trial import Audio, Trial, shared, shared_briefly
from sipred.ear.hair_cell import resting_rates
from sipred.ear.nerve import RATE_HZ
from sipred.features.neurogram import PERIPHERY, Timing, neurograms
from sipred.metrics.scorer import Scorer

_EDGE = math.exp(-2) / (1 + 2 * math.exp(-2))  # Of a three-point Gaussian with a sigma of 0.5.
_LEAST_CONTRAST = 0.02  # Near threshold, both similarities are almost 1.


def _local_mean(x: Tensor) -> Tensor:
    x = torch.lerp(x[..., 1:-1], (x[..., :-2] + x[..., 2:]) / 2, 2 * _EDGE)
    return torch.lerp(x[..., 1:-1, :], (x[..., :-2, :] + x[..., 2:, :]) / 2, 2 * _EDGE)


def nsim(reference: Tensor, degraded: Tensor) -> Tensor:
    """Eqs. 2 and 3 over the last two axes, with the intensity range taken from ``reference``."""
    span = (reference.amax((-2, -1), keepdim=True) - reference.amin((-2, -1), keepdim=True)).clamp_min(1e-3)
    x, y = reference / span, degraded / span
    mean_x, mean_y = _local_mean(x), _local_mean(y)
    squared_x, squared_y, product = mean_x * mean_x, mean_y * mean_y, mean_x * mean_y
    spreads = ((_local_mean(x * x) - squared_x).relu() * (_local_mean(y * y) - squared_y).relu() + 1e-14).sqrt()
    c1, c3 = 0.01**2, 0.03**2 / 2
    luminance = (2 * product + c1) / (squared_x + squared_y + c1)
    return (luminance * (_local_mean(x * y) - product + c3) / (spreads + c3)).mean((-2, -1))


def cnd_effect(without_cnd: float, with_cnd: float) -> float:
    """The share of NSIM that the loss of fibres takes away (eq. 6)."""
    return (without_cnd - with_cnd) / without_cnd


@shared_briefly
def _neurograms(audio: Audio, audiogram: Audiogram, fibres: Fibres, by_type: bool) -> dict[Timing, Tensor]:
    return neurograms(audio.at_rate(RATE_HZ).samples[0], audiogram, fibres, by_type=by_type)


def _driven(audio: Audio, audiogram: Audiogram, fibres: Fibres, timing: Timing, by_type: bool) -> Tensor:
    """Above the resting rate. Expected rates have no spike noise, so a nerve at rest would look much like any other."""
    neurogram = _neurograms(audio, audiogram, fibres, by_type)[timing]
    resting = np.reshape(resting_rates(), (-1, 1, 1)) * PERIPHERY.counts([fibres])[:, 0]
    return (neurogram - as_tensor(resting if by_type else resting.sum(0), neurogram)).relu()


@shared
def ear_nsim(ear: Trial, audiogram: Audiogram, fibres: Fibres, timing: Timing, by_type: bool = False) -> Tensor:
    """For one aligned ear: the signal in the listener's nerve against the reference in a healthy one."""
    healthy = _driven(ear.reference, NORMAL, fibres.healthy, timing, by_type)
    return nsim(healthy, _driven(ear.signal, audiogram, fibres, timing, by_type)).mean()


def nsim_above_chance(ear: Trial, audiogram: Audiogram, fibres: Fibres, timing: Timing) -> Tensor:
    """With both sounds at the listener's thresholds, and 0 where the reference played backwards is as similar.

    Resting rates and the long-term spectrum make any two neurograms alike, and that part tells nothing of the words.
    """
    intact = _neurograms(ear.reference, audiogram, fibres.healthy, False)[timing]
    heard = _neurograms(ear.signal, audiogram, fibres, False)[timing]
    chance = nsim(intact.flip(-1), heard).mean()
    return (nsim(intact, heard).mean() - chance) / (1 - chance + _LEAST_CONTRAST)


class Nsim(Scorer):
    """From 0 to 1, in the better ear. ``by_type`` averages over the fibre types (eq. 5) instead of summing them."""

    name = "nsim"
    minimum_s = 0.05

    def __init__(self, timing: Timing = "mean-rate", *, by_type: bool = False) -> None:
        super().__init__()
        self.timing, self.by_type = timing, by_type

    def score(self, trial: Trial, listener: Listener) -> Tensor:
        values = [
            ear_nsim(ear.aligned(), audiogram, listener.fibres, self.timing, self.by_type) * (not ear.signal.is_silent)
            for ear, audiogram in trial.distinct_ears(listener)
        ]
        return torch.stack(values).amax()
