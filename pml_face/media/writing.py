"""Writing H.264 in MP4, marked so that a later run knows the file for its own."""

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

MARK, REEL_MARK = "Written by pml-face", "A reel by pml-face"

#: A file to make, or an open one that can seek.
Target: TypeAlias = Path | IO[bytes]

_TICK = Fraction(1, 90_000)
_BT709 = 1  # as ITU-T H.273 numbers its matrix, primaries and transfer


@contextmanager
def new_mp4(
    target: Target, source: str = "the video", mark: str = MARK
) -> Iterator[av.container.OutputContainer]:
    """What FFmpeg refuses is blamed on the `source`."""
    # Moving the index to the front opens the file again, which takes a name.
    options = {"movflags": "+faststart"} if isinstance(target, Path) else {}
    place = str(target.absolute()) if isinstance(target, Path) else target
    try:
        with av.open(place, "w", "mp4", options=options) as container:
            container.metadata["comment"] = mark
            yield container
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # such as a full disk, which is no fault of this video
            raise
        raise UnreadableClipError(source, f"MP4 cannot hold it ({error.strerror})") from error


class PictureWriter:
    """The video stream of a new file. Its sides are rounded up to even numbers."""

    def __init__(
        self,
        output: av.container.OutputContainer,
        rate: Fraction | None,
        width: float,
        height: float,
    ) -> None:
        self._output, self._reformatter = output, VideoReformatter()
        self._stream = output.add_stream("libx264", rate, {"preset": "veryfast"})
        encoder = self._stream.codec_context
        self._size = encoder.width, encoder.height = [2 * math.ceil(n / 2) for n in (width, height)]
        encoder.pix_fmt = "yuv420p"
        self._stream.time_base = encoder.time_base = _TICK
        # Untagged, each player would guess the colours by the picture's size.
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
        encoder.color_range = ColorRange.MPEG

    def write(self, image: Image, time: float) -> None:
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(_fitted(image, *self._size), format="rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        frame.pts, frame.time_base = round(time / _TICK), _TICK
        self._output.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._output.mux(self._stream.encode(None))


def _fitted(image: Image, width: int, height: int) -> Image:
    """On a black canvas of the video's size, should it have another."""
    scale = min(width / image.shape[1], height / image.shape[0])
    if abs(scale - 1) > 0.01 or scale < 1:
        image = resize(image, *(max(1, int(side * scale)) for side in image.shape[1::-1]))
    below, beside = height - image.shape[0], width - image.shape[1]
    if not (below or beside):
        return image
    return np.pad(
        image, [(below // 2, below - below // 2), (beside // 2, beside - beside // 2), (0, 0)]
    )
