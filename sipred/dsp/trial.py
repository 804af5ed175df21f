"""What scorers are given: audio as tensors, with a memory of the analyses already made of it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from sipred.core.audiogram import Audiogram
from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.core.sound import Sound
from sipred.dsp.delays import find_delay
from sipred.dsp.filters import fit_length
from sipred.dsp.resample import resample

ALIGNMENT_RATE_HZ = 24_000
_BULKY_LIMIT_S = 20.0
Analysis = TypeVar("Analysis", bound=Callable[..., Any])


def shared(analysis: Analysis, kept: int = 24) -> Analysis:
    """Remember ``analysis(owner, *arguments)`` for as long as its owner, an ``Audio`` or a ``Trial``, lives.

    This is how a reference is analysed once for all its signals, and a signal once for all its listeners and scorers.
    """

    @wraps(analysis)
    def remembered(owner: Any, *arguments: Hashable) -> Any:
        results = owner.memory.setdefault(analysis, {})
        if arguments not in results:
            if len(results) == kept:
                del results[next(iter(results))]
            results[arguments] = analysis(owner, *arguments)
        return results[arguments]

    return cast(Analysis, remembered)


def shared_briefly(analysis: Analysis) -> Analysis:
    """``shared``, for large results that depend on the listener: only the last two ears' are kept."""
    return shared(analysis, kept=2)


def shared_if_short(analysis: Analysis) -> Analysis:
    """``shared``, for results much larger than the audio: those of a long sound are not worth their memory."""
    remembered = shared(analysis)

    @wraps(analysis)
    def choose(audio: "Audio", *arguments: Hashable) -> Any:
        return (remembered if audio.duration_s <= _BULKY_LIMIT_S else analysis)(audio, *arguments)

    return cast(Analysis, choose)


@dataclass(frozen=True, eq=False)
class Audio:
    """``(channel, time)`` pascals, in one channel or two."""

    samples: Tensor
    rate_hz: int
    name: str = "the audio"
    memory: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, sound: Sound, device: torch.device | str = "cpu") -> "Audio":
        return cls(torch.from_numpy(sound.pressure_pa).to(device), sound.rate_hz, sound.name)

    @property
    def length(self) -> int:
        return self.samples.shape[-1]

    @property
    def duration_s(self) -> float:
        return self.length / self.rate_hz

    @property
    def is_silent(self) -> bool:
        return not self.samples.any()

    def at_rate(self, rate_hz: int) -> "Audio":
        return self if rate_hz == self.rate_hz else self._resampled(rate_hz)

    def ears(self) -> tuple["Audio", "Audio"]:
        """Left and right. They are one object where both ears get the same sound, which halves the work."""
        return (self, self) if len(self.samples) == 1 else self._channels()

    def cut(self, start: int, length: int) -> "Audio":
        return replace(self, samples=fit_length(self.samples, length, start))

    @shared
    def _resampled(self, rate_hz: int) -> "Audio":
        return Audio(resample(self.samples, self.rate_hz, rate_hz), rate_hz, self.name)

    @shared
    def _channels(self) -> tuple["Audio", "Audio"]:
        left, right = (replace(self, samples=channel) for channel in self.samples.split(1))
        return (left, left) if not self.samples.requires_grad and torch.equal(*self.samples) else (left, right)


@dataclass(frozen=True, eq=False)
class Trial:
    """What reached the ears, the clean speech in it, and its words if they are known.

    Attributes:
        known: Values that a table already holds, such as ``whisper_transcript``.
        is_aligned: The two share a rate and a length, and the signal's delay has been removed.
    """

    signal: Audio
    reference: Audio
    prompt: str | None = None
    known: Mapping[str, Any] = field(default_factory=dict)
    is_aligned: bool = False
    memory: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def check(self, minimum_s: float, *, with_reference: bool = True) -> None:
        for audio in (self.signal, self.reference) if with_reference else (self.signal,):
            if audio.duration_s < minimum_s:
                raise SipredError(f"{audio.name} lasts {audio.duration_s:.3f} s; at least {minimum_s:g} s is needed.")
        if with_reference and self.reference.is_silent:
            raise SipredError(f"The reference, {self.reference.name}, is silent; it must hold the clean sound.")

    @shared
    def ears(self) -> tuple["Trial", "Trial"]:
        """One-channel trials for left and right: one object where they are the same."""
        left, right = self.reference.ears()
        # A reference recorded in one channel of two serves both ears.
        references = (right if left.is_silent else left, left if right.is_silent else right)
        pairs = list(zip(self.signal.ears(), references, strict=True))
        trials = {pair: replace(self, signal=pair[0], reference=pair[1]) for pair in pairs}
        return trials[pairs[0]], trials[pairs[1]]

    def distinct_ears(self, listener: Listener) -> list[tuple["Trial", Audiogram]]:
        return list(dict.fromkeys(zip(self.ears(), listener.ears, strict=True)))

    @shared
    def delay(self) -> int:
        """How far the signal lags the reference, in samples at the alignment rate."""
        if self.is_aligned:
            return 0
        return find_delay(*(audio.at_rate(ALIGNMENT_RATE_HZ).samples for audio in (self.signal, self.reference)))

    def excerpt(self, start: int, length: int) -> Audio:
        """The signal while the reference plays from ``start``, at the alignment rate. What is missing is silent."""
        return self.signal.at_rate(ALIGNMENT_RATE_HZ).cut(start + self.delay(), length)

    @shared
    def aligned(self) -> "Trial":
        reference = self.reference.at_rate(ALIGNMENT_RATE_HZ)
        return replace(self, signal=self.excerpt(0, reference.length), reference=reference, is_aligned=True)
