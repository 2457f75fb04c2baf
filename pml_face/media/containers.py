"""Opening media files safely with FFmpeg, and recognising joined recordings."""

import io
import warnings
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

import av
from av.codec.hwaccel import HWAccel

from pml_face.errors import UnreadableClipError
from pml_face.limits import MAX_PIXELS
from pml_face.media.files import check_readable, is_video
from pml_face.media.frame import name_of

# Only containers that hold their own data. A playlist would make FFmpeg open other files or URLs.
CONTAINERS = (
    "apng,asf,avi,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mov,mpeg,mpegts,mpegvideo,mxf,nut,ogg,rm,"
    "wtv,yuv4mpegpipe"
)
# PyAV 18 must be told to put up with tags that are not UTF-8. Later ones have no such option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)
LONGEST_BROADCAST_GAP = 10.0  # a longer jump in a transport stream is a join, not a pause
_LONGEST_STEP_BACK, _BROADCAST_JITTER = 1.0, 0.15

# Options are given before the format is known, so some are those of other formats.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


def open_container(
    file: Path | bytes, with_xmp: bool = False, hwaccel: HWAccel | None = None
) -> av.container.InputContainer:
    """Open a local file or a file's content, and nothing that it refers to.

    `with_xmp` puts the XMP of an MP4 or MOV file among its tags, as `xmp`.
    """
    name = name_of(file)
    if isinstance(file, Path):
        check_readable(file)
    try:
        if (len(file) if isinstance(file, bytes) else file.stat().st_size) == 0:
            raise UnreadableClipError(name, "the file is empty")
        # A relative name such as 12:30.mp4 would be read as a protocol.
        content = io.BytesIO(file) if isinstance(file, bytes) else str(file.absolute())
        return open_stream(content, with_xmp, hwaccel)
    except OSError as error:
        raise UnreadableClipError(name, error.strerror or str(error)) from error
    except av.FFmpegError as error:
        raise UnreadableClipError(name, _why_unopened(file)) from error


def open_stream(
    content: str | IO[bytes], with_xmp: bool = False, hwaccel: HWAccel | None = None
) -> av.container.InputContainer:
    """Open a path or file object with FFmpeg, allowing only self-contained formats."""
    allowed = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
    return av.open(
        content,
        "r",
        container_options=allowed | ({"export_xmp": "1"} if with_xmp else {}),
        options={"max_pixels": str(MAX_PIXELS)},
        hwaccel=hwaccel,
        **_LENIENT_TAGS,
    )


def as_fraction(ratio: Any) -> Fraction | None:
    """Return one of PyAV's ratios, whose type depends on its version, or None if it is unset."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def is_broadcast(container: av.container.InputContainer) -> bool:
    """Return whether it is an MPEG transport or program stream.

    Those have no header, and can be cut and concatenated anywhere.
    """
    return container.format.name in ("mpegts", "mpeg")


def is_join(step: float, in_broadcast: bool) -> bool:
    """Return whether a step between timestamps is a discontinuity between two recordings."""
    if in_broadcast:
        return not -_BROADCAST_JITTER < step < LONGEST_BROADCAST_GAP
    return step < -_LONGEST_STEP_BACK


def _why_unopened(file: Path | bytes) -> str:
    with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as content:
        if content.read(8)[4:] in (b"ftyp", b"mdat", b"wide", b"free"):  # how MP4 and MOV start
            return "the video is damaged, or cut off before its index"
    if isinstance(file, Path) and is_video(file):
        return "not a video that can be read: it is damaged, or its format is not supported"
    return "not a video, a picture or a .npy file; other kinds of file are not supported"
