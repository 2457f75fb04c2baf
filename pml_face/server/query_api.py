"""The routes that report who appears when and who says what, and screen time."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic import BaseModel, BeforeValidator, Field

from pml_face.archive import Archive, Companion, ScreenTime, TranscriptLine
from pml_face.errors import DataError
from pml_face.files.table import records_text
from pml_face.report import screen_time
from pml_face.report.exports import interval_row
from pml_face.server.downloads import download, openapi_file

Words = Annotated[str, Field(max_length=500)]
Several = Annotated[list[Words], Field(max_length=100)]


class FileQuery(BaseModel):
    """Query parameters that choose files, by video and date.

    An empty field, as a form sends it, is no condition.
    """

    video: Several = []
    since: Words = ""
    until: Words = ""

    def options(self) -> dict[str, Any]:
        """Return the conditions that are set, as keyword arguments for the archive's queries."""
        given = self.model_dump(exclude={"form", "with_guesses"})
        kept = {k: list(filter(None, v)) if isinstance(v, list) else v for k, v in given.items()}
        return {key: value for key, value in kept.items() if value}


class MomentQuery(FileQuery):
    """Query parameters that choose intervals, as the flags of `export` do."""

    person: Several = []
    together: bool = False
    without: Several = []
    confirmed: bool = False
    speaking: bool = False
    min_size: Annotated[float, Field(ge=0, le=1), BeforeValidator(lambda given: given or 0)] = 0


class TranscriptQuery(FileQuery):
    """Query parameters that choose lines of speech, as the flags of `transcript` do."""

    person: Several = []
    says: Words = ""
    confirmed: bool = False


class ScreenTimeQuery(FileQuery):
    """Query parameters that choose files, and the format of their screen time."""

    form: Literal["csv", "png", "svg"]


def query_routes(archive: Archive) -> APIRouter:
    """Return the routes for intervals, transcripts, screen time and companions."""
    routes = APIRouter()

    @routes.get("/moments")
    def moments(asked: Annotated[MomentQuery, Query()]) -> list[dict[str, Any]]:
        """List who appears when, as `export --json` prints it."""
        timelines = archive.timelines(**asked.options())
        return [interval_row(each) for timeline in timelines for each in timeline.intervals]

    @routes.get("/transcript")
    def transcript(asked: Annotated[TranscriptQuery, Query()]) -> list[TranscriptLine]:
        """List who says what, as `transcript --json` prints it."""
        return archive.transcript(**asked.options())

    @routes.get("/screen-time")
    def times(asked: Annotated[FileQuery, Query()]) -> list[ScreenTime]:
        """List each named person's screen time in each video."""
        return archive.screen_time(**asked.options())

    @routes.get("/screen-time/file", **openapi_file("application/octet-stream", "image/png"))
    def times_as_file(asked: Annotated[ScreenTimeQuery, Query()]) -> Response:
        """Download each named person's screen time in each video, as a table or a chart."""
        if asked.form == "csv":
            rows = archive.screen_time(**asked.options())
            make = partial(_table, rows)
        else:
            files = archive.video_ids(**asked.options())
            with archive.browsing() as view:
                people, videos = view.people.screen_time_order(files)
                rows = view.people.screen_time(videos[: screen_time.MOST_VIDEOS])
            make = partial(screen_time.chart, rows, asked.form, people, len(videos))
        if not rows:
            raise DataError("there is nothing to export: nobody with a name is in such a video")
        answer = download(f"screen-time.{asked.form}", lambda file: file.write(make()))
        if asked.form == "png":
            answer.headers["Content-Type"] = "image/png"
        return answer

    @routes.get("/companions")
    def companions(person: Annotated[str, Query(max_length=500)]) -> list[Companion]:
        """List the people who appear with this person, those who do so most first."""
        return archive.companions(person)

    return routes


def _table(rows: list[ScreenTime]) -> bytes:
    return records_text(ScreenTime, rows).encode(errors="backslashreplace")
