"""How far hearing aids restore the auditory nerve's response, in quiet and in noise (Drakopoulos and Verhulst 2023)."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sipred.aids.catalog import load_aid
from sipred.core.errors import SipredError
from sipred.core.listener import Listener
from sipred.core.progress import Progress, silent
from sipred.core.sound import pascals
from sipred.dsp.filters import fit_length
from sipred.dsp.resample import resample
from sipred.dsp.trial import Audio, Trial
from sipred.ear.brainstem import brainstem_waves, efr_sum_nv
from sipred.ear.nerve import RATE_HZ, Periphery
from sipred.io.files import PathLike, check_output
from sipred.io.listeners import resolve_listener
from sipred.io.tables import write_table
from sipred.predictors.catalog import load_scorer
from sipred.report.figures import draw_restoration, save_figure
from sipred.training import sources
from sipred.training.sources import Clip, files_in, speech_clips, unit_rms, white_noise

LEVELS_DB_SPL = (30, 40, 50, 60, 70)
SNRS_DB = (-12, -6, 0)
INDICES = ("haspi", "hasqi", "stoi", "estoi", "srmr")
UNPROCESSED, NORMAL = "unprocessed", "normal hearing"
_SPEECH_DB_SPL = 70
Process = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class AidEvaluation:
    """Aids beside no aid, for one listener.

    Attributes:
        quiet: By aid: the NRMSE in percent at each level (eq. 14), its mean, and EFR_sum in nV (eq. 16).
        noise: By aid and SNR: the NRMSE, each index, and the mean improvement in percent (eq. 17).
    """

    quiet: pd.DataFrame
    noise: pd.DataFrame
    normal_efr_sum_nv: float


@dataclass(frozen=True)
class _Ears:
    listener: Listener
    periphery: Periphery

    @property
    def normal(self) -> Listener:
        return Listener.symmetric(Listener.standard("NH").left, fibres=self.listener.fibres.healthy)

    def population(self, x: Tensor, listener: Listener) -> Tensor:
        return self.periphery.population(x, [listener.left], [listener.fibres])[0]

    def nrmse(self, x: Tensor, outputs: dict[str, Tensor]) -> dict[str, float]:
        target = self.population(x, self.normal)
        errors = {name: self.population(y, self.listener) - target for name, y in outputs.items()}
        return {name: 100 * float(error.square().mean().sqrt() / target.max()) for name, error in errors.items()}


def evaluate_aids(
    aids: Sequence[PathLike],
    speech: PathLike | Sequence[PathLike],
    listener: Any,
    *,
    fibres: str | None = None,
    out: PathLike | None = None,
    sentences: int = 8,
    cfs: int = 201,
    levels_db_spl: Sequence[float] = LEVELS_DB_SPL,
    snrs_db: Sequence[float] = SNRS_DB,
    indices: Sequence[str] = INDICES,
    overwrite: bool = False,
    progress: Progress = silent,
) -> AidEvaluation:
    """Set aids beside no aid, for the listener's left ear. ``out`` is a folder for two tables and a figure."""
    if sentences < 1 or not 2 <= cfs <= 1001:
        raise SipredError(f"sentences is {sentences} and cfs is {cfs}; give at least 1, and from 2 to 1001.")
    names = ("quiet.csv", "noise.csv", "responses.png")
    files = [check_output(Path(out) / name, overwrite=overwrite) for name in names] if out else []
    ears = _Ears(resolve_listener(listener, fibres=fibres), Periphery.greenwood(cfs))
    processes = {UNPROCESSED: _process("none", ears)} | {str(aid): _process(aid, ears) for aid in aids}
    scorers = [load_scorer(name) for name in indices]
    clips = _sentences(speech_clips(files_in(speech)), sentences)
    total, done = len(clips) * (len(levels_db_spl) + len(snrs_db)), itertools.count(1)
    quiet_rows, noise_rows = [], []
    with torch.no_grad():
        for clip, level in itertools.product(clips, levels_db_spl):
            x = clip * pascals(level)
            errors = ears.nrmse(x, {name: process(x) for name, process in processes.items()})
            quiet_rows += [
                {"aid": name, "level": f"nrmse_{level:g}_db", "nrmse": error} for name, error in errors.items()
            ]
            progress("Evaluating", next(done), total)
        for (clip, noise), snr_db in itertools.product(zip(clips, _shaped_noises(clips), strict=True), snrs_db):
            clean = Audio(clip * pascals(_SPEECH_DB_SPL), RATE_HZ)
            x = clean.samples + noise * pascals(_SPEECH_DB_SPL - snr_db)
            outputs = {name: process(x) for name, process in processes.items()}
            for name, error in ears.nrmse(x, outputs).items():
                trial, ear = Trial(Audio(outputs[name], RATE_HZ), clean), Listener.symmetric(ears.listener.left)
                noise_rows.append(
                    {"aid": name, "snr_db": snr_db, "nrmse": error}
                    | {s.name: float(s.score(trial, ear)) for s in scorers}
                )
            progress("Evaluating", next(done), total)
        quiet = pd.DataFrame(quiet_rows).pivot_table("nrmse", "aid", "level", sort=False).rename_axis(columns=None)
        quiet["nrmse_mean"] = quiet.mean(axis=1)
        quiet["efr_sum_nv"] = [efr_sum_nv(ears.listener, ears.periphery, processes[name]) for name in quiet.index]
        evaluation = AidEvaluation(
            quiet.reset_index(), _in_noise(noise_rows, clips), efr_sum_nv(ears.normal, ears.periphery)
        )
        if files:
            write_table(files[0], evaluation.quiet)
            write_table(files[1], evaluation.noise)
            save_figure(files[2], draw_restoration(*_responses(clips[0] * pascals(_SPEECH_DB_SPL), ears, processes)))
    return evaluation


def _process(aid: PathLike, ears: _Ears) -> Process:
    model = load_aid(aid)
    return lambda x: model(x, [ears.listener.left], RATE_HZ)


def _sentences(clips: Sequence[Clip], count: int) -> list[Tensor]:
    """Spread evenly over the files, as ``(1, time)`` at 20 kHz with an RMS of 1."""
    chosen = np.unique(np.linspace(0, len(clips) - 1, count).round().astype(int))
    return [unit_rms(resample(clips[index].samples[None], sources.RATE_HZ, RATE_HZ)) for index in chosen]


def _shaped_noises(clips: Sequence[Tensor]) -> Iterator[Tensor]:
    """For each clip, noise with the long-term spectrum of them all."""
    joined = torch.cat(list(clips), -1)
    noise = torch.fft.irfft(
        torch.fft.rfft(joined).abs() * torch.fft.rfft(white_noise(np.random.default_rng(0), joined.shape[-1])),
        joined.shape[-1],
    )
    return map(unit_rms, noise.split([clip.shape[-1] for clip in clips], -1))


def _in_noise(rows: list[dict[str, Any]], clips: Sequence[Tensor]) -> pd.DataFrame:
    if not rows:
        return pd.DataFrame(columns=["aid", "snr_db"])
    means = pd.DataFrame(rows).groupby(["aid", "snr_db"], sort=False).mean()
    scaled = {"nrmse": -means["nrmse"]}
    if "haspi" in means:
        scaled["haspi"] = 100 * means["haspi"]
    if "srmr" in means:
        clean = [Audio(clip, RATE_HZ) for clip in clips]
        best = np.mean([float(load_scorer("srmr").score(Trial(one, one), Listener.standard("NH"))) for one in clean])
        scaled["srmr"] = 100 * means["srmr"] / best
    overall = pd.DataFrame(scaled).mean(axis=1)
    means["mean_improvement"] = overall.sub(overall[UNPROCESSED], level="snr_db")
    return means.reset_index()


def _responses(
    x: Tensor, ears: _Ears, processes: dict[str, Process]
) -> tuple[dict[str, dict[str, np.ndarray]], Any, int]:
    x = fit_length(x, RATE_HZ)
    conditions = {NORMAL: (x, ears.normal)} | {name: (process(x), ears.listener) for name, process in processes.items()}
    curves = {}
    for name, (sound, listener) in conditions.items():
        response = ears.periphery.response(sound, [listener.left], [listener.fibres])[0]
        curves[name] = {
            "population": response.sum(0).numpy(),
            "excitation": response.square().mean(-1).sqrt().numpy(),
            "wave_1": brainstem_waves(sound, listener, ears.periphery).wave_1[0].numpy(),
        }
    return curves, ears.periphery.cfs_hz, RATE_HZ
