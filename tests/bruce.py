"""Neurograms from the Bruce, Erfani and Zilany model, as an independent check."""

import brucezilany
import numpy as np
import scipy.signal
import torch

from sipred.core.audiogram import NORMAL

RATE_HZ = 100_000
FIBRES = {70: 12, 4: 5, 0.1: 5}  # By spontaneous rate.


def _potential(stimulus, cf_hz, outer=1.0, inner=1.0):
    return brucezilany.inner_hair_cell(stimulus, cf_hz, 1, outer, inner)


def _stimulus(samples_pa):
    return brucezilany.stimulus.Stimulus(samples_pa, RATE_HZ, (len(samples_pa) + 200) / RATE_HZ)


def _health(cf_hz, loss_db):
    """Outer hair cells take two thirds of a loss, as far as they can. The package has no fit of its own."""
    if loss_db <= 0:
        return 1.0, 1.0
    probe = _stimulus(2e-5 * np.sin(2 * np.pi * cf_hz * np.arange(4000) / RATE_HZ))
    healths = np.r_[0, np.geomspace(0.01, 1, 8)]
    losses_db = -20 * np.log10([np.abs(_potential(probe, cf_hz, health)[2500:]).max() for health in healths])
    losses_db -= losses_db[-1]
    outer_db = min(2 * loss_db / 3, losses_db[0])
    return np.interp(outer_db, losses_db[::-1], healths[::-1]), 10 ** ((outer_db - loss_db) / 20)


def bruce_neurogram(samples, audiogram=NORMAL, cfs_hz=(), repeats=False):
    """The mean-rate neurogram of 16 kHz samples. Unless ``repeats``, a few fibres stand for each type."""
    stimulus, rows = _stimulus(2 * scipy.signal.resample_poly(samples, 25, 4)), []
    random = brucezilany.RandomGenerator(1)
    for cf_hz, loss_db in zip(cfs_hz, audiogram.at(cfs_hz), strict=True):
        potential, spikes = _potential(stimulus, cf_hz, *_health(cf_hz, loss_db)), 0
        for spontaneous, count in FIBRES.items():
            mapped = brucezilany.map_to_synapse(potential, spontaneous, cf_hz, 1 / RATE_HZ)
            simulated = count if repeats else count // 4
            for _ in range(simulated):
                fibre = brucezilany.synapse(
                    mapped,
                    cf_hz,
                    1,
                    stimulus.n_simulation_timesteps,
                    spontaneous_firing_rate=spontaneous,
                    calculate_stats=False,
                    rng=random,
                )
                spikes = spikes + np.array(fibre.psth) * (count / simulated)
        rows.append(scipy.signal.fftconvolve(spikes, np.hamming(1280), "valid")[::640])
    return torch.tensor(np.array(rows))
