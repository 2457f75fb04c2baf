"""The routes that report who appears when and who says what, as JSON or as export files."""

import zipfile
from functools import partial
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic import BaseModel, Field

from pml_face.archive import Archive, Companion, Line, ScreenTime
from pml_face.files.table import records_text
from pml_face.names import printable
from pml_face.report import screen_time
from pml_face.report.exports import interval_row
from pml_face.report.outputs import Outputs
from pml_face.server.downloads import download, openapi_file

Words = Annotated[str, Field(max_length=500)]
Several = Annotated[list[Words], Field(max_length=100)]
_FILES = {"csv": ".csv", "boxes": "-boxes.csv", "report": ".html", "otio": ".otio"}
_REELS = {"reel": "-reel.mp4", "reel-otio": "-reel.otio", "reel-edl": "-reel.edl"}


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


class TranscriptQuery(FileQuery):
    """Query parameters that choose lines of speech, as the flags of `transcript` do."""

    person: Several = []
    says: Words = ""
    confirmed: bool = False


class ExportQuery(MomentQuery):
    """Query parameters that choose intervals, and the format to export them in."""

    form: Literal[
        "csv", "boxes", "report", "otio", "subtitles", "edl", "elan", "cuts",
        "reel", "reel-otio", "reel-edl", "xmp", "transcript",
    ]  # fmt: skip
    with_guesses: bool = False


class ScreenTimeQuery(FileQuery):
    """Query parameters that choose files, and the format of their screen time."""

    form: Literal["csv", "png", "svg"]


def query_routes(archive: Archive) -> APIRouter:
    """Return the routes for intervals, transcripts, screen time, companions and exports."""
    routes = APIRouter()

    @routes.get("/moments")
    def moments(asked: Annotated[MomentQuery, Query()]) -> list[dict[str, Any]]:
        """List who appears when, as `export --json` prints it."""
        timelines = archive.timelines(**asked.options())
        return [interval_row(each) for timeline in timelines for each in timeline.intervals]

    @routes.get("/transcript")
    def transcript(asked: Annotated[TranscriptQuery, Query()]) -> list[Line]:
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
            content = records_text(ScreenTime, rows).encode(errors="backslashreplace")
        else:
            files = archive.video_ids(**asked.options())
            with archive.browsing() as view:
                people, videos = view.by_screen_time(files)
                rows = view.screen_time(videos[: screen_time.MOST_VIDEOS])
            content = screen_time.chart(rows, asked.form, people, len(videos))
        answer = download(f"screen-time.{asked.form}", lambda file: file.write(content))
        if asked.form == "png":
            answer.headers["Content-Type"] = "image/png"
        return answer

    @routes.get("/companions")
    def companions(person: Annotated[str, Query(max_length=500)]) -> list[Companion]:
        """List the people who appear with this person, those who do so most first."""
        return archive.companions(person)

    @routes.get("/export", **openapi_file("application/octet-stream"))
    def export(asked: Annotated[ExportQuery, Query()]) -> Response:
        """Download who appears when, in the chosen format.

        A format that has a file for each video comes as a zip file.
        """
        options, form = asked.options(), asked.form
        name = ", ".join(options.get("person", [archive.path.stem]))
        name += (_FILES | _REELS).get(form, f"-{form}.zip")
        if form == "xmp":
            options["with_guesses"] = asked.with_guesses
            return download(name, partial(_pack_sidecars, archive, options))
        outputs = Outputs(reel=_REELS[form]) if form in _REELS else Outputs(**{form: form})
        timelines = list(archive.timelines(keep_boxes=outputs.needs_boxes, **options))
        videos = [each.path for each in archive.videos() if not each.is_photo]
        return download(name, partial(outputs.pack, timelines, videos))

    return routes


def _pack_sidecars(archive: Archive, options: dict[str, Any], into: IO[bytes]) -> None:
    with zipfile.ZipFile(into, "w") as packed:
        for path, content in archive.make_sidecars(**options):
            packed.writestr(printable(path.as_posix()), content)
