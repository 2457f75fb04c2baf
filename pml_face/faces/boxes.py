"""Geometry of bounding boxes, including IoU and NMS. A box is (left, top, right, bottom)."""

import numpy as np

from pml_face.arrays import Floats, Mask


def sizes(boxes: Floats) -> Floats:
    """Return each box's (width, height)."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Floats) -> Floats:
    """Return each box's centre as (x, y)."""
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def squared(boxes: Floats, scale: float = 1.0) -> Floats:
    """Return a square about each box's centre, whose side is `scale` times its longer side."""
    half = sizes(boxes).max(axis=-1, keepdims=True) * scale / 2
    return np.concatenate([centres(boxes) - half, centres(boxes) + half], axis=-1)


def shifted(boxes: Floats, offsets: Floats) -> Floats:
    """Return the boxes with each edge moved by its offset, a fraction of the box's size."""
    return boxes + offsets * np.tile(sizes(boxes), 2)


def contain(boxes: Floats, points: Floats) -> Mask:
    """Return whether each box holds its point (x, y). The arrays broadcast."""
    return np.asarray(((boxes[..., :2] <= points) & (points <= boxes[..., 2:])).all(axis=-1))


def separation(a: Floats, b: Floats) -> Floats:
    """Return the distance between box centres, in units of the larger box's longer side."""
    side = np.maximum(sizes(a).max(axis=-1), sizes(b).max(axis=-1))
    return np.linalg.norm(centres(a) - centres(b), axis=-1) / side


def iou(box: Floats, others: Floats) -> Floats:
    """Return the intersection over union (IoU) of one box with each of the others.

    Any two arrays of boxes will do that broadcast.
    """
    sides = np.minimum(box[..., 2:], others[..., 2:]) - np.maximum(box[..., :2], others[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    return shared / (sizes(box).prod(axis=-1) + sizes(others).prod(axis=-1) - shared).clip(1e-12)


def pairwise_iou(first: Floats, second: Floats) -> Floats:
    """Return the IoU of every pair of boxes, with shape (len(first), len(second))."""
    return iou(first[:, None], second)
