"""Matching the frames of an excerpt or a new encoding to those of its source, by their pixels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pml_face.arrays import Floats, Image, Mask, unit_rows
from pml_face.media.frame import Frame
from pml_face.media.pictures import resize, resize_quickly

_SIDE, _COARSE_SIDE = 128, 32  # pixels
_BLACK, _NOISE = 1, 2  # grey levels
# Correlations, set by pipelines/redaction_excerpts.py. Lower ones accept poorer copies, and more
# other takes. The first is of whole frames, and the others are of the region that is compared.
_SAME_VIEW, _SIMILAR, _NEAR_IDENTICAL = 0.8, 0.85, 0.98
_TIE = 0.003  # a frame that correlates this much less than the best may still be the right one
_IN_STEP, _JITTER = 4, 0.1  # frames in a row that must agree on their offset, to these seconds


@dataclass(frozen=True, eq=False)
class SmallFrame:
    """A small grey square of a frame's `area`, which is a box in fractions of the frame."""

    time: float
    until: float
    cut_at: float | None
    pixels: Image
    area: tuple[float, float, float, float]
    aspect: float

    @classmethod
    def of(cls, frame: Frame, without_bars: bool = False) -> "SmallFrame":
        """Shrink a frame, or only the picture between its black bars."""
        grey = cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY)
        height, width = grey.shape
        x, y = (_bar_width(grey, axis) if without_bars else 0 for axis in (0, 1))
        pixels = resize_quickly(grey[y : height - y, x : width - x], _SIDE, _SIDE)
        area = x / width, y / height, 1 - x / width, 1 - y / height
        aspect = (width - 2 * x) / (height - 2 * y)
        return cls(frame.time, frame.until, frame.cut_at, pixels, area, aspect)

    @cached_property
    def coarse(self) -> Floats:
        return _normalised([resize(self.pixels, _COARSE_SIDE, _COARSE_SIDE)])[0]


def source_times(
    copy: list[SmallFrame], source: list[SmallFrame], region: Floats, start: float, end: float
) -> Floats:
    """Return the time in `source` of each frame of `copy`, or NaN unless it is `start` to `end`.

    A run of frames matches if `region` is similar throughout, and somewhere nearly identical or
    changing in step with the source. Another take can be as similar as a poor copy, but is neither.
    """
    found, times = np.full(len(copy), np.nan), np.array([frame.time for frame in source])
    is_wanted = (np.array([frame.until for frame in source]) > start + 1e-3) & (times < end - 1e-3)
    whole = np.array([f.coarse for f in copy]) @ np.array([f.coarse for f in source]).T
    if not (whole[:, is_wanted] > _SAME_VIEW).any():
        return found
    left, top, right, bottom = (region * _SIDE).clip(0, _SIDE - 1).astype(int)
    ours, theirs = (
        _normalised(frame.pixels[top : bottom + 1, left : right + 1] for frame in frames)
        for frames in (copy, source)
    )
    scores = ours @ theirs.T * (whole > _SAME_VIEW)
    best, offsets = scores.max(axis=1), times[scores.argmax(axis=1)] - [f.time for f in copy]
    offsets[best < _SIMILAR] = np.nan
    ahead = sliding_window_view(np.append(offsets, [np.nan] * (_IN_STEP - 1)), _IN_STEP)
    is_sure = (best > _NEAR_IDENTICAL) | (np.ptp(ahead, axis=1) < _JITTER)
    wanted = scores[:, is_wanted]
    for run in runs_of(best >= _SIMILAR):
        if is_sure[run].any():
            found[run] = times[is_wanted][wanted[run].argmax(axis=1)]
    return np.where(wanted.max(axis=1) > best - _TIE, found, np.nan)


def runs_of(mask: Mask) -> list[slice]:
    """Return a slice for each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(*pair) for pair in edges.reshape(-1, 2).tolist()]


def _normalised(images: Iterable[Image]) -> Floats:
    """Return unit vectors whose products are correlations, under which two plain images agree."""
    rows = np.array([image.ravel() for image in images], np.float32)
    noise = np.full((len(rows), 1), _NOISE * rows.shape[1] ** 0.5, np.float32)
    return unit_rows(np.hstack([rows - rows.mean(axis=1, keepdims=True), noise]))


def _bar_width(grey: Image, axis: int) -> int:
    """Return how many columns (axis 0) or rows (axis 1) are black at both sides."""
    is_lit = cv2.reduce(grey, axis, cv2.REDUCE_AVG).ravel() > _BLACK
    return int((is_lit | is_lit[::-1]).argmax())
