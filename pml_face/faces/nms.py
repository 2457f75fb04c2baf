"""Non-maximum suppression (NMS), which keeps one detection of each face."""

import cv2
import numpy as np

from pml_face.arrays import Floats, Integers
from pml_face.faces.boxes import sizes

_SAME_FACE, _WITHIN_A_FACE = 0.3, 0.8  # IoU, and the share of the smaller box


def one_for_each_face(boxes: Floats, scores: Floats) -> Integers:
    """Return the indices of the best detections, without any that overlap or lie in a better."""
    kept = nms(boxes, scores, _SAME_FACE)
    return kept[nms(boxes[kept], scores[kept], _WITHIN_A_FACE, of_smaller=True)]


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
