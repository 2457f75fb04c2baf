"""The routes that search and label an archive."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Form, Query, UploadFile

from pml_face.archive import Archive, ArchiveInfo, Found, Person, Question, TrackInfo
from pml_face.extraction.choices import faces_in
from pml_face.server.adding import FolderAdder, Progress
from pml_face.server.changes import Adding, Done, Ignoring, Labelling, Undoing, done
from pml_face.server.uploads import Pointing, clip_of

Limit = Annotated[int | None, Query(ge=1, le=10**9)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


@dataclass(frozen=True)
class FaceToChoose:
    """Send `start`, `x` and `y` with the same clip to mean this face. `thumbnail` is a data URL."""

    start: float
    x: float
    y: float
    thumbnail: str


def archive_routes(archive: Archive, adder: FolderAdder) -> APIRouter:
    routes = APIRouter()

    @routes.get("/info")
    def info() -> ArchiveInfo:
        """What the archive holds."""
        return archive.info()

    @routes.get("/people")
    def people(named: bool | None = None, limit: Limit = None, offset: Offset = 0) -> list[Person]:
        """Named people and unnamed groups, by screen time."""
        return archive.people(named=named, limit=limit, offset=offset)

    @routes.get("/tracks")
    def tracks(
        of: Annotated[str, Query(examples=["p1", "g1", "v1"])],
        confirmed: bool | None = None,
        limit: Limit = None,
        offset: Offset = 0,
    ) -> list[TrackInfo]:
        """The tracks of a person, a group or a video, given its id."""
        return archive.tracks(of, confirmed=confirmed, limit=limit, offset=offset)

    @routes.get("/questions")
    def questions(count: Annotated[int, Query(ge=1, le=1000)] = 10) -> list[Question]:
        """The guesses and near misses whose answers would teach the most."""
        return archive.questions(count)

    @routes.post("/faces")
    def faces(clip: UploadFile) -> list[FaceToChoose]:
        """The different people in a photo or a clip, the most prominent first."""
        return [
            FaceToChoose(
                f.start, *f.at, f"data:image/jpeg;base64,{b64encode(f.thumbnail).decode()}"
            )
            for f in faces_in(archive.extractor, clip_of(clip))
        ]

    @routes.post("/find")
    def find(
        pointer: Pointing,
        clip: list[UploadFile] | None = None,
        person: Annotated[str | None, Form()] = None,
        top: Annotated[int, Form(ge=1, le=10_000)] = 50,
    ) -> list[Found]:
        """The nearest tracks to photos or clips of one person, or to a named person."""
        return archive.find([clip_of(each, pointer) for each in clip or ()], person=person, top=top)

    @routes.post("/label")
    def label(asked: Labelling) -> Done:
        """Say that tracks or groups are this person, or with `not` that they are not."""
        return done(lambda: archive.label(asked.person, asked.ids, is_them=not asked.is_not), Done)

    @routes.post("/ignore")
    def ignore(asked: Ignoring) -> Done:
        """Leave tracks or groups out of every answer, as no face or nobody of interest."""
        return done(lambda: archive.ignore(asked.ids), Done)

    @routes.post("/undo")
    def undo(asked: Undoing | None = None) -> Done:
        """Take back the last change."""
        return done(lambda: archive.undo(asked.id if asked else None), Done)

    @routes.post("/index", status_code=202)
    def index(asked: Adding) -> Progress:
        """Start to add a folder, which must be within one that was given at start-up."""
        return adder.start(asked.folder, asked.exclude, asked.prune)

    @routes.get("/index")
    def index_progress() -> Progress:
        """How far the last folder has come."""
        return adder.progress

    return routes
