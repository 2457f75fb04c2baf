"""Identifying a video or photo by its picture data, whatever its container, tags and audio."""

import hashlib
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from pml_face.arrays import Image
from pml_face.media.video import Video

_CHECKSUM = struct.Struct("<I")
_OPENING_FRAMES = 8
_TORN_FRAMES = 2  # a file that is still being written may end within its last frames
_THINNING = 4  # no face fits between the pixels that are kept
_START_CODE = re.compile(b"\0\0\1")
_SAME_SPEED = 0.02  # remuxing may round the timestamps, and 25 is 4% more than 24


@dataclass(frozen=True)
class Fingerprint:
    """A recording's identity: a checksum of each coded frame, and the usual frame interval."""

    checksums: bytes
    frame_seconds: float

    @classmethod
    def of(cls, video: Video, most: int | None = None) -> "Fingerprint":
        """Compute the fingerprint of a video, or of its first `most` frames, without decoding."""
        context, checksums, stamps = video.stream.codec_context, bytearray(), []
        codec, extradata = context.codec.canonical_name, context.extradata or b""
        for packet in islice(video.packets(), most):
            checksum = 0
            for part in _picture_parts(bytes(packet), codec, extradata):
                checksum = zlib.crc32(part, checksum)
            checksums += _CHECKSUM.pack(checksum)
            if packet.pts is not None and packet.time_base:
                stamps.append(float(packet.pts * packet.time_base))
        steps = np.diff(np.sort(stamps))
        usual = steps[steps <= 2 * np.median(steps)].mean() if len(steps) else 0
        return cls(bytes(checksums), float(usual))

    @classmethod
    def of_picture(cls, image: Image, turns: int) -> "Fingerprint":
        """Compute a photo's fingerprint from its pixels, undoing its `turns` quarter turns."""
        pixels = np.ascontiguousarray(image).view("V3")  # whole pixels are copied far faster
        thinned = np.rot90(pixels, -turns)[::_THINNING, ::_THINNING].copy().view(np.uint8)
        return cls(hashlib.sha256(f"{thinned.shape}".encode() + thinned.tobytes()).digest(), 0.0)

    @classmethod
    def opening_of(cls, video: Video) -> bytes:
        """Return a video's `opening`, reading only its first frames."""
        return cls.of(video, _OPENING_FRAMES).opening

    @property
    def opening(self) -> bytes:
        """The first frames' checksums, shared by all that `relation_to` can match."""
        return self.checksums[: _OPENING_FRAMES * _CHECKSUM.size]

    def offset_in(self, whole: "Fingerprint") -> float | None:
        """Return the second of `whole` at which this starts, if it is a cut by stream copy."""
        count = len(self.checksums) // _CHECKSUM.size
        # An editor may encode both ends again. Still or black frames repeat, so the match is long.
        for first in (count // 2, _OPENING_FRAMES):
            last = max(count - _OPENING_FRAMES, first + _OPENING_FRAMES)
            part = self.checksums[first * _CHECKSUM.size : last * _CHECKSUM.size]
            if 0 <= (at := whole.checksums.find(part)) == whole.checksums.rfind(part):
                return (at // _CHECKSUM.size - first) * whole.frame_seconds
        return None

    def relation_to(self, other: "Fingerprint") -> Literal["same", "longer", "shorter"] | None:
        """Return whether this equals `other`, extends it or is a prefix of it, or else None."""
        slower, faster = sorted([self.frame_seconds, other.frame_seconds], reverse=True)
        if faster and slower > faster * (1 + _SAME_SPEED):
            return None
        if self.checksums == other.checksums:
            return "same"
        short, long = sorted([self.checksums, other.checksums], key=len)
        whole = short[: -_TORN_FRAMES * _CHECKSUM.size]
        if len(whole) < len(self.opening) or not long.startswith(whole):
            return None
        return "longer" if long is self.checksums else "shorter"


def _picture_parts(packet: bytes, codec: str, extradata: bytes) -> Iterator[bytes]:
    """Yield a packet's picture data, without the container's framing or repeated headers."""
    if codec in ("h264", "hevc"):
        if extradata.startswith(b"\1"):  # as in MP4 and Matroska
            units = _prefixed(packet, (extradata[4 if codec == "h264" else 21] & 3) + 1)
        else:
            units = iter(_START_CODE.split(packet))
        for unit in filter(None, units):
            if (1 <= unit[0] & 31 <= 5) if codec == "h264" else (unit[0] >> 1 & 63 < 32):
                yield unit.rstrip(b"\0")
    elif codec in ("mpeg1video", "mpeg2video", "mpeg4"):
        picture_start = b"\0\0\1\xb6" if codec == "mpeg4" else b"\0\0\1\0"
        yield packet[max(0, packet.find(picture_start)) :].rstrip(b"\0")
    else:
        yield packet


def _prefixed(packet: bytes, width: int) -> Iterator[bytes]:
    """Yield the NAL units of a packet in which each has a length prefix of `width` bytes."""
    at = 0
    while at < len(packet):
        start = at + width
        at = start + int.from_bytes(packet[at:start])
        yield packet[start:at]
