"""The modified binaural STOI (Andersen et al. 2018).

Each way of listening, by one ear or by cancelling one against the other, makes a band's power a weighted sum of four
terms: the two ears' powers, and the two parts of their cross-power. So the covariances of those terms are found once,
and thousands of ways are tried by a matrix product.
"""

import numpy as np
import torch
from torch import Tensor

from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.dsp.constants import constant
from sipred.dsp.filters import frames, overlap_add
from sipred.dsp.maths import power
from sipred.dsp.trial import Audio, Trial, shared
from sipred.metrics.scorer import Scorer

_RATE_HZ = 10_000
_FRAME, _HOP, _FRAMES_COMPARED = 256, 128, 30
_SILENCE_DB = 40
_CENTRES_HZ = 150 * 2 ** (np.arange(15) / 3)
_DELAYS_S, _GAINS_DB = np.linspace(-0.001, 0.001, 100), np.linspace(-20, 20, 40)
_FLOOR = 1e-20  # Of a variance, for sounds with a peak of 1.
_WINDOWS_AT_ONCE = 64


@constant
def _window() -> np.ndarray:
    return np.hanning(_FRAME + 2)[1:-1]


@constant
def _third_octaves() -> np.ndarray:
    low, high = (np.round(_CENTRES_HZ * 2 ** (side / 6) * 2 * _FRAME / _RATE_HZ) for side in (-1, 1))
    bins = np.arange(_FRAME + 1)[:, None]
    return 1.0 * ((low <= bins) & (bins < high))


@constant
def _ways(band: int) -> np.ndarray:
    """``(16, way)`` expected products of the terms' weights, under the listener's jitter in time and level."""
    delay_s, gain_db = (grid.ravel() for grid in np.meshgrid(_DELAYS_S, _GAINS_DB))
    radians_per_s, gain = 2 * np.pi * _CENTRES_HZ[band], 10 ** (gain_db / 20)
    phase_variance = 2 * (radians_per_s * 65e-6 * (1 + np.abs(delay_s) / 1.6e-3)) ** 2
    level_variance = 2 * (np.log(10) / 20 * 1.5 * (1 + (np.abs(gain_db) / 13) ** 1.6)) ** 2
    levels = np.stack([gain, 1 / gain])
    phases = -2 * np.stack([np.cos(radians_per_s * delay_s), np.sin(radians_per_s * delay_s)])
    same, in_phase = np.eye(2)[..., None], np.exp(-2 * phase_variance)
    products = np.empty((4, 4, len(gain)))
    products[:2, :2] = levels[:, None] * levels * np.exp(2 * level_variance * same)
    products[:2, 2:] = levels[:, None] * phases * np.exp((level_variance - phase_variance) / 2)
    products[2:, :2] = products[:2, 2:].swapaxes(0, 1)
    products[2:, 2:] = in_phase * phases[:, None] * phases + 2 * (1 - in_phase) * same
    one_ear = np.eye(16)[:, [0, 5]]
    return np.hstack([products.reshape(16, -1), one_ear])


def _windowed(x: Tensor) -> Tensor:
    return frames(x, _FRAME, _HOP, count=-(-(x.shape[-1] - _FRAME) // _HOP)) * _window(like=x)


def _both_ears(audio: Audio) -> Tensor:
    samples = audio.at_rate(_RATE_HZ).samples
    return _windowed(samples / samples.detach().abs().max()).expand(2, -1, -1)


def _terms(kept_frames: Tensor) -> Tensor:
    """``(band, window, term, frame)``, with no mean over the frames of a window."""
    left, right = torch.fft.rfft(_windowed(overlap_add(kept_frames, _HOP)), 2 * _FRAME)
    cross = left * right.conj()
    terms = torch.stack([power(left, 0.0), power(right, 0.0), cross.real, cross.imag]) @ _third_octaves(like=cross)
    windows = terms.permute(2, 1, 0).unfold(1, _FRAMES_COMPARED, 1)
    return windows - windows.mean(-1, keepdim=True)


def _band_correlation(clean: Tensor, heard: Tensor, ways: Tensor) -> Tensor:
    """In each window, listen in the way that leaves the signal least variance beside the reference's."""
    covariances = torch.stack([clean @ clean.mT, heard @ heard.mT, clean @ heard.mT]).flatten(2)
    best = []
    for some in covariances[:2].detach().split(_WINDOWS_AT_ONCE if clean.device.type == "cpu" else len(clean), 1):
        wanted, actual = (some @ ways).add_(_FLOOR)
        best.append(wanted.div_(actual).max(-1).indices)
    wanted, actual, common = torch.linalg.vecdot(covariances, ways.T[torch.cat(best)])
    return (common * (wanted + _FLOOR).rsqrt() * (actual + _FLOOR).rsqrt()).mean()


@shared
def _mbstoi(trial: Trial) -> Tensor:
    clean, heard = _both_ears(trial.aligned().reference), _both_ears(trial.aligned().signal)
    energy = clean.detach().square().sum(-1)
    is_speech = (energy > energy.amax(-1, keepdim=True) * 10 ** (-_SILENCE_DB / 10)).any(0)
    if is_speech.sum() <= _FRAMES_COMPARED:
        raise SipredError(f"mbstoi needs 0.4 s of speech, and {trial.reference.name} has less.")
    bands = enumerate(zip(_terms(clean[:, is_speech]), _terms(heard[:, is_speech]), strict=True))
    return torch.stack([_band_correlation(*pair, _ways(band, like=clean)) for band, pair in bands]).mean()


class Mbstoi(Scorer):
    """It knows nothing of hearing loss. Both ears are moved by one delay, which keeps the differences between them."""

    name = "mbstoi"

    def score(self, trial: Trial, listener: Listener) -> Tensor:
        sounding = [ear for ear in trial.ears() if not ear.signal.is_silent]
        if not sounding:
            return 0 * trial.signal.samples.sum()
        return _mbstoi(trial if len(sounding) == 2 else sounding[0])  # A muted ear leaves the other one's score.
