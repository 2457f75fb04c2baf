"""Cropping, aligning and brightening faces, and making their thumbnails and pixel templates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from pml_face.arrays import Floats, Image, Integers, unit_rows
from pml_face.faces import boxes
from pml_face.media.pictures import encode_jpeg, resize, resize_quickly

#: Eyes, nose and mouth corners in a unit square, where ArcFace-style networks expect them.
ARCFACE_LAYOUT = (
    np.array(
        [
            [38.2946, 51.6963],
            [73.5318, 51.5014],
            [56.0252, 71.7366],
            [41.5493, 92.3655],
            [70.7299, 92.2041],
        ]
    )
    / 112
)
#: The same, zoomed in from brow to chin, so that simple features see little background.
TIGHT_LAYOUT = (ARCFACE_LAYOUT - [0.5, 0.6]) * 1.25 + 0.5
THUMBNAIL_MARGIN = 1.3
_THUMBNAIL_SIDE = 80
_DARK_BELOW, _MOST_GAIN = 100, 10  # the grey level of a crop's highlights
_DARKEST_FRAME = 50  # the same for a frame, below which detectors find nothing
_ROWS_FOR_LIGHT, _CELLS_FOR_LIGHT = 90, 24
_TEMPLATE_SIDE = 24


@dataclass(frozen=True)
class Face:
    """A detected face: its box and five landmarks in pixels, and the detector's confidence."""

    box: Floats
    landmarks: Floats
    confidence: float

    def moved(self, offset: Floats | Integers) -> "Face":
        """Return the face moved by an offset (x, y), as from a window to the whole image."""
        return Face(self.box + np.tile(offset, 2), self.landmarks + offset, self.confidence)

    def scaled(self, factor: float) -> "Face":
        """Return the face as it lies in a copy of its image that is `factor` times as large."""
        return Face(self.box * factor, self.landmarks * factor, self.confidence)


#: An image, and one face in it.
Located: TypeAlias = tuple[Image, Face]


def cut_box(
    image: Image, box: Floats, side: int, scale: Callable[[Image, int, int], Image] = resize
) -> Image:
    """Crop a box and resize it to a square, repeating the edge pixels beyond the frame."""
    height, width = image.shape[:2]
    left, top, right, bottom = (round(edge) for edge in box.tolist())
    left, top = min(left, width - 1), min(top, height - 1)
    right, bottom = max(right, left + 1, 1), max(bottom, top + 1, 1)
    part = image[max(top, 0) : bottom, max(left, 0) : right]
    above, below, before, after = (max(0, n) for n in (-top, bottom - height, -left, right - width))
    if above or below or before or after:
        part = cv2.copyMakeBorder(part, above, below, before, after, cv2.BORDER_REPLICATE)
    return scale(part, side, side)


def box_crop(image: Image, face: Face | None, side: int) -> Image:
    """Return an unaligned square crop of the face's box.

    With no face, the image is taken to be a crop already.
    """
    if face is None:
        return resize(image, side, side)
    return cut_box(image, face.box.clip(0, np.tile(image.shape[1::-1], 2)), side)


def aligned_crop(image: Image, face: Face | None, side: int, layout: Floats) -> Image:
    """Return a square crop, aligned by the similarity transform from landmarks to `layout`.

    With no face, the image is taken to be a crop already.
    """
    if face is None:
        return resize(image, side, side)
    # As complex numbers, the least-squares similarity is one division.
    found, wanted = face.landmarks @ [1, 1j], layout @ [1, 1j]
    spread = wanted - wanted.mean()
    turn = np.vdot(spread, found - found.mean()) / np.vdot(spread, spread)
    shift = found.mean() - turn * wanted.mean()
    # Warp at about the face's own size and then average, or large faces would alias.
    large = side * int(np.clip(round(abs(turn) / side), 1, 8))
    step = turn / large
    to_frame = np.array([[step.real, -step.imag, shift.real], [step.imag, step.real, shift.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(
        image, to_frame, (large, large), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return crop if large == side else resize(crop, side, side)


def brightened(crop: Image, least: float = _DARK_BELOW) -> Image:
    """Return the crop, brightened if its highlights are below the grey level `least`.

    Networks take all very dark faces for one person.
    """
    step = max(1, len(crop) // _ROWS_FOR_LIGHT)
    mean, deviation = cv2.meanStdDev(crop[::step].reshape(-1, crop[0].size))
    highlights = (mean + 2 * deviation).item()
    if highlights >= least:
        return crop
    return cv2.convertScaleAbs(crop, alpha=least / max(highlights, least / _MOST_GAIN))


def brightened_frame(image: Image) -> Image:
    """Return the frame, brightened only if it is dark all over.

    Otherwise a lit face on a dark stage would be overexposed.
    """
    raised = brightened(image, _DARKEST_FRAME)
    if raised is image:
        return image
    # Averaged over cells, so that a clock in the corner or a speck of noise is no light.
    cells = resize(image, _CELLS_FOR_LIGHT, _CELLS_FOR_LIGHT)
    return image if cells.max() >= _DARK_BELOW else raised


def patch(image: Image, face: Face | None) -> Image:
    """Return a small crop of the face's box, cheap enough to take from every frame.

    It is not aligned, as the landmarks of a small or turned face jitter far more than its box.
    """
    side = 2 * _TEMPLATE_SIDE
    if face is None:
        return resize(image, side, side)
    return cut_box(image, boxes.squared(face.box), side, resize_quickly)


def as_template(face_patch: Image) -> Floats:
    """Return a face patch as a pixel template: a small, zero-mean unit vector.

    The cosine similarity of two templates tells cheaply how much a face has changed.
    """
    tiny = resize(face_patch, _TEMPLATE_SIDE, _TEMPLATE_SIDE).astype(np.float32)
    return unit_rows((tiny - np.array(cv2.mean(tiny)[:3], np.float32)).ravel())


def template(image: Image, face: Face | None) -> Floats:
    """Return the pixel template of a face in a frame, as `as_template` defines it."""
    return as_template(patch(image, face))


def thumbnail(image: Image, face: Face | None) -> bytes:
    """Return a small JPEG of the head, for reports and for augmented views."""
    if face is None:
        return encode_jpeg(resize(image, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return encode_jpeg(
        cut_box(image, boxes.squared(face.box, THUMBNAIL_MARGIN), _THUMBNAIL_SIDE, resize_quickly)
    )
