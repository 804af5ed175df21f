"""The feedback loop and its adaptive canceller, sample by sample.

Signals are ``(row, time)`` and start with enough zeros for every look into the past. Filters are stored last tap first.
"""

import numpy as np
from numba import njit

FRAME = 160  # The source's model is fitted every 10 ms,
ORDER = 20  # with this many poles.
_ERROR_SHARE = 0.25
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath=True)


@_compiled
def _filtered(taps: np.ndarray, signal: np.ndarray, now: int) -> np.float32:
    recent = signal[now + 1 - len(taps) :]
    total = np.float32(0)
    for i in range(len(taps)):
        total += taps[i] * recent[i]
    return total


@_compiled
def _fit_whitener(frame: np.ndarray, whitener: np.ndarray) -> None:
    """The prediction-error filter of ``frame``, by the Levinson-Durbin recursion."""
    lags = np.array([float(_filtered(frame[lag:], frame, len(frame) - 1 - lag)) for lag in range(ORDER + 1)])
    taps, error = np.zeros(ORDER + 1), lags[0] * 1.00001 + 1e-20
    taps[0] = 1
    for order in range(1, ORDER + 1):
        reflection = 0.0
        for i in range(order):
            reflection -= taps[i] * lags[order - i] / error
        for i in range(order // 2 + 1):
            low, high = taps[i], taps[order - i]
            taps[i], taps[order - i] = low + reflection * high, high + reflection * low
        error *= 1 - reflection**2
    for i in range(ORDER + 1):
        whitener[ORDER - i] = taps[i]


@_compiled
def _adapt(estimate: np.ndarray, recent: np.ndarray, wanted: np.float32, step: float, gain: float) -> None:
    """One step of normalised least mean squares. A path passes no DC, so the estimate is kept without any."""
    predicted, energy, total, own = np.float32(0), np.float32(1e-10), np.float32(0), np.float32(0)
    for i in range(len(estimate)):
        predicted += estimate[i] * recent[i]
        energy += recent[i] * recent[i]
        total += recent[i]
        own += estimate[i]
    error = wanted - predicted
    # The error counts towards the norm, or a sound that starts in silence would wreck the estimate.
    change = np.float32(step * error / (energy + _ERROR_SHARE * len(estimate) * (gain * error) ** 2))
    mean = np.float32((own + change * total) / len(estimate))
    for i in range(len(estimate)):
        estimate[i] += change * recent[i] - mean


@_compiled
def advance(
    start: int,
    stop: int,
    source: np.ndarray,
    paths: np.ndarray,
    gains: np.ndarray,
    delay: int,
    limit: float,
    forward: np.ndarray,
    signals: np.ndarray,
    estimates: np.ndarray,
    whiteners: np.ndarray,
    step: float,
) -> None:
    """Fill in ``signals``: the receiver's, the microphone's, the cancelled one, and the whitened receiver's.

    ``forward`` is what the forward path has made of the cancelled signal. Empty ``estimates`` cancel nothing.
    """
    for row in range(len(gains)):
        receiver, microphone, cancelled, whitened = signals[0, row], signals[1, row], signals[2, row], signals[3, row]
        path, estimate, whitener = paths[row], estimates[row], whiteners[row]
        gain, sound, ahead = gains[row], source[row], forward[row]
        for t in range(start, stop):
            receiver[t] = min(max(gain * ahead[t - delay], -limit), limit)
            microphone[t] = sound[t] + _filtered(path, receiver, t)
            cancelled[t] = microphone[t] - _filtered(estimate, receiver, t)
            if len(estimate):
                if t % FRAME == 0:
                    _fit_whitener(cancelled[t - FRAME : t], whitener)
                # Adaptation runs one frame late, on the very samples that the model was fitted to.
                whitened[t] = _filtered(whitener, receiver, t - FRAME)
                _adapt(
                    estimate, whitened[t + 1 - len(estimate) :], _filtered(whitener, microphone, t - FRAME), step, gain
                )
