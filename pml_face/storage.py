"""Writing files so that a crash loses nothing, under names that every system takes."""

import itertools
import logging
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path

log = logging.getLogger(__name__)

# Windows refuses to replace a file while another process has it open. These add up to 10 s.
_PAUSES_FOR_READERS = [0.05] * 20 + [0.5] * 18
_WINDOWS_DEVICE = re.compile(
    r"(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))"
)


def cache_folder() -> Path:
    """Where features, exported networks and downloaded weights are kept."""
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
        _move(scratch, target)
    except OSError as error:
        if error.errno and error.filename in (None, "<none>", str(scratch), scratch):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):  # it has its new name, or could not be made
            scratch.unlink()


def _move(scratch: Path, target: Path) -> None:
    for pause in _PAUSES_FOR_READERS if target.exists() else ():
        with suppress(PermissionError):
            scratch.replace(target)
            return
        time.sleep(pause)
    scratch.replace(target)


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


@lru_cache
def warn_of_cache(folder: Path, reason: str | None) -> None:
    """Say, once for each cause, that a run goes on without saving its work."""
    log.warning("The cache in %s cannot be written (%s); going on without it", folder, reason)


def safe_name(text: str) -> str:
    """One file name, whatever the text: it cannot climb, hide, be a device or be too long."""
    name = text.encode(errors="replace")[:180].decode(errors="ignore")
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", name) or "_"
    return _WINDOWS_DEVICE.sub(r"\1_", name)


def distinct_names(wanted: Iterable[str]) -> list[str]:
    """A safe file name for each text, numbered where any file system would see a clash."""
    names, taken = [], set[str]()
    for base in map(safe_name, wanted):
        numbered = (f"{base}-{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([base], numbered) if n.casefold() not in taken)
        taken.add(name.casefold())
        names.append(name)
    return names
