"""Associating the boxes of consecutive frames by geometry alone."""

import numpy as np

from pml_face.arrays import Floats, Integers
from pml_face.faces import boxes

NEW = -1


class Associator:
    """Links a box to its predecessor only where the geometry leaves no doubt.

    A missed link costs one embedding, after which the face may rejoin its track. A wrong link
    could put one person's name on another.

    Parameters
    ----------
    reach : float
        How far a face may be from where it was expected, in face sizes.
    growth : float
        By what factor its size may change between two frames.
    """

    def __init__(self, reach: float = 0.6, growth: float = 1.4) -> None:
        self._reach, self._growth = reach, growth
        self._boxes: Floats = np.empty((0, 4))
        self._steps: Floats = np.empty((0, 4))

    def update(self, found: Floats, camera: tuple[float, float] | None = (0, 0)) -> Integers:
        """Return, for each of a frame's boxes, its index among the last frame's, or `NEW`.

        `camera` is how far the whole picture has moved since then, or None after a cut.
        """
        follows, steps = np.full(len(found), NEW), np.zeros((len(found), 4))
        if camera is not None and len(found) and len(self._boxes):
            carried = self._boxes + np.tile(camera, 2)
            # A face may go on as it was moving, or stop.
            expected = np.stack([carried + self._steps, carried])[:, :, None]
            apart = boxes.separation(expected, found).min(axis=0)
            sides = boxes.sizes(carried).max(axis=1)[:, None] / boxes.sizes(found).max(axis=1)
            fits = (apart < self._reach) & (np.maximum(sides, 1 / sides) < self._growth)
            is_only_fit = (fits.sum(axis=0) == 1) & (fits.sum(axis=1, keepdims=True) == 1)
            earlier, later = np.nonzero(fits & is_only_fit)
            follows[later] = earlier
            steps[later] = np.tile(boxes.centres(found[later]) - boxes.centres(carried[earlier]), 2)
        self._boxes, self._steps = found, steps
        return follows
