"""Indexing a folder in the background, if it is one that may be added."""

import glob
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from starlette.exceptions import HTTPException

from pml_face import progress
from pml_face.archive import Archive
from pml_face.errors import DataError, NotFoundError, PmlFaceError, UsageError
from pml_face.media.footage import videos_under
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

    state: Literal["idle", "running", "done", "failed"] = "idle"
    folder: str | None = None
    steps: tuple[Step, ...] = ()
    added: int = 0
    unchanged: int = 0
    problems: tuple[str, ...] = ()
    pruned: int = 0


class FolderAdder:
    """Runs one job at a time. If the server stops meanwhile, the finished videos are kept."""

    def __init__(self, archive: Archive, roots: Iterable[str | os.PathLike[str]]) -> None:
        self._archive, self._starting = archive, threading.Lock()
        self.roots = [Path(root).resolve() for root in roots]
        self.progress = Progress()
        for root in self.roots:
            if not root.is_dir():
                raise UsageError(f"{root} is not a folder")

    def start(self, text: str, exclude: Sequence[str], prune: bool) -> Progress:
        """A relative path starts from the first root."""
        folder = self._checked(text)
        with self._starting:
            if self.progress.state == "running":
                raise DataError(f"{self.progress.folder} is still being added; wait for it")
            self.progress = started = Progress("running", printable(str(folder)))
        job = partial(self._add, folder, exclude, prune)
        threading.Thread(target=job, name="indexing", daemon=True).start()
        return started

    def _checked(self, text: str) -> Path:
        try:
            folder = Path(*self.roots[:1], Path(text.strip().strip('"')).expanduser()).resolve()
        except (ValueError, OSError, RuntimeError) as error:
            raise UsageError("that is not a folder's path") from error
        if not self.allows(folder):
            raise HTTPException(403, "only folders within those given with --folder can be added")
        if not os.path.isdir(folder):  # noqa: PTH112, as Path raises on a name that is too long
            raise NotFoundError(f"{folder}: no such folder")
        return folder

    def allows(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self.roots))

    def _add(self, folder: Path, exclude: Sequence[str], prune: bool) -> None:
        try:
            with progress.shown_by(self._step):
                videos = videos_under(folder)
                outside = [video for video in videos if not self.allows(video.resolve())]
                # An empty folder would be taken for a clip of frames.
                places = [folder] if videos else []
                patterns = [*exclude, *(glob.escape(video.as_posix()) for video in outside)]
                done = self._archive.index(places, exclude=patterns, prune=prune)
        except Exception as error:  # nobody else would hear of it
            log.debug("Indexing failed", exc_info=True)
            reason = str(error) if isinstance(error, PmlFaceError | OSError) else repr(error)
            self.progress = replace(self.progress, state="failed", problems=(printable(reason),))
            return
        problems = [f"{video}: it is a link out of the allowed folders" for video in outside]
        problems += (f"{path} has taken another video's place" for path in done.replaced_videos)
        problems += map(str, done.failures) if videos else [f"{folder} holds no videos"]
        self.progress = Progress(
            "done",
            self.progress.folder,
            (),
            done.added,
            done.unchanged,
            tuple(map(printable, problems)),
            len(done.removed_videos),
        )

    @contextmanager
    def _step(self, title: str, total: float | None) -> Iterator[progress.Update]:
        outer = self.progress.steps

        def update(done: float) -> None:
            step = Step(printable(Path(title).name), min(done / total, 1) if total else None)
            self.progress = replace(self.progress, steps=(*outer, step))

        update(0)
        try:
            yield update
        finally:
            self.progress = replace(self.progress, steps=outer)
