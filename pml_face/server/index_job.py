"""Indexing a folder in the background, if it is one that may be added."""

import logging
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from starlette.exceptions import HTTPException

from pml_face import progress
from pml_face.archive import Archive, Indexed
from pml_face.archive.index import PHOTOS_STEP, SPEECH_STEP, VIDEOS_STEP
from pml_face.errors import DataError, NotFoundError, PmlFaceError, UsageError
from pml_face.media import files
from pml_face.media.file_search import files_under, is_media
from pml_face.names import printable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """`share` is from 0 to 1, or None if the whole is not known."""

    title: str
    share: float | None


@dataclass(frozen=True)
class Progress:
    """`problems` has a line for each video that failed, or for what stopped the whole job."""

    state: Literal["idle", "running", "done", "cancelled", "failed"] = "idle"
    folder: str | None = None
    steps: tuple[Step, ...] = ()
    added: int = 0
    unchanged: int = 0
    problems: tuple[str, ...] = ()
    pruned: int = 0
    #: Of the videos, photos or minutes of speech: how many in all, and how many are done.
    videos: int = 0
    finished: int = 0
    seconds_left: float | None = None
    #: How many faces were named from XMP.
    labels: int = 0
    added_photos: int = 0
    #: How many videos were listened to.
    heard: int = 0


@dataclass(frozen=True)
class Folders:
    """`parent` is None at a folder that was given at start-up."""

    parent: str | None
    folders: tuple[str, ...]


class _Cancelled(BaseException):
    """Like an interrupt, it is no fault of the video that is being read."""


class IndexJob:
    """Runs one job at a time. If the server stops meanwhile, the finished videos are kept."""

    def __init__(self, archive: Archive, roots: Iterable[str | os.PathLike[str]]) -> None:
        self._archive, self._starting = archive, threading.Lock()
        self.roots = [Path(root).resolve() for root in roots]
        self.progress, self._is_cancelled, self._began = Progress(), False, 0.0
        for root in self.roots:
            if not root.is_dir():
                raise UsageError(f"{root} is not a folder")

    def start(self, text: str, **options: Any) -> Progress:
        """A relative path starts from the first root."""
        folder = self._checked(text)
        with self.while_idle():
            self.progress = started = Progress("running", printable(str(folder)))
            self._is_cancelled = False
        job = partial(self._add, folder, options)
        threading.Thread(target=job, name="indexing", daemon=True).start()
        return started

    @contextmanager
    def while_idle(self) -> Iterator[None]:
        """Refuse if a job is running, and let none start during the block."""
        with self._starting:
            if self.progress.state == "running":
                raise DataError(f"{self.progress.folder} is still being added; wait, or cancel it")
            yield

    def cancel(self) -> Progress:
        self._is_cancelled = True
        return self.progress

    def browse(self, text: str | None) -> Folders:
        if not text:
            return Folders(None, tuple(map(str, self.roots)))
        folder = self._checked(text)
        inner = (each for each in files.visible(folder) if each.is_dir())
        allowed = tuple(str(each) for each in inner if self.allows(each.resolve()))
        return Folders(str(folder.parent) if self.allows(folder.parent) else None, allowed)

    def _checked(self, text: str) -> Path:
        if not (text := text.strip().strip('"').strip()):
            raise UsageError("choose a folder")
        try:
            folder = Path(*self.roots[:1], Path(text).expanduser()).resolve()
        except (ValueError, OSError, RuntimeError) as error:
            raise UsageError("that is not a folder's path") from error
        if not self.allows(folder):
            raise HTTPException(403, "only folders within those given with --folder can be added")
        if not os.path.isdir(folder):  # noqa: PTH112, as Path raises on a name that is too long
            raise NotFoundError(f"{folder}: no such folder")
        return folder

    def allows(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self.roots))

    def _add(self, folder: Path, options: dict[str, Any]) -> None:
        try:
            with progress.shown_by(self._step):
                videos = files_under(folder, is_media)
                outside = [video for video in videos if not self.allows(video.resolve())]
                places = [folder] if videos else []
                done = self._index(places, options | {"besides": outside})
        except _Cancelled:
            self.progress = replace(self.progress, state="cancelled", seconds_left=None)
            return
        except Exception as error:  # nobody else would hear of it
            log.debug("Indexing failed", exc_info=True)
            reason = str(error) if isinstance(error, PmlFaceError | OSError) else repr(error)
            self.progress = replace(self.progress, state="failed", problems=(printable(reason),))
            return
        problems = [f"{video}: it is a link out of the allowed folders" for video in outside]
        problems += (f"{path} has taken another's place" for path in done.replaced_videos)
        problems += map(str, done.failures) if videos else [f"{folder} holds no videos or photos"]
        self.progress = Progress(
            "done",
            self.progress.folder,
            (),
            done.added,
            done.unchanged,
            tuple(map(printable, problems)),
            len(done.removed_videos),
            labels=done.labels,
            added_photos=done.added_photos,
            heard=done.heard,
        )

    def _index(self, places: list[Path], options: dict[str, Any]) -> Indexed:
        try:
            return self._archive.index(places, **options)
        except _Cancelled:
            self._is_cancelled = False
            self._archive.index([])  # which groups and names what is finished
            raise

    @contextmanager
    def _step(self, title: str, total: float | None) -> Iterator[progress.Update]:
        outer = self.progress.steps

        def update(done: float) -> None:
            if self._is_cancelled:
                raise _Cancelled
            step = Step(printable(Path(title).name), min(done / total, 1) if total else None)
            now = replace(self.progress, steps=(*outer, step))
            if title in (VIDEOS_STEP, PHOTOS_STEP, SPEECH_STEP) and not outer:
                now = replace(now, videos=int(total or 0), finished=int(done))
                self._began = self._began if done else time.monotonic()
            if now.videos and (read := now.finished + bool(outer) * (step.share or 0)) > 0:
                pace = (time.monotonic() - self._began) / read
                now = replace(now, seconds_left=round(pace * max(now.videos - read, 0)))
            self.progress = now

        update(0)
        try:
            yield update
        finally:
            self.progress = replace(self.progress, steps=outer)
