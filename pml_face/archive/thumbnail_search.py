"""Looking for many stored thumbnails in a clip at once, each at the places where its track was."""

from collections.abc import Sequence
from itertools import groupby

import cv2
import numpy as np

from pml_face.archive.sql import decoding
from pml_face.arrays import Floats, Integers, unit_rows
from pml_face.faces import Track, boxes
from pml_face.faces.crops import THUMBNAIL_MARGIN
from pml_face.media.frame_match import SmallFrame
from pml_face.media.pictures import decode_jpeg, resize

_CELLS = 8  # across a thumbnail. More tell faces apart better, and take longer
_SIDE, _BORDER = 384, 96  # of the integral image, in pixels
_STEP = 3  # sightings from one place that is tried to the next


class ThumbnailSearch:
    """A `ThumbnailSearch` correlates tracks' thumbnails with frames, with no network."""

    @decoding()
    def __init__(self, tracks: Sequence[Track]) -> None:
        # The places to try: every few sightings, and the one that the thumbnail is from.
        own = [
            np.union1d(
                np.arange(0, len(track.times), _STEP),
                np.searchsorted(track.times, track.sample_times[track.sample_qualities.argmax()]),
            )
            for track in tracks
        ]
        counts = list(map(len, own))
        self._places = np.vstack(
            [np.column_stack([t.times, t.boxes])[at] for t, at in zip(tracks, own, strict=True)]
        )
        self._bounds = np.cumsum(counts)[:-1]
        small = [resize(decode_jpeg(track.thumbnail), _CELLS, _CELLS) for track in tracks]
        cells = np.array([cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).ravel() for each in small], "f4")
        cells = unit_rows(cells - cells.mean(axis=1, keepdims=True))
        self._thumbnails = np.repeat(cells.T, counts, axis=1)

    def best_in(self, frames: Sequence[SmallFrame]) -> Floats:
        """Return each track's best match: its correlation, frame index and time in the track."""
        best, where = np.zeros((2, len(self._places)))
        for aspect, alike in groupby(enumerate(frames), lambda each: round(each[1].aspect, 1)):
            corners, areas = self._cells(aspect or 0.1)
            for index, frame in alike:
                grey = np.pad(resize(frame.pixels, _SIDE, _SIDE), _BORDER, "edge")
                sums = np.diff(np.diff(cv2.integral(grey).take(corners), axis=0), axis=1)
                cells = (sums.astype("f4") / areas).reshape(_CELLS**2, -1)
                cells -= cells.mean(axis=0)
                lengths = np.einsum("ij,ij->j", cells, cells) ** 0.5 + 1e-3
                scores = np.einsum("ij,ij->j", cells, self._thumbnails) / lengths
                where[scores > best], best = index, np.maximum(best, scores)
        by_track = np.split(np.column_stack([best, where, self._places[:, 0]]), self._bounds)
        return np.array([rows[rows[:, 0].argmax()] for rows in by_track])

    def _cells(self, aspect: float) -> tuple[Integers, Floats]:
        """Return the indices of the cells' corners in the integral image, and the cells' areas."""
        size = np.array([aspect, 1, aspect, 1])
        squares = boxes.squared(self._places[:, 1:] * size, THUMBNAIL_MARGIN) / size
        edges = np.linspace(squares[:, :2], squares[:, 2:], _CELLS + 1) * _SIDE + _BORDER
        last = _SIDE + 2 * _BORDER
        x, y = edges.round().clip(0, last).astype(int).transpose(2, 0, 1)
        areas = np.diff(y, axis=0)[:, None] * np.diff(x, axis=0)
        return y[:, None] * (last + 1) + x, areas.clip(1).astype("f4")
