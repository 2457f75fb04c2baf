"""Writing H.264 files, tagged so that a later run recognises them as our own output."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import IO, TypeAlias

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.media.pictures import resize
from pml_face.media.spherical import add_spherical_stream

MARK, REEL_MARK = "Written by pml-face", "A reel by pml-face"
CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}

#: A file to make, or an open one that can seek.
Target: TypeAlias = Path | IO[bytes]

_TICK = Fraction(1, 90_000)
_BT709 = 1  # as ITU-T H.273 numbers its matrix, primaries and transfer


@contextmanager
def new_video(
    target: Target,
    source: str = "the video",
    mark: str = MARK,
    suffix: str = ".mp4",
    is_spherical: bool = False,
) -> Iterator[av.container.OutputContainer]:
    """Open an output container of the kind that `suffix` names, with `mark` as its comment.

    FFmpeg's errors are raised as an `UnreadableClipError` of `source`.
    """
    kind = CONTAINERS[suffix.lower()]
    options = {"strict": "unofficial"} if is_spherical else {}
    if is_spherical and kind == "mov":  # FFmpeg writes a projection only into MP4's boxes
        kind = "mp4"
    # Moving the index to the front opens the file again, which takes a name.
    is_movable = isinstance(target, Path) and kind != "matroska"
    place = str(target.absolute()) if isinstance(target, Path) else target
    try:
        with av.open(
            place, "w", kind, options | ({"movflags": "+faststart"} if is_movable else {})
        ) as container:
            container.metadata["comment"] = mark
            yield container
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # such as a full disk, which is no fault of this video
            raise
        raise UnreadableClipError(
            source, f"{suffix[1:].upper()} cannot hold it ({error.strerror})"
        ) from error


class PictureWriter:
    """Encodes RGB images as a file's H.264 stream. Its sides are rounded up to even numbers."""

    def __init__(
        self,
        output: av.container.OutputContainer,
        rate: Fraction | None,
        width: float,
        height: float,
        crf: int = 23,
        spherical: dict[str, str] | None = None,
    ) -> None:
        self._output, self._reformatter = output, VideoReformatter()
        self._size = 2 * math.ceil(width / 2), 2 * math.ceil(height / 2)
        self._stream = (
            add_spherical_stream(output, rate, self._size, spherical)
            if spherical
            else output.add_stream("libx264", rate)
        )
        encoder = self._stream.codec_context
        encoder.options = {"preset": "veryfast", "crf": str(crf)}
        encoder.width, encoder.height = self._size
        encoder.pix_fmt = "yuv420p"
        self._stream.time_base = encoder.time_base = _TICK
        # Untagged, each player would guess the colours by the picture's size.
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
        encoder.color_range = ColorRange.MPEG

    def write(self, image: Image, time: float) -> None:
        """Encode an image at `time` seconds, letterboxed if it has another size."""
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(_fitted(image, *self._size), format="rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        frame.pts, frame.time_base = round(time / _TICK), _TICK
        self._output.mux(self._stream.encode(frame))

    def finish(self) -> None:
        """Flush the encoder."""
        self._output.mux(self._stream.encode(None))


def fitted_box(width: int, height: int, across: int, down: int) -> tuple[int, int, int, int]:
    """Return the pixel box of a `width`×`height` image, letterboxed in `across`×`down`."""
    scale = min(across / width, down / height)
    if scale < 1 or scale > 1.01:
        width, height = (max(1, int(side * scale)) for side in (width, height))
    left, top = (across - width) // 2, (down - height) // 2
    return left, top, left + width, top + height


def _fitted(image: Image, width: int, height: int) -> Image:
    """Return the image, letterboxed on black if it does not have this size."""
    if image.shape[:2] == (height, width):
        return image
    left, top, right, bottom = fitted_box(image.shape[1], image.shape[0], width, height)
    canvas = np.zeros((height, width, 3), np.uint8)
    canvas[top:bottom, left:right] = resize(image, right - left, bottom - top)
    return canvas
