"""The routes that serve an archive's pictures and videos.

Clients name a file only by its id, never by its path.
"""

import io
import mimetypes
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query
from fastapi import Path as InPath
from fastapi.responses import FileResponse, Response

from pml_face.archive import Archive, VideoInfo
from pml_face.arrays import Image
from pml_face.errors import ClipError, DataError, NotFoundError
from pml_face.faces.boxes import squared
from pml_face.faces.crops import cut_box
from pml_face.media import Clip, read_frames
from pml_face.media.audio_copy import is_heard_in_browsers
from pml_face.media.containers import open_container
from pml_face.media.pictures import encode_jpeg, resize
from pml_face.media.video_copy import write_part
from pml_face.server.downloads import openapi_file

VideoId = Annotated[str, InPath(examples=["v1"])]
Seconds = Annotated[float, Query(ge=0, le=10**7)]

PART_SECONDS = 6
_EVERY_FRAME = 60  # frames a second
_PORTRAIT_SIDE, _PORTRAIT_MARGIN = 288, 1.5


def media_routes(archive: Archive) -> APIRouter:
    """Return the routes that serve the archive's videos, photos, face boxes and thumbnails."""
    routes = APIRouter()

    def clip_of(video: str) -> Clip:
        # An archive from elsewhere could name any file as a video.
        if (clip := archive.clip_of(video)).is_stills:
            raise DataError("that is a photo; ask for its picture")
        with closing(open_container(Path(clip.name))):
            return clip

    @routes.get("/videos")
    def videos() -> list[VideoInfo]:
        """List the archive's videos and photos."""
        return archive.videos()

    @routes.get("/videos/{video}")
    def one_video(video: VideoId) -> VideoInfo:
        """Return the details of one video or photo."""
        return archive.video(video)

    @routes.get("/videos/{video}/file", **openapi_file("video/*"))
    def file(video: VideoId) -> Response:
        """Return the video's file as it is on disk. Range requests are supported."""
        if (clip := clip_of(video)).stream is not None:
            raise DataError("a browser would not play the stream that was indexed; ask for parts")
        kind = mimetypes.guess_type(path := clip.name)[0] or ""
        return FileResponse(path, media_type=kind if kind.startswith("video/") else "video/mp4")

    @routes.get("/videos/{video}/playback")
    def playback(video: VideoId) -> Literal["file", "parts"]:
        """Return whether a browser may try the original file, or must use converted parts.

        A browser reports no error for sound that it cannot decode, so the server decides.
        """
        clip = clip_of(video)
        return "file" if clip.stream is None and is_heard_in_browsers(Path(clip.name)) else "parts"

    def frame_at(video: str, time: float) -> Image:
        part = replace(archive.clip_of(video), start=time, end=time + 1)
        with closing(read_frames(part, _EVERY_FRAME)) as frames:
            return next(frames).image

    @routes.get("/videos/{video}/picture", **openapi_file("image/jpeg"))
    def picture(
        video: VideoId,
        height: Annotated[int, Query(ge=1, le=4320)] = 108,
        time: Annotated[float | None, Query(ge=0, le=10**7)] = None,
    ) -> Response:
        """Return a photo, or a video's frame at a time or near its start, as JPEG.

        It has at most this height.
        """
        image = frame_at(video, min(archive.video(video).duration / 3, 5) if time is None else time)
        height = min(height, len(image))
        width = max(1, round(image.shape[1] * height / len(image)))
        return Response(encode_jpeg(resize(image, width, height)), media_type="image/jpeg")

    @routes.get("/videos/{video}/part", **openapi_file("video/mp4"))
    def part(video: VideoId, start: Seconds = 0) -> Response:
        """Return six seconds of the video as MP4, for formats that browsers cannot play."""
        write_part(clip_of(video), made := io.BytesIO(), start, start + PART_SECONDS, True)
        return Response(made.getvalue(), media_type="video/mp4")

    @routes.get("/videos/{video}/boxes")
    def boxes(video: VideoId, start: Seconds, end: Seconds) -> dict[str, list[list[float]]]:
        """Return the face boxes of each track between two times.

        Each row is time, until, left, top, right and bottom.
        """
        return {t: rows.round(4).tolist() for t, rows in archive.boxes(video, start, end).items()}

    @routes.get("/thumbnails/{of}", **openapi_file("image/jpeg"))
    def thumbnail(of: Annotated[str, InPath(examples=["t1", "p1"])]) -> Response:
        """Return the face thumbnail of a track or of a person, as JPEG."""
        return Response(archive.thumbnail(of), media_type="image/jpeg")

    @routes.get("/portraits/{of}", **openapi_file("image/jpeg"))
    def portrait(of: Annotated[str, InPath(examples=["t1", "p1"])]) -> Response:
        """Return a larger picture of that face from its file, or failing that the thumbnail."""
        try:
            with archive.browsing() as view:
                video, time, box = view.tracks.clearest_view(of)
            image = frame_at(video, max(time - 1e-3, 0))
        except (ClipError, NotFoundError):
            return thumbnail(of)
        square = squared(box * np.tile(image.shape[1::-1], 2), _PORTRAIT_MARGIN)
        return Response(
            encode_jpeg(cut_box(image, square, _PORTRAIT_SIDE)), media_type="image/jpeg"
        )

    return routes
