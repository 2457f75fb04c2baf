"""The routes that a model and an archive both have."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Form, UploadFile

from pml_face.people import Identification, ModelInfo, PeopleStore, Verification
from pml_face.server.schemas import (
    ChangeResponse,
    ForgetRequest,
    ForgetResponse,
    RenameRequest,
    done,
)
from pml_face.server.uploads import Pointing, clip_of


@dataclass(frozen=True)
class Health:
    """What the service serves, and the largest upload that it takes."""

    status: Literal["ok"]
    serving: Literal["model", "archive"]
    max_upload_megabytes: float


@dataclass(frozen=True)
class Enrolled:
    """An enrolled person, and the number of their clips."""

    person: str
    clips: int


def naming_routes(served: PeopleStore, max_upload: float) -> APIRouter:
    """Return the routes that name a clip, and that enrol, rename and forget people."""
    routes = APIRouter()

    @routes.get("/health")
    async def health() -> Health:
        """Report that the service is up. It answers even while every worker is busy."""
        return Health("ok", served.kind, max_upload)

    @routes.post("/classify")
    def classify(
        clip: UploadFile,
        pointer: Pointing,
        top: Annotated[int, Form(ge=1, le=1000)] = 5,
        closed_set: Annotated[bool, Form()] = False,
    ) -> Identification:
        """Name the main face of a video or a photo."""
        return served.classify(clip_of(clip, pointer), top=top, closed_set=closed_set)

    @routes.post("/verify")
    def verify(first: UploadFile, second: UploadFile) -> Verification:
        """Say whether two clips show one person, who need not be enrolled. Somebody must be."""
        return served.verify(clip_of(first), clip_of(second))

    @routes.post("/enroll")
    def enroll(
        person: Annotated[str, Form(min_length=1, max_length=500)],
        clip: list[UploadFile],
        pointer: Pointing,
    ) -> ChangeResponse:
        """Add a person, or more clips of one. The clips' features are kept, and the clips not."""
        return done(
            lambda: served.enroll(person, [clip_of(each, pointer) for each in clip]), ChangeResponse
        )

    @routes.post("/rename")
    def rename(asked: RenameRequest) -> ChangeResponse:
        """Change a name. Onto a name that exists, the two people merge."""
        return done(lambda: served.rename(asked.old, asked.new, shown=asked.shown), ChangeResponse)

    @routes.post("/forget")
    def forget(asked: ForgetRequest) -> ForgetResponse:
        """Erase a person, or one of their clips, for good."""
        return done(
            lambda: served.forget(**dict(asked)),
            ForgetResponse,
        )

    return routes


def model_routes(served: PeopleStore) -> APIRouter:
    """Return the routes that describe a model. An archive has fuller ones at the same paths."""
    routes = APIRouter()

    @routes.get("/info")
    def info() -> ModelInfo:
        """Describe the model's gallery and its fitted metric."""
        return served.info()

    @routes.get("/people")
    def people() -> list[Enrolled]:
        """List the enrolled people."""
        return [Enrolled(*each) for each in served.info().people.items()]

    return routes
