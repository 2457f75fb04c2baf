"""Atomic file writes, the cache's folder, and file names that are valid on every system."""

import itertools
import logging
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

log = logging.getLogger(__name__)

# Windows refuses to replace a file while another process has it open. These add up to 10 s.
_PAUSES_FOR_READERS = [0.05] * 20 + [0.5] * 18
_SCRATCH = re.compile(r"(?s)\..*\.[0-9a-f]{8}\.part(-lock|-journal|-wal|-shm)?")
_SQLITE_SIDE_FILES = ("-journal", "-wal", "-shm")
_WINDOWS_DEVICE = re.compile(
    r"(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))"
)


def cache_folder() -> Path:
    """Return the folder that caches features, exported networks and downloaded weights."""
    return Path(os.environ.get("PML_FACE_CACHE") or user_cache_path("pml-face")).expanduser()


def cache_subfolder(name: str) -> Path:
    """Return a subfolder of the cache, creating it with access for this user only."""
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := cache_folder() / name).mkdir(mode=0o700, exist_ok=True)
    return folder


@contextmanager
def scratch_beside(path: Path, is_private: bool = False) -> Iterator[Path]:
    """Yield a hidden, empty temporary file next to `path`, and delete it afterwards.

    If the process is killed, `remove_leftovers` deletes it later.
    """
    scratch = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.part")
    with ExitStack() as stack:
        stack.callback(_delete, _lock_of(scratch))
        with suppress(OSError, NotImplementedError):  # making the scratch file will say why
            stack.enter_context(FileLock(_lock_of(scratch), mode=0o600))
        stack.callback(_delete_scratch, scratch)
        try:
            scratch.touch(0o600 if is_private else 0o666, exist_ok=False)
            yield scratch
        except OSError as error:
            if error.errno and error.filename in (None, "<none>", str(scratch), scratch):
                raise OSError(error.errno, error.strerror, str(path)) from error
            raise


@contextmanager
def replacing(path: str | Path, is_private: bool = False) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` if the block succeeds.

    A new file that `is_private` can be read by its owner alone. An old one keeps its permissions.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_beside(target, is_private) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        _move(scratch, target)


def _move(scratch: Path, target: Path) -> None:
    for pause in _PAUSES_FOR_READERS if target.exists() else ():
        with suppress(PermissionError):
            scratch.replace(target)
            return
        time.sleep(pause)
    scratch.replace(target)


def remove_leftovers(folder: Path) -> None:
    """Delete the temporary files of killed writers. A live writer holds its file's lock."""
    found = (each for each in folder.glob(".*.part*") if _SCRATCH.fullmatch(each.name))
    for scratch in {each.with_suffix(".part") for each in found}:
        with suppress(Timeout, OSError, NotImplementedError):
            with FileLock(_lock_of(scratch), timeout=0):
                _delete_scratch(scratch)
            _delete(_lock_of(scratch))


def _lock_of(scratch: Path) -> Path:
    return scratch.with_suffix(".part-lock")


def _delete_scratch(scratch: Path) -> None:
    for ending in ("", *_SQLITE_SIDE_FILES):
        _delete(scratch.with_name(scratch.name + ending))


def _delete(path: Path) -> None:
    with suppress(OSError):  # it has its new name, or could not be made
        path.unlink()


@lru_cache
def warn_of_cache(folder: Path, reason: str | None) -> None:
    """Warn, once for each cause, that the cache cannot be written."""
    log.warning("The cache in %s cannot be written (%s); going on without it", folder, reason)


def safe_name(text: str) -> str:
    """Turn any text into one valid file name.

    The result cannot leave its folder, be hidden, name a Windows device or be too long.
    """
    name = text.encode(errors="replace")[:180].decode(errors="ignore")
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", name) or "_"
    return _WINDOWS_DEVICE.sub(r"\1_", name)


def distinct_names(wanted: Iterable[str]) -> list[str]:
    """Return a safe file name for each text, numbered where any file system would see a clash."""
    names, taken = [], set[str]()
    for base in map(safe_name, wanted):
        numbered = (f"{base}-{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([base], numbered) if n.casefold() not in taken)
        taken.add(name.casefold())
        names.append(name)
    return names
