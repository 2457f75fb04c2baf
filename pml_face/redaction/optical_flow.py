"""Following a box from frame to frame by its pixels, with median flow (Kalal and others, 2010)."""

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes

_TALLEST = 540  # pixels. Larger frames are followed in a smaller copy
_SIDE, _WINDOW = 40, 120  # pixels: the box, and the square around it in which it is looked for
_STEPS = np.linspace(-0.36, 0.36, 7)
_GRID = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_PAIRS = np.triu_indices(len(_GRID) // 2, 1)
# The box is lost if its points return this far from where they began, in sizes of the box, or if
# its pixels correlate less than this with those of the frame before.
_LARGEST_ERROR, _LEAST_CORRELATION = 0.05, 0.6


def grey(image: Image) -> Image:
    """Return the copy of an RGB frame that `moved` works on."""
    found = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    scale = _TALLEST / min(found.shape)
    return found if scale >= 1 else cv2.resize(found, None, None, scale, scale, cv2.INTER_AREA)


def moved(before: Image, after: Image, box: Floats) -> Floats | None:
    """Return where the contents of a box are in the next frame, or None if they cannot be found.

    The frames come from `grey`, in either order of time. Boxes are in fractions of the frame.
    """
    if before.shape != after.shape:
        return None
    frame = np.array(before.shape[::-1])
    centre, size = boxes.centres(box) * frame, boxes.sizes(box) * frame
    scale = _SIDE / size.max()
    first, second = (_window(each, centre, scale) for each in (before, after))
    points = (_WINDOW / 2 + _GRID * size * scale).astype(np.float32)
    there, is_found = _flow(first, second, points)
    back, is_back = _flow(second, first, there)
    errors = np.where(is_found & is_back, np.linalg.norm(back - points, axis=1), np.inf)
    best = errors.argsort()[: len(points) // 2]
    if errors[best[-1]] > _LARGEST_ERROR * _SIDE:
        return None
    shift = np.median(there[best] - points[best], axis=0)
    was, now = (np.subtract(*each[best][np.array(_PAIRS)]) for each in (points, there))
    growth = np.median(np.linalg.norm(now, axis=1) / np.linalg.norm(was, axis=1))
    if _correlation(first, second, shift, size * scale) < _LEAST_CORRELATION:
        return None
    centre, size = centre + shift / scale, size * growth
    return np.concatenate([centre - size / 2, centre + size / 2]) / np.tile(frame, 2)


def _window(image: Image, centre: Floats, scale: float) -> Image:
    side = round(_WINDOW / scale)
    part = cv2.getRectSubPix(image, (side, side), centre.tolist())
    between = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(part, (_WINDOW, _WINDOW), interpolation=between)


def _flow(first: Image, second: Image, points: Floats) -> tuple[Floats, Floats]:
    there, status, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points, points.copy(), winSize=(11, 11), maxLevel=3, minEigThreshold=1e-6
    )
    return there, status.ravel() == 1


def _correlation(first: Image, second: Image, shift: Floats, size: Floats) -> float:
    sides = size.round().astype(int).clip(2).tolist()
    was = cv2.getRectSubPix(first, sides, [_WINDOW / 2] * 2)
    now = cv2.getRectSubPix(second, sides, (_WINDOW / 2 + shift).tolist())
    return float(cv2.matchTemplate(was, now, cv2.TM_CCOEFF_NORMED).item())
