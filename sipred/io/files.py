"""Where files live, and writing them so that none is ever seen half done."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import filelock
import platformdirs

from sipred.core.errors import SipredError

PathLike = str | os.PathLike[str]


def bundled(folder: str) -> Path:
    """``checkpoints`` or ``recipes``: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("recipes").glob("*/*.toml"))}


def cache_folder() -> Path:
    return Path(os.environ.get("SIPRED_CACHE") or platformdirs.user_cache_dir("sipred"))


def existing_file(path: PathLike) -> Path:
    if not Path(path).is_file():
        raise SipredError(f"{path} is a folder; give a file." if Path(path).is_dir() else f"{path} does not exist.")
    return Path(path)


def check_output(path: PathLike, *, overwrite: bool, inputs: Iterable[Any] = ()) -> Path:
    """Refuse, before the work starts, an output that would destroy an input or an earlier result."""
    path = Path(path)
    if path.exists():
        if any(isinstance(source, str | Path) and Path(source).exists() and path.samefile(source) for source in inputs):
            raise SipredError(f"{path} is also an input; choose another name for the output.")
        if not overwrite:
            raise SipredError(f"{path} exists already; choose another name, or pass --overwrite.")
    return path


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Give a temporary name for a file or a new folder, and rename it to ``path`` once it is whole."""
    path = Path(path)
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise SipredError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        elif temporary.exists():
            temporary.unlink()


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keep a second run from writing ``path`` meanwhile. The lock dies with its process."""
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise SipredError(f"Another run is writing {path}; wait for it, or choose another output.") from None
    except OSError as error:
        raise SipredError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def read_text(path: PathLike) -> str:
    try:
        return existing_file(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SipredError(f"{path} is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8').") from None


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SipredError(f"{path} is not valid JSON: {error}.") from error


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: PathLike, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, default=str) + "\n")


def digest(*parts: Any) -> str:
    """A short, stable hash of values that have a stable ``repr``."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def file_digest(path: PathLike) -> str:
    with existing_file(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def remembered_file_digest(path: Path) -> str:
    """``file_digest``, read only once while the file's size and times stay as they are."""
    status = existing_file(path).stat()
    return _remembered(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=2**17)
def _remembered(path: Path, stamp: tuple[int, ...]) -> str:
    return file_digest(path)
