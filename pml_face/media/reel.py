"""Writing a reel: parts of several videos joined at one size and frame rate, with audio."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av

from pml_face import progress
from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.media.audio_reader import AudioReader
from pml_face.media.clip import Clip
from pml_face.media.deinterlace import progressive
from pml_face.media.video import Video
from pml_face.media.video_writer import REEL_MARK, PictureWriter, Target, new_video

_SAMPLE_RATE = 48_000
_ROUNDING = 1e-3  # intervals are given to the millisecond


@dataclass(frozen=True)
class Part:
    """One part of a reel: `frames` output frames of a clip, from `start` to before `end`."""

    clip: Clip
    start: float
    end: float
    frames: int
    #: The only sound track to use, if one was chosen.
    audio_stream: int | None = None


def write_reel(parts: Sequence[Part], rate: Fraction, target: Target) -> None:
    """Write the parts as one video, at the size that most of their frames have.

    Other aspect ratios get black bars.
    """
    with (
        new_video(target, "the reel", REEL_MARK) as output,
        progress.task("Writing the reel", sum(part.frames for part in parts)) as update,
    ):
        pictures = PictureWriter(output, rate, *_usual_size(parts))
        sound, written, samples_written = (
            output.add_stream("aac", _SAMPLE_RATE, layout="stereo"),
            0,
            0,
        )
        for part in parts:
            with part.clip.open_video() as video:
                first = next(images := _images(video, part, rate))
                stamp = part.start - video.clock_offset
                with AudioReader(
                    Path(part.clip.name), stamp, _SAMPLE_RATE, part.audio_stream
                ) as audio:
                    for image in chain([first], images):
                        pictures.write(image, float(written / rate))
                        update(written := written + 1)
                        samples = audio.take_stereo(
                            round(written / rate * _SAMPLE_RATE) - samples_written
                        )
                        frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
                        frame.sample_rate, frame.pts = _SAMPLE_RATE, samples_written
                        output.mux(sound.encode(frame))
                        samples_written += frame.samples
        pictures.finish()
        output.mux(sound.encode(None))


def _usual_size(parts: Sequence[Part]) -> tuple[int, int]:
    by_clip, by_size = Counter[Clip](), Counter[tuple[int, int]]()
    for part in parts:
        by_clip[part.clip] += part.frames
    for clip, frames in by_clip.items():
        with clip.open_video() as video:
            if (first := next(video.timed_frames(), None)) is None:
                raise UnreadableClipError(clip.name, "no frame can be decoded")
            height, width = video.upright(first[0]).shape[:2]
        by_size[width, height] += frames
    return max(by_size, key=lambda size: (by_size[size], size))


def _images(video: Video, part: Part, rate: Fraction) -> Iterator[Image]:
    """Yield the source's image at the time of each of the part's output frames."""
    timed = (each for each in video.timed_frames(part.start) if each[2] > part.start + _ROUNDING)
    frames = progressive((frame, time) for frame, time, _ in timed)
    if (shown := next(frames, None)) is None:
        raise UnreadableClipError(part.clip.name, f"there is no frame after {part.start:g} s")
    following, image = next(frames, None), None
    for number in range(part.frames):
        due = min(part.start + float(number / rate) + _ROUNDING, part.end - _ROUNDING)
        while following and following[1] <= due:
            shown, following, image = following, next(frames, None), None
        yield (image := video.upright(shown[0]) if image is None else image)
