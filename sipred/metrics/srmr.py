"""The speech-to-reverberation modulation energy ratio (Falk et al. 2010), with the full gammatone bank."""

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.filterbank import Subbands, erb_hz, erb_spaced_hz
from sipred.dsp.filters import convolve, fit_length, overlap_add
from sipred.dsp.maths import power
from sipred.dsp.trial import Audio, Trial, shared
from sipred.metrics.scorer import BetterEar

_RATE_HZ, _ENVELOPE_RATE_HZ = 16_000, 2000
_PLAN = Subbands(step=8, block=8192, past=1536, future=256, folds=4)
_CENTRES_HZ = erb_spaced_hz(125, _RATE_HZ / 2, np.arange(23) / 23)
_MODULATION_HZ = np.geomspace(4, 128, 8)
_QUALITY = 2
_SPEECH_MODULATIONS = 4
_TAPS, _LEAD = 2048, 64  # The slowest modulation filter rings for a second.
_FRAME, _HOP = 512, 128  # 256 and 64 ms
_BANDWIDTH_SHARE = 0.9


@constant
def _gammatones() -> np.ndarray:
    """Slaney's, which are the real part of four equal complex poles."""
    centres = _CENTRES_HZ[:, None, None]
    pole = np.exp(2 * np.pi * (1j * centres - 1.019 * erb_hz(centres)) / _RATE_HZ)

    def response(hz: np.ndarray) -> np.ndarray:
        delay = np.exp(-2j * np.pi * hz / _RATE_HZ)
        return (1 - pole * delay) ** -4 + (1 - pole.conj() * delay) ** -4

    return response(_PLAN.frequencies_hz(_RATE_HZ)) / np.abs(response(centres))


@constant
def _modulation_filters() -> np.ndarray:
    s = 1j * np.fft.rfftfreq(4 * _TAPS, 1 / _ENVELOPE_RATE_HZ) / _MODULATION_HZ[:, None]
    return np.roll(np.fft.irfft(s / _QUALITY / (s**2 + s / _QUALITY + 1)), _LEAD, -1)[:, :_TAPS]


@shared
def _srmr(audio: Audio) -> Tensor:
    x = audio.at_rate(_RATE_HZ).samples[0]
    spectra, length = _PLAN.analyse(x / x.detach().abs().max()), -(-len(x) // _PLAN.step)
    # Summing the energies of Hamming-windowed frames is one weighted sum over time.
    squared_window = as_tensor(np.hamming(_FRAME + 1)[:-1] ** 2, x)
    weights = fit_length(overlap_add(squared_window.expand(1 + (length - _FRAME) // _HOP, -1), _HOP), length)
    energies = []
    for gammatone in _gammatones(like=x).split(1):
        envelope = _PLAN.join(power(_PLAN.filter(spectra, gammatone)), len(x)).sqrt()
        energies.append(convolve(envelope, _modulation_filters(like=x), delay=_LEAD).square() @ weights)
    energy = torch.stack(energies)
    # Modulations count as reverberation only up to the width of the band that completes most of the energy.
    band = int((energy.sum(1).cumsum(0) <= _BANDWIDTH_SHARE * energy.sum()).sum())
    count = int(np.sum(erb_hz(_CENTRES_HZ[band]) >= _MODULATION_HZ * (1 - 0.5 / _QUALITY)))
    return energy[:, :_SPEECH_MODULATIONS].sum() / energy[:, _SPEECH_MODULATIONS:count].sum()


class Srmr(BetterEar):
    """It needs no reference, and knows nothing of hearing loss."""

    name = "srmr"
    needs_reference = False
    best = 13.2  # Of clean sentences, in Drakopoulos and Verhulst 2023; the scale has no top.

    def score_ear(self, ear: Trial, audiogram: Audiogram) -> Tensor:
        return _srmr(ear.signal)
