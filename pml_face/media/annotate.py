"""Writing a copy of a video, or of a part, with labels drawn on it or without."""

import logging
import math
from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain, dropwhile

from pml_face import progress
from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.media.clip import Clip
from pml_face.media.deinterlacing import progressive
from pml_face.media.sound import IN_BROWSERS, IN_MP4, SoundCopier
from pml_face.media.writing import PictureWriter, Target, new_mp4

log = logging.getLogger(__name__)

Draw = Callable[[Image, float], None]

_ROUNDING = 1e-3  # intervals are given to the millisecond
_SETTLING = 0.5  # seconds after a join, in which frames of both recordings may come in turn
_TALLEST_FOR_BROWSERS = 720  # pixels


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
    assert source.path
    tallest, kept = (_TALLEST_FOR_BROWSERS, IN_BROWSERS) if for_browser else (math.inf, IN_MP4)
    with (
        source.open_video() as video,
        ExitStack() as readers,
        new_mp4(target, source.name) as output,
        progress.task(
            f"Writing from {source.path.name}", video.duration and min(end, video.duration) - start
        ) as update,
    ):
        timed = dropwhile(lambda each: each[1] < start - _ROUNDING, video.timed_frames(start))
        frames = progressive((frame, time) for frame, time, _ in timed)
        if (first := next(frames, None)) is None:
            raise UnreadableClipError(source.name, "no frame can be decoded")
        height, width = video.upright(first[0]).shape[:2]
        scale = min(1, tallest / height)
        pictures = PictureWriter(output, video.stream.guessed_rate, scale * width, scale * height)
        sounds = SoundCopier.for_each(source.path, output, readers, kept)

        began, is_cut_short = first[1], False
        offset, joined_at = video.clock_offset - began, 0.0
        for sound in sounds if start else []:
            sound.skip_to(-offset, may_seek=video.has_one_clock())
        for frame, in_source in chain([first], frames):
            if is_cut_short := in_source >= end - _ROUNDING:
                break
            image, time = video.upright(frame).copy(), in_source - began
            draw(image, in_source)
            pictures.write(image, time)
            if video.clock_offset - began != offset:
                offset, joined_at = video.clock_offset - began, time
            if time - joined_at >= _SETTLING:
                for sound in sounds:
                    sound.write_until(time, offset)
            update(time)
        pictures.finish()
        for sound in sounds:
            sound.write_until(time, offset)
            sound.finish(to_the_end=not is_cut_short)
            if sound.lost >= 1:
                log.warning("%s: %.0f s of its sound cannot be decoded", source.name, sound.lost)
