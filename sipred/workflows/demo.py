"""The main job, on bundled audio."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from sipred.core.progress import Progress, silent
from sipred.core.sound import Sound
from sipred.io.audio import audio_files, read, write
from sipred.io.files import PathLike, check_output
from sipred.report.comparison import Comparison
from sipred.training.sources import masker
from sipred.workflows.compare import compare
from sipred.workflows.process import process
from sipred.workflows.score_table import score_table

SPEECH = Path(__file__).parent.parent / "demo_speech"
LISTENERS = ("NH", "N2", "N3", "N4", "S2")
AIDS = {"unaided": "none", "NAL-R": "nal-r", "causal-aid": "causal-aid"}
LEVEL_DB_SPL, SNR_DB = 60, 8


def demo(*, out: PathLike | None = None, overwrite: bool = False, progress: Progress = silent) -> Comparison:
    """Predict how five listeners fare with sentences in noise, unaided and with two aids. ``out`` is an HTML report."""
    if out:
        check_output(out, overwrite=overwrite)
    files, rows = audio_files(SPEECH), []
    with tempfile.TemporaryDirectory() as scratch:
        for number, path in enumerate(files):
            clean = read(path, level_db_spl=LEVEL_DB_SPL)
            speech = torch.from_numpy(clean.pressure_pa)
            noise = masker(
                [other for other in files if other != path],
                (),
                speech.shape[-1],
                np.random.default_rng(number),
                "steady",
            )
            noisy = Sound((speech + noise * speech.std() * 10 ** (-SNR_DB / 20)).numpy(), clean.rate_hz)
            for listener in LISTENERS:
                for system, aid in AIDS.items():
                    signal = Path(scratch, f"{path.stem}_{listener}_{system}.wav")
                    write(signal, process(noisy, listener, aid=aid))
                    rows.append({"signal": str(signal), "reference": str(path), "listener": listener, "system": system})
        results = score_table(pd.DataFrame(rows), jobs=1, progress=progress)
    results["signal"] = results["signal"].map(lambda name: Path(name).stem)
    return compare(results, out=out, overwrite=overwrite)
