"""The routes that search a file for faces, keep and preview its edits, and write its copy."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter
from fastapi.responses import FileResponse, Response
from pydantic import Field

from pml_face.archive import Archive
from pml_face.archive.redaction_edits import Edge, RedactionEdits, SavedEdits, Seconds
from pml_face.errors import UsageError
from pml_face.redaction.drawn_boxes import Followed, follow
from pml_face.server import media_api
from pml_face.server.downloads import openapi_file
from pml_face.server.media_api import VideoId
from pml_face.server.redaction_jobs import CopyJob, Redaction, Searches, SearchJob
from pml_face.server.redaction_preview import PlanSummary, Previews, Window
from pml_face.server.schemas import StrictRequest

LONGEST_FOLLOW = 10  # seconds of video in one request


class SaveRequest(StrictRequest):
    """A request to replace a file's redaction edits."""

    edits: RedactionEdits
    version: Annotated[str | None, Field(description="Refuse, unless this one is stored.")] = None


class FollowRequest(StrictRequest):
    """A request to follow a box from `time` to `until`, which may be earlier."""

    box: tuple[Edge, Edge, Edge, Edge]
    time: Seconds
    until: Seconds


def redaction_routes(archive: Archive) -> APIRouter:
    """Return the routes of the redaction editor, and those that write and serve a copy."""
    searches = Searches(archive)
    searcher, copier, previews = SearchJob(searches), CopyJob(searches), Previews(searches)

    @asynccontextmanager
    async def clean_up_at_exit(_: object) -> AsyncIterator[None]:
        yield
        searcher.cancel()
        copier.close()

    routes = APIRouter(lifespan=clean_up_at_exit)

    @routes.get("/videos/{video}/redaction/edits")
    def edits(video: VideoId) -> SavedEdits:
        """Return the saved edits of a video's or a photo's redaction."""
        return archive.redaction_edits(video)

    @routes.post("/videos/{video}/redaction/edits")
    def save_edits(video: VideoId, asked: SaveRequest) -> SavedEdits:
        """Replace those edits."""
        asked.edits.choices(archive.path)  # which refuses a wrong box
        return archive.save_redaction_edits(video, asked.edits, asked.version)

    @routes.post("/videos/{video}/redaction/follow")
    def follow_box(video: VideoId, asked: FollowRequest) -> Followed:
        """Follow a box by its pixels for up to ten seconds, and return its keyframes."""
        if abs(asked.until - asked.time) > LONGEST_FOLLOW:
            raise UsageError(f"a request follows a box for up to {LONGEST_FOLLOW} seconds")
        return follow(archive.clip_of(video), asked.box, asked.time, asked.until)

    @routes.post("/videos/{video}/redaction/search", status_code=202)
    def start_search(video: VideoId) -> Redaction:
        """Start searching a video or a photo for faces, unless that is under way or done."""
        return searcher.start(archive.video(video).id)

    @routes.get("/redaction/search")
    def search() -> Redaction:
        """Return the status of the latest search."""
        return searcher.status

    @routes.post("/redaction/search/cancel")
    def cancel_search() -> Redaction:
        """Cancel the running search."""
        return searcher.cancel()

    @routes.post("/videos/{video}/redaction/plan")
    def plan(video: VideoId, asked: RedactionEdits) -> PlanSummary:
        """Plan the covers of a searched file under these edits, and write nothing."""
        return previews.plan(searches.source_of(video), asked)

    @routes.get("/redaction/plans/{plan}")
    def covers(plan: str, start: media_api.Seconds, end: media_api.Seconds) -> Window:
        """Return up to 30 seconds of the automatic covers of one of the last four plans."""
        return previews.window(plan, start, end)

    @routes.post("/videos/{video}/redaction", status_code=202)
    def start(video: VideoId, asked: RedactionEdits) -> Redaction:
        """Start making a copy of a video or a photo with the faces covered.

        It follows these edits, not the saved ones, and replaces the previous copy.
        """
        return copier.start(video, asked)

    @routes.get("/redaction")
    def job() -> Redaction:
        """Return the status of the latest copy."""
        return copier.current()

    @routes.post("/redaction/cancel")
    def cancel() -> Redaction:
        """Cancel the copy that is being made, or delete the finished one."""
        return copier.cancel()

    @routes.get("/redaction/{job}", **openapi_file("video/mp4", "image/jpeg"))
    def copy(job: str) -> Response:
        """Return the finished copy of the job with this id. Range requests are supported."""
        return FileResponse(copier.copy_of(job))

    return routes
