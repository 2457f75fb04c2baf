"""Skipping non-reference frames when decoding, and decoding them later if they are needed."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import cast

import av
from av.video.frame import PictureType

from pml_face.limits import MAX_PIXELS

# In HEVC, a frame that is marked as unused may still serve a higher temporal layer.
_CODECS = ("h264", "mpeg2video")
_REORDERED_WITHIN = 32  # packets
_DECODERS_LAG = 8  # packets, after which the frames from before a join have all come out
_MOST_BYTES_KEPT, _BYTES_BESIDES = 64_000_000, 600  # the second is what an empty packet takes
_STEP_BACK, _STEP_ON = 0.15, 10.0  # seconds. A longer one starts another recording


class FrameSkipper:
    """Tells a decoder which non-reference frames to skip, saving up to a third of its time.

    `slot_of` returns the index of the sampling interval that a timestamp falls in, or None where
    every frame is wanted. The first frame of each interval is always decoded.
    """

    def __init__(self, slot_of: Callable[[float], int | None]) -> None:
        self._slot_of, self._is_unfit = slot_of, False
        self._reset()

    def reading(self, stream: av.VideoStream) -> Callable[[av.Packet], list[av.VideoFrame]]:
        """Reset, and return the function that decodes packets from the start or after a seek."""
        self._reset()
        if stream.codec_context.name not in _CODECS:
            return stream.decode
        return partial(self._decode, stream)

    def _reset(self) -> None:
        self._latest: deque[float] = deque(maxlen=_REORDERED_WITHIN)
        self._skippable: list[float] = []
        self._keys: deque[av.Packet] = deque()
        #: From a keyframe on, those that the second decoder has not had.
        self._kept: deque[av.Packet] = deque()
        self._bytes_kept = 0
        self._second: av.VideoCodecContext | None = None
        self._can_go_back = False
        #: The timestamps of the key packets whose frames have yet to come out.
        self._unproven: deque[float] = deque()
        self._decoded_at: float | None = None

    def _decode(self, stream: av.VideoStream, packet: av.Packet) -> list[av.VideoFrame]:
        if packet.dts is not None and packet.time_base:
            before, now = self._decoded_at, float(packet.dts * packet.time_base)
            if before is not None and not -_STEP_BACK < now - before < _STEP_ON:
                self._reset()
            self._decoded_at = now
        self._keep(packet)
        stream.codec_context.skip_frame = "NONREF" if self._may_skip(packet) else "DEFAULT"
        frames = stream.decode(packet)
        for frame in frames:
            self._check(frame)
        return frames

    def _check(self, frame: av.VideoFrame) -> None:
        """Stop skipping if the stream is interlaced, or a keyframe is not an I-frame.

        Two fields may come in two packets, and decoding cannot restart at a gradual intra refresh.
        """
        self._is_unfit |= frame.interlaced_frame
        if self._unproven and 0 <= (frame.time or 0) - self._unproven[0] < _STEP_ON:
            is_key = self._unproven.popleft() == frame.time
            if not (is_key and frame.pict_type == PictureType.I):
                self._is_unfit = True
                self._keys.clear()

    def count_skipped(self, after: float, before: float) -> int:
        """Return how many frames were skipped between two consecutively decoded ones."""
        return sum(after < stamp < before for stamp in self._skippable)

    def decode_between(self, after: float, before: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield each timestamp and frame between these two, decoded again from a keyframe."""
        self.release_before(after)
        with suppress(av.FFmpegError):  # damage, for which the first decoder answers
            while self._kept and (self._second or self._kept[0].is_keyframe):
                packet = self._drop()
                self._second = self._second or _decoder_for(packet)
                for frame in self._second.decode(packet):
                    if frame.time is None or frame.time >= before:
                        return
                    if frame.time > after:
                        yield frame.time, frame

    def release_before(self, stamp: float) -> None:
        """Drop the buffered packets that only frames before this timestamp need."""
        self._skippable = [each for each in self._skippable if each > stamp]
        while self._keys and _stamp(self._keys[0]) <= stamp:
            key, self._second = self._keys.popleft(), None
            while self._kept[0] is not key:
                self._drop()

    def _may_skip(self, packet: av.Packet) -> bool:
        if packet.pts is None or packet.is_discard:
            return False
        stamp, earlier = _stamp(packet), list(self._latest)
        self._latest.append(stamp)
        if self._is_unfit or not self._can_go_back:
            return False
        # Only a frame that is coded out of turn proves that the timestamps are those of showing.
        if len(earlier) < _DECODERS_LAG or stamp >= max(earlier):
            return False
        before = max((each for each in earlier if each < stamp), default=None)
        slot = self._slot_of(stamp)
        if slot is None or before is None or self._slot_of(before) != slot:
            return False
        self._skippable.append(stamp)
        return True

    def _keep(self, packet: av.Packet) -> None:
        if packet.is_keyframe and packet.pts is not None and not self._is_unfit:
            self._keys.append(packet)
            self._unproven += [] if packet.is_discard else [_stamp(packet)]
            self._can_go_back = True
        if self._can_go_back:
            self._kept.append(packet)
            self._bytes_kept += packet.size + _BYTES_BESIDES
        if self._bytes_kept > _MOST_BYTES_KEPT:
            self._reset()

    def _drop(self) -> av.Packet:
        packet = self._kept.popleft()
        self._bytes_kept -= packet.size + _BYTES_BESIDES
        if self._keys and self._keys[0] is packet:
            self._keys.popleft()
        return packet


def _stamp(packet: av.Packet) -> float:
    """Return a packet's timestamp in seconds, with the same rounding as a frame's `time`."""
    if packet.pts is None or not (base := packet.time_base):
        return math.inf
    return packet.pts * base.numerator / base.denominator


def _decoder_for(packet: av.Packet) -> av.VideoCodecContext:
    first = cast(av.VideoStream, packet.stream).codec_context
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(first.name, "r"))
    decoder.extradata, decoder.options = first.extradata, {"max_pixels": str(MAX_PIXELS)}
    return decoder
