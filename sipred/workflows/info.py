"""What is shipped, and what a path holds."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sipred.core.audiogram import STANDARD_AUDIOGRAMS
from sipred.core.errors import SipredError
from sipred.core.fibres import FIBRE_PROFILES
from sipred.core.progress import Progress, silent
from sipred.io.checkpoints import INDEX_NAMES, find_checkpoint, read_checkpoint, shipped_checkpoints
from sipred.io.files import PathLike, read_text, shipped_recipes


@dataclass(frozen=True)
class Info:
    """``sections`` maps headings to facts. ``problems`` names each file that is missing or unreadable."""

    sections: dict[str, dict[str, Any]]
    problems: list[str] = field(default_factory=list)


def info(path: PathLike | None = None, *, listeners: Any = None, progress: Progress = silent) -> Info:
    """List the shipped models and recipes, or check a corpus, a listener file, a checkpoint, a recipe or a sound."""
    if path is None:
        return _shipped()
    if find_checkpoint(path):
        return _checkpoint(path)
    if Path(path).suffix.lower() == ".toml" or (str(path) in shipped_recipes() and not Path(path).exists()):
        return _recipe(path)
    from sipred.io.audio import AUDIO_SUFFIXES, read
    from sipred.io.listeners import read_listeners
    from sipred.io.tables import MissingHeaderError

    if Path(path).suffix.lower() in AUDIO_SUFFIXES:
        sound = read(path)
        level = f"{sound.level_db_spl:.1f} dB SPL, if an RMS of 1 is {sound.full_scale_db_spl:g}"
        facts = {
            "channels": len(sound.pressure_pa),
            "rate": f"{sound.rate_hz} Hz",
            "duration": f"{sound.duration_s:.2f} s",
        }
        return Info({"Sound": facts | {"level": level}})
    if Path(path).suffix.lower() != ".json":
        try:
            return _corpus(path, listeners, progress)
        except MissingHeaderError:
            pass
    return Info({"Listeners": {name: _hearing(listener) for name, listener in read_listeners(path).items()}})


def _first_sentence(description: str) -> str:
    return " ".join(description.split()).split(". ")[0].rstrip(".")


def _shipped() -> Info:
    models = {name: _first_sentence(read_checkpoint(name).provenance["description"]) for name in shipped_checkpoints()}
    recipes = {
        name: _first_sentence(tomllib.loads(read_text(path))["description"]) for name, path in shipped_recipes().items()
    }
    names = {
        "indices": ", ".join(INDEX_NAMES),
        "listeners": ", ".join(STANDARD_AUDIOGRAMS),
        "fibres": "; ".join(FIBRE_PROFILES),
    }
    return Info({"Models": models, "Recipes": recipes, "Other names": names})


def _checkpoint(path: PathLike) -> Info:
    checkpoint = read_checkpoint(path)
    facts = {key.replace("_", " "): value for key, value in checkpoint.provenance.items() if key != "fitted_on"}
    counts = {
        "weights": sum(w.size for w in checkpoint.weights.values()),
        "real trials behind it": len(checkpoint.fitted_on),
    }
    settings = {key: value for key, value in checkpoint.config.items() if key != "spread"}
    return Info({"Checkpoint": {"kind": checkpoint.kind, **facts, **counts}, "Settings": settings})


def _recipe(path: PathLike) -> Info:
    from sipred.workflows.kinds import read_recipe

    return Info({"Recipe": {key: value for key, value in read_recipe(path, data="DATA").values().items() if value}})


def _hearing(listener: Any) -> str:
    left, right = (
        ",".join(f"{hz:g}:{db:g}" for hz, db in zip(ear.frequencies_hz, ear.thresholds_db_hl, strict=True))
        for ear in listener.ears
    )
    return f"{listener.severity}; " + (f"both {left}" if left == right else f"left {left}; right {right}")


def _corpus(path: PathLike, listeners: Any, progress: Progress) -> Info:
    from sipred.corpora.reading import read_corpus
    from sipred.io.audio import duration_s

    corpus = read_corpus(path, listeners=listeners)

    def counts(table: Any) -> dict[str, int]:
        distinct = {f"{key}s": table[key].nunique() for key in ("listener", "system", "scene") if key in table}
        return {
            "trials": len(table),
            "labelled": int(table["correctness"].count()) if "correctness" in table else 0,
            **distinct,
        }

    files = dict.fromkeys(file for record in corpus.records() for file in (record.signal, record.reference) if file)
    problems = []
    for done, file in enumerate(files, start=1):
        try:
            duration_s(file)
        except SipredError as error:
            problems.append(str(error))
        progress("Checking files", done, len(files))
    facts = {"layout": corpus.layout, **counts((corpus.distinct() if corpus.partitions else corpus).table)}
    facts |= {"labelled by": corpus.labelled_by, "audio files": len(files), "missing or unreadable": len(problems)}
    splits = {
        name: ", ".join(f"{n:,} {key}" for key, n in counts(corpus.split(name).table).items()) for name in corpus.splits
    }
    return Info({"Corpus": facts} | ({"Splits": splits} if splits else {}), problems)
