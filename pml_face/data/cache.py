"""Tracks on disk, under the clip's content and everything else that shaped them."""

import hashlib
import json
import logging
import shutil
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from pml_face.faces import Track, TrackBatch
from pml_face.faces.runtime import networks_folder
from pml_face.storage import cache_folder, replacing, warn_of_cache

log = logging.getLogger(__name__)

#: Raise this with any change that gives other tracks or features for the same clip.
_EXTRACTION_VERSION = 1
_DIGEST_LENGTH = 32


@dataclass(frozen=True)
class CacheUsage:
    folder: str
    clips: int
    feature_bytes: int
    network_bytes: int


@dataclass(frozen=True)
class CacheEntry:
    """A zip file with one member for each batch of tracks, so both directions stream."""

    path: Path

    @classmethod
    def of(cls, digest: str, circumstances: object) -> "CacheEntry":
        described = json.dumps([_EXTRACTION_VERSION, circumstances], sort_keys=True)
        key = hashlib.sha256(described.encode()).hexdigest()[:24]
        return cls(_features_folder() / f"{digest[:_DIGEST_LENGTH]}-{key}.zip")

    def is_sound(self) -> bool:
        if archive := self._open():
            archive.close()
        return archive is not None

    def read(self) -> Iterator[TrackBatch] | None:
        """The batches, if they are all there. They stay readable if the cache is cleared."""

        def batches(archive: zipfile.ZipFile) -> Iterator[TrackBatch]:
            with archive:
                yield from (_unpack(archive.read(member)) for member in archive.namelist())

        return batches(archive) if (archive := self._open()) else None

    def record(self, batches: Iterable[TrackBatch]) -> Iterator[TrackBatch]:
        """Pass the batches on, and keep them if they run to their end and the cache allows."""
        source = iter(batches)
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self.path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                for batch in source:
                    yield batch
                    if batch.tracks:
                        archive.writestr(str(len(archive.infolist())), _pack(batch))
                if not batch.tracks:  # the last batch holds the clip's length and warnings
                    archive.writestr("end", _pack(batch))
                archive.comment = self._seal(len(archive.infolist()))
        except OSError as error:
            warn_of_cache(cache_folder(), error.strerror)
        yield from source

    def _open(self) -> zipfile.ZipFile | None:
        with ExitStack() as stack:
            try:
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                seal = self._seal(len(archive.namelist()))
                if archive.comment == seal and archive.testzip() is None:
                    stack.pop_all()
                    return archive
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                return None
            except Exception:  # zipfile raises many kinds for damage
                pass
        log.info("A damaged cache entry is being recomputed")
        with suppress(OSError):
            self.path.unlink()
        return None

    def _seal(self, members: int) -> bytes:
        return f"{self.path.stem} {members}".encode()


def usage() -> CacheUsage:
    """How much the cache holds."""
    features, networks = _files_in(_features_folder()), _files_in(networks_folder())
    return CacheUsage(
        folder=str(cache_folder()),
        clips=sum(file.suffix == ".zip" for file in features),
        feature_bytes=sum(file.stat().st_size for file in features),
        network_bytes=sum(file.stat().st_size for file in networks),
    )


def clear() -> CacheUsage:
    """Delete the features and exported networks, and nothing else. Returns what went."""
    before = usage()
    for folder in (_features_folder(), networks_folder()):
        if folder.exists():
            shutil.rmtree(folder)
    return before


def drop(digests: Iterable[str]) -> int:
    """Delete all that was extracted from clips with this content, under any settings."""
    unwanted = {digest[:_DIGEST_LENGTH] for digest in digests}
    files = _files_in(_features_folder())
    doomed = [file for file in files if file.name.lstrip(".")[:_DIGEST_LENGTH] in unwanted]
    try:
        for file in doomed:
            file.unlink(missing_ok=True)
    except OSError as error:
        log.warning("Their features stay in %s: %s", _features_folder(), error.strerror)
    return len(doomed)


def sweep() -> None:
    """Delete the half-written entries of runs that were killed over a day ago."""
    for scratch in _features_folder().glob(".*.part"):
        with suppress(OSError):
            if scratch.stat().st_mtime < time.time() - 24 * 3600:
                scratch.unlink()


def _features_folder() -> Path:
    return cache_folder() / "pml-features"


def _files_in(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*") if file.is_file()]


def _pack(batch: TrackBatch) -> bytes:
    scalars = [(track.end, track.confidence) for track in batch.tracks]
    header = json.dumps([batch.settled, batch.reached, batch.warnings, scalars])
    arrays: dict[str, np.ndarray] = {"header": np.frombuffer(header.encode(), np.uint8)}
    for index, track in enumerate(batch.tracks):
        arrays[f"{index}.times"] = track.times
        arrays[f"{index}.boxes"] = track.boxes
        arrays[f"{index}.features"] = track.features
        arrays[f"{index}.thumbnail"] = np.frombuffer(track.thumbnail, np.uint8)
    return safetensors.numpy.save(arrays)


def _unpack(packed: bytes) -> TrackBatch:
    arrays = safetensors.numpy.load(packed)
    settled, reached, warnings, scalars = json.loads(arrays["header"].tobytes())
    tracks = tuple(
        Track(
            times=arrays[f"{index}.times"],
            boxes=arrays[f"{index}.boxes"],
            end=end,
            features=arrays[f"{index}.features"],
            confidence=confidence,
            thumbnail=arrays[f"{index}.thumbnail"].tobytes(),
        )
        for index, (end, confidence) in enumerate(scalars)
    )
    return TrackBatch(tracks, settled, reached, tuple(warnings))
