"""HASPI version 2 (Kates and Arehart 2021)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sipred.core.audiogram import NORMAL, Audiogram
from sipred.dsp.constants import constant, fixed_noise
from sipred.dsp.delays import advance
from sipred.dsp.filters import convolve, hann, smooth
from sipred.dsp.maths import standardised
from sipred.dsp.segments import share_present
from sipred.dsp.trial import Audio, Trial, shared
from sipred.ear import kates
from sipred.io.clarity import haspi_network
from sipred.metrics.cepstra import cepstra, shape_agreement, sounding_frames
from sipred.metrics.scorer import BetterEar

_ENVELOPE_STEP = 16
_LOWPASS_WIDTH = 53  # Samples at 24 kHz, for a cutoff of 320 Hz.
_OVERSHOOT = 0.01  # The network can give a little more than 1.
_MODULATION_HZ = (2, 6, 10, 16, 25, 40, 64, 100, 160, 256)
# The published model keeps every ninth sample, but designs its modulation filters as if for 2,560 Hz.
_PUBLISHED_STEP, _PUBLISHED_RATE_HZ = 9, 2560
_DITHER_DB = 0.1 * (_PUBLISHED_STEP / _ENVELOPE_STEP) ** 0.5  # The published noise density.


@dataclass(frozen=True)
class _Reference:
    """What a normal ear makes of the reference. It serves every signal and listener."""

    responses: dict[kates.Bands, kates.Response]
    leads: dict[kates.Bands, np.ndarray]
    frames: Tensor
    modulations: Tensor | None


@constant
def _modulation_filters() -> np.ndarray:
    scale = _PUBLISHED_STEP / _ENVELOPE_STEP
    filters = []
    for centre_hz in _MODULATION_HZ:
        window = hann(2 * int(min(0.24, 2.4 / centre_hz) * _PUBLISHED_RATE_HZ / 2) * scale)
        time_s = (np.arange(len(window)) - len(window) // 2) / (scale * _PUBLISHED_RATE_HZ)
        filters.append(window * np.cos(2 * np.pi * centre_hz * time_s * (centre_hz > 2)))
    return np.stack([np.pad(taps, (len(filters[0]) - len(taps)) // 2) for taps in filters])


@constant
def _weights(layer: int) -> np.ndarray:
    return np.asarray(haspi_network()[layer])


def _envelope_db(response: kates.Response, bands: kates.Bands, leads: np.ndarray) -> Tensor:
    adapted = advance(kates.hair_cell_db(response, bands), -leads)
    step = bands.plan.step
    return smooth(adapted, _LOWPASS_WIDTH / step, _ENVELOPE_STEP // step, response.lateness + leads.round() - leads)


def _modulations(envelopes_db: Tensor, frames: Tensor, seed: int) -> Tensor:
    """``(cepstral coefficient, modulation band, frame)``, standardised."""
    shapes = cepstra(envelopes_db, frames)
    shapes = shapes + _DITHER_DB * fixed_noise(seed, shapes)
    return standardised(convolve(shapes[:, None], _modulation_filters(like=shapes)))


@shared
def _analyse(reference: Audio) -> _Reference:
    responses = {bands: kates.respond(reference, bands, NORMAL) for bands in kates.band_portions(reference)}
    delays_s = {bands: kates.group_delays_s(bands, response) for bands, response in responses.items()}
    slowest_s = max(map(max, delays_s.values()))
    leads = {bands: (slowest_s - delays_s[bands]) * bands.rate_hz for bands in responses}
    envelopes = torch.cat([_envelope_db(response, bands, leads[bands]) for bands, response in responses.items()])
    frames = sounding_frames(envelopes)
    return _Reference(responses, leads, frames, _modulations(envelopes, frames, 0) if len(frames) > 1 else None)


@shared
def _present(ear: Trial) -> float:
    return share_present(*kates.paired(ear))


@shared
def _haspi(ear: Trial, audiogram: Audiogram) -> Tensor:
    signal, reference = kates.paired(ear)
    clean = _analyse(reference)
    if clean.modulations is None:
        raise kates.inaudible_reference(reference)
    envelopes = [
        _envelope_db(
            kates.aligned_to(response, kates.respond(signal, bands, audiogram), bands), bands, clean.leads[bands]
        )
        for bands, response in clean.responses.items()
    ]
    activity = shape_agreement(clean.modulations, _modulations(torch.cat(envelopes), clean.frames, 1))[None]
    for layer in (0, 1):
        activity = torch.sigmoid(pad(activity, (1, 0), value=1.0) @ _weights(layer, like=activity))
    # Half a sentence correlates well enough to score as a whole one, but the other half was not heard.
    return (activity.mean() / haspi_network()[2]).clamp(max=_present(ear) + _OVERSHOOT)


class Haspi(BetterEar):
    """Intelligibility from 0 to 1. The reference is taken at the level given, and heard by a normal ear."""

    name = "haspi"

    def score_ear(self, ear: Trial, audiogram: Audiogram) -> Tensor:
        return _haspi(ear, audiogram)
