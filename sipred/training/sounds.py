"""Random stretches of speech, noise and music, for the models that learn from sound alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from sipred.core.config import Config, Names
from sipred.core.errors import SipredError
from sipred.dsp.segments import at_speech_level
from sipred.training.sources import RATE_HZ, Random, excerpt, files_in, masker, respoken, talker_of

_TRIES = 8


class SoundData(Config):
    """The ``[data]`` of a recipe for an aid or a feedback controller.

    Attributes:
        examples: In an epoch. Each is drawn afresh.
        noisy_share: The share of examples that have a masker, at an SNR within ``snr_db``.
    """

    speech: Names = ()
    music: Names = ()
    noise: Names = ()
    clip_s: float = Field(default=2.0, ge=0.5, le=30)
    examples: int = Field(default=1000, ge=1)
    validation_examples: int = Field(default=32, ge=1)
    level_db_spl: tuple[float, float] = (70, 70)
    noisy_share: float = Field(default=0.0, ge=0, le=1)
    snr_db: tuple[float, float] = (0, 20)

    @model_validator(mode="after")
    def _has_sound(self) -> Self:
        if not (self.speech or self.music):
            raise ValueError("name a folder of speech or of music")
        return self


@dataclass(frozen=True)
class Sounds:
    data: SoundData
    speech: Sequence[Path]
    music: Sequence[Path]
    noises: Sequence[Path]

    @classmethod
    def split(cls, data: SoundData) -> tuple[Self, Self]:
        """For training and for validation: every tenth talker, and every tenth piece of music, validates."""
        speech, music, noises = (files_in(folders) for folders in (data.speech, data.music, data.noise))
        parts = []
        for files, owner in ((speech, talker_of), (music, str)):
            owners = sorted({owner(path) for path in files})
            if len(owners) == 1:
                raise SipredError(f"All of {files[0].parent} is one talker or piece; validation needs a second.")
            parts.append([[path for path in files if (owner(path) in owners[::10]) == held] for held in (False, True)])
        return cls(data, parts[0][0], parts[1][0], noises), cls(data, parts[0][1], parts[1][1], noises)

    def draw(self, random: Random) -> tuple[Tensor, Tensor]:
        """``(time,)`` pascals at 16 kHz: a clean clip, and the same with any noise."""
        length = round(self.data.clip_s * RATE_HZ)
        files = self.music if not self.speech or (self.music and random.random() < 0.5) else self.speech
        for _ in range(_TRIES):
            clip = respoken(excerpt(files, round(1.15 * length), random), random)[:length]
            if torch.stack([part.std() for part in clip.chunk(4)]).median() > 0.3:  # Not mostly a pause.
                break
        clean = at_speech_level(clip[None], random.uniform(*self.data.level_db_spl))[0]
        if random.random() >= self.data.noisy_share:
            return clean, clean
        noise = masker(self.speech or self.music, self.noises, length, random)
        return clean, clean + noise * clean.std() * 10 ** (-random.uniform(*self.data.snr_db) / 20)
