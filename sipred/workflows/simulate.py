"""What a listener hears."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.core.listener import Listener
from sipred.core.sound import Sound
from sipred.ear.msbg import simulate_ear
from sipred.io.audio import as_sound
from sipred.io.files import PathLike
from sipred.io.listeners import resolve_listener


def for_each_ear(sound: Sound, listener: Listener) -> tuple[Tensor, tuple[Audiogram, ...]]:
    """``(ear, time)`` pascals and their audiograms. One channel becomes two where the listener's ears differ."""
    count = max(len(sound.pressure_pa), len({*listener.ears}))
    return torch.from_numpy(sound.pressure_pa).expand(count, -1), listener.ears[:count]


def simulate(sound: Sound | PathLike, listener: Any, *, temporal_lowpass: bool = False) -> Sound:
    """The sound through the MSBG hearing-loss simulator, at the same rate, time and level convention.

    Args:
        temporal_lowpass: Also blur each band's envelope, as the listener's temporal resolution would.
    """
    sound = as_sound(sound)
    ears = zip(*for_each_ear(sound, resolve_listener(listener)), strict=True)
    with torch.no_grad():
        heard = [simulate_ear(*ear, rate_hz=sound.rate_hz, temporal_lowpass=temporal_lowpass) for ear in ears]
    return replace(sound, pressure_pa=torch.stack(heard).numpy())
