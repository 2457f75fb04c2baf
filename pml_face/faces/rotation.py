"""Turning pictures and faces, for heads that are not upright. Angles are clockwise degrees."""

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

_LEVEL_ENOUGH = 15  # degrees: networks learned from faces that lean about this much
_SURROUNDINGS = 4  # face sizes, which leave room for the clothes


@dataclass(frozen=True)
class Rotation:
    """Stands up what leans by `angle`, and puts the point `centre` in the middle of `size`."""

    angle: float
    centre: complex
    size: tuple[int, int]

    @classmethod
    def of_whole(cls, image: Image, angle: float) -> "Rotation":
        height, width = image.shape[:2]
        cosine, sine = abs(math.cos(math.radians(angle))), abs(math.sin(math.radians(angle)))
        size = round(width * cosine + height * sine), round(width * sine + height * cosine)
        return cls(angle, complex(width, height) / 2, size)

    @classmethod
    def around(cls, face: Face) -> "Rotation":
        """For a face and its surroundings, by the line from its eyes to its mouth."""
        left_eye, right_eye, _, left_corner, right_corner = (face.landmarks @ [1, 1j]).tolist()
        down = left_corner + right_corner - left_eye - right_eye
        side = math.ceil(_SURROUNDINGS * boxes.sizes(face.box).max())
        angle = math.degrees(cmath.phase(down / 1j)) if down else 0
        return cls(angle, complex(*boxes.centres(face.box)), (side, side))

    @classmethod
    def levelling(cls, face: Face, beyond: float = _LEVEL_ENOUGH) -> "Rotation | None":
        """The same, if it leans by more than `beyond`."""
        turn = cls.around(face)
        return turn if abs(turn.angle) > beyond else None

    def middle(self) -> "Rotation":
        """The central quarter of the same picture, pixel for pixel, which holds the head."""
        width, height = (side - 2 * (side // 4) for side in self.size)
        return replace(self, size=(width, height))

    def picture(self, image: Image, border: int = cv2.BORDER_REPLICATE) -> Image:
        # OpenCV counts from the middle of the first pixel, and boxes from its corner.
        step, shift = self._rotation, self._to_frame(0.5 + 0.5j) - (0.5 + 0.5j)
        matrix = np.array([[step.real, -step.imag, shift.real], [step.imag, step.real, shift.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, self.size, flags=flags, borderMode=border)

    def forth(self, face: Face) -> Face:
        """A face of the frame in the turned picture, where it is taller than it is wide."""
        points = (_points(face) - self.centre) / self._rotation + self._middle
        return _placed(face, points, np.sort(boxes.sizes(face.box)))

    def back(self, face: Face) -> Face:
        """A face of the turned picture in the frame. Its box may lie down, but never slants."""
        size = boxes.sizes(face.box)[:: -1 if 45 < abs(self.angle) < 135 else 1]
        return _placed(face, self._to_frame(_points(face)), size)

    @property
    def _rotation(self) -> complex:
        return cmath.rect(1, math.radians(self.angle))

    @property
    def _middle(self) -> complex:
        return complex(*self.size) / 2

    def _to_frame(self, points: Any) -> Any:
        return (points - self._middle) * self._rotation + self.centre


def levelled(image: Image, face: Face | None) -> tuple[Image, Face | None]:
    """A picture in which the face is about upright, and the face in it."""
    if face is None or (turn := Rotation.levelling(face)) is None:
        return image, face
    return turn.picture(image), turn.forth(face)


def _points(face: Face) -> NDArray[np.complex128]:
    """The box's centre, and then the landmarks."""
    return np.vstack([boxes.centres(face.box), face.landmarks]) @ [1, 1j]


def _placed(face: Face, points: NDArray[np.complex128], size: Floats) -> Face:
    centre, *landmarks = np.column_stack([points.real, points.imag])
    box = np.concatenate([centre - size / 2, centre + size / 2])
    return Face(box, np.array(landmarks), face.confidence)
