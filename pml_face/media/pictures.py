"""Reading and encoding single pictures."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.limits import MAX_PIXELS
from pml_face.media.frame import check_size, name_of

# Damage is reported by our own errors, once and with the file's name.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def read_picture(file: Path | bytes) -> Image:
    """An upright 8-bit RGB picture, whatever its depth, channels and EXIF orientation."""
    name = name_of(file)
    if name.lower().endswith((".heic", ".heif")):
        raise UnreadableClipError(name, "HEIC is not supported; export it as JPEG")
    try:
        # Pillow reads only the header, so that a huge picture is refused before it is decoded.
        with warnings.catch_warnings(action="ignore"), _header(file) as header:
            check_size(name, *header.size)
        content = file if isinstance(file, bytes) else file.read_bytes()
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
    except PIL.Image.DecompressionBombError as error:
        reason = f"beyond the limit of {MAX_PIXELS // 10**6} megapixels"
        raise UnreadableClipError(name, reason) from error
    except (OSError, ValueError, cv2.error) as error:
        reason = getattr(error, "strerror", None) or "not a picture"
        raise UnreadableClipError(name, reason) from error
    if image is None:
        raise UnreadableClipError(name, "the picture is damaged")
    return image


def holds_picture(content: bytes) -> bool:
    """Whether a file's content is a photo. Pillow also opens GIF and MPEG, which are videos."""
    try:
        with warnings.catch_warnings(action="ignore"), _header(content) as header:
            return header.format not in ("GIF", "MPEG")
    except PIL.Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def _header(file: Path | bytes) -> PIL.Image.Image:
    return PIL.Image.open(io.BytesIO(file) if isinstance(file, bytes) else file)


def encode_jpeg(image: Image, quality: int = 80) -> bytes:
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decode_jpeg(content: bytes) -> Image:
    """The inverse of `encode_jpeg`, for our own thumbnails."""
    return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB))


def resize_quickly(image: Image, width: int, height: int) -> Image:
    """Halve while that fits, then interpolate: several times faster, with a little aliasing."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))


def resize(image: Image, width: int, height: int) -> Image:
    """Average when shrinking, and interpolate when enlarging."""
    shrinking = width * height < image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=method)
