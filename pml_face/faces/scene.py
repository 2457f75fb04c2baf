"""Watching the whole picture at low resolution, to tell when a search is worth its cost."""

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes

_GRID, _MARGIN = 64, 3
_CHANGED_BY = 14  # grey levels
_UPHEAVAL_SHARE = 0.35
_CUT_BELOW = 0.55  # overlap of colour histograms


class Scene:
    """A frame reduced to a grid of colours."""

    def __init__(self, image: Image) -> None:
        self._size = image.shape[1::-1]
        thinned = cv2.resize(image, (4 * _GRID, 4 * _GRID), interpolation=cv2.INTER_LINEAR)
        self._cells = cv2.resize(thinned, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        counts = cv2.calcHist([self._cells], [0, 1, 2], None, [4] * 3, [0, 256] * 3)
        self._colours = counts.ravel() / _GRID**2

    def is_upheaval_from(self, earlier: "Scene") -> bool:
        """A cut or a fast move of the camera: any face may be anywhere now."""
        return self._size != earlier._size or self._changed(earlier).mean() > _UPHEAVAL_SHARE

    def is_cut_from(self, earlier: "Scene") -> bool:
        """A moving camera keeps the picture's colours, which most cuts do not."""
        shared_colours = np.minimum(self._colours, earlier._colours).sum()
        is_recoloured = shared_colours < _CUT_BELOW and self.is_upheaval_from(earlier)
        return self._size != earlier._size or is_recoloured

    def changed_region(self, earlier: "Scene", known_faces: list[Floats]) -> Floats | None:
        """A box around all that changed, the known faces aside, or None if nothing did."""
        changed = self._changed(earlier)
        for box in known_faces:
            edges = boxes.squared(box, 1.5) / np.tile(self._size, 2) * _GRID
            left, top, right, bottom = edges.round().clip(0, _GRID).astype(int)
            changed[top:bottom, left:right] = False
        if not changed.any():
            return None
        cells = np.argwhere(changed)[:, ::-1]
        edges = np.concatenate([cells.min(axis=0) - _MARGIN, cells.max(axis=0) + 1 + _MARGIN])
        return edges.clip(0, _GRID) / _GRID * np.tile(self._size, 2)

    def _changed(self, earlier: "Scene") -> Image:
        return cv2.absdiff(self._cells, earlier._cells).max(axis=2) > _CHANGED_BY
