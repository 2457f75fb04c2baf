"""Arithmetic on boxes, each a row (left, top, right, bottom)."""

import cv2
import numpy as np

from pml_face.arrays import Floats, Integers


def sizes(boxes: Floats) -> Floats:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Floats) -> Floats:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def squared(boxes: Floats, scale: float = 1.0) -> Floats:
    """Squares on the boxes' longer sides, about the same centres."""
    half = sizes(boxes).max(axis=-1, keepdims=True) * scale / 2
    return np.concatenate([centres(boxes) - half, centres(boxes) + half], axis=-1)


def shifted(boxes: Floats, offsets: Floats) -> Floats:
    """Move each edge by a fraction of the box's size."""
    return boxes + offsets * np.tile(sizes(boxes), 2)


def separation(a: Floats, b: Floats) -> Floats:
    """Distance between centres, in units of the larger box's longer side."""
    side = np.maximum(sizes(a).max(axis=-1), sizes(b).max(axis=-1))
    return np.linalg.norm(centres(a) - centres(b), axis=-1) / side


def iou(box: Floats, others: Floats) -> Floats:
    """Intersection over union."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(axis=1)
    return shared / (sizes(box).prod() + sizes(others).prod(axis=1) - shared)


def pairwise_iou(first: Floats, second: Floats) -> Floats:
    """The same for each pair."""
    ours = first[:, None]
    sides = np.minimum(ours[..., 2:], second[:, 2:]) - np.maximum(ours[..., :2], second[:, :2])
    shared = sides.clip(0).prod(axis=2)
    return shared / (sizes(ours).prod(axis=2) + sizes(second).prod(axis=1) - shared).clip(1e-12)


def nms(boxes: Floats, scores: Floats, limit: float, *, of_smaller: bool = False) -> Integers:
    """Indices of the boxes that no better box overlaps by more than `limit`, best first.

    Overlap is measured against the union of two boxes, or against the smaller one.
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
