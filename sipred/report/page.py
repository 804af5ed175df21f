"""A comparison as one self-contained HTML file."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from sipred.core.listener import Listener
from sipred.report.comparison import Comparison, winner
from sipred.report.figures import new_figure, plain

_WORST, _MOST_AUDIOGRAMS = 10, 120
_AUDIOGRAM_HZ, _AUDIOGRAM_DB_HL = (125, 8000), (-10, 120)


def _audiogram_lines(listener: Listener) -> list[str]:
    """Left and right as SVG points, in a box of 100 by 80."""
    lines = []
    for ear in listener.ears:
        hz = np.clip(ear.frequencies_hz, *_AUDIOGRAM_HZ)
        x = 100 * np.log(hz / _AUDIOGRAM_HZ[0]) / np.log(_AUDIOGRAM_HZ[1] / _AUDIOGRAM_HZ[0])
        y = np.interp(ear.at(hz), _AUDIOGRAM_DB_HL, (0, 80))
        lines.append(" ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True)))
    return lines


def _distributions(trials: pd.DataFrame, systems: Sequence[str], label: str) -> str:
    figure, axes = new_figure(1, 1, (6.4, 1 + 0.5 * len(systems)))
    values = [trials.loc[trials["system"] == system, "value"] for system in systems]
    random = np.random.default_rng(0)
    for place, some in enumerate(values, start=1):
        shown = some.sample(min(len(some), 600), random_state=0)
        axes[0, 0].scatter(
            shown, place + random.uniform(-0.3, 0.3, len(shown)), s=8, alpha=0.35, linewidths=0, color="#2b6cb0"
        )
    axes[0, 0].boxplot(
        values, orientation="horizontal", tick_labels=list(map(plain, systems)), showfliers=False, widths=0.7
    )
    axes[0, 0].set_xlabel(plain(label))
    axes[0, 0].invert_yaxis()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=170)
    return base64.b64encode(picture.getvalue()).decode()


def render_page(
    comparison: Comparison,
    trials: pd.DataFrame,
    unit: str,
    listeners: Mapping[str, Listener],
    settings: Mapping[str, Any],
) -> str:
    """``trials`` is what ``compare_systems`` was given. Every name is escaped."""
    systems = list(comparison.systems["system"])
    by_listener = dict(list(comparison.differences.groupby("listener")))
    low, high = comparison.listeners["mean"].agg(["min", "max"])
    cells = comparison.listeners.assign(shade=((comparison.listeners["mean"] - low) / max(high - low, 1e-9)).fillna(0))
    rows = [
        {
            "name": name,
            "cells": part.set_index("system").loc[systems].to_dict("records"),
            "best": winner(by_listener[name], len(systems)) if name in by_listener else None,
        }
        for name, part in cells.groupby("listener", sort=False)
    ]
    drawn = [row["name"] for row in rows if row["name"] in listeners]
    thresholds = comparison.thresholds
    digits = 1 if unit else 3
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["number"] = lambda value: "\N{EN DASH}" if pd.isna(value) else f"{value:.{digits}f}"
    return environment.get_template("page.html").render(
        comparison=comparison,
        unit=unit,
        systems=systems,
        means=comparison.systems.to_dict("records"),
        differences=comparison.differences[comparison.differences["listener"] == ""].to_dict("records"),
        rows=rows,
        audiograms={name: _audiogram_lines(listeners[name]) for name in drawn[:_MOST_AUDIOGRAMS]},
        undrawn=max(len(drawn) - _MOST_AUDIOGRAMS, 0),
        thresholds={
            (t["listener"], t["system"]): t["note"] or f"{t['srt_db']:.1f}" for t in thresholds.to_dict("records")
        },
        distributions=_distributions(trials, systems, f"{comparison.model} {unit and f'({unit})'}"),
        worst=trials.nsmallest(_WORST, "value").to_dict("records"),
        settings=settings,
    )
