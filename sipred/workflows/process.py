"""Running a hearing aid on a sound."""

from dataclasses import replace
from typing import Any

import torch

from sipred.aids.aid import PEAK_LIMIT_DB_SPL, Aid, Limiter
from sipred.aids.catalog import load_aid
from sipred.aids.dnn_ha import DnnHa
from sipred.core.sound import Sound, check_level
from sipred.dsp.filters import fit_length
from sipred.io.audio import as_sound
from sipred.io.files import PathLike
from sipred.io.listeners import resolve_listener
from sipred.workflows.simulate import for_each_ear

_BLOCK_S = 4  # Long files go through in blocks, to keep memory low.


def process(
    sound: Sound | PathLike,
    listener: Any,
    *,
    aid: PathLike | Aid = "causal-aid",
    limit_db_spl: float = PEAK_LIMIT_DB_SPL,
) -> Sound:
    """The aid's output, time-aligned with ``sound``. No sample's pressure is above ``limit_db_spl``.

    Args:
        aid: "causal-aid", "nal-r", "nal-rp", "plack2004", "none", or a checkpoint's folder.
    """
    check_level("limit_db_spl", limit_db_spl)
    sound, model = as_sound(sound), load_aid(aid)
    samples, audiograms = for_each_ear(sound, resolve_listener(listener))
    size, limiter = _BLOCK_S * sound.rate_hz, Limiter(sound.rate_hz, limit_db_spl)
    with torch.no_grad():
        if isinstance(model, DnnHa):  # It streams at only one rate.
            output = model(samples, audiograms, sound.rate_hz)
        else:
            stream = model.stream(audiograms, sound.rate_hz)
            blocks = fit_length(samples, samples.shape[-1] + stream.latency).split(size, -1)
            output = torch.cat([stream(block) for block in blocks], -1)[:, stream.latency :]
        return replace(sound, pressure_pa=torch.cat([limiter(block) for block in output.split(size, -1)], -1).numpy())
