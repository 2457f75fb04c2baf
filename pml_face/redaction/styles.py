"""The painting of covers on a frame, as a solid fill, a blur or large pixels."""

from typing import Literal, TypeAlias

import cv2
import numpy as np

from pml_face.arrays import Floats, Image

Style: TypeAlias = Literal["fill", "blur", "pixels"]

_FILL = 40
_CELLS = {"blur": 3, "pixels": 4}  # across a cover, of which the face is two thirds
_POINTS = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 7)] * 2), axis=-1).reshape(-1, 2)


def paint(image: Image, covers: Floats, style: Style) -> None:
    """Paint the covers on the image in place. They are boxes in fractions of the frame.

    The largest come last, so that no small cover leaves finer cells in a large face.
    """
    edges = covers.clip(0, 1) * np.tile(image.shape[1::-1], 2)
    edges = np.hstack([np.floor(edges[:, :2]), np.ceil(edges[:, 2:])]).astype(int)
    parts = (image[top:bottom, left:right] for left, top, right, bottom in edges.tolist())
    for part in sorted((each for each in parts if each.size), key=lambda each: each.size):
        if style == "fill":
            part[:] = _FILL
        else:
            cells = cv2.resize(part, (_CELLS[style],) * 2, interpolation=cv2.INTER_AREA)
            between = cv2.INTER_CUBIC if style == "blur" else cv2.INTER_NEAREST
            part[:] = cv2.resize(cells, part.shape[1::-1], interpolation=between)


def covered_shares(found: Floats, covers: Floats) -> Floats:
    """Return the covered fraction of each box, counting only its part within the frame."""
    corners = found[:, None, None, :4].clip(0, 1)
    points = corners[..., :2] + _POINTS[:, None] * (corners[..., 2:] - corners[..., :2])
    is_under = ((covers[:, :2] <= points) & (points <= covers[:, 2:])).all(axis=3)
    return is_under.any(axis=2).mean(axis=1)
