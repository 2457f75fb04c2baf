"""Geometry of bounding boxes, including IoU and NMS. A box is (left, top, right, bottom)."""

import cv2
import numpy as np

from pml_face.arrays import Floats, Integers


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


def separation(a: Floats, b: Floats) -> Floats:
    """Return the distance between box centres, in units of the larger box's longer side."""
    side = np.maximum(sizes(a).max(axis=-1), sizes(b).max(axis=-1))
    return np.linalg.norm(centres(a) - centres(b), axis=-1) / side


def iou(box: Floats, others: Floats) -> Floats:
    """Return the intersection over union (IoU) of one box with each of the others."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(axis=1)
    return shared / (sizes(box).prod() + sizes(others).prod(axis=1) - shared)


def pairwise_iou(first: Floats, second: Floats) -> Floats:
    """Return the IoU of every pair of boxes, with shape (len(first), len(second))."""
    ours = first[:, None]
    sides = np.minimum(ours[..., 2:], second[:, 2:]) - np.maximum(ours[..., :2], second[:, :2])
    shared = sides.clip(0).prod(axis=2)
    return shared / (sizes(ours).prod(axis=2) + sizes(second).prod(axis=1) - shared).clip(1e-12)


def nms(boxes: Floats, scores: Floats, limit: float, *, of_smaller: bool = False) -> Integers:
    """Apply non-maximum suppression (NMS), and return the kept indices, best score first.

    A box is dropped if a better one overlaps it by more than `limit`. Overlap is the IoU, or with
    `of_smaller` the intersection over the smaller box's area.
    """
    if len(boxes) < 2:
        return np.arange(len(boxes))
    if not of_smaller:
        rectangles = np.hstack([boxes[:, :2], sizes(boxes)]).tolist()
        return np.array(cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0, limit), dtype=int)
    areas = sizes(boxes).prod(axis=1)
    waiting, kept = np.argsort(-scores, kind="stable"), []
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(best)
        low = np.maximum(boxes[best, :2], boxes[rest, :2])
        high = np.minimum(boxes[best, 2:], boxes[rest, 2:])
        shared = np.maximum(high - low, 0).prod(axis=1)
        waiting = rest[shared <= limit * np.minimum(areas[best], areas[rest])]
    return np.array(kept, dtype=int)
