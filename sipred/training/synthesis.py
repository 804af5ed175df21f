"""The audio and the trials of a synthetic corpus, before it is labelled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sipred.core.listener import Listener
from sipred.core.sound import FULL_SCALE_DB_SPL, Sound, pascals
from sipred.dsp.trial import Audio, Trial
from sipred.features.transcript import load_recogniser
from sipred.io.audio import write
from sipred.io.files import digest, read_json, write_json
from sipred.io.listeners import listener_to_json
from sipred.training.scenes import random_scene
from sipred.training.sources import RATE_HZ, Clip, Random, random_listener, talker_of

SCENES_PER_PART = 32


@dataclass(frozen=True)
class Synthesis:
    """Everything that a part of the corpus depends on. Scene ``n`` is the same however many are made.

    Attributes:
        whisper: The recogniser that writes each scene's prompt and transcript, if the teacher needs them.
    """

    folder: Path
    clips: Sequence[Clip]
    noises: Sequence[Path]
    listeners: Sequence[Listener]
    trials_per_scene: int
    seed: int
    whisper: str | None

    def part(self, index: int) -> dict[str, Any]:
        """The ``trials`` and ``listeners`` of one run of scenes, made unless an earlier run finished them."""
        record = self.folder / "parts" / f"{index}.json"
        if not record.exists():
            with torch.no_grad():
                write_json(record, self._make(range(index * SCENES_PER_PART, (index + 1) * SCENES_PER_PART)))
        return read_json(record)

    def _make(self, numbers: range) -> dict[str, Any]:
        files = sorted({clip.path for clip in self.clips})
        rows: list[list[dict[str, Any]]] = []
        clips, heard, listeners = [], [], {}
        for number in numbers:
            random = np.random.default_rng([self.seed, number])
            clip = self.clips[number % len(self.clips)]
            others = [path for path in files if talker_of(path) != talker_of(clip.path)] or files
            fitted = random_listener(self.listeners, random)
            scene = random_scene(clip.samples, others, self.noises, fitted, random)
            # The file is stored near full scale, and `gain_db` brings it to its level.
            stored = scene.signal * (0.9 * pascals(FULL_SCALE_DB_SPL) / scene.signal.abs().max().clamp_min(1e-20))
            gain_db = 20 * math.log10(scene.signal.norm().clamp_min(1e-20) / stored.norm().clamp_min(1e-20))
            paths = {kind: f"{kind}s/{number:06}.flac" for kind in ("signal", "reference")}
            for path, samples in zip(paths.values(), (stored, scene.reference), strict=True):
                write(self.folder / path, Sound(samples.numpy(), RATE_HZ))
            common = {**paths, "system": scene.system, "scene": f"S{number:06}", "talker": talker_of(clip.path)}
            rows.append([])
            for listener, change_db in self._hearings(fitted, random):
                name = "L" + digest(listener.ears)[:10]
                listeners[name] = listener_to_json(replace(listener, name=name))
                rows[-1].append({**common, "listener": name, "gain_db": round(min(gain_db + change_db, 40), 1)})
            clips.append(clip)
            heard.append(Trial(Audio(stored, RATE_HZ), Audio(scene.reference, RATE_HZ)))
        if self.whisper:
            transcripts = load_recogniser(self.whisper).hear_signals(heard)
            for scene_rows, prompt, transcript in zip(
                rows, self._prompts(clips, self.whisper), transcripts, strict=True
            ):
                for row in scene_rows:
                    row |= {"prompt": prompt, "whisper_transcript": transcript or "."}
        return {"trials": [row for scene_rows in rows for row in scene_rows], "listeners": listeners}

    def _hearings(self, fitted: Listener, random: Random) -> list[tuple[Listener, float]]:
        """The listener whom the aid was fitted to, then other listeners and other volume settings."""
        hearings = [(fitted, 0.0)]
        for _ in range(self.trials_per_scene - 1):
            listener = fitted if random.random() < 0.25 else random_listener(self.listeners, random)
            # People turn the volume up by about half of any extra loss, and sometimes it is simply wrong.
            comfort_db = 0.5 * (listener.better_ear.average_db_hl - fitted.better_ear.average_db_hl)
            hearings.append((listener, comfort_db * (random.random() < 0.6) + random.normal(0, 8)))
        return hearings

    def _prompts(self, clips: Sequence[Clip], whisper: str) -> list[str]:
        """Each clip is transcribed once, however many scenes use it."""
        records = {clip: self.folder / "parts" / f"{digest(clip.path.name, clip.start)}.json" for clip in clips}
        new = [clip for clip, record in records.items() if not record.exists()]
        references = [Audio(clip.samples[None], RATE_HZ, str(clip.path)) for clip in new]
        for clip, prompt in zip(new, load_recogniser(whisper).hear_references(references), strict=True):
            write_json(records[clip], prompt)
        return [read_json(records[clip]) for clip in clips]
