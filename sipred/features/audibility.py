"""Whether the speech in a signal is loud enough for a listener to hear at all."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from sipred.core.audiogram import Audiogram, interpolate_on_log_frequency
from sipred.core.listener import Listener
from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.filters import frames, hann
from sipred.dsp.maths import FLOOR_PA2, level_db_spl, power
from sipred.dsp.trial import ALIGNMENT_RATE_HZ, Audio, Trial, shared

_CENTRES_HZ = 1000 * 2 ** (np.arange(-5, 8) / 3)  # Third octaves from 315 Hz to 5 kHz.
_NORMAL_THRESHOLD = ((315, 500, 1000, 2000, 3150, 5000), (8.6, 4.4, 2.4, -1.3, -6.0, -1.5))  # ISO 226, dB SPL
_FRAME = 1024
_PEAKS_DB = 12.0  # Speech peaks above the band's mean level.
_BANDS_NEEDED = 5
_RAMP_DB_SL = (0.0, 23.0)
_SHARPNESS = 6
_CORNER_DB = 2.0


@constant
def _window() -> np.ndarray:
    return np.pad(hann(_FRAME), (0, 1)) / np.linalg.norm(hann(_FRAME)) * np.sqrt(2 / _FRAME)


@constant
def _third_octaves() -> np.ndarray:
    hz = np.fft.rfftfreq(_FRAME, 1 / ALIGNMENT_RATE_HZ)[:, None]
    return 1.0 * ((hz >= _CENTRES_HZ / 2 ** (1 / 6)) & (hz < _CENTRES_HZ * 2 ** (1 / 6)))


@shared
def _band_power(audio: Audio) -> Tensor:
    spectra = torch.fft.rfft(frames(audio.samples[0], _FRAME, _FRAME // 2) * _window(like=audio.samples))
    return power(spectra, 0.0) @ _third_octaves(like=spectra) + FLOOR_PA2


@shared
def _speech_levels_db_spl(ear: Trial) -> Tensor:
    """Of the part of each band's power that rises and falls with the reference. Loud noise does not count."""
    heard, clean = _band_power(ear.signal), _band_power(ear.reference)
    swing = clean.sqrt() - clean.sqrt().mean(0)
    following = (swing * heard).mean(0) / ((swing * clean).mean(0) + FLOOR_PA2**1.5) * clean.mean(0)
    return level_db_spl(following.relu().minimum(heard.mean(0)) + 1e-5 * heard.mean(0) + FLOOR_PA2)


def _sensation_db(ear: Trial, audiogram: Audiogram) -> Tensor:
    threshold = audiogram.at(_CENTRES_HZ) + interpolate_on_log_frequency(_CENTRES_HZ, *_NORMAL_THRESHOLD)
    levels = _speech_levels_db_spl(ear)
    return (levels + as_tensor(_PEAKS_DB - threshold, levels)).topk(_BANDS_NEEDED).values.mean()


def within_audibility(share: Tensor, audible: Tensor) -> Tensor:
    """A smooth minimum of a share of words and its audibility: the share where that is 1, and 0 where it is 0."""
    return (
        share
        * audible
        / (share**_SHARPNESS + audible**_SHARPNESS * (1 - share**_SHARPNESS) + 1e-24) ** (1 / _SHARPNESS)
    )


def audibility(trial: Trial, listener: Listener) -> Tensor:
    """From 0, where an aligned trial's speech peaks are under threshold, to 1, where they are 23 dB above it.

    The five most audible third octaves of the better ear decide. The corners are rounded, to leave a gradient.
    """
    sensation = torch.stack([_sensation_db(*ear) for ear in trial.distinct_ears(listener)]).amax()
    start, end = _RAMP_DB_SL
    from_start, from_end = (softplus(sensation.clamp(max=60) - corner, beta=1 / _CORNER_DB) for corner in (start, end))
    return ((from_start - from_end) / (end - start)).clamp(0, 1)
