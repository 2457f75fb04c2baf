"""The routes that redact one of an archive's files in the background, and serve the copy."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse, Response
from pydantic import Field

from pml_face.archive import Archive
from pml_face.errors import DataError, NotFoundError
from pml_face.redaction import Added, Doubt, Visible, redact
from pml_face.redaction.covers import Style
from pml_face.server.downloads import openapi_file
from pml_face.server.job import Job, Step
from pml_face.server.media_api import VideoId
from pml_face.server.schemas import Fraction, Name, StrictRequest

Seconds = Annotated[float, Field(ge=0, le=10**7)]


class Box(StrictRequest):
    """An extra box to cover, in fractions of the frame, from `start` to `end` in seconds."""

    box: tuple[Fraction, Fraction, Fraction, Fraction]
    start: Seconds = 0
    end: Seconds = 10**7


class RedactionRequest(StrictRequest):
    """The options of a redaction: whom to keep or hide, how, and any extra boxes."""

    keep: Annotated[tuple[Name, ...], Field(max_length=1000)] = ()
    hide: Annotated[tuple[Name, ...], Field(max_length=1000)] = ()
    style: Style = "fill"
    mute: bool = False
    add: Annotated[tuple[Box, ...], Field(max_length=10_000)] = ()


@dataclass(frozen=True)
class Redaction:
    """The status of the latest redaction job.

    While it runs, it is at `step`, of which a `share` from 0 to 1 is done.
    """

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


class RedactionJob(Job[Redaction]):
    """The background job that redacts a file, and keeps the copy in a private temporary folder.

    The copy is deleted when the next job starts.
    """

    def __init__(self, archive: Archive) -> None:
        super().__init__(Redaction())
        self._archive = archive
        self._folder: TemporaryDirectory[str] | None = None
        self._revision: object = None

    def start(self, video: str, asked: RedactionRequest) -> Redaction:
        """Delete the previous copy, start redacting this video, and return the job's status."""
        source = Path(self._archive.clip_of(video).name)
        added = [Added(source, each.box, each.start, each.end) for each in asked.add]
        with self.while_idle():
            self._discard()
            self._folder = TemporaryDirectory(prefix="pml-face-")
            self._revision = self._archives_revision()
            running = Redaction(
                "running", secrets.token_hex(8), self._archive.video(video).id, asked
            )
            return self._launch(running, partial(self._redact, source, asked, added))

    def cancel(self) -> Redaction:
        """Ask the running job to stop, or delete the finished copy, and return the status."""
        with self._lock:
            super().cancel()
            if not self.is_running:
                self._discard()
        return self.status

    def current(self) -> Redaction:
        """Return the status, after deleting the copy if the archive has changed since."""
        with self._lock:
            if self.status.state == "done" and self._revision != self._archives_revision():
                job = replace(self.status, state="stale", visible=(), doubts=())
                self._discard()
                self.status = job
        return self.status

    def copy_of(self, job: str) -> Path:
        """Return the path of the finished copy of the job with this id, if it is still current."""
        if not (self.current().state == "done" and self.status.id == job and self._folder):
            raise NotFoundError("that copy is gone or out of date; make a new preview")
        return next(Path(self._folder.name).glob("*-redacted.*"))

    def close(self) -> None:
        """Stop any running job and delete its files, as the server shuts down."""
        super().cancel()
        self._discard()

    def _archives_revision(self) -> object:
        with self._archive.browsing() as view:
            return view.revision()

    def _discard(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder, self.status = None, Redaction()

    def _redact(self, source: Path, asked: RedactionRequest, added: list[Added]) -> Redaction:
        assert self._folder
        suffix = ".jpg" if self._archive.video(self.status.video or "").is_photo else ".mp4"
        (done,) = redact(
            source,
            Path(self._folder.name, f"copy-redacted{suffix}"),
            people=self._archive.recognizer(),
            add=added,
            **asked.model_dump(exclude={"add"}),
        )
        if done.error:
            raise DataError(f"{source}: {done.error}")
        return replace(self.status, state="done", visible=done.visible, doubts=done.doubts)

    def _busy_message(self) -> str:
        return "another copy is still being made; wait for it, or cancel it"

    def _on_progress(
        self, steps: tuple[Step, ...], title: str, done: float, total: float | None
    ) -> None:
        self.status = replace(self.status, step=steps[-1].title, share=steps[-1].share)

    def _on_cancelled(self) -> None:
        self._discard()

    def _on_failure(self, reason: str) -> None:
        self.status = replace(self.status, state="failed", problem=reason)


def redaction_routes(archive: Archive) -> APIRouter:
    """Return the routes that start, poll and cancel a redaction, and serve its copy."""

    @asynccontextmanager
    async def clean_up_at_exit(_: object) -> AsyncIterator[None]:
        yield
        redactor.close()

    routes, redactor = APIRouter(lifespan=clean_up_at_exit), RedactionJob(archive)

    @routes.post("/videos/{video}/redaction", status_code=202)
    def start(video: VideoId, asked: RedactionRequest) -> Redaction:
        """Start making a copy of a video or a photo with the faces covered.

        It replaces the previous copy.
        """
        return redactor.start(video, asked)

    @routes.get("/redaction")
    def job() -> Redaction:
        """Return the status of the latest redaction job."""
        return redactor.current()

    @routes.post("/redaction/cancel")
    def cancel() -> Redaction:
        """Cancel the running redaction job, or delete its finished copy."""
        return redactor.cancel()

    @routes.get("/redaction/{job}", **openapi_file("video/mp4", "image/jpeg"))
    def copy(job: str) -> Response:
        """Return the finished copy of the job with this id. Range requests are supported."""
        return FileResponse(redactor.copy_of(job))

    return routes
