"""Copying a video's audio into a new file, in sync with its frames."""

import math
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from itertools import islice, tee
from pathlib import Path
from typing import Any

import av
import numpy as np

from pml_face.media.containers import LONGEST_BROADCAST_GAP, is_broadcast, is_join, open_container

IN_MP4 = ("aac", "opus", "flac", "alac", "ac3", "eac3")
IN_BROWSERS = ("aac", "opus", "flac", "mp3", "vorbis")
PCM = ("pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_s16be", "pcm_s24be")
_RATE = 48_000
_TOLERANCE, _LONGEST_SILENCE = _RATE // 20, 60 * _RATE  # samples
_IN_SYNC = 1.0  # seconds
_PACKETS_AHEAD = 100  # two or three seconds


class AudioCopier:
    """Copies one audio stream: unchanged if its codec is in `kept`, and else as stereo AAC.

    Where recordings were concatenated, the audio's timestamps are shifted at the same point as the
    video's, and by as much.
    """

    def __init__(self, source: Any, index: int, output: Any, kept: Collection[str]) -> None:
        stream, self._output = source.streams[index], output
        # A broadcast may change its channels at any moment, which an MP4 track cannot.
        codec = stream.codec_context.codec.canonical_name
        self._is_copied = codec in kept and not is_broadcast(source)
        self._stream = (
            output.add_stream_from_template(stream)
            if self._is_copied
            else output.add_stream("aac", _RATE, layout="stereo")
        )
        self._resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
        self._source, self._input = source, stream
        self._packets = timed_packets(source, stream)
        self._next = next(self._packets, None)
        self._offset: float | None = None  # of the pictures, when sound was last written
        self._written = -math.inf
        #: Seconds of sound that could not be decoded, and are silent in the copy.
        self.lost = 0.0
        self._samples: int | None = None  # where the encoder has got to

    @classmethod
    def for_each(
        cls, video: Path, output: Any, readers: ExitStack, kept: Collection[str]
    ) -> list["AudioCopier"]:
        """Return a copier for each audio stream of a video.

        Each has its own demuxer, so that none waits for another.
        """
        with closing(open_container(video)) as source:
            indices = [stream.index for stream in source.streams.audio if stream.codec_context]
        return [
            cls(readers.enter_context(closing(open_container(video))), i, output, kept)
            for i in indices
        ]

    def skip_to(self, stamp: float, may_seek: bool) -> None:
        """Leave out the sound before this timestamp."""
        if may_seek and self._next and stamp - self._next[1] > LONGEST_BROADCAST_GAP:
            with suppress(av.FFmpegError):
                self._source.seek(int((stamp - _IN_SYNC) * av.time_base))
                self._packets = timed_packets(self._source, self._input)
                self._next = next(self._packets, None)
        while self._next and not stamp <= self._next[1] < stamp + LONGEST_BROADCAST_GAP:
            if may_seek and self._next[1] > stamp:
                break
            self._next = next(self._packets, None)

    def write_until(self, time: float, offset: float) -> None:
        """Write the audio up to the frame at `time`, whose timestamp is `time - offset`."""
        while self._next:
            packet, stamp, has_jumped = self._next
            at, has_joined = stamp + offset, self._offset not in (None, offset)
            if has_joined and not has_jumped and (abs(at - time) > _IN_SYNC or self._jumps_soon()):
                pass  # the last recording's sound outlasted its pictures
            elif at > time:
                return
            elif at > self._written:
                self._write(packet, at, offset)
            elif has_jumped and not has_joined and time < self._written + LONGEST_BROADCAST_GAP:
                return  # the pictures are about to start again too
            self._next = next(self._packets, None)

    def finish(self, to_the_end: bool = True) -> None:
        """Flush the encoder, with `to_the_end` after writing the audio past the last frame."""
        while to_the_end and self._next and self._offset is not None:
            packet, stamp, has_jumped = self._next
            if has_jumped:
                break
            if stamp + self._offset > self._written:
                self._write(packet, stamp + self._offset, self._offset)
            self._next = next(self._packets, None)
        if not self._is_copied:
            self._output.mux(self._stream.encode(None))

    def _jumps_soon(self) -> bool:
        """Return whether the timestamps have a discontinuity within the next few seconds."""
        self._packets, ahead = tee(self._packets)
        return any(has_jumped for _, _, has_jumped in islice(ahead, _PACKETS_AHEAD))

    def _write(self, packet: Any, at: float, offset: float) -> None:
        self._written, self._offset = at, offset
        packet.pts = packet.dts = round(at / packet.time_base)
        if self._is_copied:
            packet.stream = self._stream
            self._output.mux(packet)
            return
        try:
            for frame in packet.decode():
                self._encode(frame, at)
        except av.InvalidDataError:
            self.lost += float((packet.duration or 0) * packet.time_base)

    def _encode(self, frame: av.AudioFrame, at: float) -> None:
        """Resample and encode an audio frame at `at` seconds, filling a gap with silence."""
        kind = frame.format.name, frame.layout.name, frame.sample_rate
        if kind not in self._resamplers:
            self._resamplers[kind] = av.AudioResampler("fltp", "stereo", _RATE)
        due = round(at * _RATE)
        if self._samples is None or due - self._samples > _LONGEST_SILENCE:
            self._samples = due
        elif due - self._samples > _TOLERANCE:
            silence = np.zeros((2, due - self._samples), np.float32)
            self._append(av.AudioFrame.from_ndarray(silence, "fltp", "stereo"))
        frame.pts = None
        for part in self._resamplers[kind].resample(frame):
            self._append(part)

    def _append(self, frame: av.AudioFrame) -> None:
        assert self._samples is not None
        frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), self._samples
        self._samples += frame.samples
        self._output.mux(self._stream.encode(frame))


def is_heard_in_browsers(video: Path) -> bool:
    """Return whether browsers can decode a video's first audio stream, or it has none.

    If they cannot, they play the video in silence and report no error.
    """
    with closing(open_container(video)) as source:
        codecs = [each.codec_context for each in source.streams.audio[:1] if each.codec_context]
        return all(each.codec.canonical_name in IN_BROWSERS for each in codecs)


def timed_packets(source: Any, stream: Any) -> Iterator[tuple[Any, float, bool]]:
    """Yield each packet, its timestamp in seconds, and whether a discontinuity precedes it."""
    previous = None
    with suppress(av.FFmpegError, IndexError):  # the scan has warned of a damaged file
        for packet in source.demux(stream):
            if packet.pts is not None and packet.size:
                stamp = float(packet.pts * packet.time_base)
                step = 0 if previous is None else stamp - previous
                yield packet, stamp, is_join(step, in_broadcast=True)
                previous = stamp
