"""Padded batches of signals, references and listeners."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from sipred.core.errors import SipredError, concerning
from sipred.core.listener import Listener
from sipred.core.sound import FULL_SCALE_DB_SPL, check_level, check_shape, pascals
from sipred.dsp.trial import Audio, Trial


def full_precision(like: Tensor) -> AbstractContextManager[Any]:
    """Auditory models span 100 dB and more, which half precision cannot hold."""
    return torch.autocast(like.device.type, enabled=False)


@dataclass(frozen=True)
class Batch:
    """Signals and references as ``(batch, ear, time)`` pascals, with a listener for each item.

    Attributes:
        lengths: Each item's samples before its padding, in both the signal and the reference.
    """

    signal: Tensor
    reference: Tensor
    rate_hz: int
    listeners: Sequence[Listener]
    lengths: Sequence[int]
    prompts: Sequence[str | None]

    @classmethod
    def from_samples(
        cls,
        signal: Tensor,
        *,
        reference: Tensor,
        listeners: Any,
        rate_hz: int,
        lengths: Sequence[int] | Tensor | None = None,
        prompts: Sequence[str | None] | None = None,
        full_scale_db_spl: float = FULL_SCALE_DB_SPL,
    ) -> Self:
        """Calibrate and check ``(batch, [ear,] time)`` samples. ``listeners`` is one for all items, or one for each."""
        check_level("full_scale_db_spl", full_scale_db_spl)
        signal = _calibrated("signal", signal, rate_hz, full_scale_db_spl)
        reference = _calibrated("reference", reference, rate_hz, full_scale_db_spl).to(signal)
        size, longest = len(signal), max(signal.shape[-1], reference.shape[-1])
        people = listeners if isinstance(listeners, list | tuple) else [listeners] * size
        counts = [longest] * size if lengths is None else [int(length) for length in lengths]
        texts = prompts or [None] * size
        for what, items in {"references": reference, "listeners": people, "lengths": counts, "prompts": texts}.items():
            if len(items) != size:
                raise SipredError(f"There are {size} signals but {len(items)} {what}; give one for each.")
        if not all(0 < count <= longest for count in counts):
            raise SipredError(f"lengths is {counts}; each must be a count of samples from 1 to {longest}.")
        return cls(signal, reference, int(rate_hz), [Listener.of(person) for person in people], counts, texts)

    @cached_property
    def trials(self) -> list[Trial]:
        """The items without their padding. Losses that are given the same batch share these, and their analyses."""
        trials = []
        for index, (length, prompt) in enumerate(zip(self.lengths, self.prompts, strict=True)):
            signal = Audio(self.signal[index, :, :length], self.rate_hz, f"signal {index}")
            reference = Audio(self.reference[index, :, :length], self.rate_hz, f"reference {index}")
            for audio in (signal, reference):
                if not audio.samples.detach().sum().isfinite():
                    raise SipredError(f"There is a NaN or infinite sample in {audio.name}.")
            trials.append(Trial(signal, reference, prompt))
        return trials


def _calibrated(what: str, samples: Tensor, rate_hz: int, full_scale_db_spl: float) -> Tensor:
    with concerning(f"The {what}"):
        if not isinstance(samples, Tensor) or not samples.is_floating_point() or samples.ndim not in (2, 3):
            found = f"{samples.dtype} {tuple(samples.shape)}" if isinstance(samples, Tensor) else type(samples).__name__
            raise SipredError(f"give a float tensor of shape (batch, time) or (batch, ear, time), not {found}.")
        samples = samples[:, None] if samples.ndim == 2 else samples
        check_shape(samples.shape[1], samples.shape[2] if len(samples) else 0, rate_hz)
    return samples.to(torch.promote_types(samples.dtype, torch.float32)) * pascals(full_scale_db_spl)
