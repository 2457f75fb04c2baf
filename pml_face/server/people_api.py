"""The routes that a model and an archive both have."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, UploadFile

from pml_face.archive import Archive
from pml_face.errors import UsageError
from pml_face.people import Identification, ModelInfo, Verification
from pml_face.server.schemas import (
    ChangeResponse,
    ForgetRequest,
    ForgetResponse,
    GuardedRequest,
    RenameRequest,
    done,
)
from pml_face.server.served_model import ServedModel
from pml_face.server.uploads import Pointing, clip_of


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]
    serving: Literal["model", "archive"]
    max_upload_megabytes: float


@dataclass(frozen=True)
class Enrolled:
    person: str
    clips: int


def naming_routes(served: Archive | ServedModel, max_upload: float) -> APIRouter:
    routes = APIRouter()

    def for_archive(asked: GuardedRequest) -> dict[str, Any]:
        given = {key: getattr(asked, key) for key in ("shown", "also") if getattr(asked, key, None)}
        if given and not isinstance(served, Archive):
            raise UsageError(f"only an archive takes {min(given)}")
        return given

    @routes.get("/health")
    async def health() -> Health:
        """Whether the service is up. It answers even while every worker is busy."""
        return Health("ok", "archive" if isinstance(served, Archive) else "model", max_upload)

    @routes.post("/classify")
    def classify(
        clip: UploadFile,
        pointer: Pointing,
        top: Annotated[int, Form(ge=1, le=1000)] = 5,
        closed_set: Annotated[bool, Form()] = False,
    ) -> Identification:
        """Name the main face of a video or a photo."""
        return served.recognizer().classify(clip_of(clip, pointer), top=top, closed_set=closed_set)

    @routes.post("/verify")
    def verify(first: UploadFile, second: UploadFile) -> Verification:
        """Say whether two clips show one person, who need not be enrolled. Somebody must be."""
        return served.recognizer().verify(clip_of(first), clip_of(second))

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
        return done(
            lambda: served.rename(asked.old, asked.new, **for_archive(asked)), ChangeResponse
        )

    @routes.post("/forget")
    def forget(asked: ForgetRequest) -> ForgetResponse:
        """Erase a person, or one of their clips, for good."""
        return done(
            lambda: served.forget(
                **asked.model_dump(exclude={"shown", "also"}), **for_archive(asked)
            ),
            ForgetResponse,
        )

    return routes


def model_routes(served: ServedModel) -> APIRouter:
    routes = APIRouter()

    @routes.get("/info")
    def info() -> ModelInfo:
        """What the model holds."""
        return served.recognizer().info()

    @routes.get("/people")
    def people() -> list[Enrolled]:
        """The enrolled people."""
        return [Enrolled(*each) for each in served.recognizer().info().people.items()]

    return routes
