"""The folders of the Clarity Prediction Challenges, as they unpack."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sipred.core.errors import SipredError, concerning
from sipred.core.listener import Listener
from sipred.corpora.corpus import Corpus
from sipred.corpora.manifest import manifest_corpus, typed
from sipred.io.files import read_json
from sipred.io.listeners import read_listeners
from sipred.io.tables import read_table

_RECORDS = {
    "CPC1": re.compile(r"CPC1\.((?:train|test)(?:_indep)?)\.json"),
    "CPC2": re.compile(r"CEC\d\.((?:train|test)\.\d)\.json"),
    "CPC3": re.compile(r"CPC3\.(train|dev|eval)\.json"),
}
_PARTITIONS = {
    "CPC1": {"closed": ("train", "test"), "open": ("train_indep", "test_indep")},
    "CPC2": {number: (f"train.{number}", f"test.{number}") for number in "123"},
    "CPC3": {"dev": ("train", "dev"), "eval": ("train", "eval")},
}
_KEPT = ("listener", "system", "scene", "prompt", "response", "correctness")


def read_clarity(folder: Path, listeners: Sequence[Listener]) -> Corpus | None:
    """Every split found in ``folder`` or up to three levels below it; None if there is none."""
    metadata = [found for depth in range(4) for found in sorted(folder.glob("*/" * depth + "metadata"))]
    files = [
        (layout, named[1], path)
        for place in metadata
        for path in sorted(place.iterdir())
        for layout, pattern in _RECORDS.items()
        if (named := pattern.fullmatch(path.name))
    ]
    layouts = sorted({layout for layout, _, _ in files})
    if not layouts:
        return None
    if len(layouts) > 1:
        raise SipredError(f"{folder} holds {' and '.join(layouts)}; name the folder of one.")
    rows = [row for layout, split, path in files for row in _trials(layout, split, path, folder)]
    people = {
        name: one
        for place in metadata
        for path in sorted(place.glob("listeners*"))
        for name, one in read_listeners(path).items()
    }
    people |= {listener.name: listener for listener in listeners}
    with concerning(folder):
        corpus = manifest_corpus(pd.DataFrame(rows), folder, list(people.values()))
    return replace(corpus, layout=layouts[0], partitions=_PARTITIONS[layouts[0]])


def _records(path: Path) -> list[dict[str, Any]]:
    records = read_json(path)
    if not isinstance(records, list) or not all(
        isinstance(r, dict) and isinstance(r.get("signal"), str) for r in records
    ):
        raise SipredError(f"{path} is not a list of records that each name a signal.")
    return records


def _trials(layout: str, split: str, path: Path, folder: Path) -> Iterator[dict[str, Any]]:
    data = path.parent.parent.relative_to(folder)
    challenge = path.name[:4]
    # CPC2's archives keep their signals in one folder, or in one for each partition.
    places = [data / "HA_outputs" / name / challenge for name in ("signals", split, split.replace("test", "train"))]
    places = [place for place in places if (folder / place).is_dir()] or places
    for record in _records(path):
        name, row = record["signal"], {key: record[key] for key in _KEPT if key in record}
        if layout == "CPC3":
            if named := re.fullmatch(r"(CEC\d)_(\w+?)_(S\d+)_(L\d+)", name):
                row |= {"system": named[1] + named[2], "scene": named[3], "listener": named[4]}
            row.setdefault("listener", record.get("hearing_loss", ""))
            signal = data / split / "signals" / f"{name}.wav"
            reference = data / split / "references" / f"{f'{named[1]}_{named[3]}' if named else name}_ref.wav"
        else:
            row = dict(zip(("scene", "listener", "system"), name.split("_", 2), strict=False)) | row
            if layout == "CPC1":
                signal = data / "clarity_data" / "HA_outputs" / split / f"{name}.wav"
                reference = data / "clarity_data" / "scenes" / f"{row['scene']}_target_anechoic.wav"
            else:
                row["system"] = challenge + row.get("system", "")  # The two challenges reuse systems' names.
                signals = [place / f"{name}.wav" for place in places]
                signal = next((found for found in signals if (folder / found).exists()), signals[0])
                reference = data / "scenes" / challenge / f"{row['scene']}_target_ref.wav"
        yield {"signal": signal.as_posix(), "reference": reference.as_posix(), **row, "split": split}


def signal_ids(table: pd.DataFrame) -> pd.Series:
    """What the challenges call each signal: its file's name without the folder or the ending."""
    return table["signal"].str.replace(r"^.*[/\\]|(?i:\.(wav|flac|ogg|mp3))$", "", regex=True)


def with_labels(table: pd.DataFrame, label_files: Sequence[Path]) -> pd.DataFrame:
    """``table`` with the scores in Clarity's label files, or in tables of ``signal`` and ``correctness``."""
    for path in label_files:
        if path.suffix.lower() == ".json":
            labels = pd.DataFrame(_records(path))
        else:
            labels = read_table(path, lambda names: {"signal", "correctness"} <= {*names}, "'signal' and 'correctness'")
        with concerning(path):
            if "correctness" not in labels:
                raise SipredError("it holds no 'correctness'; give the file with the labels.")
            labels = typed(labels)
            by_signal = labels.groupby(signal_ids(labels))["correctness"]
            if (by_signal.nunique() > 1).any():
                raise SipredError(f"the signal {by_signal.nunique().idxmax()} has several scores.")
            scores = signal_ids(table).map(by_signal.first())
            if scores.isna().all():
                raise SipredError(f"none of its signals, such as {labels['signal'].iloc[0]}, is among the trials.")
        table = table.assign(correctness=scores.fillna(table["correctness"]) if "correctness" in table else scores)
    return table
