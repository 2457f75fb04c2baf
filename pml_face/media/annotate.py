"""Writing a copy of a video, or of a part, with labels drawn on it or without."""

import logging
import math
from collections.abc import Callable
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain, dropwhile

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from pml_face import progress
from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.media.clip import Clip
from pml_face.media.deinterlacing import progressive
from pml_face.media.pictures import resize
from pml_face.media.sound import IN_BROWSERS, IN_MP4, SoundCopier
from pml_face.media.writing import Target, new_mp4

log = logging.getLogger(__name__)

Draw = Callable[[Image, float], None]

_ROUNDING = 1e-3  # intervals are given to the millisecond
_SETTLING = 0.5  # seconds after a join, in which frames of both recordings may come in turn
_TALLEST_FOR_BROWSERS = 720  # pixels
_TICK = Fraction(1, 90_000)
_BT709 = 1  # as ITU-T H.273 numbers its matrix, primaries and transfer


def write_annotated(source: Clip, target: Target, draw: Draw) -> None:
    """H.264 in MP4, with the source's timing and sound. `draw(image, time)` marks each frame."""
    _write(source, target, draw, 0, math.inf, for_browser=False)


def write_part(
    source: Clip, target: Target, start: float, end: float, for_browser: bool = False
) -> None:
    """The same without marks, from the very frame at `start` to the one before `end`."""
    _write(source, target, lambda image, time: None, start, end, for_browser)


def _write(
    source: Clip, target: Target, draw: Draw, start: float, end: float, for_browser: bool
) -> None:
    source.check_exists()
    if source.is_stills:
        raise UnreadableClipError(source.name, "only videos can be annotated or cut")
    try:
        _copy(source, target, draw, start, end, for_browser)
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # such as a full disk, which is no fault of this video
            raise
        raise UnreadableClipError(source.name, f"MP4 cannot hold it ({error.strerror})") from error


def _copy(
    source: Clip, target: Target, draw: Draw, start: float, end: float, for_browser: bool
) -> None:
    assert source.path
    tallest, kept = (_TALLEST_FOR_BROWSERS, IN_BROWSERS) if for_browser else (math.inf, IN_MP4)
    with (
        source.open_video() as video,
        ExitStack() as readers,
        new_mp4(target) as output,
        progress.task(
            f"Writing from {source.path.name}", video.duration and min(end, video.duration) - start
        ) as update,
    ):
        timed = dropwhile(lambda each: each[1] < start - _ROUNDING, video.timed_frames(start))
        frames = progressive((frame, time) for frame, time, _ in timed)
        if (first := next(frames, None)) is None:
            raise UnreadableClipError(source.name, "no frame can be decoded")
        size = video.upright(first[0]).shape[:2]
        height, width = (2 * math.ceil(side * min(1, tallest / size[0]) / 2) for side in size)
        stream = output.add_stream("libx264", video.stream.guessed_rate, {"preset": "veryfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        stream.time_base = encoder.time_base = _TICK
        # Untagged, each player would guess the colours by the picture's size.
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
        encoder.color_range = ColorRange.MPEG
        sounds, reformatter = (
            SoundCopier.for_each(source.path, output, readers, kept),
            VideoReformatter(),
        )

        began, is_cut_short = first[1], False
        offset, joined_at = video.clock_offset - began, 0.0
        for sound in sounds if start else []:
            sound.skip_to(-offset, may_seek=video.has_one_clock())
        for frame, in_source in chain([first], frames):
            if is_cut_short := in_source >= end - _ROUNDING:
                break
            image, time = video.upright(frame).copy(), in_source - began
            draw(image, in_source)
            marked = av.VideoFrame.from_ndarray(_fitted(image, width, height), format="rgb24")
            marked = reformatter.reformat(
                marked,
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            marked.pts, marked.time_base = round(time / _TICK), _TICK
            output.mux(stream.encode(marked))
            if video.clock_offset - began != offset:
                offset, joined_at = video.clock_offset - began, time
            if time - joined_at >= _SETTLING:
                for sound in sounds:
                    sound.write_until(time, offset)
            update(time)
        output.mux(stream.encode(None))
        for sound in sounds:
            sound.write_until(time, offset)
            sound.finish(to_the_end=not is_cut_short)
            if sound.lost >= 1:
                log.warning("%s: %.0f s of its sound cannot be decoded", source.name, sound.lost)


def _fitted(image: Image, width: int, height: int) -> Image:
    """On a black canvas of the video's size, should the source change its own."""
    scale = min(width / image.shape[1], height / image.shape[0])
    if abs(scale - 1) > 0.01 or scale < 1:
        image = resize(image, *(max(1, int(side * scale)) for side in image.shape[1::-1]))
    below, beside = height - image.shape[0], width - image.shape[1]
    if not (below or beside):
        return image
    return np.pad(
        image, [(below // 2, below - below // 2), (beside // 2, beside - beside // 2), (0, 0)]
    )
