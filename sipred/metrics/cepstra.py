"""The short-time spectral shapes that HASPI, HASQI and HAAQI compare."""

import numpy as np
import torch
from torch import Tensor

from sipred.dsp.constants import constant
from sipred.dsp.maths import amplitude
from sipred.ear.kates import BAND_COUNT

SILENCE_DB_SL = 2.5


def sounding_frames(reference_db: Tensor) -> Tensor:
    """The indices at which ``(band, time)`` envelopes are above the silence threshold, on average."""
    return (amplitude(reference_db.detach()).mean(0) > 10 ** (SILENCE_DB_SL / 20)).nonzero()[:, 0]


@constant
def _basis() -> np.ndarray:
    cosines = np.cos(np.pi * np.outer(np.arange(1, 6), np.linspace(0, 1, BAND_COUNT)))
    return cosines / np.linalg.norm(cosines, axis=1, keepdims=True)


def cepstra(envelopes_db: Tensor, frames: Tensor) -> Tensor:
    """Mel-cepstral coefficients 2 to 6 at ``frames``, as ``(5, frame)`` with zero mean."""
    coefficients = (_basis(like=envelopes_db) @ envelopes_db).index_select(-1, frames)
    return coefficients - coefficients.mean(-1, keepdim=True)


def shape_agreement(reference: Tensor, signal: Tensor) -> Tensor:
    """The magnitude of the correlation of two standardised ``(5, ..., frame)`` tensors, averaged over the five."""
    return torch.linalg.vecdot(reference, signal).abs().mean(0)
