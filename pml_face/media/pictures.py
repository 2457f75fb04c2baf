"""Reading, writing and resizing still images."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pi_heif
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps
import simplejpeg
from PIL.ExifTags import IFD, Base

from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.limits import MAX_PIXELS
from pml_face.media.files import check_readable
from pml_face.media.frame import check_size, name_of
from pml_face.media.orientation import MIRRORED, TURNS

pi_heif.register_heif_opener()
# We set our own limit on size, and odd EXIF data is no concern of the user's.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")

# Pillow knows many more, and would hand PostScript to another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "AVIF", "HEIF", "PPM", "JPEG2000", "GIF")
_WRITTEN = dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG") | {
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".bmp": "BMP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}
_STRIP_PIXELS = 100_000  # which stay in the CPU's cache
_QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_of_thread = threading.local()
# Each decoder has its own way to say that a file is damaged.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)


@dataclass(frozen=True)
class Header:
    """A photo's metadata. The size is that of the stored image, before any rotation."""

    width: int
    height: int
    orientation: int
    date: str
    xmp: bytes
    #: The ICC profile of an RGB picture.
    colours: bytes


def read_picture(file: Path | bytes, on_white: bool = False, is_brief: bool = False) -> Image:
    """Read a photo as upright 8-bit RGB, whatever its suffix, depth, channels and orientation.

    Unless it is laid `on_white`, transparent pixels have the colours that they hide. If its use
    `is_brief`, the thread's next such call may overwrite it, which halves the time of a large JPEG.
    """
    with _reading(file) as picture:
        check_size(name_of(file), *picture.size)  # so far, only the header has been read
        if is_brief and picture.format in ("JPEG", "MPO") and picture.mode == "RGB":
            with suppress(ValueError):  # a flaw, which Pillow may put up with
                return _jpeg_in_reused_memory(file, picture)
        PIL.ImageOps.exif_transpose(picture, in_place=True)
        if on_white and picture.has_transparency_data:
            white = PIL.Image.new("RGBA", picture.size, "white")
            return _as_rgb(PIL.Image.alpha_composite(white, picture.convert("RGBA")))
        return _as_rgb(picture)


def read_header(path: Path) -> Header:
    """Read a photo's size, orientation, date, XMP and ICC profile."""
    with _reading(path) as picture:
        exif, (width, height) = picture.getexif(), picture.size
        orientation = picture.info.get("original_orientation") or exif.get(Base.Orientation)
        orientation = orientation if orientation in TURNS else 1
        if TURNS[orientation] % 2 and picture.format in ("HEIF", "TIFF"):  # these open upright
            width, height = height, width
        date = exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal, "")
        xmp = picture.info.get("xmp") or b""
        xmp = xmp.encode() if isinstance(xmp, str) else bytes(xmp)
        colours = picture.mode.startswith("RGB") and picture.info.get("icc_profile")
        return Header(width, height, orientation, str(date), xmp.rstrip(b"\0"), colours or b"")


@contextmanager
def _reading(file: Path | bytes) -> Iterator[PIL.ImageFile.ImageFile]:
    name = name_of(file)
    if isinstance(file, Path):
        check_readable(file)
    try:
        with _opened(file) as picture:
            yield picture
    except PIL.Image.DecompressionBombError as error:
        reason = f"beyond the limit of {MAX_PIXELS // 10**6} megapixels"
        raise UnreadableClipError(name, reason) from error
    except PIL.UnidentifiedImageError as error:
        raise UnreadableClipError(name, "not a picture") from error
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or "the picture is damaged"
        raise UnreadableClipError(name, reason) from error


def holds_picture(file: Path | bytes) -> bool:
    """Return whether a file's content is a photo. GIF and animated PNG count as videos."""
    return pixels_of(file) is not None


def pixels_of(file: Path | bytes | IO[bytes]) -> int | None:
    """Return the number of pixels that a photo's header states, or None if it is no photo."""
    try:
        with _opened(file) as picture:
            is_video = picture.format == "GIF" or picture.get_format_mimetype() == "image/apng"
            return None if is_video else picture.width * picture.height
    except PIL.Image.DecompressionBombError:
        return MAX_PIXELS + 1
    except _DAMAGE:
        return None


def _as_rgb(picture: PIL.Image.Image) -> Image:
    """Convert to 8-bit RGB in strips, as converting all at once would make several copies."""
    width, height = picture.size
    image, rows = np.empty((height, width, 3), np.uint8), max(1, _STRIP_PIXELS // width)

    def strips() -> Iterator[tuple[int, PIL.Image.Image]]:
        for top in range(0, height, rows):
            yield top, picture.crop((0, top, width, min(top + rows, height)))

    if not picture.mode.startswith(("I", "F")):
        for top, strip in strips():
            image[top : top + rows] = np.asarray(strip.convert("RGB"))
        return image
    # Pillow would clip deep grey. Cameras leave some bits unused, so the brightest sets white.
    white = 2 ** np.ceil(np.log2(max(1, *(_grey(strip).max() for _, strip in strips()))))
    for top, strip in strips():
        image[top : top + rows] = (_grey(strip) * (256 / white)).clip(0, 255)[..., None]
    return image


def _jpeg_in_reused_memory(file: Path | bytes, header: PIL.Image.Image) -> Image:
    """Decode a JPEG to Pillow's pixels, upright. Fresh memory takes as long to map as that does."""
    if len(getattr(_of_thread, "buffer", ())) < (size := 3 * header.width * header.height):
        _of_thread.buffer = np.empty(size, np.uint8)
    content = file if isinstance(file, bytes) else file.read_bytes()
    image = simplejpeg.decode_jpeg(content, buffer=_of_thread.buffer)
    orientation = header.getexif().get(Base.Orientation)
    image = cv2.flip(image, 1) if orientation in MIRRORED else image
    turns = TURNS.get(orientation or 1)
    return cv2.rotate(image, _QUARTER_TURNS[turns]) if turns else image


def _grey(picture: PIL.Image.Image) -> Image:
    return np.nan_to_num(np.asarray(picture, np.float32)).clip(0)


def _opened(file: Path | bytes | IO[bytes]) -> PIL.ImageFile.ImageFile:
    return PIL.Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, "r", _FORMATS)


def can_write(suffix: str) -> bool:
    """Return whether `write_picture` supports this file suffix."""
    return suffix.lower() in _WRITTEN


def write_picture(image: Image, path: Path, suffix: str, colours: bytes) -> None:
    """Write an image in the format of `suffix`, with no metadata but the ICC profile."""
    kind = _WRITTEN[suffix.lower()]
    quality = {"quality": 95} if kind in ("JPEG", "WEBP", "AVIF") else {}
    PIL.Image.fromarray(image).save(path, kind, icc_profile=colours or None, **quality)


def encode_jpeg(image: Image, quality: int = 80) -> bytes:
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decode_jpeg(content: bytes) -> Image:
    """Decode one of our own JPEG thumbnails to RGB."""
    return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB))


def resize_quickly(image: Image, width: int, height: int) -> Image:
    """Resize by repeated halving and then bilinearly, which aliases a little.

    It is several times faster than `resize`.
    """
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))


def resize(image: Image, width: int, height: int) -> Image:
    """Resize by area averaging when shrinking, and bicubically when enlarging."""
    shrinking = width * height < image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=method)
