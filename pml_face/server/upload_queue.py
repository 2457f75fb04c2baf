"""A queue that limits how many uploads are processed at once, by their estimated memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import av
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from pml_face.errors import UnreadableClipError
from pml_face.limits import MAX_PIXELS
from pml_face.media.containers import open_stream
from pml_face.media.pictures import pixels_of
from pml_face.names import printable

MOST_WAITING, MOST_VIDEO_PIXELS = 64, 9_500_000  # 4K fits
# In bytes. Decoding a photo takes seven for each pixel, and a video holds many frames at once.
_BUDGET, _LEAST = 1_000_000_000, 60_000_000
_FOR_A_PHOTOS_PIXEL, _FOR_A_VIDEOS_PIXEL = 7, 200


class UploadQueue:
    """A FastAPI dependency that makes a request with uploads wait until there is memory for it.

    Requests are admitted in their order of arrival.
    """

    def __init__(self) -> None:
        self._taken = self._waiting = 0
        self._queue, self._memory_freed = asyncio.Lock(), asyncio.Event()

    async def __call__(self, request: Request) -> AsyncIterator[None]:
        is_form = request.headers.get("content-type", "").lower().startswith("multipart/")
        fields = (await request.form()).multi_items() if is_form else []
        if not (uploads := [each for _, each in fields if isinstance(each, UploadFile)]):
            yield
            return
        cost = await self._enter(uploads)
        try:
            yield
        finally:
            self._taken -= cost
            self._memory_freed.set()

    async def _enter(self, uploads: list[UploadFile]) -> int:
        """Wait until the uploads fit the memory budget, and return the bytes reserved for them."""
        if self._waiting >= MOST_WAITING:
            busy = f"{MOST_WAITING} uploads are waiting already; try again soon"
            raise HTTPException(429, busy, {"Retry-After": "5"})
        self._waiting += 1
        try:
            async with self._queue:
                # One that is beyond the whole budget runs alone.
                cost = min(await run_in_threadpool(_cost, uploads), _BUDGET)
                while self._taken + cost > _BUDGET:
                    self._memory_freed.clear()
                    await self._memory_freed.wait()
                self._taken += cost
                return cost
        finally:
            self._waiting -= 1


def _cost(uploads: list[UploadFile]) -> int:
    """Return the estimated peak memory of a request's uploads, in bytes.

    They are all held in memory, and decoded one after another.
    """
    return sum(each.size or 0 for each in uploads) + max(_LEAST, *map(_decoding_bytes, uploads))


def _decoding_bytes(upload: UploadFile) -> int:
    """Return the bytes of memory needed to decode an upload, estimated from its header.

    What is neither a photo nor a video is refused later.
    """
    try:
        if (pixels := pixels_of(upload.file)) is not None:
            return _FOR_A_PHOTOS_PIXEL * min(pixels, MAX_PIXELS)
        upload.file.seek(0)
        pixels = 0
        with suppress(av.FFmpegError), open_stream(upload.file) as container:
            sizes = (each.codec_context for each in container.streams.video)
            pixels = max((each.width * each.height for each in sizes if each), default=0)
    finally:
        upload.file.seek(0)
    if pixels > MOST_VIDEO_PIXELS:
        reason = "an uploaded video may be up to 4K; make a smaller copy, or use the command line"
        raise UnreadableClipError(printable(upload.filename or "upload"), reason)
    return _FOR_A_VIDEOS_PIXEL * pixels
