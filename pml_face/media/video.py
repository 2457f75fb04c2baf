"""Decoding video files into upright frames with real timestamps, and warning of damage."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain, islice, pairwise, takewhile
from pathlib import Path
from typing import Any, Self, cast

import av
import numpy as np
from av.codec.hwaccel import HWAccel

from pml_face.arrays import Image
from pml_face.errors import NoPictureError, UnreadableClipError
from pml_face.limits import MAX_PIXELS
from pml_face.media.colours import RgbConverter
from pml_face.media.containers import is_broadcast, is_join, open_container
from pml_face.media.cut_detection import CutFinder
from pml_face.media.frame import Frame, Warn, check_size, name_of
from pml_face.media.frame_skip import FrameSkipper
from pml_face.media.nvdec import accelerator_for
from pml_face.media.pictures import resize

_WORTH_SEEKING = 10.0  # seconds
_SHORTFALL_ALLOWED = 0.5
_SEEN_WHOLE = 1.0  # seconds before a clip's end, so that its last frame is among those decoded
_JOIN_LAG = 3  # packets


def holds_video(path: Path) -> bool:
    """Return whether a file decodes to at least two frames.

    FFmpeg also opens a damaged HEIC photo, as one frame.
    """
    try:
        with Video(path) as video:
            return len(list(islice(video.timed_frames(), 2))) == 2
    except UnreadableClipError:
        return False


class Video:
    """An open video file, from which one video stream is decoded.

    `stream` is its index, and by default it is the one that a player would choose.
    """

    def __init__(
        self, path: Path | bytes, warn: Warn = lambda message: None, stream: int | None = None
    ) -> None:
        self._path, self._wanted_stream = path, stream
        self._is_over: Callable[[], bool] = lambda: False
        self._begin(open_container(path), name_of(path), warn)

    @classmethod
    def of_stream(
        cls,
        container: av.container.InputContainer,
        name: str,
        stream: int | None,
        is_over: Callable[[], bool],
    ) -> Self:
        """Wrap an open container, to be read from its current position until `is_over()`."""
        video = cls.__new__(cls)
        video._wanted_stream, video._is_over = stream, is_over
        video._begin(container, name, lambda message: None)
        return video

    def _begin(self, container: av.container.InputContainer, name: str, warn: Warn) -> None:
        self._container, self._name, self._warn = container, name, warn
        self._to_rgb = RgbConverter(warn)
        self._is_damaged = False
        self._skipper: FrameSkipper | None = None
        #: What is added to the latest frame's own timestamp to give its time.
        self.clock_offset = 0.0
        try:
            self.stream = self._choose_stream()
        except UnreadableClipError:
            self._container.close()
            raise
        self._aspect = self.stream.sample_aspect_ratio
        self._coded_aspect = self.stream.codec_context.sample_aspect_ratio
        if (count := len(self._moving_streams())) > 1 and self._wanted_stream is None:
            warn(
                f"it holds {count} video streams, and only stream {self.stream.index} was read; "
                f"--stream chooses among {self._choices()}"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()
        self._skipper = None  # it refers back, which would keep the decoders' threads and frames

    @property
    def duration(self) -> float | None:
        """The length in seconds, if the container states it."""
        return self._container.duration / av.time_base if self._container.duration else None

    @property
    def timecode(self) -> str | None:
        """The first frame's SMPTE timecode, if the file has one.

        MOV and MP4 keep it in a stream's tags, and others in the file's.
        """
        holders = [self.stream, self._container, *self._container.streams]
        tags = (tag for holder in holders for tag in holder.metadata.items())  # type: ignore[attr-defined]
        return next((text for key, text in tags if key.lower() == "timecode"), None)

    @property
    def has_sound(self) -> bool:
        return bool(self._container.streams.audio)

    @property
    def lead(self) -> float:
        """The seconds for which a player runs before it shows the first frame."""
        if self.stream.start_time is None or self._container.start_time is None:
            return 0.0
        first = float(self.stream.start_time * (self.stream.time_base or 0))
        return max(0.0, round(first - self._container.start_time / av.time_base, 3))

    def packets(self) -> Iterator[av.Packet]:
        """Yield the packets of the frames that a player would show, as far as they can be read."""
        with suppress(av.FFmpegError, IndexError):
            yield from (
                p for p in self._container.demux(self.stream) if p.size and not p.is_discard
            )

    def decode_on(self, gpu: int) -> None:
        """Decode on this GPU if it can and is faster. Call it before the first frame is read."""
        if hwaccel := accelerator_for(self.stream, self.duration or 0, gpu):
            with suppress(UnreadableClipError):  # as when the GPU's memory is full
                self._reopen(hwaccel)

    def sample(self, fps: float, start: float = 0, end: float = math.inf) -> Iterator[Frame]:
        """Yield the first frame of every 1/fps seconds, and convert only those to RGB."""

        def tick_at(time: float) -> int:
            return math.floor((time - start) * fps + 1e-3)

        def slot_of(stamp: float) -> int | None:
            time = stamp + self.clock_offset
            return tick_at(time) if held and time < end - _SEEN_WHOLE else None

        held: tuple[Image, float] | None = None
        self._skipper = FrameSkipper(slot_of)
        taken, finish, cuts = -1, start, CutFinder(self._skipper)
        for frame, time, until in self.timed_frames(start):
            if time >= end - 1e-6:
                break
            finish, tick = min(until, end), tick_at(time)
            if tick >= 0:
                cuts.see(frame, time)
            if tick > taken:
                if held:
                    yield Frame(*held, until=time, cut_at=cuts.take(self.clock_offset))
                held, taken = (self.upright(frame), time), tick
        if held is None:
            reason = f"there is no frame after {start:g} s" if start else "no frame can be decoded"
            raise UnreadableClipError(self._name, reason)
        yield Frame(*held, until=finish, is_last=True, cut_at=cuts.take(self.clock_offset))

    def timed_frames(self, start: float = 0) -> Iterator[tuple[av.VideoFrame, float, float]]:
        """Yield each decoded frame with its start and end, in seconds from the first frame."""
        usual_length = 1 / float(self.stream.guessed_rate or 25)
        frames = self._decode()
        if (first := next(frames, None)) is None:
            return
        origin, frames = first.time or 0.0, chain([first], frames)
        if start > _WORTH_SEEKING and first.time is not None and self.has_one_clock():
            frames = self._decode_from(origin + start)
        offset, time, until = -origin, -math.inf, 0.0
        for frame in frames:
            previous, time = time, until if frame.time is None else frame.time + offset
            if until and is_join(time - previous, is_broadcast(self._container)):
                offset, time = offset + until - time, until
            elif time <= previous:
                time = until
            until = time + (float((frame.duration or 0) * (frame.time_base or 0)) or usual_length)
            self.clock_offset = offset
            if frame.key_frame:
                self._follow_aspect()
            yield frame, time, until

    def upright(self, frame: av.VideoFrame) -> Image:
        """Return a frame as a player shows it: SDR RGB, with square pixels, and rotated."""
        image = self._to_rgb(frame)
        if self._aspect and self._aspect != 1:
            width = max(1, round(frame.width * self._aspect))
            check_size(self._name, width, frame.height)
            image = resize(image, width, frame.height)
        matrix: Any = frame.side_data.get("DISPLAYMATRIX")
        if matrix is not None:
            image = _displayed(image, bytes(matrix))
        return np.ascontiguousarray(image)

    def _follow_aspect(self) -> None:
        """Update the pixel aspect ratio. The container's holds until the codec's changes."""
        coded = self.stream.codec_context.sample_aspect_ratio
        self._coded_aspect = self._coded_aspect or coded
        is_unchanged = not coded or coded == self._coded_aspect
        self._aspect = (self.stream.sample_aspect_ratio or coded) if is_unchanged else coded

    def _moving_streams(self) -> list[av.VideoStream]:
        cover = av.stream.Disposition.attached_pic
        return [each for each in self._container.streams.video if not each.disposition & cover]

    def _choices(self) -> str:
        return ", ".join(str(each.index) for each in self._moving_streams())

    def _choose_stream(self) -> av.VideoStream:
        if not (moving := self._moving_streams()):
            raise NoPictureError(self._name, "there is no video stream")
        wanted = self._wanted_stream
        if not (moving := [each for each in moving if wanted in (None, each.index)]):
            reason = f"it has no video stream {wanted}; choose among {self._choices()}"
            raise UnreadableClipError(self._name, reason)
        best = self._container.streams.best("video")
        stream = cast(av.VideoStream, best) if best in moving else moving[0]
        if stream.codec_context is None:
            raise UnreadableClipError(self._name, "its video codec is not supported")
        check_size(self._name, stream.codec_context.width, stream.codec_context.height)
        stream.codec_context.options["max_pixels"] = str(MAX_PIXELS)
        return stream

    def has_one_clock(self) -> bool:
        """Return whether the timestamps are continuous, so that seeking is reliable.

        They may not be in broadcast streams, which can be concatenated.
        """
        if isinstance(self._path, bytes):
            return not is_broadcast(self._container)
        version = self._path.stat().st_mtime_ns
        return not is_broadcast(self._container) or _is_unbroken(
            self._path.absolute(), self.stream.index, version
        )

    def _decode_from(self, stamp: float) -> Iterator[av.VideoFrame]:
        """Seek, and return an iterator over the frames from `stamp` or earlier.

        Without an index, a seek may fail or land too late. The file is then read from its start.
        """
        for lead in (0, _WORTH_SEEKING):
            with suppress(av.FFmpegError):
                target = int((stamp - lead) / (self.stream.time_base or 1))
                self._container.seek(target, stream=self.stream)
                frames = self._decode(after_seek=True)
                if (first := next(frames, None)) and first.time and first.time <= stamp:
                    return chain([first], frames)
        self._reopen()
        return self._decode()

    def _reopen(self, hwaccel: HWAccel | None = None) -> None:
        again = open_container(self._path, hwaccel=hwaccel)
        self._container.close()
        self._container = again
        self.stream = self._choose_stream()

    def _decode(self, after_seek: bool = False) -> Iterator[av.VideoFrame]:
        damaged, flagged_at, reached, packets = False, math.inf, -math.inf, 0
        decode = self._skipper.reading(self.stream) if self._skipper else self.stream.decode
        try:
            for packet in takewhile(lambda _: not self._is_over(), self._container.demux()):
                if packet.pts is not None and packet.time_base:
                    stamp = (packet.pts + (packet.duration or 0)) * packet.time_base
                    reached = max(reached, float(stamp))
                if packet.stream_index != self.stream.index:
                    continue
                packets += 1
                if packet.is_keyframe and is_broadcast(self._container):
                    flagged_at = math.inf  # a join is flagged too, just before its keyframe
                if packet.is_corrupt:
                    flagged_at = min(flagged_at, packets)
                damaged |= packets - flagged_at >= _JOIN_LAG * is_broadcast(self._container)
                try:
                    for frame in decode(packet):
                        damaged |= frame.is_corrupt
                        if after_seek:  # up to its first frame, a seek may look like damage
                            damaged, flagged_at, after_seek = False, math.inf, False
                        if damaged:  # now, as the reader may stop before the end
                            self._warn_of_damage()
                        yield frame
                except av.FFmpegError:
                    damaged = True
        except (av.FFmpegError, IndexError):  # IndexError: damage that reads as a new stream
            damaged = True
        damaged |= math.isfinite(flagged_at)
        if not after_seek and (damaged or self._falls_short(reached, packets)):
            self._warn_of_damage()

    def _warn_of_damage(self) -> None:
        if not self._is_damaged:
            self._warn("the file is cut off or damaged; only the readable frames were used")
        self._is_damaged = True

    def _falls_short(self, reached: float, packets: int) -> bool:
        """Return whether the data ended well before the length that the header states."""
        if is_broadcast(self._container):  # its length is a guess, from the last timestamp
            return False
        promised = self.duration or 0.0
        # An MP4 also counts the frames that its edit list leaves out.
        has_count = "mp4" not in self._container.format.name
        if has_count and packets < self.stream.frames and self.stream.average_rate:
            promised = max(promised, float(self.stream.frames / self.stream.average_rate))
        return math.isfinite(reached) and reached < promised - _SHORTFALL_ALLOWED


@lru_cache(maxsize=16)
def _is_unbroken(path: Path, stream: int, _version: int) -> bool:
    """Return whether a stream has no timestamp discontinuity, without decoding it.

    It is cached, so that all the parts cut from a file read it once.
    """
    with closing(open_container(path)) as container, suppress(av.FFmpegError, IndexError):
        packets = container.demux(container.streams[stream])
        stamps = (float(p.dts * p.time_base) for p in packets if p.dts is not None and p.time_base)
        return not any(is_join(b - a, in_broadcast=True) for a, b in pairwise(stamps))
    return False


def _displayed(image: Image, display_matrix: bytes) -> Image:
    """Apply the quarter turns and mirroring of (x, y) → (ax + cy, bx + dy)."""
    (a, b), (c, d) = np.frombuffer(display_matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(b) > abs(a):
        image, a, d = image.swapaxes(0, 1), c, b
    return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
