"""The drawing of a face's box and name on a frame, for annotated video."""

import logging
import zlib
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font
from PIL import Image as Canvas
from PIL import ImageDraw, ImageFont

from pml_face.arrays import Floats, Image
from pml_face.errors import UsageError
from pml_face.report.formats import UNKNOWN

log = logging.getLogger(__name__)

_COLOURS = (
    (0, 114, 178),
    (213, 94, 0),
    (0, 140, 100),
    (170, 70, 140),
    (150, 110, 0),
    (90, 70, 190),
)
_GREY = (100, 100, 100)
_PADDING = 4


class BoxAnnotator:
    """A painter of boxes and names, in `font` or else the DejaVu Sans that Matplotlib ships."""

    def __init__(self, font: str | Path | None = None) -> None:
        self._font = str(font or Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
        self._captions: dict[tuple[str | None, str, int], Image] = {}
        try:
            self._letters = FT2Font(self._font).get_charmap()
        except (OSError, RuntimeError) as error:
            raise UsageError(f"{self._font}: not a font file") from error

    def draw(self, image: Image, box: Floats, person: str | None, text: str | None = None) -> None:
        """Draw a box and the person's name on the image, in place.

        `box` is in fractions of the frame. `text` is written in place of the name.
        """
        height, width = image.shape[:2]
        left, top, right, bottom = (box * [width, height, width, height]).astype(int).tolist()
        size = max(13, height // 30)
        cv2.rectangle(image, (left, top), (right, bottom), _colour(person), max(2, size // 8))
        key = person, text or person or UNKNOWN, size
        if key not in self._captions:
            self._captions[key] = self._caption(*key)
        caption = self._captions[key][:height, :width]
        rows, columns = caption.shape[:2]
        left, top = np.clip([left, top - rows], 0, [width - columns, height - rows])
        image[top : top + rows, left : left + columns] = caption

    def _caption(self, person: str | None, text: str, size: int) -> Image:
        font = ImageFont.truetype(self._font, size)
        if any(ord(letter) not in self._letters for letter in text):
            log.warning("The font lacks letters of %s; pass one that has them with --font", text)
        extent = (round(font.getlength(text)) + 2 * _PADDING, sum(font.getmetrics()) + _PADDING)
        canvas = Canvas.new("RGB", extent, _colour(person))
        ImageDraw.Draw(canvas).text((_PADDING, _PADDING // 2), text, "white", font)
        return np.asarray(canvas)


def _colour(person: str | None) -> tuple[int, int, int]:
    return _COLOURS[zlib.crc32(person.encode()) % len(_COLOURS)] if person else _GREY
