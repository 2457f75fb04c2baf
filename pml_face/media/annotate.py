"""Writing a copy of a video with labels drawn on it."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from pml_face import progress
from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.media.files import is_picture
from pml_face.media.pictures import resize
from pml_face.media.video import Video, open_container
from pml_face.media.writing import new_mp4

_TICK = Fraction(1, 90_000)
_PLAYABLE_IN_MP4 = ("aac", "opus", "flac", "alac", "ac3", "eac3")


def write_annotated(source: Path, target: Path, draw: Callable[[Image, float], None]) -> None:
    """H.264 in MP4, with the source's timing and sound. `draw(image, time)` marks each frame."""
    if source.is_dir() or is_picture(source):
        raise UnreadableClipError(str(source), "only videos can be annotated")
    try:
        _copy(source, target, draw)
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # such as a full disk, which is no fault of this video
            raise
        raise UnreadableClipError(str(source), f"MP4 cannot hold it ({error.strerror})") from error


def _copy(source: Path, target: Path, draw: Callable[[Image, float], None]) -> None:
    with (
        Video(source) as video,
        closing(open_container(source)) as original,
        new_mp4(target) as output,
        progress.task(f"Annotating {source.name}", video.duration) as update,
    ):
        frames = video.timed_frames()
        if (first := next(frames, None)) is None:
            raise UnreadableClipError(str(source), "no frame can be decoded")
        height, width = (side + side % 2 for side in video.upright(first[0]).shape[:2])
        stream = output.add_stream("libx264", video.stream.guessed_rate, {"preset": "veryfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        stream.time_base = encoder.time_base = _TICK
        sounds = _Sounds(original, output, video.origin)

        for frame, time, _ in itertools.chain([first], frames):
            image = video.upright(frame).copy()
            draw(image, time)
            marked = av.VideoFrame.from_ndarray(_fitted(image, width, height), format="rgb24")
            marked.pts, marked.time_base = round(time / _TICK), _TICK
            output.mux(stream.encode(marked))
            sounds.write_until(time)
            update(time)
        output.mux(stream.encode(None))
        sounds.write_until(float("inf"))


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


class _Sounds:
    """Carries the audio streams over: as they are where MP4 can hold them, and else as AAC."""

    def __init__(self, source: Any, output: Any, origin: float) -> None:
        self._output, self._origin, self._reached = output, origin, -float("inf")
        streams = [stream for stream in source.streams.audio if stream.codec_context]
        self._copies = {
            stream.index: output.add_stream_from_template(stream)
            for stream in streams
            if stream.codec_context.codec.canonical_name in _PLAYABLE_IN_MP4
        }
        self._recodes = {
            stream.index: output.add_stream("aac", 48_000)
            for stream in streams
            if stream.index not in self._copies
        }
        self._packets = self._retimed(source.demux(streams) if streams else iter(()))

    def write_until(self, time: float) -> None:
        while self._reached <= time and (packet := next(self._packets, None)) is not None:
            self._reached = float(packet.pts * packet.time_base)
            if packet.stream.index in self._copies:
                packet.stream = self._copies[packet.stream.index]
                self._output.mux(packet)
                continue
            with suppress(av.InvalidDataError):  # a damaged packet leaves a moment's silence
                for frame in packet.decode():
                    self._output.mux(self._recodes[packet.stream.index].encode(frame))
        if time == float("inf"):
            for stream in self._recodes.values():
                self._output.mux(stream.encode(None))

    def _retimed(self, packets: Iterator[Any]) -> Iterator[Any]:
        """Counted from the first picture, and going on where joined streams start again."""
        offsets: dict[int, int] = {}
        latest: dict[int, tuple[int, int]] = {}
        with suppress(av.FFmpegError):  # the scan has warned of a damaged file
            for packet in packets:
                if packet.pts is None or not packet.size:
                    continue
                index = packet.stream.index
                pts = packet.pts + offsets.setdefault(
                    index, -round(self._origin / packet.time_base)
                )
                if index in latest and pts <= latest[index][0]:
                    offsets[index] += latest[index][1] - pts
                    pts = latest[index][1]
                packet.pts = packet.dts = pts
                latest[index] = pts, pts + (packet.duration or 1)
                yield packet
