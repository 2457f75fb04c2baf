"""Searching each frame of a video only for the sizes of face that its shot has."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

from pml_face.arrays import Image
from pml_face.faces import boxes
from pml_face.faces.crops import Face
from pml_face.media import Frame

# Faces of this share of a frame's shorter side are sought in every frame, as they are in SD. Time
# grows with its inverse square. A tenth moved the names of pipelines/real_footage.py by 2 points.
_ALWAYS_SOUGHT = 1 / 18
_LEEWAY = 1.5  # the factor by which a face may be smaller or larger than those that are known
_LONGEST_RUN, _BETWEEN_FULL_SEARCHES, _REMEMBERED = 2.0, 1.0, 1.0  # seconds


class Zoom(Protocol):
    """A detector whose time depends on the sizes that it is asked for."""

    @property
    def clear(self) -> float: ...

    def detect(
        self, images: Sequence[Image], smallest: float | None = None, largest: float = math.inf
    ) -> list[list[Face]]: ...

    def smallest_face(self, image: Image) -> float: ...


class ZoomFollower:
    """Every two seconds of a shot, the last frame is searched in full and sets the others' sizes.

    So a small face that enters is found from its first frame.
    """

    def __init__(self, detector: Zoom) -> None:
        self._detector = detector
        self._previous: Frame | None = None
        self._searched_in_full_at = -math.inf
        #: When each of the shot's latest faces was seen, and its size.
        self._recent: list[tuple[float, float]] = []

    def __call__(self, frames: Sequence[Frame]) -> list[list[Face]]:
        return [faces for run in self._runs(frames) for faces in self._search(run)]

    def _runs(self, frames: Sequence[Frame]) -> Iterator[list[Frame]]:
        """What is known of a shot is forgotten as the next begins."""
        run: list[Frame] = []
        for frame in frames:
            previous, self._previous = self._previous, frame
            is_cut = previous is not None and (
                previous.cut_at is not None or frame.glance.is_cut_from(previous.glance, True)
            )
            if run and (is_cut or frame.time - run[0].time + 1e-3 >= _LONGEST_RUN):
                yield run
                run = []
            if is_cut:
                self._recent, self._searched_in_full_at = [], -math.inf
            run.append(frame)
        yield run

    def _search(self, run: list[Frame]) -> list[list[Face]]:
        last = run[-1]
        if last.time - self._searched_in_full_at + 1e-3 < _BETWEEN_FULL_SEARCHES:
            return [self._follow(frame, []) for frame in run]
        (at_last,), self._searched_in_full_at = self._detector.detect([last.image]), last.time
        found = [self._follow(frame, self._sizes(at_last)) for frame in run[:-1]]
        self._remember(last, at_last)
        return [*found, at_last]

    def _follow(self, frame: Frame, coming: list[float]) -> list[Face]:
        known = coming + [size for time, size in self._recent if frame.time - time < _REMEMBERED]
        wanted = min([_ALWAYS_SOUGHT * min(frame.image.shape[:2]), *(s / _LEEWAY for s in known)])
        smallest = max(self._detector.smallest_face(frame.image), wanted)
        largest = _LEEWAY * max(known, default=math.inf)
        (faces,) = self._detector.detect([frame.image], smallest, largest)
        self._remember(frame, faces)
        return faces

    def _remember(self, frame: Frame, faces: list[Face]) -> None:
        self._recent = [each for each in self._recent if frame.time - each[0] < _REMEMBERED]
        self._recent += [(frame.time, size) for size in self._sizes(faces)]

    def _sizes(self, faces: list[Face]) -> list[float]:
        clear = (face for face in faces if face.confidence >= self._detector.clear)
        return [float(boxes.sizes(face.box).max()) for face in clear]
