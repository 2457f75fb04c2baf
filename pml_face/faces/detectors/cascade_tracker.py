"""Tracking known faces with a cascade's last stage, so that few frames need a full search."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes, crops
from pml_face.faces.crops import Face
from pml_face.media import Frame

# Seconds between searches. Longer is faster, and misses more faces that come and go in between.
_SEARCH_WHEN_EMPTY, _SEARCH_WHEN_CHANGED, _SEARCH_ANYWAY = 0.4, 1.0, 5.0
_LONGEST_MISS = 1.0  # seconds for which a lost face is looked for where it was
_SAME_PLACE = 0.5  # face heights
_TRACEABLE = 0.7  # cosine of templates


class Cascade(Protocol):
    """A detector that verifies a candidate box far faster than it searches an image."""

    def search(self, image: Image, region: Floats | None = None) -> Floats: ...

    def confirm(self, image: Image, candidates: Sequence[Floats] | Floats) -> list[Face]: ...


class CascadeTracker:
    """Verifies known faces in every frame, and tracks new ones back to their first frame.

    The whole frame is searched after a cut, when a face is lost, and now and then. Otherwise only
    what has changed is searched, at the latest in a batch's last frame.
    """

    def __init__(self, cascade: Cascade) -> None:
        self._cascade = cascade
        self._previous: tuple[Frame, list[Face]] | None = None
        self._searched: Frame | None = None
        self._searched_whole_at = -math.inf
        #: Where each face of the last moments was, how far it had just moved, and when.
        self._recent: list[tuple[Floats, Floats, float]] = []

    def __call__(self, frames: Sequence[Frame]) -> list[list[Face]]:
        found: list[list[Face]] = []
        unsearched: list[tuple[Frame, list[Face]]] = []
        for frame in frames:
            if self._previous and self._previous[0].cut_at is not None:
                unsearched = []
            faces = self._follow(frame)
            region = self._region_to_search(frame, faces, frame is frames[-1])
            if region is None:
                unsearched.append((frame, faces))
            else:
                known = [face.box for face in faces]
                guesses = [*known, *self._cascade.search(frame.image, region)]
                if len(guesses) > len(known):
                    faces = self._cascade.confirm(frame.image, guesses)
                for face in faces:
                    if not _is_among(face.box, known):
                        self._trace_back(face, frame, unsearched)
                self._searched, unsearched = frame, []
            self._remember(frame, faces)
            found.append(faces)
        return found

    def _follow(self, frame: Frame) -> list[Face]:
        if self._previous and np.array_equal(self._previous[0].image, frame.image):
            return list(self._previous[1])  # else the boxes would jitter, and seem new views
        return self._cascade.confirm(frame.image, [box + step for box, step, _ in self._recent])

    def _region_to_search(
        self, frame: Frame, followed: list[Face], ends_batch: bool
    ) -> Floats | None:
        """Return the box to search: the whole frame, the part that has changed, or None."""
        if (
            self._previous is None
            or self._searched is None
            or len(followed) < len(self._previous[1])
            or frame.time - self._searched_whole_at >= _SEARCH_ANYWAY
            or frame.signature.is_large_change_from(self._previous[0].signature)
        ):
            self._searched_whole_at = frame.time
            return np.array([0.0, 0, *frame.image.shape[1::-1]])
        pause = _SEARCH_WHEN_CHANGED if followed else _SEARCH_WHEN_EMPTY
        if ends_batch or frame.time - self._searched.time + 1e-3 >= pause:
            heads = [boxes.squared(face.box, 1.5) for face in followed]
            return frame.signature.changed_region(self._searched.signature, heads)
        return None

    def _trace_back(
        self, face: Face, frame: Frame, earlier: list[tuple[Frame, list[Face]]]
    ) -> None:
        """Add a new face to the earlier, unsearched frames in which it can be verified."""
        later = crops.template(frame.image, face)
        for before, taken in reversed(earlier):
            faces = self._cascade.confirm(before.image, [face.box])
            if not faces or _is_among(faces[0].box, [each.box for each in taken]):
                return
            face, template = faces[0], crops.template(before.image, faces[0])
            if later @ template < _TRACEABLE:
                return
            taken.append(face)
            later = template

    def _remember(self, frame: Frame, faces: list[Face]) -> None:
        seen, before = [face.box for face in faces], self._previous[1] if self._previous else []
        lost = [
            (box, 0 * step, time)
            for box, step, time in self._recent
            if frame.time - time < _LONGEST_MISS and not _is_among(box + step, seen)
        ]
        self._recent = [(box, _step(box, before), frame.time) for box in seen] + lost
        self._previous = frame, faces


def _is_among(box: Floats, others: list[Floats]) -> bool:
    return bool(others) and boxes.separation(box, np.array(others)).min() < _SAME_PLACE


def _step(box: Floats, before: list[Face]) -> Floats:
    """Return a box's displacement from the previous frame's nearest, or zeros if none is near."""
    if before:
        earlier = np.array([face.box for face in before])
        if (apart := boxes.separation(box, earlier)).min() < 1:
            return np.tile(boxes.centres(box) - boxes.centres(earlier[apart.argmin()]), 2)
    return np.zeros(4)
