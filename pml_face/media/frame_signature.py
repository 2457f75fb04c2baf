"""Watching the whole picture at low resolution, for cuts, changes and moves of the camera."""

from collections.abc import Iterable

import cv2
import numpy as np

from pml_face.arrays import Floats, Image

_GRID, _MARGIN = 64, 3
_CHANGED_BY = 14  # grey levels
_STILL_SHARE, _UPHEAVAL_SHARE, _CUT_SHARE = 0.05, 0.35, 0.7  # of the cells
_WINDOW = cv2.createHanningWindow((_GRID, _GRID), cv2.CV_32F)
_CUT_BELOW = 0.55  # overlap of colour histograms


class FrameSignature:
    """A frame reduced to a grid of colours."""

    def __init__(self, image: Image) -> None:
        self._size = image.shape[1::-1]
        thinned = cv2.resize(image, (4 * _GRID, 4 * _GRID), interpolation=cv2.INTER_LINEAR)
        self._cells = cv2.resize(thinned, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        counts = cv2.calcHist([self._cells], [0, 1, 2], None, [4] * 3, [0, 256] * 3)
        self._colours = counts.ravel() / _GRID**2

    def step_from(self, earlier: "FrameSignature") -> float:
        """The mean change of its cells, in colour levels."""
        return cv2.norm(self._cells, earlier._cells, cv2.NORM_L1) / self._cells.size

    def is_upheaval_from(self, earlier: "FrameSignature") -> bool:
        """A cut or a fast move of the camera: any face may be anywhere now."""
        return self._size != earlier._size or self._changed(earlier).mean() > _UPHEAVAL_SHARE

    def is_cut_from(self, earlier: "FrameSignature", is_abrupt: bool = False) -> bool:
        """Most of the picture changed in one step, or its colours did, which a pan would keep."""
        if is_abrupt and self._changed(earlier).mean() > _CUT_SHARE:
            return True
        shared_colours = np.minimum(self._colours, earlier._colours).sum()
        is_recoloured = shared_colours < _CUT_BELOW and self.is_upheaval_from(earlier)
        return self._size != earlier._size or is_recoloured

    def shift_from(self, earlier: "FrameSignature") -> tuple[float, float]:
        """How many pixels right and down the picture has moved as a whole."""
        if self._changed(earlier).mean() < _STILL_SHARE:
            return 0, 0
        before, after = (
            cv2.cvtColor(s._cells, cv2.COLOR_RGB2GRAY).astype("f4") for s in (earlier, self)
        )
        (across, down), _ = cv2.phaseCorrelate(before, after, _WINDOW)
        return across * self._size[0] / _GRID, down * self._size[1] / _GRID

    def changed_region(
        self, earlier: "FrameSignature", known: Iterable[Floats] = ()
    ) -> Floats | None:
        """A box around all that changed, the known boxes aside, or None if nothing did."""
        changed = self._changed(earlier)
        for box in known:
            edges = box / np.tile(self._size, 2) * _GRID
            left, top, right, bottom = edges.round().clip(0, _GRID).astype(int)
            changed[top:bottom, left:right] = False
        if not changed.any():
            return None
        cells = np.argwhere(changed)[:, ::-1]
        edges = np.concatenate([cells.min(axis=0) - _MARGIN, cells.max(axis=0) + 1 + _MARGIN])
        return edges.clip(0, _GRID) / _GRID * np.tile(self._size, 2)

    def _changed(self, earlier: "FrameSignature") -> Image:
        red, green, blue = cv2.split(cv2.absdiff(self._cells, earlier._cells))
        return np.maximum(np.maximum(red, green), blue) > _CHANGED_BY
