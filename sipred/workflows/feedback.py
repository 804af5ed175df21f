"""One closed-loop run, or a sweep over gain margins (Zheng et al. 2023)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import torch

from sipred.aids.baselines import Nal
from sipred.aids.catalog import load_aid
from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.core.progress import Progress, silent
from sipred.core.sound import Sound, check_level, pascals
from sipred.dsp.resample import resample
from sipred.dsp.streams import Chain, Stream
from sipred.dsp.trial import Audio, Trial
from sipred.feedback.controllers import Controller, parse_controller
from sipred.feedback.loop import DELAY, LIMIT_DB_SPL, LoopRun, run_loop
from sipred.feedback.paths import RATE_HZ, maximum_stable_gain_db, read_paths
from sipred.io.audio import as_sound
from sipred.io.files import PathLike
from sipred.io.listeners import resolve_listener, resolve_listeners
from sipred.predictors.catalog import load_scorer
from sipred.workflows.execution import Execution

MARGINS_DB = tuple(range(2, -15, -1))
CRITERIA = {"hasqi": 0.8, "haaqi": 0.6}
_SCORING_LEVEL_DB_SPL = 65
_SPARE = 32  # Samples of delay beyond the processors' own, which is also how many they are given at a time.


@dataclass(frozen=True)
class Bench:
    """The parts of a loop that a sweep holds fixed. An aid's own gain adds to the gain that the margin sets."""

    source_pa: np.ndarray
    delay_ms: float | None
    limit_db_spl: float
    aid: Any
    wearer: Listener | None

    def run(self, controller: Controller, path: np.ndarray, margins_db: Sequence[float], **options: Any) -> LoopRun:
        processors: list[Stream] = [make() for make in controller.processors]
        if self.aid and self.wearer:
            processors.append(load_aid(self.aid).stream([self.wearer.left] * len(margins_db), RATE_HZ))
        delay = (
            max(DELAY, Chain(*processors).latency + _SPARE)
            if self.delay_ms is None
            else round(self.delay_ms * RATE_HZ / 1000)
        )
        gains_db = maximum_stable_gain_db(path) - np.array(margins_db)
        parts = {"canceller": controller.pem_afc(path), "processors": processors, "limit_db_spl": self.limit_db_spl}
        return run_loop(self.source_pa, path, gains_db, delay=delay, **parts, **options)  # type: ignore[arg-type]


def _bench(sound: Sound, delay_ms: float | None, limit_db_spl: float, aid: Any, wearer: Any) -> Bench:
    if len(sound.pressure_pa) > 1 and not np.array_equal(*sound.pressure_pa):
        raise SipredError(
            f"{sound.name} has two different channels, and the loop has one microphone; give one channel."
        )
    if aid and wearer is None:
        raise SipredError("An aid in the loop needs the listener whom it is fitted to.")
    if delay_ms is not None and not 0 < delay_ms <= 1000:
        raise SipredError(f"The delay is {delay_ms:g} ms; it must be above 0 and at most 1000.")
    check_level("limit_db_spl", limit_db_spl)
    source = resample(torch.from_numpy(sound.pressure_pa[0]), sound.rate_hz, RATE_HZ).numpy()
    return Bench(source, delay_ms, limit_db_spl, aid, resolve_listener(wearer) if aid else None)


@dataclass(frozen=True)
class FeedbackResult:
    """One run of the closed loop.

    Attributes:
        output: The receiver's sound at 16 kHz, without the loop's gain and delay.
        added_stable_gain_db: By how much the canceller's last estimate raises the maximum stable gain.
    """

    output: Sound
    loop: LoopRun
    path: np.ndarray
    maximum_stable_gain_db: float
    howling_s: float
    added_stable_gain_db: float | None


def _one_path(source: PathLike | np.ndarray, rate_hz: int) -> np.ndarray:
    paths = read_paths(source, rate_hz=rate_hz)
    if len(paths) > 1:
        raise SipredError(f"One run needs one path, but there are {len(paths)}. Pick one with FILE#0.")
    return paths[0]


def feedback_run(
    source: Sound | PathLike,
    path: PathLike | np.ndarray,
    *,
    controller: str | Controller = "none",
    margin_db: float = 0.0,
    path_changes: Mapping[float, PathLike | np.ndarray] | None = None,
    path_rate_hz: int = RATE_HZ,
    delay_ms: float | None = None,
    limit_db_spl: float = LIMIT_DB_SPL,
    aid: Any = None,
    listener: Any = None,
) -> FeedbackResult:
    """Run the loop once, ``margin_db`` under the path's maximum stable gain: a negative margin is beyond it.

    Args:
        path_changes: New paths, by the time in seconds from which each holds.
        delay_ms: From microphone to receiver: 12 ms by default, or more if the processors need it.
        aid: A hearing aid for the forward path, fitted to the left ear of ``listener``.
    """
    sound, first = as_sound(source), _one_path(path, path_rate_hz)
    changes = {at_s: _one_path(new, path_rate_hz) for at_s, new in sorted((path_changes or {}).items())}
    if outside := [at_s for at_s in changes if not 0 < at_s < sound.duration_s]:
        raise SipredError(f"The path changes at {outside[0]:g} s, but {sound.name} lasts {sound.duration_s:.1f} s.")
    bench = _bench(sound, delay_ms, limit_db_spl, aid, listener)
    loop = bench.run(parse_controller(controller), first, [margin_db], path_changes=changes)
    last, estimate, added_db = [first, *changes.values()][-1], loop.estimates[0], None
    if len(estimate):
        residue = np.polynomial.polynomial.polysub(last, estimate)
        added_db = maximum_stable_gain_db(residue) - maximum_stable_gain_db(last)
    output = Sound(loop.output, RATE_HZ, sound.full_scale_db_spl)
    return FeedbackResult(output, loop, first, maximum_stable_gain_db(first), float(loop.howling_s()[0]), added_db)


@dataclass(frozen=True)
class Sweep:
    """Sound quality against gain margin.

    Attributes:
        scores: A row for each controller, path, margin and listener, with a column for each index.
        added_gain: By controller, index and listener: the median over paths of the additional stable gain in dB.
    """

    scores: pd.DataFrame
    added_gain: pd.DataFrame

    def table(self, index: str) -> pd.DataFrame:
        """The additional stable gain as text, by controller and listener."""
        beyond = {np.inf: f"over {-self.scores['margin_db'].min():g}", -np.inf: "never met"}
        gains = self.added_gain[self.added_gain["index"] == index]
        texts = gains.assign(text=[beyond.get(gain, f"{gain:.1f}") for gain in gains["added_gain_db"]])
        return (
            texts.pivot_table("text", "controller", "listener", aggfunc="first", sort=False)
            .rename_axis(columns=None)
            .reset_index()
        )


@dataclass(frozen=True)
class _Sweeping:
    bench: Bench
    margins_db: Sequence[float]
    listeners: Sequence[Listener]
    indices: Sequence[str]
    settle_s: float

    def __call__(self, job: tuple[Controller, int, np.ndarray]) -> list[dict[str, Any]]:
        controller, number, path = job
        loop = self.bench.run(controller, path, self.margins_db)
        kept = slice(round(self.settle_s * RATE_HZ), -loop.delay)
        scorers = [load_scorer(name, reference_has_nal_r=True) for name in self.indices]
        rows = []
        for listener in self.listeners:
            ear = Listener.symmetric(listener.left)
            reference = _presented(self.bench.source_pa[kept], ear, "the source")
            for margin_db, output, howling_s in zip(self.margins_db, loop.output, loop.howling_s(), strict=True):
                trial = Trial(_presented(output[kept], ear, "the output"), reference)
                rows.append(
                    {"controller": controller.name, "path": number, "margin_db": margin_db, "listener": listener.name}
                )
                # PESQ knows nothing of hearing loss, so it is given only for the first listener.
                wanted = [scorer for scorer in scorers if scorer.name != "pesq" or listener is self.listeners[0]]
                with torch.no_grad():
                    rows[-1] |= {"howling_s": howling_s} | {
                        scorer.name: float(scorer.score(trial, ear)) for scorer in wanted
                    }
        return rows


def _presented(samples_pa: np.ndarray, listener: Listener, name: str) -> Audio:
    """At 65 dB SPL, with NAL-R."""
    x = torch.from_numpy(samples_pa.copy())[None]
    return Audio(
        Nal()(x * (pascals(_SCORING_LEVEL_DB_SPL) / x.std().clamp_min(1e-20)), [listener.left], RATE_HZ), RATE_HZ, name
    )


def feedback_sweep(
    source: Sound | PathLike,
    paths: PathLike | np.ndarray,
    *,
    controllers: Sequence[str | Controller] = ("none", "fs", "pem-afc", "deepmfc", "pem-afc+deepmfc"),
    margins_db: Sequence[float] = MARGINS_DB,
    listeners: Any = ("NH", "N2", "N3"),
    indices: Sequence[str] | None = None,
    settle_s: float = 2.0,
    path_rate_hz: int = RATE_HZ,
    delay_ms: float | None = None,
    limit_db_spl: float = LIMIT_DB_SPL,
    aid: Any = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Sweep:
    """Score every controller on every path at every margin. One controller's margins run as one batch.

    Args:
        indices: "hasqi" and, if it is installed, "pesq" by default; "haaqi" for music.
        settle_s: The start that is not scored, while a canceller converges.
        aid: A hearing aid for the forward path, fitted to the first listener.
    """
    sound, people = as_sound(source), resolve_listeners(listeners)
    if not 0 <= settle_s <= sound.duration_s - 1:
        raise SipredError(
            f"{sound.name} lasts {sound.duration_s:.1f} s; at least 1 s must follow the {settle_s:g} s of settling."
        )
    bench = _bench(sound, delay_ms, limit_db_spl, aid, people[0])
    if not bench.source_pa[round(settle_s * RATE_HZ) :].any():
        raise SipredError(f"{sound.name} is silent after the settling time.")
    names = [load_scorer(name).name for name in indices or ("hasqi", *(["pesq"] if find_spec("pesq") else []))]
    sweeping = _Sweeping(bench, sorted(set(margins_db), reverse=True), people, names, settle_s)
    chosen = [parse_controller(controller) for controller in controllers]
    work = [(c, number, path) for number, path in enumerate(read_paths(paths, rate_hz=path_rate_hz)) for c in chosen]
    rows: list[dict[str, Any]] = []
    for done, part in enumerate(Execution(jobs).run(sweeping, work), start=1):
        rows += part
        progress("Sweeping", done, len(work))
    order = {controller.name: place for place, controller in enumerate(chosen)}
    scores = (
        pd.DataFrame(rows)
        .sort_values("path", kind="stable")
        .sort_values("controller", key=lambda c: c.map(order), kind="stable")
    )
    return Sweep(scores.reset_index(drop=True), _added_gain(scores))


def usable_gain_db(margins_db: np.ndarray, quality: np.ndarray, criterion: float) -> float:
    """How far past the maximum stable gain the quality first falls under the criterion, as margins fall.

    It is -inf if even the largest margin misses the criterion, and inf if the smallest still meets it.
    """
    missed = np.flatnonzero(quality < criterion)
    if not len(missed) or missed[0] == 0:
        return -np.inf if len(missed) else np.inf
    pair = [missed[0], missed[0] - 1]
    return -float(np.interp(criterion, quality[pair], margins_db[pair]))


def _added_gain(scores: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (controller, index, listener, usable_gain_db(curve["margin_db"].to_numpy(), curve[index].to_numpy(), criterion))
        for index, criterion in CRITERIA.items()
        if index in scores
        for (controller, listener, _), curve in scores.groupby(["controller", "listener", "path"], sort=False)
    ]
    gains = pd.DataFrame(rows, columns=["controller", "index", "listener", "added_gain_db"])
    medians = gains.groupby(["controller", "index", "listener"], sort=False)["added_gain_db"]
    return medians.agg(lambda values: np.quantile(values, 0.5, method="lower")).reset_index()
