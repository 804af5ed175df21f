"""Finding the speech in a reference, and cutting it at its pauses into pieces the size of a sentence."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool1d, pad

from sipred.core.sound import pascals
from sipred.dsp.filters import frames
from sipred.dsp.trial import ALIGNMENT_RATE_HZ, Audio, Trial, shared

SPEECH_LEVEL_DB_SPL = 65.0
_FRAME = ALIGNMENT_RATE_HZ // 100  # The lengths below count these 10 ms frames.
_LONGEST, _SHORTEST, _PAUSE, _MARGIN = 780, 150, 30, 10
_NOTHING = 1e-4  # Of a signal's peak.
_ACTIVE_RANGE_DB = 25.0  # Below the level at which the speech has most of its energy.


@dataclass(frozen=True)
class Span:
    """A stretch of a reference, in samples at the alignment rate, and the time in it that is speech."""

    start: int
    length: int
    speech_s: float


@dataclass(frozen=True)
class Segment:
    """One span of a trial: aligned ear by ear, and with the reference's speech at 65 dB SPL."""

    trial: Trial
    span: Span


def _frame_power(samples: Tensor, before: int = 0) -> Tensor:
    return frames(pad(samples.square().mean(0), (before, 0)), _FRAME, _FRAME).mean(-1)


def _is_active(power: Tensor) -> Tensor:
    ordered = power.detach().cpu().double().sort().values
    # The energy's lower quartile, unlike the peak, is moved little by one loud click or word.
    typical = ordered[torch.searchsorted(ordered.cumsum(0), ordered.sum() / 4)]
    return power >= float(typical) * 10 ** (-_ACTIVE_RANGE_DB / 10)


def at_speech_level(samples: Tensor, level_db_spl: float = SPEECH_LEVEL_DB_SPL) -> Tensor:
    """``(channel, time)`` scaled so that its active part, without the pauses, has the given level."""
    unit = samples / samples.detach().abs().max().clamp_min(1e-30)
    power = _frame_power(unit)
    return unit * (pascals(level_db_spl) * (power[_is_active(power)].mean() + 1e-20).rsqrt())


def share_present(signal: Audio, reference: Audio) -> float:
    """The share of an aligned reference's speech during which, or within 0.1 s of which, the signal has any sound."""
    size = signal.samples.detach().abs().amax(0)
    sounding = frames(size, _FRAME, _FRAME).amax(-1) > _NOTHING * size.max()
    near = max_pool1d(sounding[None].float(), 2 * _MARGIN + 1, 1, _MARGIN)[0]
    return float(near[_is_active(_frame_power(reference.samples))].mean())


@shared
def speech_spans(reference: Audio) -> list[Span]:
    """Spans of at most 8 s that hold all the speech."""
    samples = reference.at_rate(ALIGNMENT_RATE_HZ).samples.detach()
    size = samples.abs().amax(0)
    before = -int(size.argmax()) % _FRAME  # Frames are tied to the speech, so added silence changes nothing.
    power = _frame_power(samples / size.max(), before)
    active, energy = _is_active(power).cpu().numpy(), power.cpu().numpy()
    spans, waiting = [], [np.flatnonzero(active)]
    while waiting:
        speech = waiting.pop()
        if cut := _best_cut(speech, energy):
            waiting += [speech[cut:], speech[:cut]]
        else:
            extent = int(speech[-1] - speech[0]) + 1
            margin = max(_MARGIN, (50 - extent) // 2)
            start = (int(speech[0]) - margin) * _FRAME - before
            spans.append(Span(start, (extent + 2 * margin) * _FRAME, len(speech) / 100))
    return spans


def _best_cut(speech: np.ndarray, energy: np.ndarray) -> int:
    """How many of the active frames ``speech`` go before the cut; 0 to leave them whole."""
    gaps = np.diff(speech) - 1
    allowed = (speech[:-1] - speech[0] >= _SHORTEST) & (speech[-1] - speech[1:] >= _SHORTEST)
    if (gaps[allowed] >= _PAUSE).any():
        return int(np.argmax(gaps * allowed)) + 1
    if speech[-1] - speech[0] < _LONGEST:
        return 0
    if gaps.max() >= _PAUSE:
        return int(gaps.argmax()) + 1
    nearby = np.convolve(energy[speech[0] : speech[-1] + 1], np.hanning(21), "same")
    middles = (speech[:-1] + speech[1:]) // 2 - speech[0]
    return int(np.argmin(np.where(allowed, nearby[middles], np.inf))) + 1


@shared
def _references(reference: Audio) -> list[Audio]:
    whole = reference.at_rate(ALIGNMENT_RATE_HZ)
    left, right = whole.ears()
    if left is right or left.is_silent or right.is_silent:
        whole = right if left.is_silent else left
    pieces = (whole.cut(span.start, span.length) for span in speech_spans(reference))
    return [replace(piece, samples=at_speech_level(piece.samples)) for piece in pieces]


@shared
def segments(trial: Trial) -> list[Segment]:
    found = []
    for span, reference in zip(speech_spans(trial.reference), _references(trial.reference), strict=True):
        ears = [ear.excerpt(span.start, span.length) for ear in dict.fromkeys(trial.ears())]
        signal = replace(ears[0], samples=torch.cat([ear.samples for ear in ears]))
        found.append(Segment(Trial(signal, reference, is_aligned=True), span))
    return found


@shared
def speech_present(trial: Trial) -> float:
    """``share_present``, over all of a trial's segments."""
    present = [share_present(part.trial.signal, part.trial.reference) for part in segments(trial)]
    return float(np.dot(present, speech_shares(trial)))


def speech_shares(trial: Trial) -> list[float]:
    """Each segment's share of the trial's speech."""
    spans = speech_spans(trial.reference)
    total_s = sum(span.speech_s for span in spans)
    return [span.speech_s / total_s for span in spans]
