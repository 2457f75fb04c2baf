"""Writing files so that a crash loses nothing, and knowing files by their content."""

import hashlib
import itertools
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Where features and exported networks are kept."""
    return Path(os.environ.get("PML_FACE_CACHE") or user_cache_path("pml-face")).expanduser()


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once the block has finished."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        if error.filename in (None, str(scratch), scratch):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove_leftovers(path: str | Path) -> None:
    """Delete the scratch copies of `path` that killed writers left. Hold its lock meanwhile."""
    target = Path(path).resolve()
    for scratch in target.parent.glob(".*.part"):
        if scratch.name.rsplit(".", 2)[0] == f".{target.name[:50]}":
            scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str, encoding: str = "utf-8") -> None:
    """Replace a text file as a whole."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding=encoding, errors="backslashreplace", newline="")


def file_digest(path: Path) -> str:
    """SHA-256 of a file, read again only if the file has been touched."""
    status = path.stat()
    return _digest(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=65_536)
def _digest(path: Path, *_signs_of_change: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def safe_name(text: str) -> str:
    """One file name, whatever the text: it cannot climb, hide or be too long for a disk."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", text) or "_"
    return name.encode(errors="replace")[:180].decode(errors="ignore")


def distinct_names(wanted: Iterable[str]) -> list[str]:
    """A safe file name for each text, numbered where any file system would see a clash."""
    names, taken = [], set[str]()
    for base in map(safe_name, wanted):
        numbered = (f"{base}-{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([base], numbered) if n.casefold() not in taken)
        taken.add(name.casefold())
        names.append(name)
    return names
