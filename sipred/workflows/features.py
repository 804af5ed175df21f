"""The features behind the scores, as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sipred.core.audiogram import NORMAL, Audiogram
from sipred.core.errors import SipredError, unknown
from sipred.core.fibres import Fibres
from sipred.core.sound import Sound
from sipred.dsp.segments import at_speech_level
from sipred.dsp.trial import Audio, Trial
from sipred.ear.envelopes import heard_envelopes_db
from sipred.ear.nerve import RATE_HZ
from sipred.features.modulation import SPECTRAL_RAD_PER_ROW, TEMPORAL_HZ, Layout, modulations, stm_features
from sipred.features.neurogram import HOPS, PERIPHERY, Timing, neurograms
from sipred.io.audio import as_sound
from sipred.io.files import PathLike
from sipred.io.listeners import resolve_listener

KINDS = ("stm", "neurogram")
_LONGEST_S = 120  # The modulation tensors take 7 MB a second.


def extract_features(
    signal: Sound | PathLike,
    listener: Any,
    *,
    reference: Sound | PathLike | None = None,
    kinds: Sequence[str] = KINDS,
    timing: Timing = "mean-rate",
    by_type: bool = False,
    spike_seed: int | None = None,
) -> dict[str, np.ndarray]:
    """Arrays whose first axis is the ear, and their axes' values. Without a reference, the signal is its own.

    "stm" gives ``stm`` and ``reference_stm`` as (ear, spectral, temporal, band, frame), ``stm_image`` and ``ncc``.
    "neurogram" gives ``neurogram`` and ``normal_neurogram`` as (ear, fibre type or 1, cf, frame), in spikes a second.
    """
    for what, names, choices in (("feature", kinds, KINDS), ("timing", [timing], HOPS)):
        if wrong := [name for name in names if name not in choices]:
            raise unknown(what, wrong[0], choices)
    listener, audio = resolve_listener(listener), Audio.of(as_sound(signal))
    trial = Trial(audio, audio if reference is None else Audio.of(as_sound(reference)))
    trial.check(0.05)
    if trial.reference.duration_s > _LONGEST_S:
        raise SipredError(
            f"{trial.reference.name} lasts {trial.reference.duration_s:.0f} s; features are limited to {_LONGEST_S} s."
        )

    def neurogram(sound: Audio, audiogram: Audiogram, fibres: Fibres, seed_offset: int) -> Tensor:
        seed = None if spike_seed is None else spike_seed + seed_offset
        samples = sound.at_rate(RATE_HZ).samples[0]
        return neurograms(samples, audiogram, fibres, by_type=by_type, spike_seed=seed)[timing]

    ears = []
    with torch.no_grad():
        for ear, audiogram in trial.distinct_ears(listener):
            ear, found = ear.aligned(), {}
            if "stm" in kinds:
                speech = Audio(at_speech_level(ear.reference.samples), ear.reference.rate_hz)
                found["stm_image"], found["ncc"] = stm_features(
                    Trial(ear.signal, speech), audiogram, Layout(row_step=1, time_bins=32)
                )
                found["stm"] = modulations(heard_envelopes_db(ear.signal, audiogram))
                found["reference_stm"] = modulations(heard_envelopes_db(speech, audiogram, is_reference=True))
            if "neurogram" in kinds:
                found["normal_neurogram"] = neurogram(ear.reference, NORMAL, listener.fibres.healthy, 0)
                found["neurogram"] = neurogram(ear.signal, audiogram, listener.fibres, 1)
            ears.append(found)
    axes = {
        "stm": {"spectral_rad_per_band": SPECTRAL_RAD_PER_ROW, "temporal_hz": TEMPORAL_HZ},
        "neurogram": {"cfs_hz": np.array(PERIPHERY.cfs_hz), "neurogram_hop_s": np.array(HOPS[timing] / RATE_HZ)},
    }
    return {name: torch.stack([ear[name] for ear in ears]).numpy() for name in ears[0]} | {
        name: values for kind in kinds for name, values in axes[kind].items()
    }
