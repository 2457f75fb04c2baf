"""Augmented views: degraded copies of a face, which show a model what poor video does to it."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.faces.crops import THUMBNAIL_MARGIN, Face
from pml_face.faces.rotation import Rotation
from pml_face.media.pictures import decode_jpeg, encode_jpeg, resize

_SMALLEST, _LARGEST = 14, 64  # the face's height in a view, in pixels
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]


@dataclass(frozen=True)
class Portrait:
    """A face's JPEG thumbnail with its box and landmarks, from which views are made."""

    jpeg: bytes
    #: The box's corners and the landmarks as fractions of the thumbnail, or None for a crop.
    points: Floats | None

    @classmethod
    def of(cls, jpeg: bytes, points: Floats) -> "Portrait":
        """Build a portrait from a thumbnail and its face's seven points, in frame pixels."""
        if np.isnan(points).any():
            return cls(jpeg, None)
        face = Face(points[:2].ravel(), points[2:], 1.0)
        if rotation := Rotation.if_tilted(face):  # as its thumbnail was
            face = rotation.to_rotated(face)
            points = np.vstack([face.box.reshape(2, 2), face.landmarks])
        window = boxes.squared(points[:2].ravel(), THUMBNAIL_MARGIN)
        return cls(jpeg, (points - window[:2]) / boxes.sizes(window))


def make_view(portrait: Portrait, number: int) -> tuple[Image, Face | None]:
    """Return augmented view `number` of a portrait, and the face in it.

    The view is shifted, downscaled, blurred, relit, noisy and compressed, and odd numbers are
    mirrored. The same arguments always give the same view.
    """
    seed = int.from_bytes(hashlib.sha256(portrait.jpeg).digest()[:8])
    random, image, points = np.random.default_rng([seed, number]), decode_jpeg(portrait.jpeg), None
    side = len(image)
    is_mirrored = number % 2 == 1
    if portrait.points is not None:
        points = (_mirrored(portrait.points) if is_mirrored else portrait.points) * side
    move = cv2.getRotationMatrix2D(
        (side / 2, side / 2), random.normal(0, 4), random.normal(1, 0.05)
    )
    move = move + np.pad(random.normal(0, 0.02 * side, (2, 1)), [(0, 0), (2, 0)])
    image = np.ascontiguousarray(image[:, ::-1]) if is_mirrored else image
    image = cv2.warpAffine(image, move, (side, side), borderMode=cv2.BORDER_REPLICATE)

    # The golden ratio spreads any number of views evenly over the sizes.
    height = _SMALLEST * (_LARGEST / _SMALLEST) ** (0.618 * number % 1)
    small = round(height * (1 if points is None else THUMBNAIL_MARGIN))
    shades: Image = cv2.GaussianBlur(
        resize(image, small, small) / 255, (0, 0), random.uniform(0.1, 0.9)
    )
    shades = np.power(shades, np.exp(random.normal(0, 0.25)), dtype=float)
    across, down = random.normal(0, 0.35, 2)[:, None] * np.linspace(-1, 1, small)
    shades *= np.exp(across + down[:, None] / 2)[..., None]  # light from one side
    shades = shades + random.normal(0, random.uniform(0, 0.02), shades.shape)
    poor = encode_jpeg((255 * shades).clip(0, 255).astype(np.uint8), int(random.integers(30, 90)))
    view = resize(decode_jpeg(poor), side, side)
    return view, None if points is None else Face(points[:2].ravel(), points[2:], 1.0)


def _mirrored(points: Floats) -> Floats:
    (right, top), (left, bottom), *landmarks = points * [-1, 1] + [1, 0]
    return np.vstack([[left, top], [right, bottom], np.array(landmarks)[_MIRRORED_LANDMARKS]])
