"""Spectro-temporal modulations by Gabor filters, and their correlation (Zhou et al. 2025, eqs. 5 to 8)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import interpolate

from sipred.core.audiogram import NORMAL, Audiogram
from sipred.core.config import Config
from sipred.core.sound import REFERENCE_PA
from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.filters import convolve
from sipred.dsp.maths import amplitude
from sipred.dsp.trial import Audio, Trial, shared, shared_briefly
from sipred.ear.envelopes import FRAME_RATE_HZ, ROWS, heard_envelopes_db

_HALF_WAVES = 3.5  # Schädler and Kollmeier 2015, as is the spectral spacing.
_FLOOR_DB2 = 1e-3
_LOUDNESS_EXPONENT = 1 / 3


def _centres(count: int, spacing: float) -> np.ndarray:
    """In radians a step: 0, then a geometric series up to pi/2 (eq. 6)."""
    overlap = 4 * spacing / _HALF_WAVES
    return np.r_[0, np.pi / 2 * ((1 - overlap) / (1 + overlap)) ** np.arange(count - 1)[::-1]]


SPECTRAL_RAD_PER_ROW = _centres(5, 0.3)
TEMPORAL_HZ = _centres(10, 0.19) * FRAME_RATE_HZ / (2 * np.pi)  # 1.8 to 62.5 Hz, past every cutoff but the normal.
CHANNELS = (len(SPECTRAL_RAD_PER_ROW), len(TEMPORAL_HZ))


class Layout(Config):
    """How modulations become a picture and a matrix.

    The picture has a tile for each spectral (down) and temporal (across) filter. A tile shows bands against time.

    Attributes:
        row_step: Keep every so many bands after spectral filtering.
        time_bins: The width of a tile.
        image_size: Resize the picture to this square.
        ncc: Correlate each band and average, or correlate the magnitudes summed over bands.
        normal_ear: The reference is heard by a normal ear, and so is the signal, for a second matrix below the first.
            It tells what the sound itself has lost apart from what the listener misses.
    """

    row_step: Literal[1, 2, 3, 4, 6] = 3
    time_bins: int = Field(default=1, ge=1, le=64)
    image_size: int | None = Field(default=None, ge=16, le=1024)
    ncc: Literal["per-band", "magnitude"] = "per-band"
    normal_ear: bool = False

    @property
    def matrix_shape(self) -> tuple[int, int]:
        return CHANNELS[0] * (1 + self.normal_ear), CHANNELS[1]

    @property
    def tile(self) -> tuple[int, int]:
        return ROWS // self.row_step, self.time_bins

    @property
    def image_shape(self) -> tuple[int, int]:
        if self.image_size:
            return self.image_size, self.image_size
        return CHANNELS[0] * self.tile[0], CHANNELS[1] * self.tile[1]


def _gabor(centre: float, offsets: np.ndarray, widest: float) -> np.ndarray:
    """Eq. 5 at ``offsets`` from the filter's middle, with a peak gain of 1. Only the DC filter passes DC."""
    width = np.pi * _HALF_WAVES / centre if centre else widest
    window = np.cos(np.pi * offsets / width) ** 2 * (np.abs(offsets) < width / 2)
    taps = window * np.cos(centre * offsets)
    if centre:
        taps -= window * taps.sum() / window.sum()
    return taps / np.abs(np.fft.rfft(taps, 8192)).max()


@constant
def _spectral_filters(row_step: int) -> np.ndarray:
    rows = np.arange(row_step // 2, ROWS, row_step)
    return np.stack(
        [_gabor(centre, np.arange(ROWS) - row, 3 * ROWS) for centre in SPECTRAL_RAD_PER_ROW for row in rows]
    )


@constant
def _temporal_filters() -> np.ndarray:
    centres = 2 * np.pi * TEMPORAL_HZ / FRAME_RATE_HZ
    half = int(np.pi * _HALF_WAVES / centres[1] / 2)
    return np.stack([_gabor(centre, np.arange(-half, half + 1), 2 * half) for centre in centres])


def modulations(envelopes_db: Tensor, row_step: int = 1) -> Tensor:
    """The ``(spectral, temporal, band, frame)`` tensor of eq. 7, from ``(band, frame)`` levels."""
    mean = envelopes_db.mean(-1, keepdim=True)  # Taken out first, or the signal's two ends would ring.
    temporal = convolve((envelopes_db - mean)[:, None], _temporal_filters(like=mean))
    temporal = temporal + mean[..., None] * as_tensor(1.0 * (TEMPORAL_HZ == 0)[:, None], mean)
    both = _spectral_filters(row_step, like=mean) @ temporal.flatten(1)
    return both.view(CHANNELS[0], -1, *temporal.shape[1:]).transpose(1, 2)


class _Analysis:
    """One sound's part of the picture and of the correlations. Its tensors have the band before the temporal filter."""

    def __init__(self, envelopes_db: Tensor, layout: Layout) -> None:
        stm = modulations(envelopes_db, layout.row_step).transpose(1, 2)
        bins = np.arange(stm.shape[-1]) * layout.time_bins // stm.shape[-1] == np.arange(layout.time_bins)[:, None]
        size = (stm.square() @ as_tensor(bins.T / bins.sum(1).clip(1), stm) + _FLOOR_DB2).sqrt()
        # A fixed scale, for scaling each picture by itself would hide how audible the sound is.
        self.picture = size.log1p().sub(1).flatten(0, 1).flatten(1)
        trajectories = stm if layout.ncc == "per-band" else stm.abs().mean(1, keepdim=True)
        self.trajectories = trajectories - trajectories.mean(-1, keepdim=True)
        self.scale = (torch.linalg.vector_norm(self.trajectories, dim=-1).square() + _FLOOR_DB2 * stm.shape[-1]).rsqrt()

    def correlation(self, other: "_Analysis") -> Tensor:
        return (torch.linalg.vecdot(self.trajectories, other.trajectories) * self.scale * other.scale).mean(1)


@shared_briefly
def _reference_db(reference: Audio, audiogram: Audiogram) -> Tensor:
    return heard_envelopes_db(reference, audiogram, is_reference=True)


@shared_briefly
def _analyse_reference(reference: Audio, audiogram: Audiogram, layout: Layout) -> _Analysis:
    return _Analysis(_reference_db(reference, audiogram), layout)


def stm_features(ear: Trial, audiogram: Audiogram, layout: Layout) -> tuple[Tensor, Tensor]:
    """For one aligned ear: the ``(2, height, width)`` picture of reference and signal, and the NCC matrix (eq. 8)."""
    clean = _analyse_reference(ear.reference, NORMAL if layout.normal_ear else audiogram, layout)
    heard = _Analysis(heard_envelopes_db(ear.signal, audiogram), layout)
    image = torch.stack([clean.picture, heard.picture])
    if layout.image_size:
        image = interpolate(image[None], layout.image_shape, mode="bilinear")[0]
    return image, clean.correlation(heard)


def _analyse_loudness(envelopes_db: Tensor, layout: Layout) -> _Analysis:
    """Loudness, unlike decibels, gives little weight to the noise in pauses."""
    return _Analysis(amplitude(_LOUDNESS_EXPONENT * envelopes_db), layout)


@shared_briefly
def _reference_loudness(reference: Audio, layout: Layout) -> _Analysis:
    return _analyse_loudness(_reference_db(reference, NORMAL), layout)


def _rms_pa(audio: Audio) -> Tensor:
    return (audio.samples.square().mean() + REFERENCE_PA**2).sqrt()


@shared
def _normal_ear_ncc(ear: Trial, layout: Layout) -> Tensor:
    gain = _rms_pa(ear.reference) / _rms_pa(ear.signal)
    levels = heard_envelopes_db(ear.signal, NORMAL, is_reference=True, gain=gain)
    return _reference_loudness(ear.reference, layout).correlation(_analyse_loudness(levels, layout))


def normal_ncc(ears: Sequence[Trial], layout: Layout) -> Tensor:
    """The NCC matrix with normal hearing, at the reference's level. Each ear counts as much as it is loud."""
    weights = torch.stack([_rms_pa(ear.signal) for ear in ears])
    return torch.stack([_normal_ear_ncc(ear, layout) for ear in ears], -1) @ (weights / weights.sum())
