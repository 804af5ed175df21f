"""Means and paired differences between systems, with intervals that respect both sentences and listeners."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sipred.core.errors import SipredError

RESAMPLES = 2000
CONFIDENCE = 0.95
NO_DIFFERENCE = "no clear difference"
_THRESHOLD_PERCENT = 50


@dataclass(frozen=True)
class Estimate:
    """A mean, its bootstrap standard error, and the degrees of freedom behind that."""

    mean: float
    error: float
    freedom: int

    def interval(self, confidence: float = CONFIDENCE) -> tuple[float, float]:
        from scipy.special import stdtrit

        half = self.error * stdtrit(self.freedom, (1 + confidence) / 2) if self.freedom else np.nan
        return self.mean - half, self.mean + half

    def columns(self, is_percent: bool) -> dict[str, float]:
        low, high = np.clip(self.interval(), 0, 100) if is_percent else self.interval()
        return {"mean": self.mean, "low": low, "high": high}


def _weights(count: int, random: np.random.Generator) -> np.ndarray:
    """``(resample, count)``. Drawing one fewer than there are takes out the bootstrap's bias in small samples."""
    return random.multinomial(max(count - 1, 1), np.full(count, 1 / count), RESAMPLES).astype(float)


def estimate(values: np.ndarray) -> Estimate:
    """The mean of ``(listener, sentence)`` values, of which some may be NaN, by resampling rows and columns.

    Percentile intervals are too narrow for a handful of listeners, so Student's t is laid over the standard error.
    """
    values = values[~np.isnan(values).all(1)][:, ~np.isnan(values).all(0)]
    if not values.size:
        return Estimate(np.nan, np.nan, 0)
    random, known = np.random.default_rng(0), 1.0 * ~np.isnan(values)
    listeners, sentences = (_weights(count, random) for count in values.shape)
    totals, counts = (np.einsum("rs,rs->r", listeners @ part, sentences) for part in (np.nan_to_num(values), known))
    means = totals[counts > 0] / counts[counts > 0]
    return Estimate(
        float(np.nanmean(values)), float(means.std()), min((n - 1 for n in values.shape if n > 1), default=0)
    )


@dataclass(frozen=True)
class Comparison:
    """Systems set against each other by one model.

    Attributes:
        systems: Each system's mean with its 95% interval, best first.
        listeners: The same for each listener and system.
        differences: Paired differences, for everyone (``listener`` is empty) and for each listener. Within each of
            those, the intervals hold together at 95%.
        thresholds: The SNR for 50% correct, by listener and system, where that can be found.
    """

    model: str
    verdict: str
    best: str | None
    systems: pd.DataFrame
    listeners: pd.DataFrame
    differences: pd.DataFrame
    thresholds: pd.DataFrame


def _differences(gaps: dict[tuple[str, str], np.ndarray], listener: str) -> pd.DataFrame:
    rows = []
    for (first, second), gap in gaps.items():
        found = estimate(gap)
        if found.mean < 0:
            first, second, found = second, first, Estimate(-found.mean, found.error, found.freedom)
        low, high = found.interval(1 - (1 - CONFIDENCE) / len(gaps))
        verdict = f"{first} is better" if low > 1e-9 else NO_DIFFERENCE
        rows.append((listener, first, second, found.mean, low, high, verdict))
    return pd.DataFrame(rows, columns=["listener", "system", "other", "difference", "low", "high", "verdict"])


def winner(differences: pd.DataFrame, systems: int) -> str | None:
    """The system that is clearly better than every other, if there is one."""
    wins = differences[differences["verdict"] != NO_DIFFERENCE]["system"].value_counts()
    return next((str(system) for system, count in wins.items() if count == systems - 1), None)


def compare_systems(trials: pd.DataFrame, model: str, *, is_percent: bool) -> Comparison:
    """``trials`` has ``system``, ``listener``, ``sentence``, ``snr`` (which may be NaN) and ``value``."""
    names = list(trials["system"].unique())
    # Systems are set against each other only on the same sentence, listener and SNR.
    cells = trials.fillna({"snr": np.inf}).pivot_table("value", ["listener", "sentence", "snr"], "system", sort=False)
    rows, columns = (pd.factorize(cells.index.get_level_values(key)) for key in ("listener", "sentence"))
    people = list(rows[1])

    def grid(values: pd.Series) -> np.ndarray:
        return values.groupby([rows[0], columns[0]]).mean().unstack().to_numpy()

    grids = {name: grid(cells[name]) for name in names}
    gaps = {pair: grid(cells[pair[0]] - cells[pair[1]]) for pair in itertools.combinations(names, 2)}
    if unpaired := [pair for pair, gap in gaps.items() if np.isnan(gap).all()]:
        raise SipredError(f"{' and '.join(unpaired[0])} share no listener and sentence, so they cannot be compared.")
    systems = pd.DataFrame([{"system": name} | estimate(values).columns(is_percent) for name, values in grids.items()])
    systems["trials"] = trials.groupby("system").size()[names].to_numpy()
    systems = systems.sort_values("mean", ascending=False)
    listeners = [
        {"listener": p, "system": s} | estimate(grids[s][[n]]).columns(is_percent)
        for n, p in enumerate(people)
        for s in names
    ]
    overall = _differences(gaps, "")
    each = [_differences({pair: gap[[n]] for pair, gap in gaps.items()}, person) for n, person in enumerate(people)]
    best = winner(overall, len(names))
    return Comparison(
        model,
        _verdict(best, overall, list(systems["system"])),
        best,
        systems.reset_index(drop=True),
        pd.DataFrame(listeners),
        pd.concat([overall, *each], ignore_index=True),
        _thresholds(trials) if is_percent else pd.DataFrame(),
    )


def _verdict(best: str | None, overall: pd.DataFrame, ranked: list[str]) -> str:
    if len(ranked) == 1:
        return f"There is only one system, {ranked[0]}, so nothing is compared."
    if best:
        closest = overall[overall["system"] == best].nsmallest(1, "difference").iloc[0]
        interval = f"from {closest.low:.3g} to {closest.high:.3g}"
        return f"{best} is best: {closest.difference:.3g} above {closest.other} ({interval})."
    beaten = set(overall[overall["verdict"] != NO_DIFFERENCE]["other"])
    leading, behind = ([name for name in ranked if (name in beaten) == lost] for lost in (False, True))
    if len(leading) < 2:  # Each of the others lost to somebody, but not all to the leader.
        leading, behind = ranked, []
    return f"There is {NO_DIFFERENCE} at the top, between {_series(leading)}." + (
        f" Behind: {_series(behind)}." if behind else ""
    )


def _series(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _thresholds(trials: pd.DataFrame) -> pd.DataFrame:
    """Where the mean score, made to rise with SNR, crosses 50%. It is never extrapolated."""
    from scipy.optimize import isotonic_regression

    rows = []
    for (listener, system), part in trials[np.isfinite(trials["snr"])].groupby(["listener", "system"], sort=False):
        by_snr = part.groupby("snr")["value"].agg(["mean", "size"])
        if len(by_snr) > 1:
            rising = isotonic_regression(by_snr["mean"], weights=by_snr["size"]).x
            srt = np.interp(_THRESHOLD_PERCENT, rising, by_snr.index, left=np.nan, right=np.nan)
            beyond = f"below {by_snr.index[0]:g}" if rising[0] > _THRESHOLD_PERCENT else f"above {by_snr.index[-1]:g}"
            rows.append(
                {"listener": listener, "system": system, "srt_db": srt, "note": beyond if np.isnan(srt) else ""}
            )
    return pd.DataFrame(rows)
