"""A model-labelled corpus from folders of speech and noise."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sipred.core.config import differences
from sipred.core.errors import SipredError
from sipred.core.progress import Progress, silent
from sipred.corpora.manifest import manifest_corpus
from sipred.corpora.reading import LISTENERS, ORIGIN, TRIALS
from sipred.io.files import PathLike, digest, exclusive, read_json, write_json
from sipred.io.listeners import listeners_from_json, resolve_listeners
from sipred.io.tables import column_name, write_table
from sipred.predictors.catalog import load_scorer
from sipred.predictors.fusion import Fusion
from sipred.predictors.predictor import Predictor
from sipred.training.sources import files_in, speech_clips
from sipred.training.synthesis import SCENES_PER_PART, Synthesis
from sipred.workflows.execution import Execution
from sipred.workflows.score_table import score_table

log = logging.getLogger(__name__)


def synthesize(
    speech: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    noise: PathLike | Sequence[PathLike] = (),
    listeners: Any = None,
    scenes: int = 1000,
    trials_per_scene: int = 4,
    teacher: PathLike = "fusion",
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Make scenes, have ``teacher`` label them, and write a corpus that ``train`` reads. It resumes, and can grow.

    Args:
        speech: Folders of clean speech. A file's name up to its first ``-`` or ``_`` is its talker.
        noise: Folders of everyday noise. Steady, fluctuating and babble maskers are made from the speech.
        listeners: Real listeners, drawn half of the time. The others are random, from normal to profound.
        trials_per_scene: Listeners and volume settings for each scene.
    """
    if scenes < 1 or trials_per_scene < 1 or seed < 0:
        raise SipredError("scenes and trials_per_scene must be at least 1, and the seed at least 0.")
    folder, model = Path(out).absolute(), load_scorer(teacher)
    if not isinstance(model, Predictor):
        raise SipredError(f"The teacher {model.name} is an index; it must predict percent correct, as fusion does.")
    talk, noises = (files_in(paths) for paths in (speech, noise))
    real = resolve_listeners(listeners) if listeners else []
    settings = {
        "speech": digest([(path.name, path.stat().st_size) for path in talk]),
        "noise": digest([(path.name, path.stat().st_size) for path in noises]),
        "listeners": digest([listener.ears for listener in real]),
        "trials_per_scene": trials_per_scene,
        "teacher": model.name,
        "seed": seed,
    }
    with exclusive(folder):
        _claim(folder, settings)
        whisper = model.whisper if isinstance(model, Fusion) else None
        synthesis = Synthesis(folder, speech_clips(talk), noises, real, trials_per_scene, seed, whisper)
        parts = list(range(-(-scenes // SCENES_PER_PART)))
        rows: list[dict[str, Any]] = []
        people: dict[str, Any] = {}
        for done, part in enumerate(Execution(jobs, scheduler).run(synthesis.part, parts), start=1):
            rows += part["trials"]
            people |= part["listeners"]
            progress("Making scenes", min(done * SCENES_PER_PART, scenes), scenes)
        table = pd.DataFrame(rows).sort_values("scene", kind="stable").head(scenes * trials_per_scene)
        people = {name: people[name] for name in table["listener"].unique()}
        corpus = manifest_corpus(table, folder, list(listeners_from_json(people).values()))
        labels = folder / "parts" / f"labels-{scenes}.csv"
        scored = score_table(corpus, models=teacher, out=labels, jobs=jobs, scheduler=scheduler, progress=progress)
        scored = scored.rename(columns={column_name(model.name): "correctness"})
        if failed := scored["correctness"].isna().sum():
            log.warning("%d trials could not be labelled and are left out: %s", failed, scored["error"].max())
        scored = scored.dropna(subset="correctness").drop(columns="error", errors="ignore")
        origin = {
            "labelled_by": f"a model ({model.name}), not by listeners",
            "fitted_on": model.provenance.get("fitted_on", ""),
        }
        write_json(folder / ORIGIN, origin)
        write_json(folder / LISTENERS, people)
        write_table(folder / TRIALS, scored)
    return scored


def _claim(folder: Path, settings: dict[str, Any]) -> None:
    stored = folder / "synthesis.json"
    if stored.exists():
        if changed := differences(read_json(stored), settings):
            raise SipredError(f"{folder} was begun with other settings ({'; '.join(changed)}); choose another --out.")
    elif folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise SipredError(f"{folder} exists, and is not a synthetic corpus; choose another --out.")
    write_json(stored, settings)
