"""Sound quality: HASQI version 2 for speech (Kates and Arehart 2014) and HAAQI for music (2016)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sipred.aids.prescriptions import NAL_FREQUENCIES_HZ, nal_gains_db
from sipred.core.audiogram import Audiogram
from sipred.dsp.constants import as_tensor, constant, fixed_noise
from sipred.dsp.delays import advance
from sipred.dsp.filters import convolve, design_fir, fit_length, frames, smooth
from sipred.dsp.maths import amplitude, standardised, weighted_mean
from sipred.dsp.trial import Audio, Trial, shared_briefly, shared_if_short
from sipred.ear import kates
from sipred.metrics.cepstra import SILENCE_DB_SL, cepstra, shape_agreement, sounding_frames
from sipred.metrics.scorer import BetterEar

_SEGMENT_S = 0.016
_MAX_LAG = 24  # 1 ms, in samples at 24 kHz.
_NAL_ORDER = 140
# The published model adds noise 10 dB under threshold, scaled by the file's level convention, to a signal in dB.
# It matters only where that signal is exactly zero.
_MEMBRANE_NOISE = 10 ** (-110 / 20)
_SYNCHRONY = (1 + (kates.CENTRES_HZ / 3500) ** 10) ** -0.5  # Phase locking fades above 3.5 kHz.
_FAST_MODULATION_EDGES_HZ = (20, 32, 50, 80, 125)


@dataclass(frozen=True)
class _Heard:
    """Some bands after the hair cells: smoothed envelopes, and the fine structure in windowed segments."""

    envelope_db: Tensor
    segment_spectra: Tensor
    segment_power: Tensor


@constant
def _prescription(audiogram: Audiogram) -> np.ndarray:
    """NAL-R as the published indices apply it: six frequencies, linear interpolation, and more gain past 60 dB HL."""
    six = [NAL_FREQUENCIES_HZ.index(hz) for hz in kates.AUDIOMETRIC_HZ]
    gains_db = nal_gains_db(audiogram, severe=True)[six]
    knots_hz = np.linspace(0, kates.RATE_HZ / 2, _NAL_ORDER + 1)
    gains = 10 ** (np.interp(knots_hz, kates.AUDIOMETRIC_HZ, gains_db) / 20)
    grid_hz = kates.RATE_HZ / 1024  # Their filter design puts each knot one step of its grid too low.
    return design_fir(lambda hz: np.interp(hz + grid_hz, knots_hz, gains), np.hamming(_NAL_ORDER + 1), kates.RATE_HZ)


@shared_briefly
def _equalised(reference: Audio, audiogram: Audiogram) -> Audio:
    taps = _prescription(audiogram, like=reference.samples)
    return replace(reference, samples=convolve(reference.samples, taps, delay=_NAL_ORDER))


@constant
def _segment_window(size: int) -> np.ndarray:
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    return window / np.linalg.norm(window)


@constant
def _lag_basis(size: int, step: int) -> np.ndarray:
    """From a segment's cross-spectrum, as real and imaginary parts, to its unbiased correlation at each lag."""
    lags = np.arange(-_MAX_LAG, _MAX_LAG + 1)
    window = np.hanning(size * step)
    overlap = np.correlate(window, window, "full")[len(window) - 1 + lags] / np.sum(window**2)
    angles = 2 * np.pi * np.outer(np.arange(size // 2 + 1), lags) / (size * step)
    sides = np.r_[1, np.full(size // 2 - 1, 2), 1][:, None, None]
    return (np.stack([np.cos(angles), -np.sin(angles)], 1) * sides / (size * overlap)).reshape(-1, len(lags))


def _smoothed(envelope_db: Tensor, hop: int, lowest_step: int) -> Tensor:
    """Half-overlapping frames, with half a window at each end and, as published, none at the first hop."""
    whole = -(-envelope_db.shape[-1] // lowest_step) * lowest_step // hop * hop  # As many for every group of bands.
    averages = smooth(fit_length(envelope_db[:, :whole], whole + 1), 2 * hop, hop, -0.5)
    return torch.cat([2 * averages[:, :1], averages[:, 2:-1], 2 * averages[:, -1:]], -1)


def _hear(response: kates.Response, bands: kates.Bands, leads: np.ndarray, window_s: float, seed: int) -> _Heard:
    assert response.motion is not None
    adapted = kates.hair_cell_db(response, bands)
    motion = response.motion * (adapted / (response.envelope + 1e-9))
    # Only 1/step of the noise lies within this rate; the rest counts towards the power alone.
    motion = motion.add(fixed_noise(seed, motion), alpha=_MEMBRANE_NOISE / bands.plan.step**0.5)
    adapted, motion = (advance(x, -leads) for x in (adapted, motion))
    size = round(_SEGMENT_S * bands.rate_hz)
    segments = frames(motion, size, size // 2) * _segment_window(size, like=motion)
    segments = segments - segments.mean(-1, keepdim=True)
    segment_power = torch.linalg.vecdot(segments, segments) + _MEMBRANE_NOISE**2 * (1 - 1 / bands.plan.step)
    return _Heard(
        _smoothed(adapted, round(window_s * bands.rate_hz / 2), kates.LONGEST_STEP // bands.plan.step),
        torch.fft.rfft(segments),
        segment_power,
    )


@shared_if_short
def _hear_reference(
    reference: Audio, bands: kates.Bands, audiogram: Audiogram, window_s: float, slowest_s: float
) -> tuple[kates.Response, np.ndarray, _Heard]:
    """``slowest_s`` is the lowest band's group delay, or 0 where that band is among ``bands``."""
    response = kates.respond(reference, bands, audiogram, with_motion=True)
    delays_s = kates.group_delays_s(bands, response)
    leads = ((slowest_s or delays_s[0]) - delays_s) * bands.rate_hz
    return response, leads, _hear(response, bands, leads, window_s, 0)


def _covariance(clean: _Heard, heard: _Heard, bands: kates.Bands) -> Tensor:
    """``(band, segment)``: the fine structure's best normalised correlation within 1 ms."""
    cross = torch.view_as_real(clean.segment_spectra.conj() * heard.segment_spectra).flatten(-2)
    by_lag = cross @ _lag_basis(round(_SEGMENT_S * bands.rate_hz), bands.plan.step, like=cross)
    return (by_lag.abs().amax(-1) * clean.segment_power.rsqrt() * heard.segment_power.rsqrt()).clamp(max=1)


@dataclass(frozen=True)
class _Comparison:
    """Pairs are stacked as (reference, signal).

    Attributes:
        cepstra: ``(2, 5, frame)``.
        vibration: How well the fine structure is kept, from 0 to 1.
        spectra: ``(2, band)`` long-term magnitudes that add up to 1.
    """

    cepstra: Tensor
    vibration: Tensor
    spectra: Tensor


class _QualityIndex(BetterEar):
    envelope_window_s: float

    def __init__(self, *, reference_has_nal_r: bool = False) -> None:
        super().__init__()
        self.reference_has_nal_r = reference_has_nal_r

    def score_ear(self, ear: Trial, audiogram: Audiogram) -> Tensor:
        signal, reference = kates.paired(ear)
        if not self.reference_has_nal_r:
            reference = _equalised(reference, audiogram)
        slowest_s, parts = 0.0, []
        for bands in kates.band_portions(reference):
            model, leads, clean = _hear_reference(reference, bands, audiogram, self.envelope_window_s, slowest_s)
            slowest_s = slowest_s or kates.group_delays_s(bands, model)[0]
            response = kates.aligned_to(model, kates.respond(signal, bands, audiogram, with_motion=True), bands)
            heard = _hear(response, bands, leads, self.envelope_window_s, 1)
            spectra = torch.stack([model.spectrum_db_sl, response.spectrum_db_sl], -1)
            parts.append(
                (clean.envelope_db, heard.envelope_db, _covariance(clean, heard, bands), clean.segment_power, spectra)
            )
        clean_db, heard_db, covariance, segment_power, spectra = map(torch.cat, zip(*parts, strict=True))

        sounding = sounding_frames(clean_db)
        if len(sounding) < 2:  # The listener cannot hear even the reference.
            shapes = 0 * heard_db[None, :5, :2].expand(2, -1, -1)
        else:
            shapes = torch.stack([cepstra(clean_db, sounding), cepstra(heard_db, sounding)])
        level = (2 * segment_power.detach()).sqrt()
        audible = sounding_frames(level)
        weights = (level[:, audible] > SILENCE_DB_SL) * as_tensor(_SYNCHRONY[:, None], level)
        magnitudes = amplitude(spectra.T)
        vibration = weighted_mean(covariance[:, audible], weights)
        return self.combine(_Comparison(shapes, vibration, magnitudes / magnitudes.sum(-1, keepdim=True)))

    def combine(self, comparison: _Comparison) -> Tensor:
        raise NotImplementedError


def _closeness(difference: Tensor, scale: float) -> Tensor:
    spread = (difference.var(correction=0) + 1e-20).sqrt()
    return (1 - kates.BAND_COUNT * spread / scale).relu()


class Hasqi(_QualityIndex):
    """Speech quality from 0 to 1. NAL-R is added to the reference unless ``reference_has_nal_r``."""

    name = "hasqi"
    envelope_window_s = 0.016

    def combine(self, comparison: _Comparison) -> Tensor:
        difference = comparison.spectra[0] - comparison.spectra[1]
        linear = 0.579 * _closeness(difference, 2.5) + 0.421 * _closeness(difference.diff(), 1)
        return shape_agreement(*standardised(comparison.cepstra)) ** 2 * comparison.vibration * linear


@constant
def _fast_modulation_filters() -> np.ndarray:
    """Hann-windowed band-passes for envelopes at 250 Hz."""
    edges = np.array(_FAST_MODULATION_EDGES_HZ)[:, None] / 125
    return np.diff(edges * np.sinc(edges * np.arange(-64, 65)), axis=0) * np.hanning(129)


class Haaqi(_QualityIndex):
    """Music quality from 0 to 1. NAL-R is added to the reference unless ``reference_has_nal_r``."""

    name = "haaqi"
    envelope_window_s = 0.008

    def combine(self, comparison: _Comparison) -> Tensor:
        modulations = convolve(comparison.cepstra[:, :, None], _fast_modulation_filters(like=comparison.cepstra))
        nonlinear = 0.754 * shape_agreement(*standardised(modulations)).mean() ** 3 + 0.246 * comparison.vibration
        difference = comparison.spectra[0] - comparison.spectra[1]
        linear = 0.329 * _closeness(difference, 2.5) + 0.671 * _closeness(difference / comparison.spectra.sum(0), 25)
        return 0.336 * nonlinear + 0.001 * linear + 0.501 * nonlinear**2 + 0.161 * linear**2
