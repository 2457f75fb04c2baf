"""File checksums, cached so that an unchanged file is not read again."""

import hashlib
import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pml_face.files.storage import cache_folder, cache_subfolder

_SECOND = 10**9  # in nanoseconds, as file times are


def digests_folder() -> Path:
    return cache_folder() / "pml-digests"


def file_digest(path: Path, remember: bool = True) -> str:
    """Return a file's SHA-256. With `remember`, it is cached on disk for later runs too."""
    stat_key = signs_of_change(path)
    return _read(path) if stat_key is None else _cached_digest(path.absolute(), stat_key, remember)


def signs_of_change(path: Path) -> tuple[int, int, int, int] | None:
    """Return a file's size, mtime, ctime and inode, by which a later change can be detected.

    Returns None if the file was written too recently for them to be reliable.
    """
    status = path.stat()
    stat_key = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    # A second write within one tick of the disk's clock would leave all four as they are.
    tick = 2 * _SECOND if status.st_ctime_ns % (_SECOND // 100) == 0 else _SECOND // 50
    is_fresh = abs(time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns)) < tick
    return None if is_fresh else stat_key


@lru_cache(maxsize=65_536)
def _cached_digest(path: Path, stat_key: tuple[int, ...], remember: bool) -> str:
    if not remember:
        return _read(path)
    note = digests_folder() / hashlib.sha256(bytes(path)).hexdigest()[:32]
    with suppress(OSError, ValueError):
        if noted := re.fullmatch(rf"{re.escape(str(stat_key))} (\w{{64}})", note.read_text()):
            return noted[1]
    digest = _read(path)
    with suppress(OSError):  # without the note, the next run only takes longer
        cache_subfolder(note.parent.name)
        note.touch(0o600)
        note.write_text(f"{stat_key} {digest}")
    return digest


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
