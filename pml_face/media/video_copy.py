"""Writing a copy of a video, or of a part, with labels drawn on it or without."""

import logging
import math
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, dropwhile

from pml_face import progress
from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.media.audio_copy import IN_BROWSERS, IN_MP4, PCM, AudioCopier
from pml_face.media.clip import Clip
from pml_face.media.containers import as_fraction
from pml_face.media.deinterlace import progressive
from pml_face.media.spherical import is_spherical, spherical_tags
from pml_face.media.video_writer import PictureWriter, Target, new_video

log = logging.getLogger(__name__)

Draw = Callable[[Image, float], None]

_ROUNDING = 1e-3  # intervals are given to the millisecond
_SETTLING = 0.5  # seconds after a join, in which frames of both recordings may come in turn
_TALLEST_FOR_BROWSERS = 720  # pixels


@dataclass(frozen=True)
class CopyOptions:
    """The time range, height limit, audio and quality of a video's copy.

    `sounds` lists the audio codecs that are copied without re-encoding. None drops the audio.
    """

    start: float = 0.0
    end: float = math.inf
    tallest: float = math.inf
    sounds: Collection[str] | None = IN_MP4
    suffix: str = ".mp4"
    crf: int = 23
    #: Whether to keep the sound that plays before the first frame.
    keeps_lead: bool = False

    @classmethod
    def for_publishing(cls, suffix: str, is_mute: bool) -> "CopyOptions":
        """Return the options for a whole, high-quality copy in the container of `suffix`."""
        sounds = {".mov": ("aac", "alac", "ac3", *PCM), ".mkv": IN_MP4 + PCM}.get(
            suffix.lower(), IN_MP4
        )
        return cls(
            sounds=None if is_mute else sounds, suffix=suffix, crf=19, keeps_lead=not is_mute
        )


def write_part(
    source: Clip, target: Target, start: float, end: float, for_browser: bool = False
) -> None:
    """Write an unannotated copy, from exactly the frame at `start` to the one before `end`."""
    limits = (
        (_TALLEST_FOR_BROWSERS, set(IN_BROWSERS) & set(IN_MP4))
        if for_browser
        else (math.inf, IN_MP4)
    )
    write_copy(source, target, lambda image, time: None, CopyOptions(start, end, *limits))


def _projection_of(source: Clip) -> dict[str, str]:
    with source.open_video() as video:
        first = next((frame for frame, *_ in video.timed_frames()), None)
        if first is None or not is_spherical(first):
            return {}
        if not (tags := spherical_tags(first)):
            log.warning("%s: its copy plays flat, as only equirectangular is kept", source.name)
        return tags


def write_copy(source: Clip, target: Target, draw: Draw, how: CopyOptions) -> None:
    """Re-encode a video as H.264, with the source's timing and audio and without its tags.

    `draw(image, time)` may draw on each frame in place.
    """
    source.check_exists()
    if source.is_stills:
        raise UnreadableClipError(source.name, "only videos can be annotated or cut")
    assert source.path
    start, end, spherical = how.start, how.end, _projection_of(source)
    with (
        source.open_video() as video,
        ExitStack() as readers,
        new_video(target, source.name, suffix=how.suffix, is_spherical=bool(spherical)) as output,
        progress.task(
            f"Writing from {source.path.name}", video.duration and min(end, video.duration) - start
        ) as update,
    ):
        timed = dropwhile(lambda each: each[1] < start - _ROUNDING, video.timed_frames(start))
        frames = progressive((frame, time) for frame, time, _ in timed)
        if (first := next(frames, None)) is None:
            raise UnreadableClipError(source.name, "no frame can be decoded")
        height, width = video.upright(first[0]).shape[:2]
        scale = min(1, how.tallest / height)
        rate = as_fraction(video.stream.guessed_rate)
        pictures = PictureWriter(output, rate, scale * width, scale * height, how.crf, spherical)
        sounds = (
            []
            if how.sounds is None
            else AudioCopier.for_each(source.path, output, readers, how.sounds)
        )

        began, is_cut_short = first[1] - how.keeps_lead * video.lead, False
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
