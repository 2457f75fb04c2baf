"""The disk cache of observations, keyed by a clip's checksum and the extraction settings."""

import hashlib
import json
import logging
import math
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pml_face.arrays import Features
from pml_face.errors import UsageError
from pml_face.files.digests import digests_folder
from pml_face.files.storage import (
    cache_folder,
    cache_subfolder,
    remove_leftovers,
    replacing,
    warn_of_cache,
)
from pml_face.networks.runtime import networks_folder
from pml_face.tracking.observation import Observation, pack, unpack

log = logging.getLogger(__name__)

Loaded = TypeVar("Loaded")

#: Raise this with any change that gives other observations for the same clip.
_EXTRACTION_VERSION = 8
_DIGEST_LENGTH = 32


@dataclass(frozen=True)
class CacheLimits:
    """The cache's limits: the days for which unused entries are kept, and the total size."""

    days: float = 30
    gigabytes: float = 10

    @classmethod
    def in_use(cls) -> "CacheLimits":
        """Return the limits that `PML_FACE_CACHE_DAYS` and `PML_FACE_CACHE_GB` set."""
        return cls(
            _limit("PML_FACE_CACHE_DAYS", cls.days), _limit("PML_FACE_CACHE_GB", cls.gigabytes)
        )


@dataclass(frozen=True)
class CacheUsage:
    """The cache's folder, its number of clips, its size in bytes and its limits."""

    folder: str
    clips: int
    feature_bytes: int
    network_bytes: int
    limits: CacheLimits


@dataclass(frozen=True)
class CacheEntry:
    """One clip's cached observations, stored as a zip file of arrays for each segment."""

    stem: str

    @classmethod
    def of(cls, digest: str, key_parts: object) -> "CacheEntry":
        """Return the entry for a clip's checksum and all else that affects its observations."""
        described = json.dumps([_EXTRACTION_VERSION, key_parts], sort_keys=True)
        key = hashlib.sha256(described.encode()).hexdigest()[:24]
        return cls(f"{digest[:_DIGEST_LENGTH]}-{key}")

    def has(self, segment: int) -> bool:
        """Return whether a segment is cached."""
        return any(os.access(self._path(segment, last), os.R_OK) for last in (False, True))

    def is_whole(self) -> bool:
        """Return whether every segment up to the clip's end is cached."""
        first_gap = next(
            each for each in count() if not os.access(self._path(each, False), os.R_OK)
        )
        return self.has(first_gap)

    def load(self, segment: int) -> list[Observation] | None:
        """Return a segment's observations, or None if they are missing or damaged."""
        return _use(self._path(segment, True), unpack) or _use(self._path(segment, False), unpack)

    def store(self, segment: int, observations: Sequence[Observation]) -> bool:
        """Save a complete segment, and return whether it could be written."""
        is_last = bool(observations) and observations[-1].is_last
        return _store(self._path(segment, is_last), pack(observations))

    def load_views(self) -> Features | None:
        """Return the cached embeddings of the clip's augmented views, or None."""
        return _use(_features_folder() / f"{self.stem}.views", lambda arrays: arrays["views"])

    def store_views(self, views: Features) -> None:
        _store(_features_folder() / f"{self.stem}.views", {"views": views})

    def _path(self, segment: int, is_last: bool) -> Path:
        return _features_folder() / f"{self.stem}.{segment}{'.last' if is_last else ''}.zip"


def usage() -> CacheUsage:
    """Return how many clips and bytes the cache holds."""
    features, networks = _files_in(_features_folder()), _files_in(networks_folder())
    return CacheUsage(
        folder=str(cache_folder()),
        clips=len({file.name.partition(".")[0] for file in features if file.suffix == ".zip"}),
        feature_bytes=sum(file.stat().st_size for file in features),
        network_bytes=sum(file.stat().st_size for file in networks),
        limits=CacheLimits.in_use(),
    )


def clear() -> CacheUsage:
    """Delete the cached features, checksums and exported networks, and return the old usage.

    Nothing else is deleted, so downloaded weights stay.
    """
    before = usage()
    for folder in (_features_folder(), networks_folder(), digests_folder()):
        if folder.exists():
            shutil.rmtree(folder)
    return before


def drop(digests: Iterable[str] | None) -> bool:
    """Delete the entries of the clips with these checksums, and return whether that worked.

    `None` means all clips.
    """
    unwanted = None if digests is None else {digest[:_DIGEST_LENGTH] for digest in digests}
    try:
        for file in _files_in(_features_folder()):
            if unwanted is None or file.name.lstrip(".")[:_DIGEST_LENGTH] in unwanted:
                file.unlink(missing_ok=True)
    except OSError as error:
        log.warning("Their features stay in %s: %s", _features_folder(), error.strerror)
        return False
    return True


def digests_with(faces: Features, least_cosine: float) -> set[str]:
    """Return the checksums of cached clips with a face that matches one of these embeddings.

    A match has a cosine similarity of `least_cosine` or more. The checksums are truncated.
    """

    def has_one(arrays: Mapping[str, Any]) -> bool:
        rows = arrays["features"]
        return rows.shape[1:] == faces.shape[1:] and (rows @ faces.T).max() >= least_cosine

    entries = (file for file in _files_in(_features_folder()) if file.suffix == ".zip")
    return {file.name[:_DIGEST_LENGTH] for file in entries if _load(file, has_one)}


def sweep() -> None:
    """Delete the half-written entries of runs that were killed."""
    remove_leftovers(_features_folder())


def expire(limits: CacheLimits) -> None:
    """Delete entries past the age limit, and the least recently used beyond the size limit."""
    oldest, room = time.time() - limits.days * 86_400, limits.gigabytes * 1e9
    for folder in (_features_folder(), digests_folder()):
        for used, size, path in sorted(_last_uses(folder), reverse=True):
            if used < oldest or (room := room - size) < 0:
                with suppress(OSError):
                    Path(path).unlink()


def _last_uses(folder: Path) -> Iterator[tuple[float, int, str]]:
    """Yield each file's time, size and path, apart from those that are being written."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in (each for each in entries if not each.name.startswith(".")):
            with suppress(OSError):
                yield entry.stat().st_mtime, entry.stat().st_size, entry.path


def _limit(variable: str, default: float) -> float:
    with suppress(ValueError):
        if 0 <= (limit := float(os.environ.get(variable) or default)) < math.inf:
            return limit
    raise UsageError(f"{variable} must be a number from 0 up, not {os.environ[variable]!r}")


def _use(path: Path, read: Callable[[Mapping[str, Any]], Loaded]) -> Loaded | None:
    """Load an entry, and mark it as recently used."""
    with suppress(OSError):
        os.utime(path)
    return _load(path, read)


def _load(path: Path, read: Callable[[Mapping[str, Any]], Loaded]) -> Loaded | None:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return read(arrays)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    except Exception:  # damage fails zip's checksums, or surfaces in many other ways
        log.info("A damaged cache entry is being recomputed")
        with suppress(OSError):
            path.unlink()
        return None


def _store(path: Path, arrays: Mapping[str, Any]) -> bool:
    try:
        cache_subfolder(path.parent.name)
        with replacing(path, is_private=True) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)
    except OSError as error:
        warn_of_cache(cache_folder(), error.strerror)
        return False
    return True


def _features_folder() -> Path:
    return cache_folder() / "pml-features"


def _files_in(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*") if file.is_file()]
