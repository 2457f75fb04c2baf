"""Redacting one of an archive's files in the background, and giving out the copy."""

import logging
import secrets
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse, Response
from pydantic import Field

from pml_face import progress
from pml_face.archive import Archive
from pml_face.errors import DataError, NotFoundError, PmlFaceError
from pml_face.names import printable
from pml_face.redaction import Added, Doubt, Visible, redact
from pml_face.redaction.styles import Style
from pml_face.server.downloads import gives
from pml_face.server.media_api import VideoId
from pml_face.server.schemas import Fraction, Name, StrictRequest

log = logging.getLogger(__name__)

Seconds = Annotated[float, Field(ge=0, le=10**7)]


class Box(StrictRequest):
    box: tuple[Fraction, Fraction, Fraction, Fraction]
    start: Seconds = 0
    end: Seconds = 10**7


class RedactionRequest(StrictRequest):
    keep: Annotated[tuple[Name, ...], Field(max_length=1000)] = ()
    hide: Annotated[tuple[Name, ...], Field(max_length=1000)] = ()
    style: Style = "fill"
    mute: bool = False
    add: Annotated[tuple[Box, ...], Field(max_length=10_000)] = ()


@dataclass(frozen=True)
class Redaction:
    """The last job. While it runs, it is at `step`, of which a `share` from 0 to 1 is done."""

    #: A copy is `stale`, and is deleted, once the archive has changed.
    state: Literal["idle", "running", "done", "stale", "failed"] = "idle"
    id: str | None = None
    video: str | None = None
    asked: RedactionRequest | None = None
    step: str = ""
    share: float | None = None
    problem: str | None = None
    visible: tuple[Visible, ...] = ()
    doubts: tuple[Doubt, ...] = ()


class _Cancelled(BaseException):
    """Like an interrupt, it is no fault of the file."""


class RedactionJob:
    """Runs one job at a time, and keeps its copy in a private folder until the next."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._starting = archive, threading.Lock()
        self._folder: TemporaryDirectory[str] | None = None
        self._is_cancelled, self.job = False, Redaction()
        self._revision: object = None

    def start(self, video: str, asked: RedactionRequest) -> Redaction:
        source = Path(self._archive.clip_of(video).name)
        added = [Added(source, each.box, each.start, each.end) for each in asked.add]
        with self._starting:
            if self.job.state == "running":
                raise DataError("another copy is still being made; wait for it, or cancel it")
            self._discard()
            self._folder, self._is_cancelled = TemporaryDirectory(prefix="pml-face-"), False
            self._revision = self._archives_revision()
            self.job = started = Redaction(
                "running", secrets.token_hex(8), self._archive.video(video).id, asked
            )
        threading.Thread(target=self._run, args=(source, asked, added), daemon=True).start()
        return started

    def cancel(self) -> Redaction:
        with self._starting:
            self._is_cancelled = True
            if self.job.state != "running":
                self._discard()
        return self.job

    def current(self) -> Redaction:
        with self._starting:
            if self.job.state == "done" and self._revision != self._archives_revision():
                job = replace(self.job, state="stale", visible=(), doubts=())
                self._discard()
                self.job = job
        return self.job

    def copy_of(self, job: str) -> Path:
        if not (self.current().state == "done" and self.job.id == job and self._folder):
            raise NotFoundError("that copy is gone or out of date; make a new preview")
        return next(Path(self._folder.name).glob("*-redacted.*"))

    def close(self) -> None:
        self._is_cancelled = True
        self._discard()

    def _archives_revision(self) -> object:
        with self._archive.browsing() as view:
            return view.revision()

    def _discard(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder, self.job = None, Redaction()

    def _run(self, source: Path, asked: RedactionRequest, added: list[Added]) -> None:
        assert self._folder
        try:
            suffix = ".jpg" if self._archive.video(self.job.video or "").is_photo else ".mp4"
            with progress.shown_by(self._step):
                (done,) = redact(
                    source,
                    Path(self._folder.name, f"copy-redacted{suffix}"),
                    people=self._archive.recognizer(),
                    add=added,
                    **asked.model_dump(exclude={"add"}),
                )
            if done.error:
                raise DataError(f"{source}: {done.error}")
            self.job = replace(self.job, state="done", visible=done.visible, doubts=done.doubts)
        except _Cancelled:
            self._discard()
        except Exception as error:  # nobody else would hear of it
            log.debug("Redaction failed", exc_info=True)
            reason = str(error) if isinstance(error, PmlFaceError | OSError) else repr(error)
            self.job = replace(self.job, state="failed", problem=printable(reason))

    @contextmanager
    def _step(self, title: str, total: float | None) -> Iterator[progress.Update]:
        def update(done: float) -> None:
            if self._is_cancelled:
                raise _Cancelled
            share = min(done / total, 1) if total else None
            self.job = replace(self.job, step=printable(Path(title).name), share=share)

        update(0)
        yield update


def redaction_routes(archive: Archive) -> APIRouter:
    @asynccontextmanager
    async def tidying_up(_: object) -> AsyncIterator[None]:
        yield
        redactor.close()

    routes, redactor = APIRouter(lifespan=tidying_up), RedactionJob(archive)

    @routes.post("/videos/{video}/redaction", status_code=202)
    def start(video: VideoId, asked: RedactionRequest) -> Redaction:
        """Start to make a copy with the faces covered. It takes the last copy's place."""
        return redactor.start(video, asked)

    @routes.get("/redaction")
    def job() -> Redaction:
        """How far that has come."""
        return redactor.current()

    @routes.post("/redaction/cancel")
    def cancel() -> Redaction:
        """Stop it, or delete its copy."""
        return redactor.cancel()

    @routes.get("/redaction/{job}", **gives("video/mp4", "image/jpeg"))
    def copy(job: str) -> Response:
        """The finished copy of the job with this id. It takes Range requests."""
        return FileResponse(redactor.copy_of(job))

    return routes
