"""The geometry and painting of covers: ovals or boxes of a solid fill, a blur or large pixels.

A cover is a row (left, top, right, bottom, is_oval), in fractions of the frame.
"""

from typing import Literal, TypeAlias

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes

Style: TypeAlias = Literal["fill", "blur", "pixels"]

_FILL = 40
_CELLS = {"blur": 3, "pixels": 4}  # across a cover, of which the face is two thirds
_POINTS = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 7)] * 2), axis=-1).reshape(-1, 2)


def paint(image: Image, covers: Floats, style: Style) -> None:
    """Paint the covers on the image in place.

    The largest come last, so that no small cover leaves finer cells in a large face.
    """
    frame = np.tile(image.shape[1::-1], 2)
    for cover in covers[boxes.sizes(covers[:, :4]).prod(axis=1).argsort()]:
        exact = cover[:4] * frame
        edges = np.append(np.floor(exact[:2]), np.ceil(exact[2:])).clip(0, frame).astype(int)
        left, top, right, bottom = edges.tolist()
        if not (part := image[top:bottom, left:right]).size:
            continue
        painted = _painted(part, style)
        if cover[4]:
            opacity = _oval(part, exact - np.tile(edges[:2], 2))
            painted = cv2.blendLinear(painted, part, opacity, 1 - opacity)
        part[:] = painted


def _painted(part: Image, style: Style) -> Image:
    if style == "fill":
        return np.full_like(part, _FILL)
    cells = cv2.resize(part, (_CELLS[style],) * 2, interpolation=cv2.INTER_AREA)
    between = cv2.INTER_CUBIC if style == "blur" else cv2.INTER_NEAREST
    return cv2.resize(cells, part.shape[1::-1], interpolation=between)


def _oval(part: Image, box: Floats) -> Floats:
    """Return the opacity of an antialiased oval, which can move by less than a pixel."""
    mask = np.zeros(part.shape[:2], np.uint8)
    ellipse = (boxes.centres(box) - 0.5).tolist(), boxes.sizes(box).tolist(), 0
    cv2.ellipse(mask, ellipse, 255, cv2.FILLED, cv2.LINE_AA)
    return mask / np.float32(255)


def is_under(points: Floats, covers: Floats) -> Floats:
    """Return whether each point lies under each cover, with the covers on a new last axis."""
    centres, halves = boxes.centres(covers[:, :4]), boxes.sizes(covers[:, :4]) / 2
    offsets = np.abs(points[..., None, :] - centres) / halves
    return np.where(covers[:, 4], np.linalg.norm(offsets, axis=-1), offsets.max(axis=-1)) <= 1


def covered_shares(found: Floats, covers: Floats) -> Floats:
    """Return the covered fraction of each box, counting only its part within the frame."""
    corners = found[:, None, :4].clip(0, 1)
    points = corners[..., :2] + _POINTS * boxes.sizes(corners)
    return is_under(points, covers).any(axis=2).mean(axis=1)
