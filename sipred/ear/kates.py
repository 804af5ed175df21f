"""The auditory model behind HASPI, HASQI and HAAQI (Kates 2013), multirate.

Each band has a wide control filter whose level sets a compressive gain, a signal filter that widens with level and
with loss, and an adapting inner hair cell. As in the published code, the control filters have no basal shift.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import NORMAL, Audiogram
from sipred.core.errors import SipredError
from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.delays import advance, find_band_delays
from sipred.dsp.filterbank import Subbands, erb_hz, erb_spaced_hz
from sipred.dsp.filters import exponential_filter, one_pole_lowpass
from sipred.dsp.maths import FLOOR_PA2, amplitude, level_db_spl, power
from sipred.dsp.trial import ALIGNMENT_RATE_HZ, Audio, Trial, shared, shared_if_short

RATE_HZ = ALIGNMENT_RATE_HZ
BAND_COUNT = 32
CENTRES_HZ = erb_spaced_hz(80, 8000, np.linspace(0, 1, BAND_COUNT))
AUDIOMETRIC_HZ = (250, 500, 1000, 2000, 4000, 6000)
LONGEST_STEP = 8
_GROUPS = {
    range(13): Subbands(step=LONGEST_STEP, block=16384, past=2048, lowest=-1 / 24),
    range(13, 20): Subbands(step=4, block=4096, past=512, lowest=-1 / 16),
    range(20, 32): Subbands(step=2, block=2048, past=256, folds=2),
}
_UPPER_KNEE_DB_SPL = 100.0
_GAIN_SMOOTHING_S = 1 / (2 * np.pi * 800)
_DISPERSION_S = 0.002  # The signal is left this much late, and each band is then aligned by itself.
_BAND_ALIGNMENT_S = 0.1


@dataclass(frozen=True)
class Bands:
    """Neighbouring bands that are computed together."""

    indices: range
    plan: Subbands

    @property
    def rate_hz(self) -> int:
        return RATE_HZ // self.plan.step

    @property
    def centres_hz(self) -> np.ndarray:
        return CENTRES_HZ[self.indices]


@dataclass(frozen=True)
class Response:
    """The basilar membrane's response in some bands.

    Attributes:
        envelope: ``(band, time)`` pascals, after compression.
        motion: The same with its fine structure, if that was asked for.
        bandwidth: ``(band,)``, relative to the normal ERB.
        inner_loss_db: ``(band, 1)``.
        spectrum_db_sl: ``(band,)`` long-term levels above threshold.
        lateness: The fraction of a sample by which each envelope still lags after alignment.
    """

    envelope: Tensor
    motion: Tensor | None
    bandwidth: Tensor
    inner_loss_db: Tensor
    spectrum_db_sl: Tensor
    lateness: np.ndarray | float = 0.0


def band_portions(audio: Audio) -> Iterator[Bands]:
    for indices, plan in _GROUPS.items():
        yield from (Bands(portion, plan) for portion in plan.portions(indices, audio.samples))


@shared
def _sounding_part(reference: Audio) -> tuple[int, Audio]:
    size = reference.samples[0].detach().abs()
    first, last = (size > 0.001 * size.max()).nonzero()[[0, -1], 0].tolist()
    return first, reference.cut(first, last + 1 - first)


@shared
def paired(ear: Trial) -> tuple[Audio, Audio]:
    """A one-channel trial's signal and reference at 24 kHz, aligned, without the reference's silent ends."""
    start, reference = _sounding_part(ear.reference.at_rate(RATE_HZ))
    return ear.excerpt(start - round(_DISPERSION_S * RATE_HZ), reference.length), reference


def inaudible_reference(reference: Audio) -> SipredError:
    level = float(level_db_spl(reference.samples.detach().square().mean()))
    return SipredError(f"The reference, {reference.name}, is inaudible at {level:.0f} dB SPL; state its true level.")


@lru_cache(maxsize=256)
def _impairment(audiogram: Audiogram) -> np.ndarray:
    """``(parameter, band)``: outer and inner hair-cell loss in dB, the compression's slope, the narrowest bandwidth."""
    loss = np.interp(CENTRES_HZ, AUDIOMETRIC_HZ, audiogram.at(AUDIOMETRIC_HZ)).clip(0)
    normal_ratio = np.linspace(1.25, 3.5, BAND_COUNT)
    outer = np.minimum(0.8 * loss, 70 * (1 - 1 / normal_ratio))
    slope = 1 - (70 / normal_ratio) / (70 - outer)
    return np.stack([outer, loss - outer, slope, 1 + outer / 50 + 2 * (outer / 50) ** 6])


_WIDEST = _impairment(NORMAL.shifted(100))[3]


@constant
def _middle_ear(plan: Subbands) -> np.ndarray:
    """Bilinear Butterworth filters: first-order low-pass at 5 kHz, second-order high-pass at 350 Hz."""
    s = 1j * np.tan(np.pi * plan.frequencies_hz(1))
    low, high = (s / np.tan(np.pi * corner_hz / RATE_HZ) for corner_hz in (5000, 350))
    return (high**2 / (high**2 + np.sqrt(2) * high + 1) / (low + 1))[:, None]


@constant
def _unit_delays(bands: Bands) -> np.ndarray:
    """One sample's delay as seen from each band's centre: ``(band, fold, bin)``."""
    return np.exp(-2j * np.pi * (bands.plan.frequencies_hz(RATE_HZ) - bands.centres_hz[:, None, None]) / RATE_HZ)


def _pole(bands: Bands, bandwidth: Tensor) -> Tensor:
    return torch.exp(bandwidth * as_tensor(-2 * np.pi * 1.019 * erb_hz(bands.centres_hz) / RATE_HZ, bandwidth))


def _gammatones(bands: Bands, bandwidth: Tensor) -> Tensor:
    """Fourth-order complex gammatones, scaled so that their magnitude is a tone's amplitude."""
    pole = _pole(bands, bandwidth)[:, None, None]
    step = pole * _unit_delays(bands, like=bandwidth)
    lag = 1 - step
    one_pole = lag.conj() * ((1 - pole) / power(lag, 0.0))
    half = one_pole * one_pole * (1 + 2 * step) * (2**0.5 / (1 + 2 * pole))
    return half * half


@constant
def _control_filters(bands: Bands) -> np.ndarray:
    return _gammatones(bands, torch.from_numpy(_WIDEST[bands.indices])).numpy()


@shared
def _spectra(audio: Audio, plan: Subbands) -> Tensor:
    return plan.analyse(audio.samples[0]) * _middle_ear(plan, like=audio.samples)


@shared_if_short
def _control_levels(audio: Audio, bands: Bands) -> tuple[Tensor, Tensor]:
    """The control filters' levels in dB SPL, by time and on average. No listener changes them."""
    output = bands.plan.filter(_spectra(audio, bands.plan), _control_filters(bands, like=audio.samples))
    band_power = bands.plan.join(power(output), audio.length)
    return level_db_spl(band_power), level_db_spl(band_power.mean(-1, keepdim=True))


def respond(audio: Audio, bands: Bands, audiogram: Audiogram, *, with_motion: bool = False) -> Response:
    """The response to one channel at 24 kHz."""
    like, plan = audio.samples, bands.plan
    outer, inner, slope, narrowest = as_tensor(_impairment(audiogram)[:, bands.indices, None], like)
    control, mean_control = _control_levels(audio, bands)
    widening = ((mean_control - 50) / 50).clamp(0, 1)
    bandwidth = torch.lerp(narrowest, as_tensor(_WIDEST[bands.indices, None], like), widening)[:, 0]
    output = plan.filter(_spectra(audio, plan), _gammatones(bands, bandwidth))
    band_power = plan.join(power(output), audio.length)

    def gain_db(level: Tensor) -> Tensor:
        knee = 30 + outer
        return level.clamp(max=_UPPER_KNEE_DB_SPL).sub_(knee).relu_().mul(-slope).sub_(outer)

    gain = one_pole_lowpass(amplitude(gain_db(control)), _GAIN_SMOOTHING_S, rate_hz=bands.rate_hz)
    spectrum = level_db_spl(band_power.mean(-1, keepdim=True)).relu() + gain_db(mean_control) - inner
    motion = plan.join(output.real, audio.length) * gain if with_motion else None
    return Response(band_power.sqrt() * gain, motion, bandwidth, inner, spectrum[:, 0].relu())


def aligned_to(reference: Response, response: Response, bands: Bands) -> Response:
    """Each band's envelope and motion moved to where they best match the reference's."""
    limit = round(_BAND_ALIGNMENT_S * bands.rate_hz)
    delays = find_band_delays(response.envelope, reference.envelope, limit, bands.plan.step)
    motion = response.motion
    if motion is not None and reference.motion is not None:
        motion = advance(motion, find_band_delays(motion, reference.motion, limit, bands.plan.step))
    return replace(
        response, envelope=advance(response.envelope, delays), motion=motion, lateness=delays - delays.round()
    )


@lru_cache
def _adaptation(rate_hz: int) -> tuple[list[tuple[float, float]], float]:
    """The modes and direct gain of the hair cell's circuit: overshoot 2, time constants 2 and 60 ms."""
    r1, r2, r3 = 0.5, 0.25, 0.25
    c1, c2 = 0.002 * (r1 + r2) / (r1 * r2), 0.06 / ((r1 + r2) * r3)
    system = np.array([[-(1 / r1 + 1 / r2) / c1, 1 / (r2 * c1)], [1 / (r2 * c2), -(1 / r2 + 1 / r3) / c2]])
    rates, shapes = np.linalg.eig(system)
    residues = -shapes[0] * np.linalg.inv(shapes)[:, 0] / (r1**2 * c1)
    poles = np.exp(rates / rate_hz)
    areas = residues / rates * (poles - 1)  # Each mode keeps its gain at 0 Hz, and its first sample is halved.
    weights = areas * 2 / (1 + poles)
    return list(zip(weights.tolist(), poles.tolist(), strict=True)), float(1 / r1 - weights.sum() / 2)


def hair_cell_db(response: Response, bands: Bands) -> Tensor:
    """``(band, time)`` envelopes in dB above threshold, after adaptation."""
    sensation = level_db_spl(response.envelope.square() + FLOOR_PA2).sub_(response.inner_loss_db).relu_()
    return exponential_filter(sensation, *_adaptation(bands.rate_hz)).relu()


def group_delays_s(bands: Bands, response: Response) -> np.ndarray:
    """Of the signal filters at their centres. The indices delay every band to match the lowest, which is slowest."""
    pole = _pole(bands, response.bandwidth.detach()).cpu().double().numpy()
    return (4 * pole / (1 - pole) + 4 * pole / (1 + 2 * pole)).round() / RATE_HZ
