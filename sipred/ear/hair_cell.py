"""From the motion of a hair bundle to the firing rates of the fibres under it (Verhulst et al. 2018)."""

from functools import cache

import numpy as np
from torch import Tensor

from sipred.dsp.recurrence import Recurrence

RATE_HZ = 20_000


@cache
def _hair_cell(rate_hz: int) -> Recurrence:
    from sipred.ear import _kernels  # Importing numba takes time that most commands need not spend.

    start = np.array([[0, 0.13, 0.07, 0.07, -57.66]])
    cell = Recurrence(
        _kernels.hair_cell, _kernels.hair_cell_reverse, _kernels.hair_cell_constants(rate_hz), start, slice(4, 5)
    )
    return cell.settled(0.0, rate_hz // 5)


@cache
def _synapses(is_settled: bool) -> Recurrence:
    from sipred.ear import _kernels

    rates = _kernels.SPONTANEOUS_RATES
    reserve = 1 - rates / 220
    state = np.r_[
        0, np.sqrt(rates / _kernels.PEAK_RELEASE_RATES), reserve - rates / 700, reserve, np.ones(3), np.zeros(6)
    ]
    start = np.tile(state, (_kernels.REFRACTORY_STEPS, 1))
    synapses = Recurrence(_kernels.synapses, _kernels.synapses_reverse, np.empty(0, np.float32), start, slice(16, 19))
    return synapses.settled(_hair_cell(RATE_HZ).start[0, -1], 2 * RATE_HZ) if is_settled else synapses


def receptor_potential_mv(displacement_nm: Tensor, *, rate_hz: int = RATE_HZ) -> Tensor:
    """The inner hair cell's voltage for ``(..., time)`` displacements of its bundle, starting from rest."""
    return _hair_cell(rate_hz)(displacement_nm)[0]


def firing_rates(potential_mv: Tensor, *, is_settled: bool = True) -> Tensor:
    """``(type, ..., time)`` spikes a second of one high-, medium- and low-spontaneous-rate fibre, at 20 kHz.

    Args:
        is_settled: Start from true rest. The published starting state is a second or so of silence away from it.
    """
    return _synapses(is_settled)(potential_mv)


def resting_rates() -> np.ndarray:
    return _synapses(True).start[-1, _synapses(True).outputs]
