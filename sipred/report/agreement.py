"""How well predictions agree with measured scores, by the Clarity challenges' statistics."""

import numpy as np

RESAMPLES = 500


def agreement(predicted: np.ndarray, measured: np.ndarray) -> dict[str, float]:
    """RMSE, Pearson's r, Kendall's tau, and "Std": the errors' standard deviation over the root of their number."""
    from scipy.stats import kendalltau

    errors = predicted - measured
    varies = np.ptp(predicted) > 0 and np.ptp(measured) > 0
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "pearson": float(np.corrcoef(predicted, measured)[0, 1]) if varies else np.nan,
        "kendall": float(kendalltau(predicted, measured, method="asymptotic").statistic)
        if varies and len(errors) > 2
        else np.nan,
        "std": float(errors.std() / np.sqrt(len(errors))),
    }


def with_intervals(predicted: np.ndarray, measured: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """The statistics with 95% bootstrap intervals. Trials of one cluster, such as a listener, are drawn together."""
    random = np.random.default_rng(0)
    members = np.split(np.argsort(clusters, kind="stable"), np.cumsum(np.unique(clusters, return_counts=True)[1])[:-1])
    draws = []
    for _ in range(RESAMPLES):
        if len(members) == len(clusters):
            rows = random.integers(len(clusters), size=len(clusters))
        else:
            rows = np.concatenate([members[index] for index in random.integers(len(members), size=len(members))])
        draws.append(agreement(predicted[rows], measured[rows]))
    figures: dict[str, float] = {}
    for name, value in agreement(predicted, measured).items():
        values = [draw[name] for draw in draws if np.isfinite(draw[name])] or [np.nan]
        low, high = np.percentile(values, (2.5, 97.5))
        figures |= {name: value, f"{name}_low": float(low), f"{name}_high": float(high)}
    return figures
