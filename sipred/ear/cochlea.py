"""The middle ear and a compressive cochlea, without trained weights.

Each place has a broad passive filter and a sharp active one. The active one's gain falls with level and with
outer-hair-cell loss, which brings compression, broader tuning, raised thresholds and recruitment.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.core.sound import pascals
from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.filterbank import Subbands
from sipred.dsp.maths import power
from sipred.ear.hair_cell import RATE_HZ

PLAN = Subbands(step=1, block=8192, past=2048)
_KNEE_PA = pascals(30) * 2**0.5  # Compression sets in at 30 dB SPL at 1 kHz,
_KNEE_NM = 19.0  # where the bundle moves this far (Verhulst et al. 2018).
_ACTIVE_SLOPE = 0.2
_PASSIVE_Q = 3.5


def greenwood_cfs_hz(count: int = 201) -> tuple[float, ...]:
    """CoNNear's characteristic frequencies, rising from 113 Hz to 12 kHz: all 201, or every tenth for 21."""
    return tuple(20682 * 10 ** (-61.765 * 0.034 * np.linspace(0.91, 0.11, count)) - 140.6)


def tuning_q(cf_hz: np.ndarray) -> np.ndarray:
    """CF over the equivalent rectangular bandwidth, at low levels."""
    return 11.46 * (cf_hz / 1000) ** 0.25


def active_gain_db(cf_hz: np.ndarray) -> np.ndarray:
    """All that outer hair cells can lose: 28 dB at 1 kHz and 35 dB at 8 kHz."""
    return 28 + 7 * np.log2(cf_hz / 1000) / 3


def _middle_ear(hz: np.ndarray | float) -> np.ndarray:
    s = 1j * np.asarray(hz)
    return s * (4000 - 600) / (s**2 + s * (4000 - 600) + 600 * 4000)


@constant
def _filters(cfs_hz: tuple[float, ...], is_active: bool) -> np.ndarray:
    """Analytic gammatones behind the middle ear, in units of the knee. A CF above 10 kHz keeps only its tail."""
    hz, cf = PLAN.frequencies_hz(RATE_HZ), np.array(cfs_hz)[:, None, None]
    gammatone = (1 + 1j * (hz - cf) / (1.019 * cf / (tuning_q(cf) if is_active else _PASSIVE_Q))) ** -4
    below_nyquist = np.sin(np.pi / 2 * ((RATE_HZ / 2 - hz) / 400).clip(0, 1)) ** 2
    return 2 * gammatone * below_nyquist * _middle_ear(hz) / (abs(_middle_ear(1000)) * _KNEE_PA)


def bundle_displacement_nm(samples_pa: Tensor, audiograms: Sequence[Audiogram], cfs_hz: tuple[float, ...]) -> Tensor:
    """From ``(row, time)`` pascals at 20 kHz to ``(row, cf, time)``. Loss goes to the outer hair cells first."""
    healthy_db = active_gain_db(np.array(cfs_hz))
    loss_db = np.stack([audiogram.at(cfs_hz) for audiogram in audiograms]).clip(0)
    outer_db = np.minimum(loss_db, healthy_db)
    gain, remaining, scale = (
        as_tensor(10 ** (db[..., None, None] / 20), samples_pa)
        for db in (healthy_db - outer_db, -outer_db, outer_db - loss_db - healthy_db)
    )
    spectra = PLAN.analyse(samples_pa)
    active, passive = (PLAN.filter(spectra, _filters(cfs_hz, kind, like=spectra)) for kind in (True, False))
    compression = (power(active) * remaining**2).add_(1).log().mul((_ACTIVE_SLOPE - 1) / np.log(2)).exp2()
    boost = (compression * (gain**2 - 1)).add_(1).sqrt() - 1
    return PLAN.join(torch.addcmul(passive.real, active.real, boost) * (_KNEE_NM * scale), samples_pa.shape[-1])
