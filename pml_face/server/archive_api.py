"""The routes that search and label an archive."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Query, UploadFile

from pml_face.archive import Archive, ArchiveInfo, Found, Person, Question, TrackInfo
from pml_face.extraction.face_choices import faces_in
from pml_face.server.index_job import Folders, IndexJob, Progress
from pml_face.server.media_api import VideoId
from pml_face.server.responses import data_url
from pml_face.server.schemas import (
    ChangeResponse,
    DrawRequest,
    IgnoreRequest,
    IndexRequest,
    LabelRequest,
    PortraitRequest,
    RewordRequest,
    SplitRequest,
    UndoRequest,
    done,
)
from pml_face.server.uploads import Pointing, clip_of

Limit = Annotated[int | None, Query(ge=1, le=10**9)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


@dataclass(frozen=True)
class FaceToChoose:
    """One of the faces in an uploaded clip, for the user to choose from.

    Send `start`, `x` and `y` with the same clip to select this face. `thumbnail` is a data URL.
    """

    start: float
    x: float
    y: float
    thumbnail: str


def archive_routes(archive: Archive, index_job: IndexJob) -> APIRouter:
    """Return the routes that list, search and label an archive, and add folders to it."""
    routes = APIRouter()

    @routes.get("/info")
    def info() -> ArchiveInfo:
        """Return a summary of what the archive holds."""
        return archive.info()

    @routes.get("/people")
    def people(named: bool | None = None, limit: Limit = None, offset: Offset = 0) -> list[Person]:
        """List the named people and the unnamed groups, by screen time."""
        return archive.people(named=named, limit=limit, offset=offset)

    @routes.get("/tracks")
    def tracks(
        of: Annotated[str, Query(examples=["p1", "g1", "v1"])],
        confirmed: bool | None = None,
        limit: Limit = None,
        offset: Offset = 0,
    ) -> list[TrackInfo]:
        """List the tracks of a person, a group or a video, given its id."""
        return archive.tracks(of, confirmed=confirmed, limit=limit, offset=offset)

    @routes.get("/questions")
    def questions(count: Annotated[int, Query(ge=1, le=1000)] = 10) -> list[Question]:
        """List the guesses and near misses that are most useful to confirm or reject."""
        return archive.questions(count)

    @routes.post("/faces")
    def faces(clip: UploadFile) -> list[FaceToChoose]:
        """List the different people in an uploaded photo or clip, the most prominent first."""
        return [
            FaceToChoose(f.start, *f.at, data_url(f.thumbnail))
            for f in faces_in(archive.extractor, clip_of(clip))
        ]

    @routes.post("/find")
    def find(
        pointer: Pointing,
        clip: list[UploadFile] | None = None,
        person: Annotated[str | None, Form()] = None,
        like: Annotated[str | None, Form()] = None,
        top: Annotated[int, Form(ge=1, le=10_000)] = 50,
    ) -> list[Found]:
        """List the tracks that are most similar to a query.

        The query is photos or clips of one person, a `person`'s name, or an id in `like`.
        """
        clips = [clip_of(each, pointer) for each in clip or ()]
        return archive.find(clips, person=person, like=like, top=top)

    @routes.post("/label")
    def label(asked: LabelRequest) -> ChangeResponse:
        """Label tracks, groups or lines as this person, or with `not` as not this person."""
        label = partial(archive.label, asked.person, asked.ids, is_them=not asked.is_not)
        return done(
            lambda: label(besides=asked.besides, is_move=asked.move, shown=asked.shown),
            ChangeResponse,
        )

    @routes.post("/reword")
    def reword(asked: RewordRequest) -> ChangeResponse:
        """Correct the words of a line of the transcript."""
        return done(
            lambda: archive.reword(asked.line, asked.text, shown=asked.shown), ChangeResponse
        )

    @routes.post("/split")
    def split(asked: SplitRequest) -> ChangeResponse:
        """Move tracks out of their group, into one new group or each into its own."""
        return done(
            lambda: archive.split(asked.ids, together=asked.together, shown=asked.shown),
            ChangeResponse,
        )

    @routes.post("/portrait")
    def portrait(asked: PortraitRequest) -> ChangeResponse:
        """Choose a confirmed track as its person's portrait."""
        return done(lambda: archive.choose_portrait(asked.track, shown=asked.shown), ChangeResponse)

    @routes.post("/videos/{video}/faces")
    def draw(video: VideoId, asked: DrawRequest) -> ChangeResponse:
        """Add and name a face that the detector missed.

        Its box is left, top, right and bottom, from 0 to 1.
        """
        drawn = asked.person, video, asked.time, asked.box
        return done(lambda: archive.add_face(*drawn, shown=asked.shown), ChangeResponse)

    @routes.post("/ignore")
    def ignore(asked: IgnoreRequest) -> ChangeResponse:
        """Leave tracks or groups out of every result, as no face or nobody of interest."""
        return done(lambda: archive.ignore(asked.ids, shown=asked.shown), ChangeResponse)

    @routes.post("/undo")
    def undo(asked: UndoRequest | None = None) -> ChangeResponse:
        """Undo the last change."""
        return done(lambda: archive.undo(asked.id if asked else None), ChangeResponse)

    @routes.post("/redo")
    def redo(asked: UndoRequest | None = None) -> ChangeResponse:
        """Make the change again that this service last undid, if nothing has changed since."""
        return done(lambda: archive.redo(asked.id if asked else None), ChangeResponse)

    @routes.post("/index", status_code=202)
    def index(asked: IndexRequest) -> Progress:
        """Start indexing a folder, which must be within one that was given at start-up."""
        return index_job.start(asked.folder, **asked.model_dump(exclude={"folder"}))

    @routes.post("/index/cancel")
    def cancel() -> Progress:
        """Cancel the running indexing job. The videos that are finished stay."""
        return index_job.cancel()

    @routes.get("/folders")
    def folders(within: Annotated[str | None, Query(max_length=4096)] = None) -> Folders:
        """List the subfolders of `within` that may be added, or else the start-up folders."""
        return index_job.browse(within)

    @routes.get("/index")
    def index_progress() -> Progress:
        """Return the status of the latest indexing job."""
        return index_job.status

    return routes
