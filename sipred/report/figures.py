"""Figures. They use no global matplotlib state, and need no screen."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sipred.core.errors import SipredError
from sipred.io.files import PathLike, atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".pdf", ".svg")
_MOST_COLUMNS = 2000  # Of a picture against time.


def new_figure(rows: int, columns: int, size: tuple[float, float], **sharing: Any) -> tuple["Figure", np.ndarray]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def plain(name: object) -> str:
    """A user's name for something, safe from matplotlib's reading of ``$`` and of a leading ``_``."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def check_picture_suffix(path: PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise SipredError(f"{path}: a picture's name must end in one of {', '.join(PICTURE_SUFFIXES)}.")


def save_figure(path: PathLike, figure: "Figure") -> None:
    check_picture_suffix(path)
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=110)


def _map(axis: Any, values: np.ndarray, title: str, **options: Any) -> Any:
    step = -(-values.shape[-1] // _MOST_COLUMNS)
    shown = values[:, : values.shape[-1] // step * step].reshape(len(values), -1, step).mean(-1)
    axis.set_title(plain(title))
    return axis.imshow(shown, origin="lower", aspect="auto", interpolation="nearest", **options)


def _ticks(axis: Any, labels: Sequence[float] | np.ndarray, form: str, span: float | None = None) -> None:
    axis.set_ticks(
        (np.arange(len(labels)) + 0.5) * (span or len(labels)) / len(labels) - 0.5, [f"{v:{form}}" for v in labels]
    )


def draw_features(arrays: Mapping[str, np.ndarray]) -> "Figure":
    """The first ear of what ``extract_features`` gives."""
    has_stm, has_nerve = "stm_image" in arrays, "neurogram" in arrays
    figure, axes = new_figure(has_stm + has_nerve, 3, (14, 4 * (has_stm + has_nerve)))
    if has_stm:
        image = arrays["stm_image"][0]
        for axis, picture, title in zip(
            axes[0], image, ("Modulations of the reference", "Modulations as heard"), strict=False
        ):
            _map(axis, picture, title, vmin=image.min(), vmax=image.max())
        figure.colorbar(_map(axes[0, 2], arrays["ncc"][0], "Their correlation (NCC)", vmin=0, vmax=1, cmap="magma"))
        for axis, (height, width) in zip(
            axes[0], (image.shape[1:], image.shape[1:], arrays["ncc"].shape[1:]), strict=True
        ):
            _ticks(axis.xaxis, arrays["temporal_hz"], ".2g", width)
            _ticks(axis.yaxis, arrays["spectral_rad_per_band"], ".2f", height)
            axis.set(xlabel="Temporal modulation (Hz)", ylabel="Spectral modulation (rad/band)")
    if has_nerve:
        normal, impaired = arrays["normal_neurogram"][0].sum(0), arrays["neurogram"][0].sum(0)
        cfs, top = arrays["cfs_hz"], np.percentile(normal, 99.9)
        span = (0, normal.shape[-1] * float(arrays["neurogram_hop_s"]), -0.5, len(cfs) - 0.5)
        panels = [
            (normal, "Reference, normal nerve", 0),
            (impaired, "Signal, listener's nerve", 0),
            (impaired - normal, "Difference", -top),
        ]
        for axis, (values, title, bottom) in zip(axes[-1], panels, strict=True):
            shown = _map(axis, values, title, vmin=bottom, vmax=top, extent=span, cmap="RdBu_r" if bottom else None)
            axis.set(
                xlabel="Time (s)",
                ylabel="CF (Hz)",
                yticks=range(0, len(cfs), 5),
                yticklabels=cfs[::5].round().astype(int),
            )
            figure.colorbar(shown, label="Spikes/s")
    return figure


def draw_agreement(table: pd.DataFrame, models: Sequence[str]) -> "Figure":
    """For each model, every trial and the mean measured score in each tenth of the predictions."""
    figure, axes = new_figure(1, len(models), (4.8 * len(models), 4.6))
    for axis, model in zip(axes[0], models, strict=True):
        pairs = table[[model, "correctness"]].dropna()
        axis.plot((0, 100), (0, 100), color="grey", linewidth=1)
        axis.scatter(*pairs.to_numpy().T, s=9, alpha=min(0.6, 0.03 + 100 / len(pairs)), linewidths=0, rasterized=True)
        tenths = pairs.groupby(np.ceil(10 * pairs[model].rank(pct=True)))
        errors = 1.96 * tenths["correctness"].sem().fillna(0)
        axis.errorbar(
            *tenths.mean().to_numpy().T, errors, color="tab:red", marker="o", label="Mean by tenth, 95% interval"
        )
        axis.set(title=plain(model), xlabel="Predicted (%)", ylabel="Measured (%)")
        axis.legend(loc="upper left")
    return figure


def draw_restoration(curves: Mapping[str, Mapping[str, np.ndarray]], cfs_hz: Sequence[float], rate_hz: int) -> "Figure":
    """A column for each aid. ``curves`` starts with normal hearing and no aid, which every column repeats."""
    names = list(curves)
    figure, axes = new_figure(3, max(len(names) - 2, 1), (5 * max(len(names) - 2, 1), 9), sharey="row")
    normal = curves[names[0]]
    peak, step = int(normal["wave_1"].argmax()), rate_hz // 200
    near = slice(max(peak - 2 * step, 0), peak + 4 * step)
    time_s = np.arange(len(normal["population"])) / rate_hz
    for column, aid in zip(axes.T, names[2:] or names[1:], strict=True):
        for name, colour in dict(zip((*names[:2], aid), ("black", "tab:grey", "tab:red"), strict=True)).items():
            style, curve = {"color": colour, "linewidth": 1, "label": plain(name)}, curves[name]
            column[0].plot(time_s[::step], curve["population"].reshape(-1, step).mean(1) / 1000, **style)
            column[1].semilogx(cfs_hz, curve["excitation"], **style)
            column[2].plot(1000 * time_s[near], 1e9 * curve["wave_1"][near], **style)
        column[0].set(title=plain(aid), xlabel="Time (s)", ylabel="Population response (1000 spikes/s)")
        column[1].set(xlabel="CF (Hz)", ylabel="Excitation (RMS spikes/s)")
        column[2].set(xlabel="Time (ms)", ylabel="Wave I (nV)")
        column[0].legend()
    return figure


def draw_loop(
    source: np.ndarray, output: np.ndarray, loop_gain: tuple[np.ndarray, np.ndarray], rate_hz: int
) -> "Figure":
    """Spectrograms of a loop's source and output, and its gain without control."""
    from scipy.signal import spectrogram

    figure, axes = new_figure(3, 1, (9, 9))
    levels = [
        10 * np.log10(spectrogram(np.pad(x, (0, 512)), rate_hz, "hann", 512, 384)[2] + 1e-20) for x in (source, output)
    ]
    top, span = levels[0].max(), (0, len(source) / rate_hz, 0, rate_hz / 2000)
    for axis, level, title in zip(axes[:, 0], levels, ("Source", "Output, without the loop's gain"), strict=False):
        figure.colorbar(_map(axis, level - top, title, vmin=-80, vmax=0, extent=span, cmap="magma"), label="dB")
        axis.set(xlabel="Time (s)", ylabel="Frequency (kHz)")
    axes[2, 0].plot(loop_gain[0] / 1000, 20 * np.log10(np.abs(loop_gain[1]) + 1e-3))
    axes[2, 0].axhline(0, color="tab:red", linewidth=1)
    axes[2, 0].set(title="Loop gain without control", xlabel="Frequency (kHz)", ylabel="dB")
    return figure


def draw_sweep(scores: pd.DataFrame, criteria: Mapping[str, float]) -> "Figure":
    """The median over paths against the gain margin: a panel for each index and listener."""
    long = (
        scores.drop(columns="howling_s")
        .melt(["controller", "path", "margin_db", "listener"], var_name="index")
        .dropna()
    )
    panels = list(long.groupby(["index", "listener"], sort=False))
    figure, axes = new_figure(
        -(-len(panels) // 3), min(len(panels), 3), (4.6 * min(len(panels), 3), 3.8 * -(-len(panels) // 3))
    )
    for axis in axes.flat[len(panels) :]:
        axis.remove()
    for axis, ((index, listener), rows) in zip(axes.flat, panels, strict=False):
        for controller, curve in rows.groupby("controller", sort=False):
            axis.plot(curve.groupby("margin_db")["value"].median(), marker=".", label=plain(controller))
        if index in criteria:
            axis.axhline(criteria[index], color="grey", linestyle=":")
        axis.set(title=plain(listener), xlabel="Gain margin (dB)", ylabel=plain(index).upper())
        axis.invert_xaxis()
    axes[0, 0].legend()
    return figure
