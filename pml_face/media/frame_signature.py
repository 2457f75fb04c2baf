"""Comparing frames at low resolution, to detect cuts, changed regions and camera motion."""

from collections.abc import Iterable

import cv2
import numpy as np

from pml_face.arrays import Floats, Image

_GRID, _MARGIN = 64, 3
_CHANGED_BY = 14  # grey levels
_STILL_SHARE, _LARGE_CHANGE_SHARE, _CUT_SHARE = 0.05, 0.35, 0.7  # of the cells
_WINDOW = cv2.createHanningWindow((_GRID, _GRID), cv2.CV_32F)
_CUT_BELOW = 0.55  # overlap of colour histograms


class FrameSignature:
    """A frame reduced to a 64×64 grid of colours and a colour histogram."""

    def __init__(self, image: Image) -> None:
        self._size = image.shape[1::-1]
        thinned = cv2.resize(image, (4 * _GRID, 4 * _GRID), interpolation=cv2.INTER_LINEAR)
        self._cells = cv2.resize(thinned, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        counts = cv2.calcHist([self._cells], [0, 1, 2], None, [4] * 3, [0, 256] * 3)
        self._colours = counts.ravel() / _GRID**2

    def step_from(self, earlier: "FrameSignature") -> float:
        """Return the mean absolute difference from an earlier frame, in levels of 0 to 255."""
        return cv2.norm(self._cells, earlier._cells, cv2.NORM_L1) / self._cells.size

    def is_large_change_from(self, earlier: "FrameSignature") -> bool:
        """Return whether so much changed, by a cut or a fast pan, that faces may be anywhere."""
        return self._size != earlier._size or self._changed(earlier).mean() > _LARGE_CHANGE_SHARE

    def is_cut_from(self, earlier: "FrameSignature", is_abrupt: bool = False) -> bool:
        """Return whether a shot cut lies between an earlier frame and this one.

        Either the colour histogram changed, which a pan would keep, or most of the image changed
        and the change `is_abrupt`.
        """
        if is_abrupt and self._changed(earlier).mean() > _CUT_SHARE:
            return True
        shared_colours = np.minimum(self._colours, earlier._colours).sum()
        is_recoloured = shared_colours < _CUT_BELOW and self.is_large_change_from(earlier)
        return self._size != earlier._size or is_recoloured

    def shift_from(self, earlier: "FrameSignature") -> tuple[float, float]:
        """Return the global motion in pixels right and down, by phase correlation."""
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
        """Return a box around all that changed outside the `known` boxes, or None."""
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
