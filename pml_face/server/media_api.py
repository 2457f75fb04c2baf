"""The routes that give an archive's pictures, videos and exports. Files are known only by id."""

import mimetypes
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query
from fastapi import Path as InPath
from fastapi.responses import FileResponse, Response, StreamingResponse

from pml_face.archive import Archive, VideoInfo
from pml_face.errors import DataError
from pml_face.media.annotate import write_part
from pml_face.media.video import open_container
from pml_face.report.outputs import Outputs
from pml_face.storage import safe_name

VideoId = Annotated[str, InPath(examples=["v1"])]
Seconds = Annotated[float, Query(ge=0, le=10**7)]
Form = Literal["csv", "report", "otio", "subtitles", "edl", "elan", "cuts"]

PART_SECONDS, _PART_HEIGHT = 6, 720
_FILES = {"csv": ".csv", "report": ".html", "otio": ".otio"}


def _gives(*kinds: str) -> dict[str, Any]:
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in kinds}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def media_routes(archive: Archive) -> APIRouter:
    routes = APIRouter()

    def file_of(video: str) -> Path:
        # An archive from elsewhere could name any file as a video.
        with closing(open_container(path := archive.file_of(video))):
            return path

    @routes.get("/videos")
    def videos() -> list[VideoInfo]:
        """The archive's videos."""
        return archive.videos()

    @routes.get("/videos/{video}")
    def one_video(video: VideoId) -> VideoInfo:
        """One of them."""
        return archive.video(video)

    @routes.get("/videos/{video}/file", **_gives("video/*"))
    def file(video: VideoId) -> Response:
        """The video as it is on disk. It takes Range requests."""
        kind = mimetypes.guess_type(path := file_of(video))[0] or ""
        return FileResponse(path, media_type=kind if kind.startswith("video/") else "video/mp4")

    @routes.get("/videos/{video}/part", **_gives("video/mp4"))
    def part(video: VideoId, start: Seconds = 0) -> Response:
        """Six seconds of it as MP4, for formats that browsers cannot play."""
        with TemporaryDirectory(prefix="pml-face-") as folder:
            target = Path(folder, "part.mp4")
            write_part(file_of(video), target, start, start + PART_SECONDS, _PART_HEIGHT)
            return Response(target.read_bytes(), media_type="video/mp4")

    @routes.get("/videos/{video}/boxes")
    def boxes(video: VideoId, start: Seconds, end: Seconds) -> dict[str, list[list[float]]]:
        """For each track in that time, rows of time, until, left, top, right and bottom."""
        return {t: rows.round(4).tolist() for t, rows in archive.boxes(video, start, end).items()}

    @routes.get("/thumbnails/{of}", **_gives("image/jpeg"))
    def thumbnail(of: Annotated[str, InPath(examples=["t1", "p1"])]) -> Response:
        """The face of a track or of a person."""
        return Response(archive.thumbnail(of), media_type="image/jpeg")

    @routes.get("/export", **_gives("application/octet-stream"))
    def export(form: Form, person: str | None = None) -> Response:
        """Who appears when. The forms that have a file for each video come as a zip file."""
        with _exported(archive, form, person) as path:
            name = safe_name(person or archive.path.stem) + _FILES.get(form, f"-{form}.zip")
            # With no name on disk, nothing is left even if the download is broken off.
            spool = TemporaryFile()  # noqa: SIM115
            with path.open("rb") as made:
                shutil.copyfileobj(made, spool)
        spool.seek(0)
        return StreamingResponse(
            iter(lambda: spool.read(2**20), b""),
            media_type="application/octet-stream",
            headers={"Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}"},
        )

    return routes


@contextmanager
def _exported(archive: Archive, form: str, person: str | None) -> Iterator[Path]:
    timelines, videos = list(archive.timelines(person=person)), [v.path for v in archive.videos()]
    with TemporaryDirectory(prefix="pml-face-") as folder:
        target = Path(folder, form)
        if failures := Outputs(**{form: target}).write(timelines, among=videos):
            raise DataError(failures[0])
        if form not in _FILES:
            target.mkdir(exist_ok=True)
            target = Path(shutil.make_archive(str(target), "zip", target))
        yield target
