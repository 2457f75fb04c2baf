"""The outline of a head's cover, which moves smoothly and yet holds the face in every frame."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from pml_face.arrays import Floats
from pml_face.faces import boxes

_OUTWARDS = np.array([-1, -1, 1, 1])
_STEADYING, _RESIZING = 0.06, 0.25  # seconds over which the place and the size are averaged
_SLACK = 0.08  # of the face's size: the detector's jitter, which the margin takes up
_RISE = 0.15  # of the margin, as a head goes on further above a face than below it


def steadied(found: Floats, frame_seconds: float) -> Floats:
    """Return a head's boxes without their jitter, and larger wherever it moves abruptly."""
    if len(found) == 1:
        return found
    quick, slow = (seconds / max(frame_seconds, 1e-3) for seconds in (_STEADYING, _RESIZING))
    centres = _smoothed(boxes.centres(found), quick)
    halves = _smoothed(boxes.sizes(found), slow) / 2
    smooth = np.hstack([centres - halves, centres + halves])
    left_out = ((found - smooth) * _OUTWARDS - _SLACK * np.tile(2 * halves, 2)).clip(0)
    widest = maximum_filter1d(left_out, 2 * round(2 * quick) + 1, axis=0)
    return smooth + _OUTWARDS * _smoothed(widest, quick)


def with_margin(found: Floats, margin: float, is_face: bool = True) -> Floats:
    """Return boxes that are wider on each side by this share of their size."""
    return boxes.shifted(found, margin * (_OUTWARDS - is_face * _RISE * np.array([0, 1, 0, 1])))


def _smoothed(values: Floats, frames: float) -> Floats:
    return np.asarray(gaussian_filter1d(values, frames, axis=0, mode="nearest"))
