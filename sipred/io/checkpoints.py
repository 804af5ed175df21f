"""Checkpoints: a folder with ``model.json``, ``weights.safetensors`` and a model card."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from sipred.core.errors import SipredError, concerning, unknown
from sipred.io.files import (
    PathLike,
    atomic,
    bundled,
    digest,
    existing_file,
    read_json,
    remembered_file_digest,
    write_json,
)

FORMAT_VERSION = 1
PREDICTOR_NAMES = ("stm-vit", "fusion", "haspi-fit", "nsim-svr")
KINDS = (*PREDICTOR_NAMES, "dnn-ha", "causal-aid", "deepmfc")
# These need no checkpoint.
INDEX_NAMES = ("haspi", "hasqi", "haaqi", "nsim", "ncc", "stoi", "estoi", "mbstoi", "pesq", "srmr")
_DESCRIPTION, _WEIGHTS, _CARD = "model.json", "weights.safetensors", "README.md"


@dataclass(frozen=True)
class Checkpoint:
    """``provenance`` says what the model was fitted on; its ``fitted_on`` holds hashed ids of real trials."""

    kind: str
    config: dict[str, Any]
    provenance: dict[str, Any]
    weights: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def fitted_on(self) -> set[str]:
        return set(str(self.provenance.get("fitted_on", "")).split())


def check_format(version: Any, latest: int) -> None:
    if not isinstance(version, int) or version < 1:
        raise SipredError(f"format_version is {version!r}; it must be a whole number from 1 to {latest}.")
    if version > latest:
        raise SipredError(f"format_version {version} is newer than this sipred reads ({latest}); upgrade sipred.")


def shipped_checkpoints() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(bundled("checkpoints").glob(f"[!.]*/{_DESCRIPTION}"))}


def find_checkpoint(source: PathLike) -> Path | None:
    """The folder of a shipped model's name, of a checkpoint, or of the run that made one."""
    if isinstance(source, str) and source.lower() in shipped_checkpoints():
        return shipped_checkpoints()[source.lower()]
    return next(
        (folder for folder in (Path(source), Path(source) / "model") if (folder / _DESCRIPTION).is_file()), None
    )


def checkpoint_digest(folder: Path) -> str:
    return digest(*(remembered_file_digest(folder / name) for name in (_DESCRIPTION, _WEIGHTS)))


def read_checkpoint(source: PathLike) -> Checkpoint:
    folder = find_checkpoint(source)
    if folder is None:
        raise unknown("model, or folder without a model.json:", str(source), shipped_checkpoints())
    described = read_json(folder / _DESCRIPTION)
    with concerning(folder / _DESCRIPTION):
        check_format(described.get("format_version") if isinstance(described, dict) else None, FORMAT_VERSION)
        if described.get("kind") not in KINDS:
            raise unknown("kind", str(described.get("kind")), KINDS)
        for key in ("config", "provenance"):
            if not isinstance(described.get(key), dict):
                raise SipredError(f"{key!r} is missing, or is not a table of settings.")
    try:
        weights = safetensors.numpy.load(existing_file(folder / _WEIGHTS).read_bytes())
    except (safetensors.SafetensorError, KeyError) as error:
        raise SipredError(f"{folder / _WEIGHTS} is damaged: {error}.") from error
    return Checkpoint(described["kind"], described["config"], described["provenance"], weights)


def write_checkpoint(folder: PathLike, checkpoint: Checkpoint, card: str, *, overwrite: bool = False) -> None:
    folder = Path(folder)
    is_occupied = folder.is_file() or (folder.is_dir() and any(folder.iterdir()))
    if is_occupied and not (overwrite and (folder / _DESCRIPTION).is_file()):
        raise SipredError(f"{folder} exists already; choose another name. Only a checkpoint can be overwritten.")
    replaced = folder.with_name(f".{folder.name}.replaced")
    with atomic(folder) as temporary:
        temporary.mkdir()
        described = {"kind": checkpoint.kind, "config": checkpoint.config, "provenance": checkpoint.provenance}
        write_json(temporary / _DESCRIPTION, {"format_version": FORMAT_VERSION, **described})
        (temporary / _WEIGHTS).write_bytes(safetensors.numpy.save(checkpoint.weights))
        (temporary / _CARD).write_text(card, encoding="utf-8")
        if is_occupied:
            for other in folder.iterdir():  # Whatever else a user keeps there stays.
                if not (temporary / other.name).exists():
                    (shutil.copytree if other.is_dir() else shutil.copy2)(other, temporary / other.name)
            shutil.rmtree(replaced, ignore_errors=True)
            folder.rename(replaced)
    shutil.rmtree(replaced, ignore_errors=True)
