"""The closed loop: microphone, canceller, processors, delay, gain, receiver, and the path back."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from sipred.core.errors import SipredError
from sipred.core.sound import pascals
from sipred.dsp.streams import Chain, Stream
from sipred.feedback.paths import RATE_HZ

DELAY = 192  # 12 ms: room for DeepMFC and a frequency shift together.
LIMIT_DB_SPL = 120.0
_FLOOR_PA = 1e-12  # Added at the microphone, as a decaying loop would otherwise slow down on denormal numbers.
_HOWL_EXCESS_DB, _HOWL_FRAMES, _HOWL_FRAME = 10.0, 10, 320


@dataclass(frozen=True, eq=False)
class PemAfc:
    """Adaptive feedback cancellation by the prediction-error method (Spriet et al. 2005).

    Attributes:
        start: The first estimate of the path, ``(tap,)`` or ``(row, tap)``. Its length is the filter's.
    """

    start: np.ndarray
    step: float = 0.005


@dataclass(frozen=True)
class LoopRun:
    """Signals are ``(row, time)`` pascals.

    Attributes:
        estimates: The canceller's last estimates of the path, ``(row, tap)``.
    """

    source: np.ndarray
    microphone: np.ndarray
    receiver: np.ndarray
    gains_db: np.ndarray
    delay: int
    estimates: np.ndarray

    @property
    def output(self) -> np.ndarray:
        """The receiver's signal without the loop's gain and delay, to set against the source."""
        advanced = np.pad(self.receiver[:, self.delay :], ((0, 0), (0, self.delay)))
        return advanced / np.float32(10) ** (self.gains_db[:, None] / 20)

    def howling_s(self) -> np.ndarray:
        """For each row, the time spent 10 dB or more above the source's recent peak, in stretches of at least 0.2 s."""
        from scipy.ndimage import binary_opening, maximum_filter1d

        whole = self.source.shape[-1] // _HOWL_FRAME * _HOWL_FRAME
        heard, said = (
            np.square(x[:, :whole]).reshape(len(x), -1, _HOWL_FRAME).mean(-1) for x in (self.microphone, self.source)
        )
        recent = np.maximum(maximum_filter1d(said, 2 * _HOWL_FRAMES + 1), said.mean(-1, keepdims=True))
        is_loud = heard > 10 ** (_HOWL_EXCESS_DB / 10) * recent + _FLOOR_PA
        return binary_opening(is_loud, np.ones((1, _HOWL_FRAMES))).sum(-1) * _HOWL_FRAME / RATE_HZ


def run_loop(
    source_pa: np.ndarray,
    path: np.ndarray,
    gains_db: float | Sequence[float] | np.ndarray,
    *,
    canceller: PemAfc | None = None,
    processors: Sequence[Stream] = (),
    delay: int = DELAY,
    limit_db_spl: float = LIMIT_DB_SPL,
    path_changes: Mapping[float, np.ndarray] | None = None,
    block: int | None = None,
) -> LoopRun:
    """Run one loop for each gain, all at once, at 16 kHz.

    Args:
        source_pa: ``(time,)``, or ``(row, time)``.
        path: ``(tap,)``, or ``(row, tap)``.
        processors: Fresh streams for the forward path, in order.
        delay: Samples from microphone to receiver, the processors' latency included.
        limit_db_spl: The receiver clips at this peak pressure.
        path_changes: New paths, by the time in seconds from which each holds.
        block: Samples that the processors get at a time. Any that the delay allows gives the same result.
    """
    from sipred.feedback import _kernels

    gains_db, chain = np.atleast_1d(np.asarray(gains_db, np.float32)), Chain(*processors)
    slack, length, rows = delay - chain.latency, source_pa.shape[-1], len(gains_db)
    if not np.isfinite(gains_db).all() or np.abs(gains_db).max() > 200:
        raise SipredError(f"The gain is {gains_db.max():g} dB; it must be a number within 200 dB of 0.")
    if slack < 1:
        raise SipredError(
            f"The processors take {chain.latency} samples, so the delay must be more than that, not {delay}."
        )
    if block is not None and not 1 <= block <= slack:
        raise SipredError(
            f"A block of {block} samples would need its own output as input; the delay allows 1 to {slack}."
        )
    block = block or (slack if processors else length)

    def reversed_taps(taps: np.ndarray) -> np.ndarray:
        return np.array(np.broadcast_to(taps, (rows, taps.shape[-1]))[:, ::-1], np.float32, order="C")

    paths = {
        round(at_s * RATE_HZ): reversed_taps(taps) for at_s, taps in sorted({0: path, **(path_changes or {})}.items())
    }
    estimates = reversed_taps(canceller.start if canceller else np.empty(0))
    reach = max(delay, *(taps.shape[1] for taps in (estimates, *paths.values())))
    lead = _kernels.FRAME * (2 + reach // _kernels.FRAME)
    source = np.pad(np.broadcast_to(source_pa, (rows, length)).astype(np.float32), ((0, 0), (lead, 0)))
    source += np.float32(_FLOOR_PA)
    signals, whiteners = np.zeros((4, *source.shape), np.float32), np.zeros((rows, _kernels.ORDER + 1), np.float32)
    forward = np.zeros_like(source) if processors else signals[2]
    fixed = np.float32(10) ** (gains_db / 20), slack, pascals(limit_db_spl), forward, signals, estimates, whiteners
    cuts = sorted({*range(0, length, block), *(cut for cut in paths if 0 <= cut < length), length})
    current = paths[0]
    with torch.inference_mode():
        for start, stop in itertools.pairwise(cuts):
            current = paths.get(start, current)
            _kernels.advance(lead + start, lead + stop, source, current, *fixed, canceller.step if canceller else 0.0)
            if processors:
                now = slice(lead + start, lead + stop)
                forward[:, now] = chain(torch.from_numpy(signals[2, :, now])).nan_to_num().numpy()
    return LoopRun(source[:, lead:], signals[1, :, lead:], signals[0, :, lead:], gains_db, delay, estimates[:, ::-1])
