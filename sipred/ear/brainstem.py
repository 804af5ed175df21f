"""The brainstem's waves and the envelope-following response (Verhulst et al. 2018, version 1.2)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sipred.core.listener import Listener
from sipred.core.sound import pascals
from sipred.dsp.constants import as_tensor, constant
from sipred.dsp.filters import convolve
from sipred.ear.nerve import RATE_HZ, Periphery

_VOLTS_PER_SPIKE_RATE = np.array([4.2767e-14, 5.1435e-14, 13.3093e-14])  # Waves I, III and V,
_CALIBRATED_CFS = 401  # for this many CFs.
_CARRIER_HZ, _MODULATION_HZ, _LEVEL_DB_SPL, _DURATION_S, _RAMP_S = 4000, 120, 70, 0.4, 0.0025


def stage_gains(hz: np.ndarray) -> np.ndarray:
    """``(3, frequency)`` complex gains from the nerve to itself, the cochlear nucleus and the inferior colliculus."""
    s = 2j * RATE_HZ * np.tan(np.pi * hz / RATE_HZ)

    def stage(gain: float, inhibition: float, delay_s: float) -> np.ndarray:
        return gain * ((1 + 0.5e-3 * s) ** -2 - inhibition * np.exp(-2j * np.pi * hz * delay_s) * (1 + 2e-3 * s) ** -2)

    nucleus = stage(1.5, 0.6, 1e-3)
    return np.stack([np.ones_like(nucleus), nucleus, nucleus * stage(1.0, 1.5, 2e-3)])


@constant
def _impulse_responses() -> np.ndarray:
    return np.fft.irfft(stage_gains(np.fft.rfftfreq(1024, 1 / RATE_HZ))) * _VOLTS_PER_SPIKE_RATE[:, None]


@dataclass(frozen=True)
class Waves:
    """``(row, time)`` volts, relative to rest."""

    wave_1: Tensor
    wave_3: Tensor
    wave_5: Tensor

    @property
    def efr(self) -> Tensor:
        return self.wave_1 + self.wave_3 + self.wave_5


def brainstem_waves(samples_pa: Tensor, listener: Listener, periphery: Periphery) -> Waves:
    """The left ear's responses to ``(row, time)`` pascals at 20 kHz."""
    rows = len(samples_pa)
    driven = periphery.population(samples_pa, [listener.left] * rows, [listener.fibres] * rows)
    driven = (driven - periphery.resting_response([listener.fibres]).sum()) * (_CALIBRATED_CFS / len(periphery.cfs_hz))
    return Waves(*convolve(driven[:, None], _impulse_responses(like=driven), delay=0).unbind(1))


def efr_sum_nv(listener: Listener, periphery: Periphery, process: Callable[[Tensor], Tensor] = lambda x: x) -> float:
    """The EFR at the first four harmonics of a modulated tone that ``process`` may alter (Drakopoulos, eq. 16)."""
    time_s = np.arange(round(_DURATION_S * RATE_HZ)) / RATE_HZ
    tone = (1 - np.cos(2 * np.pi * _MODULATION_HZ * time_s)) * np.sin(2 * np.pi * _CARRIER_HZ * time_s)
    ramp = np.sin(np.pi / 2 * (np.minimum(time_s, _DURATION_S - time_s) / _RAMP_S).clip(max=1)) ** 2
    stimulus = as_tensor(tone * ramp * pascals(_LEVEL_DB_SPL) / tone.std(), torch.empty(0))
    with torch.no_grad():
        spectrum = torch.fft.rfft(brainstem_waves(process(stimulus[None]), listener, periphery).efr[0], norm="forward")
    return 2e9 * float(spectrum[round(_MODULATION_HZ * _DURATION_S) * torch.arange(1, 5)].abs().sum())
