"""Preserving the projection metadata of a 360° video in its copy."""

import io
import struct
from fractions import Fraction
from typing import Any

import av

# As FFmpeg numbers them. It reads the first version of Google's spherical metadata from MP4.
_EQUIRECTANGULAR = 0
_STEREO_MODES = {1: "left-right", 2: "top-bottom"}
_BOX_ID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_TAGS = {
    "Spherical": "true",
    "Stitched": "true",
    "StitchingSoftware": "pml-face",
    "ProjectionType": "equirectangular",
}


def is_spherical(frame: av.VideoFrame) -> bool:
    return frame.side_data.get("SPHERICAL") is not None


def spherical_tags(frame: av.VideoFrame) -> dict[str, str]:
    """Return the tags for a copy of an equirectangular frame, and none for any other."""
    if _first_field(frame, "SPHERICAL") != _EQUIRECTANGULAR:
        return {}
    mode = _STEREO_MODES.get(_first_field(frame, "STEREO3D") or 0)
    return _TAGS | ({"StereoMode": mode} if mode else {})


def add_spherical_stream(
    output: av.container.OutputContainer,
    rate: Fraction | None,
    size: tuple[int, int],
    tags: dict[str, str],
) -> av.VideoStream:
    """Add an H.264 stream with these 360° tags to the output.

    PyAV can only copy them from another stream, so a template is made first.
    """
    with av.open(io.BytesIO(_one_frame(rate, size, tags)), "r") as template:
        stream = output.add_stream_from_template(template.streams.video[0])
    encoder = stream.codec_context
    encoder.extradata, encoder.bit_rate, encoder.framerate = None, 0, rate or Fraction(25)
    encoder.flags |= av.codec.context.Flags.global_header
    return stream


def _first_field(frame: av.VideoFrame, kind: str) -> int | None:
    data: Any = frame.side_data.get(kind)
    return None if data is None else struct.unpack_from("i", bytes(data))[0]


def _one_frame(rate: Fraction | None, size: tuple[int, int], tags: dict[str, str]) -> bytes:
    """Make an MP4 file of that size and rate, so that it has the copy's H.264 level."""
    with av.open(buffer := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = size
        container.mux([*stream.encode(av.VideoFrame(*size, "yuv420p")), *stream.encode(None)])
    text = "".join(f"<GSpherical:{key}>{value}</GSpherical:{key}>" for key, value in tags.items())
    body = b"uuid" + _BOX_ID + f"<rdf:SphericalVideo>{text}</rdf:SphericalVideo>".encode()
    file, box = bytearray(buffer.getvalue()), (4 + len(body)).to_bytes(4) + body
    for parent in (b"moov", b"trak"):  # these come after the pictures, so no offset moves
        at = file.rindex(parent) - 4
        length = int.from_bytes(file[at : at + 4])
        file[at : at + 4] = (length + len(box)).to_bytes(4)
    return bytes(file[: at + length] + box + file[at + length :])
