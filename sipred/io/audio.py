"""Audio files, through libsndfile."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from sipred.core.errors import SipredError, concerning
from sipred.core.sound import Sound, check_shape
from sipred.io.files import PathLike, atomic, existing_file

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
_SUBTYPES = {".wav": "FLOAT", ".flac": "PCM_24", ".ogg": "VORBIS", ".mp3": "MPEG_LAYER_III"}
_WHOLE = 0.98  # An MP3 file's header may only estimate its length.
_STREAMED_BYTES = 0x7FFF0000  # Programs that write to a pipe declare a size at least this large.


@contextmanager
def _opened(path: PathLike) -> Iterator[soundfile.SoundFile]:
    existing_file(path)
    with concerning(path):
        try:
            with soundfile.SoundFile(path) as file:
                # libsndfile reads a cut-off file without complaint, and says so only in its log.
                cut = re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
                if cut and int(cut[2]) + 1 < int(cut[1]) < _STREAMED_BYTES:
                    raise SipredError(f"the file is truncated: it holds {cut[2]} of its {cut[1]} bytes of audio.")
                if "lacks an end-of-stream" in file.extra_info or file.frames > 2**62:
                    raise SipredError("the file is truncated: its stream has no end.")
                check_shape(file.channels, file.frames, file.samplerate)
                yield file
        except (soundfile.SoundFileError, TypeError) as error:
            cause = str(getattr(error, "error_string", error)).rstrip(".")
            raise SipredError(f"not a whole WAV, FLAC, OGG or MP3 file ({cause}).") from error


def duration_s(path: PathLike) -> float:
    """Check a file's header, without reading its samples."""
    with _opened(path) as file:
        return file.frames / file.samplerate


def read(path: PathLike, *, full_scale_db_spl: float | None = None, level_db_spl: float | None = None) -> Sound:
    """Read a WAV, FLAC, OGG or MP3 file. The options are those of ``Sound.from_array``."""
    with _opened(path) as file:
        samples, rate_hz = file.read(dtype="float32", always_2d=True).T, file.samplerate
        if samples.shape[1] < _WHOLE * file.frames:
            raise SipredError(f"the file is truncated: it holds {samples.shape[1]} of its {file.frames} samples.")
    return Sound.from_array(
        samples, rate_hz=rate_hz, full_scale_db_spl=full_scale_db_spl, level_db_spl=level_db_spl, name=str(path)
    )


def read_reference(path: PathLike, full_scale_db_spl: float | None, level_db_spl: float | None) -> Sound:
    """A reference shares its signal's convention, unless it is given a level of its own."""
    return read(path, full_scale_db_spl=full_scale_db_spl if level_db_spl is None else None, level_db_spl=level_db_spl)


def as_sound(source: Sound | PathLike) -> Sound:
    """A sound, or a file read under the default level convention."""
    if not isinstance(source, Sound | str | Path):
        raise SipredError(
            f"Give a file or a Sound, not {type(source).__name__}; Sound.from_array makes one of samples."
        )
    return source if isinstance(source, Sound) else read(source)


def check_audio_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUBTYPES:
        raise SipredError(f"{path}: the name must end in one of {', '.join(AUDIO_SUFFIXES)}.")
    return suffix


def write(path: PathLike, sound: Sound) -> None:
    """Write a sound in its own level convention. WAV is 32-bit float; a format that would clip is refused."""
    suffix, samples = check_audio_suffix(path), sound.to_array()
    peak = float(np.abs(samples).max())
    if suffix != ".wav" and peak > 1:
        raise SipredError(f"{path} would clip by {20 * math.log10(peak):.1f} dB; write a .wav file, which cannot.")
    with atomic(path) as temporary:
        try:
            with soundfile.SoundFile(temporary, "w", sound.rate_hz, len(samples), _SUBTYPES[suffix]) as file:
                for start in range(0, samples.shape[1], 2**16):  # The Vorbis encoder crashes on large writes.
                    file.write(samples[:, start : start + 2**16].T)
        except soundfile.SoundFileError as error:
            raise SipredError(f"Cannot write {path}: {getattr(error, 'error_string', error)}") from error


def audio_files(folder: PathLike) -> list[Path]:
    """Every audio file in a folder or below it, in a fixed order."""
    found = sorted(p for p in Path(folder).rglob("[!.]*") if p.suffix.lower() in AUDIO_SUFFIXES and p.is_file())
    if not found:
        raise SipredError(f"{folder} is not a folder with audio files ({', '.join(AUDIO_SUFFIXES)}) in it.")
    return found
