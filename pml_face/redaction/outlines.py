"""The outline of a head's cover, which moves smoothly and yet holds the face in every frame."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d

from pml_face.arrays import Floats
from pml_face.faces import boxes
from pml_face.redaction.sightings import FrameBoxes

_OUTWARDS = np.array([-1, -1, 1, 1])
_STEADYING, _RESIZING = 0.06, 0.25  # seconds over which the place and the size are averaged
_SLACK = 0.08  # of the face's size: the detector's jitter, which the margin takes up
# The box of a doubtful face is rough, and that of a profile narrow, so it grows up to so much.
_SCORES, _IN_DOUBT = (0.55, 0.85), np.array([-0.18, -0.06, 0.18, 0.06])
_LEAST_MARGIN, _YIELDING = 0.04, 2  # beside a shown face, and the frames that it takes to get there
_RISE = 0.15  # of the margin, as a head goes on further above a face than below it


def steadied(found: Floats, scores: Floats, frame_seconds: float) -> Floats:
    """Return a head's boxes without their jitter, and larger where its place is less certain.

    That is where it moves abruptly, and where its score is low, or 0 as it was not detected.
    """
    quick, slow = (seconds / max(frame_seconds, 1e-3) for seconds in (_STEADYING, _RESIZING))
    doubt = _smoothed(np.interp(scores, _SCORES, (1, 0)), slow)
    centres = _smoothed(boxes.centres(found), quick)
    halves = _smoothed(boxes.sizes(found), slow) / 2
    smooth = np.hstack([centres - halves, centres + halves])
    left_out = ((found - smooth) * _OUTWARDS - _SLACK * np.tile(2 * halves, 2)).clip(0)
    widest = maximum_filter1d(left_out, 2 * round(2 * quick) + 1, axis=0)
    return boxes.shifted(smooth, doubt[:, None] * _IN_DOUBT) + _OUTWARDS * _smoothed(widest, quick)


def with_margin(found: Floats, margin: float, is_face: bool = True) -> Floats:
    """Return boxes that are wider on each side by this share of their size."""
    return boxes.shifted(found, margin * (_OUTWARDS - is_face * _RISE * np.array([0, 1, 0, 1])))


def clear_of(outlines: Floats, faces: Floats, shown: FrameBoxes, first: int) -> Floats:
    """Return a cover's outlines, with less margin on a side where that would hide a shown face.

    They and their own `faces` begin at frame number `first`.
    """
    ours, theirs = shown.pairs(first + np.arange(len(faces)))
    others = shown.rows[theirs]
    offsets = (boxes.centres(others) - boxes.centres(faces[ours])) / boxes.sizes(outlines[ours])
    towards = np.tile(offsets, 2) * _OUTWARDS
    is_facing = towards == towards.max(axis=1, keepdims=True)
    is_facing &= boxes.iou(outlines[ours], others)[:, None] > 0
    depths = np.zeros_like(outlines)
    np.maximum.at(
        depths, ours, is_facing * _OUTWARDS * (outlines[ours] - np.roll(others, 2, axis=1))
    )
    if not depths.any():
        return outlines
    spare = (_OUTWARDS * (outlines - with_margin(faces, _LEAST_MARGIN))).clip(0)
    steady = minimum_filter1d(spare, 2 * _YIELDING + 1, axis=0)
    return outlines - _OUTWARDS * _smoothed(np.minimum(depths, steady), _YIELDING / 2)


def _smoothed(values: Floats, frames: float) -> Floats:
    return np.asarray(gaussian_filter1d(values, frames, axis=0, mode="nearest"))
