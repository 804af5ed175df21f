"""One trial of a corpus, before any of its audio is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sipred.core.listener import Listener


@dataclass(frozen=True)
class Record:
    """``signal`` is None in a table that holds precomputed values instead of audio.

    Attributes:
        gain_db: Added to the signal's level, as by a volume control.
        known: Precomputed values, by column name.
    """

    signal: Path | None
    reference: Path | None
    listener: Listener
    prompt: str | None = None
    gain_db: float = 0.0
    known: Mapping[str, Any] = field(default_factory=dict)
