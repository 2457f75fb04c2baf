"""Leaving out frames that no other frame refers to, and going back for the few that matter."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import av

from pml_face.limits import MAX_PIXELS

# In HEVC, a frame that is marked as unused may still serve a higher temporal layer.
_CODECS = ("h264", "mpeg2video")
_REORDERED_WITHIN = 32  # packets
_MOST_BYTES_KEPT = 64_000_000


class Skimmer:
    """Tells a stream's decoder which packets it may skip. That spares a third of its time.

    `slot_of` numbers the stretch of time that a timestamp falls in, or gives None where every frame
    is wanted. The first frame of each stretch is always decoded.
    """

    def __init__(self, slot_of: Callable[[float], int | None]) -> None:
        self._slot_of = slot_of
        self._forget()

    def reading(self, stream: av.VideoStream) -> Callable[[av.Packet], list[av.VideoFrame]]:
        """What decodes the stream's packets, from its start or from where a seek has landed."""
        self._forget()
        if stream.codec_context.name not in _CODECS:
            return stream.decode
        return partial(self._decode, stream)

    def _forget(self) -> None:
        self._latest: deque[float] = deque(maxlen=_REORDERED_WITHIN)
        self._offered: list[float] = []
        self._keys: deque[av.Packet] = deque()
        #: From a key frame on, those that the second decoder has not had.
        self._kept: deque[av.Packet] = deque()
        self._bytes_kept = 0
        self._second: av.CodecContext | None = None
        self._can_go_back = self._is_interlaced = False

    def _decode(self, stream: av.VideoStream, packet: av.Packet) -> list[av.VideoFrame]:
        self._keep(packet)
        stream.codec_context.skip_frame = "NONREF" if self._may_skip(packet) else "DEFAULT"
        frames = stream.decode(packet)
        # The two fields of a frame may come in two packets.
        self._is_interlaced |= any(frame.interlaced_frame for frame in frames)
        return frames

    def left_out(self, after: float, before: float) -> int:
        """How many frames lie between two that were decoded one after the other."""
        return sum(after < stamp < before for stamp in self._offered)

    def go_back(self, after: float, before: float) -> Iterator[av.VideoFrame]:
        """The frames between two timestamps, from a second decoder that starts at a key frame."""
        self.move_on(after)
        with suppress(av.FFmpegError):  # damage, for which the first decoder answers
            while self._kept and (self._second or self._kept[0].is_keyframe):
                packet = self._drop()
                self._second = self._second or _decoder_like(packet.stream)
                for frame in self._second.decode(packet):  # type: ignore[attr-defined]
                    if frame.time is None or frame.time >= before:
                        return
                    if frame.time > after:
                        yield frame

    def move_on(self, stamp: float) -> None:
        """Let go of what only frames before this timestamp need."""
        self._offered = [each for each in self._offered if each > stamp]
        while self._keys and _stamp(self._keys[0]) <= stamp:
            key, self._second = self._keys.popleft(), None
            while self._kept[0] is not key:
                self._drop()

    def _may_skip(self, packet: av.Packet) -> bool:
        if packet.pts is None or packet.is_discard:
            return False
        stamp, earlier = _stamp(packet), list(self._latest)
        self._latest.append(stamp)
        # Only a frame that is coded out of turn proves that the timestamps are those of showing.
        if self._is_interlaced or not self._can_go_back or stamp >= max(earlier, default=stamp):
            return False
        before = max((each for each in earlier if each < stamp), default=None)
        slot = self._slot_of(stamp)
        if slot is None or before is None or self._slot_of(before) != slot:
            return False
        self._offered.append(stamp)
        return True

    def _keep(self, packet: av.Packet) -> None:
        if packet.is_keyframe and packet.pts is not None:
            self._keys.append(packet)
            self._can_go_back = True
        if self._can_go_back:
            self._kept.append(packet)
            self._bytes_kept += packet.size
        if self._bytes_kept > _MOST_BYTES_KEPT:
            self._forget()

    def _drop(self) -> av.Packet:
        packet = self._kept.popleft()
        self._bytes_kept -= packet.size
        if self._keys and self._keys[0] is packet:
            self._keys.popleft()
        return packet


def _stamp(packet: av.Packet) -> float:
    """To the last digit as a frame's `time` is."""
    base = packet.time_base
    return (
        math.inf
        if packet.pts is None or not base
        else packet.pts * base.numerator / base.denominator
    )


def _decoder_like(stream: av.stream.Stream) -> av.CodecContext:
    decoder = av.CodecContext.create(stream.codec_context.name, "r")
    decoder.extradata, decoder.options = (
        stream.codec_context.extradata,
        {"max_pixels": str(MAX_PIXELS)},
    )
    return decoder
