"""Rotating images and faces to make a head upright. Angles are in degrees, clockwise."""

import cmath
import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.faces.crops import Face

_LEVEL_ENOUGH = 15  # degrees: networks learned from faces with about this much roll
_SURROUNDINGS = 4  # face sizes, which leave room for the clothes
_LARGEST = 160  # pixels. No network sees more of a face, so a larger one shrinks as it is rotated


@dataclass(frozen=True)
class Rotation:
    """A transform that undoes a roll of `angle`, and centres `centre` in an image of `size`.

    One of that image's pixels spans `step` of the frame's.
    """

    angle: float
    centre: complex
    size: tuple[int, int]
    step: float = 1.0

    @classmethod
    def of_whole(cls, image: Image, angle: float) -> "Rotation":
        """Return the rotation of a whole image, onto a canvas that holds all of it."""
        height, width = image.shape[:2]
        cosine, sine = abs(math.cos(math.radians(angle))), abs(math.sin(math.radians(angle)))
        size = round(width * cosine + height * sine), round(width * sine + height * cosine)
        return cls(angle, complex(width, height) / 2, size)

    @classmethod
    def around(cls, face: Face) -> "Rotation":
        """Return the rotation that makes a face upright, with room for its surroundings.

        The angle is that of the line from the eyes to the mouth.
        """
        left_eye, right_eye, _, left_corner, right_corner = (face.landmarks @ [1, 1j]).tolist()
        down = left_corner + right_corner - left_eye - right_eye
        size = boxes.sizes(face.box).max()
        step = max(1.0, size / _LARGEST)
        side = math.ceil(_SURROUNDINGS * size / step)
        angle = math.degrees(cmath.phase(down / 1j)) if down else 0
        return cls(angle, complex(*boxes.centres(face.box)), (side, side), step)

    @classmethod
    def if_tilted(cls, face: Face, beyond: float = _LEVEL_ENOUGH) -> "Rotation | None":
        """Return `around(face)` if the face's roll exceeds `beyond` degrees, and else None."""
        rotation = cls.around(face)
        return rotation if abs(rotation.angle) > beyond else None

    def middle(self) -> "Rotation":
        """Return this rotation cropped to its central quarter, which holds the head.

        The pixels are exactly those of the uncropped result.
        """
        width, height = (side - 2 * (side // 4) for side in self.size)
        return replace(self, size=(width, height))

    def picture(self, image: Image, border: int = cv2.BORDER_REPLICATE) -> Image:
        """Return the rotated image."""
        # OpenCV counts from the middle of the first pixel, and boxes from its corner.
        step, shift = self._phasor, self._points_to_frame(0.5 + 0.5j) - (0.5 + 0.5j)
        matrix = np.array([[step.real, -step.imag, shift.real], [step.imag, step.real, shift.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, self.size, flags=flags, borderMode=border)

    def to_rotated(self, face: Face) -> Face:
        """Map a face from the frame to the rotated image, where it is taller than wide."""
        points = (_points(face) - self.centre) / self._phasor + self._middle
        return _placed(face, points, np.sort(boxes.sizes(face.box)) / self.step)

    def to_frame(self, face: Face) -> Face:
        """Map a face from the rotated image to the frame, keeping its box axis-aligned."""
        size = boxes.sizes(face.box)[:: -1 if 45 < abs(self.angle) < 135 else 1]
        return _placed(face, self._points_to_frame(_points(face)), size * self.step)

    @property
    def _phasor(self) -> complex:
        return cmath.rect(self.step, math.radians(self.angle))

    @property
    def _middle(self) -> complex:
        return complex(*self.size) / 2

    def _points_to_frame(self, points: Any) -> Any:
        return (points - self._middle) * self._phasor + self.centre


def levelled(image: Image, face: Face | None) -> tuple[Image, Face | None]:
    """Return an image in which the face is about upright, and the face's position in it."""
    if face is None or (rotation := Rotation.if_tilted(face)) is None:
        return image, face
    rotation = replace(rotation, size=(rotation.middle().size[0], rotation.size[1]))
    return rotation.picture(image), rotation.to_rotated(face)


def _points(face: Face) -> NDArray[np.complex128]:
    """Return the box's centre and then the landmarks, as complex numbers."""
    return np.vstack([boxes.centres(face.box), face.landmarks]) @ [1, 1j]


def _placed(face: Face, points: NDArray[np.complex128], size: Floats) -> Face:
    centre, *landmarks = np.column_stack([points.real, points.imag])
    box = np.concatenate([centre - size / 2, centre + size / 2])
    return Face(box, np.array(landmarks), face.confidence)
