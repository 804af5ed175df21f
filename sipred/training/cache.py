"""Features on disk, named by the content and the settings that they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from sipred.core.record import Record
from sipred.core.version import __version__
from sipred.io.files import atomic, cache_folder, digest, remembered_file_digest
from sipred.predictors.predictor import Features


def cache_path(record: Record, settings: Any) -> Path:
    sounds = *(path and remembered_file_digest(path) for path in (record.signal, record.reference)), record.gain_db
    key = digest(
        __version__, settings, sounds, record.listener.ears, record.listener.fibres, record.prompt, record.known
    )
    return cache_folder() / "features" / key[:2] / f"{key}.safetensors"


def store_features(path: Path, features: Features) -> None:
    tensors = {name: value.cpu().contiguous() for name, value in features.items() if isinstance(value, Tensor)}
    # Pictures are nearly all of the cache, and span only a few units.
    compact = {name: value.half() if name == "image" else value.clone() for name, value in tensors.items()}
    texts = {name: value for name, value in features.items() if isinstance(value, str)}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(compact, texts or None))


@dataclass(frozen=True)
class CachedFeatures(Sequence[Features]):
    """Read as they are needed, so that memory does not grow with the corpus."""

    paths: Sequence[Path]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        with safetensors.safe_open(self.paths[index], "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()} | (file.metadata() or {})  # noqa: SIM118
