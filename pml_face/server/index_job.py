"""The background job that indexes a folder, and the check of which folders may be indexed."""

import logging
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from starlette.exceptions import HTTPException

from pml_face.archive import Archive, Indexed
from pml_face.archive.index import PHOTOS_STEP, SPEECH_STEP, VIDEOS_STEP
from pml_face.errors import NotFoundError, UsageError
from pml_face.media import files
from pml_face.media.file_search import files_under, is_media
from pml_face.names import listing, printable
from pml_face.server.job import Cancelled, Job, Step
from pml_face.server.notices import plain
from pml_face.server.schemas import captured_warnings


@dataclass(frozen=True)
class Progress:
    """The status of the latest indexing job.

    `problems` has a line for each video that failed, or for what stopped the whole job.
    `skipped` says which files were passed over, and why.
    """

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
    skipped: tuple[str, ...] = ()


@dataclass(frozen=True)
class Folders:
    """The subfolders of a folder that may be added, and its parent.

    `parent` is None at a folder that was given at start-up.
    """

    parent: str | None
    folders: tuple[str, ...]


class IndexJob(Job[Progress]):
    """The background job that adds a folder within one of `roots` to an archive.

    If the server stops meanwhile, the finished videos are kept.
    """

    def __init__(self, archive: Archive, roots: Iterable[str | os.PathLike[str]]) -> None:
        super().__init__(Progress())
        self._archive, self._began = archive, 0.0
        self.roots = [Path(root).resolve() for root in roots]
        for root in self.roots:
            if not root.is_dir():
                raise UsageError(f"{root} is not a folder")

    def start(self, text: str, **options: Any) -> Progress:
        """Start indexing the folder at the path `text`, and return the job's first status.

        A relative path starts from the first root. `options` are those of `Archive.index`.
        """
        folder = self._checked(text)
        with self.while_idle():
            running = Progress("running", printable(str(folder)))
            return self._launch(running, partial(self._add, folder, options))

    def browse(self, text: str | None) -> Folders:
        """Return the allowed subfolders of the path `text`, or the roots if it is empty."""
        if not text:
            return Folders(None, tuple(map(str, self.roots)))
        folder = self._checked(text)
        inner = (each for each in files.visible(folder) if each.is_dir())
        allowed = tuple(str(each) for each in inner if self.allows(each.resolve()))
        return Folders(str(folder.parent) if self.allows(folder.parent) else None, allowed)

    def _checked(self, text: str) -> Path:
        """Return the resolved path of a typed folder, if it exists and is allowed."""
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
        """Return whether a resolved path is within one of the roots."""
        return any(map(real.is_relative_to, self.roots))

    def _add(self, folder: Path, options: dict[str, Any]) -> Progress:
        videos = files_under(folder, is_media)
        outside = [video for video in videos if not self.allows(video.resolve())]
        with captured_warnings(logging.INFO) as remarks, captured_warnings() as warnings:
            done = self._index([folder] if videos else [], options | {"besides": outside})
        skipped = [each for each in remarks if each.startswith("Passed over") or each in warnings]
        if done.missing:
            skipped += [f"Missing, and kept with their names: {listing(done.missing_videos)}"]
        problems = [f"{video}: it is a link out of the allowed folders" for video in outside]
        problems += (f"{path} has taken another's place" for path in done.replaced_videos)
        problems += map(str, done.failures) if videos else [f"{folder} holds no videos or photos"]
        return Progress(
            "done",
            self.status.folder,
            (),
            done.added,
            done.unchanged,
            tuple(map(printable, problems)),
            len(done.removed_videos),
            labels=done.labels,
            added_photos=done.added_photos,
            heard=done.heard,
            skipped=tuple(plain(printable(each)) for each in dict.fromkeys(skipped)),
        )

    def _index(self, places: list[Path], options: dict[str, Any]) -> Indexed:
        try:
            return self._archive.index(places, **options)
        except Cancelled:
            self._is_cancelled = False
            self._archive.index([])  # which groups and names what is finished
            raise

    def _busy_message(self) -> str:
        return f"{self.status.folder} is still being added; wait, or cancel it"

    def _on_progress(
        self, steps: tuple[Step, ...], title: str, done: float, total: float | None
    ) -> None:
        now, (*outer, step) = replace(self.status, steps=steps), steps
        if title in (VIDEOS_STEP, PHOTOS_STEP, SPEECH_STEP) and not outer:
            now = replace(now, videos=int(total or 0), finished=int(done))
            self._began = self._began if done else time.monotonic()
        if now.videos and (read := now.finished + bool(outer) * (step.share or 0)) > 0:
            pace = (time.monotonic() - self._began) / read
            now = replace(now, seconds_left=round(pace * max(now.videos - read, 0)))
        self.status = now

    def _on_step_end(self, steps: tuple[Step, ...]) -> None:
        self.status = replace(self.status, steps=steps)

    def _on_cancelled(self) -> None:
        self.status = replace(self.status, state="cancelled", seconds_left=None)

    def _on_failure(self, reason: str) -> None:
        self.status = replace(self.status, state="failed", problems=(reason,))
