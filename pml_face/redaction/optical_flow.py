"""Following a box from frame to frame by its pixels, with median flow (Kalal and others, 2010)."""

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from pml_face.arrays import Floats, Image, Mask
from pml_face.faces import boxes

_TALLEST = 540  # pixels. Larger frames are followed in a smaller copy
_SIDE, _WINDOW = 40, 120  # pixels: the box, and the square around it in which it is looked for
_STEPS = np.linspace(-0.36, 0.36, 7)
_GRID = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_FEWEST_POINTS = 10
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
    # Beyond the frame there are only repeated pixels, which would hold the box back.
    grid = _GRID[(np.abs((centre + _GRID * size) / frame - 0.5) < 0.5).all(axis=1)]
    if len(grid) < _FEWEST_POINTS:
        return None
    points = (_WINDOW / 2 + grid * size * scale).astype(np.float32)
    there, is_found = _flow(first, second, points)
    back, is_back = _flow(second, first, there)
    errors = np.where(is_found & is_back, np.linalg.norm(back - points, axis=1), np.inf)
    best = errors.argsort()[: len(points) // 2]
    if errors[best[-1]] > _LARGEST_ERROR * _SIDE:
        return None
    shift = np.median(there[best] - points[best], axis=0)
    growth = np.median(pdist(there[best]) / pdist(points[best]))
    if _correlation(first, second, shift, size * scale) < _LEAST_CORRELATION:
        return None
    centre, size = centre + shift / scale, size * growth
    return np.concatenate([centre - size / 2, centre + size / 2]) / np.tile(frame, 2)


def unlikeness(image: Image, box: Floats, *others: Image) -> list[float]:
    """Return how unlike a box's contents are to their best match nearby in each other frame.

    It is 1 minus their correlation, so motion alone leaves it near 0.
    """
    frame = np.array(image.shape[::-1])
    centre, scale = boxes.centres(box) * frame, _SIDE / (boxes.sizes(box) * frame).max()
    own = _window(image, centre, scale, _SIDE)
    found = (_window(each, centre, scale, 2 * _SIDE) for each in others)
    return [1 - float(cv2.matchTemplate(each, own, cv2.TM_CCOEFF_NORMED).max()) for each in found]


def _window(image: Image, centre: Floats, scale: float, width: int = _WINDOW) -> Image:
    side = max(1, round(width / scale))
    part = cv2.getRectSubPix(image, (side, side), centre.tolist())
    between = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(part, (width, width), interpolation=between)


def _flow(first: Image, second: Image, points: Floats) -> tuple[Floats, Mask]:
    there, status, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points, points.copy(), winSize=(11, 11), maxLevel=3, minEigThreshold=1e-6
    )
    return there.astype(np.float32), status.ravel() == 1


def _correlation(first: Image, second: Image, shift: Floats, size: Floats) -> float:
    sides = size.round().astype(int).clip(2).tolist()
    was = cv2.getRectSubPix(first, sides, [_WINDOW / 2] * 2)
    now = cv2.getRectSubPix(second, sides, (_WINDOW / 2 + shift).tolist())
    return float(cv2.matchTemplate(was, now, cv2.TM_CCOEFF_NORMED).item())
