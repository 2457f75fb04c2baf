"""Searching a large photo: all of it for large faces, and its detailed parts for small ones."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from pml_face.arrays import Image, Integers, Mask
from pml_face.faces import boxes, crops
from pml_face.faces.crops import Face
from pml_face.faces.detectors.base import SMALLEST_FACE, Detector
from pml_face.faces.nms import one_for_each_face
from pml_face.media.pictures import resize_quickly

# The smallest faces of the two searches, as shares of the shorter side. Time grows with the square.
_COARSE_SHARE, _FINE_SHARE = 1 / 38, 1 / 125
_FINEST = 16  # pixels. A finer search would have to enlarge the photo
_NEAR_THE_LIMIT = 2  # a face under twice a search's smallest is not reliably found by it
_CLOSE_UP, _CLOSE_UP_MARGIN = 96, 2.0  # in pixels, and in faces
_CELL = 16  # smallest faces. A larger one skips less, and a smaller one overlaps more
# Where the smallest face is this many pixels, an eye is a spot that is darker than its surroundings
# by so many grey levels plus a share of theirs. That holds for dim and blurred faces too.
_FACE_FOR_SPOTS, _LEAST_SPOT, _LEAST_SPOT_SHARE = 8, 5, 1 / 14
_WINDOWS_IN_BATCH = 16


def detect_in_photo(detector: Detector, image: Image) -> list[Face]:
    """Return a photo's upright detections, including small and low-scoring ones."""
    if not detector.takes_a_size:
        return detector.detect([image])[0]
    side = min(image.shape[:2])
    smallest = detector.min_face or max(SMALLEST_FACE, _FINE_SHARE * side)
    if (coarse := _COARSE_SHARE * side) < _NEAR_THE_LIMIT * smallest:
        return detector.detect([image], smallest)[0]
    scale = min(1, _FACE_FOR_SPOTS / smallest)
    small = resize_quickly(image, *(round(scale * each) for each in image.shape[1::-1]))
    large = [face.scaled(1 / scale) for face in detector.detect([small], scale * coarse)[0]]
    spots = _dark_spots(small)

    def down_to(size: float) -> list[Face]:
        largest = _NEAR_THE_LIMIT * coarse
        cell = round(max(_CELL * size, 2 * largest))
        corners = [
            np.array([left, top])
            for top, left in product(*(range(0, each, cell) for each in image.shape[:2]))
            if spots[_within(top, cell, scale), _within(left, cell, scale)].any()
        ]
        faces = _merged(large + _in_cells(detector, image, corners, cell, size, largest))
        return [_checked(detector, image, f) if _is_near(f, smallest) else f for f in faces]

    faces = down_to(smallest)
    # A face near the limit says that there may be smaller ones, as in a crowd.
    is_crowd = any(f.confidence >= detector.sure and _is_near(f, smallest) for f in faces)
    if is_crowd and smallest > SMALLEST_FACE and not detector.min_face:
        return down_to(max(_FINEST, smallest / 2))
    return faces


def _dark_spots(image: Image) -> Mask:
    """Return where the image has a small dark spot, as a face has, and sky or a blur has not."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    surroundings = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    least = cv2.convertScaleAbs(surroundings, alpha=_LEAST_SPOT_SHARE, beta=_LEAST_SPOT)
    return cv2.subtract(surroundings, grey) >= least


def _within(start: int, length: int, scale: float) -> slice:
    return slice(int(start * scale), int((start + length) * scale) + 1)


def _in_cells(
    detector: Detector,
    image: Image,
    corners: list[Integers],
    cell: int,
    smallest: float,
    largest: float,
) -> list[Face]:
    """Return the faces from `smallest` to `largest` pixels in the square cells at `corners`."""
    found, margin = [], round(largest / 2)
    for first in range(0, len(corners), _WINDOWS_IN_BATCH):
        own = corners[first : first + _WINDOWS_IN_BATCH]
        # At the photo's edges a window moves inward, so that all have one size.
        span, size = cell + 2 * margin, np.array(image.shape[1::-1])
        origins = [(corner - margin).clip(0, (size - span).clip(0)) for corner in own]
        windows = [image[y : y + span, x : x + span] for x, y in origins]
        for corner, origin, faces in zip(
            own, origins, detector.detect(windows, smallest), strict=True
        ):
            for face in (each.moved(origin) for each in faces):
                # With half a margin to spare, as two windows may disagree on where a face is.
                offset = np.abs(boxes.centres(face.box) - corner - cell / 2).max()
                if offset < (cell + margin) / 2 and boxes.sizes(face.box).max() < largest:
                    found.append(face)
    return found


def _merged(faces: list[Face]) -> list[Face]:
    found = np.reshape([face.box for face in faces], (-1, 4))
    return [faces[n] for n in one_for_each_face(found, np.array([f.confidence for f in faces]))]


def _is_near(face: Face, smallest: float) -> bool:
    return boxes.sizes(face.box).max() < _NEAR_THE_LIMIT * smallest


def _checked(detector: Detector, image: Image, face: Face) -> Face:
    """Return a small face with its score in a close-up if that is higher, as size lowers it."""
    if face.confidence >= detector.sure:
        return face
    close_up = crops.cut_box(image, boxes.squared(face.box, _CLOSE_UP_MARGIN), _CLOSE_UP)
    middle = np.array([0.25, 0.25, 0.75, 0.75]) * _CLOSE_UP
    again = (f for f in detector.detect([close_up])[0] if boxes.separation(f.box, middle) < 0.5)
    return replace(face, confidence=max(each.confidence for each in (face, *again)))
