"""Searching HD frames at the finest scale only in shots that have a tiny face."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from pml_face.faces import boxes
from pml_face.faces.crops import Face
from pml_face.faces.detectors.base import Detector
from pml_face.media import Frame

# Shares of a frame's shorter side. A quick search goes down to the first, as any does in SD: its
# time grows with the inverse square, and at a tenth it loses faces on pipelines/real_footage.py.
# A face below the second is too near that limit to be scored and placed well.
_QUICK, _TINY = 1 / 18, 1 / 12
_LONGEST_RUN, _BETWEEN_FULL_SEARCHES, _REMEMBERED = 2.0, 1.0, 1.0  # seconds


class MultiscaleSearch:
    """Detects faces in video at a coarse scale, and at the finest where faces are tiny.

    In every two seconds of a shot, the last frame is searched in full, and sets the scale for the
    others. So a tiny face that enters is found from its first frame.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._previous: Frame | None = None
        self._searched_in_full_at = self._saw_tiny_at = -math.inf

    def __call__(self, frames: Sequence[Frame]) -> list[list[Face]]:
        return [faces for run in self._runs(frames) for faces in self._search_run(run)]

    def _runs(self, frames: Sequence[Frame]) -> Iterator[list[Frame]]:
        """Yield runs of frames of one shot, up to two seconds long. A cut resets the state."""
        run: list[Frame] = []
        for frame in frames:
            previous, self._previous = self._previous, frame
            is_cut = previous is not None and (
                previous.cut_at is not None or frame.signature.is_cut_from(previous.signature, True)
            )
            if run and (is_cut or frame.time - run[0].time + 1e-3 >= _LONGEST_RUN):
                yield run
                run = []
            if is_cut:
                self._searched_in_full_at = self._saw_tiny_at = -math.inf
            run.append(frame)
        yield run

    def _search_run(self, run: list[Frame]) -> list[list[Face]]:
        *earlier, last = run
        if last.time - self._searched_in_full_at + 1e-3 < _BETWEEN_FULL_SEARCHES:
            return self._search(run)
        (at_last,) = self._detector.detect([last.image])
        is_needed = self._has_tiny(last, at_last)
        found = self._search(earlier, is_needed)
        self._searched_in_full_at = last.time
        if is_needed:
            self._saw_tiny_at = last.time
        return [*found, at_last]

    def _search(self, frames: list[Frame], in_full: bool = False) -> list[list[Face]]:
        """Search frames in batches of one scale, and start anew where a tiny face changes it."""

        def smallest_in(frame: Frame) -> float:
            smallest = self._detector.smallest_face(frame.image)
            if in_full or frame.time - self._saw_tiny_at < _REMEMBERED:
                return smallest
            return max(smallest, _QUICK * min(frame.image.shape[:2]))

        found = list[list[Face]]()
        while rest := frames[len(found) :]:
            smallest, alike = next(groupby(rest, smallest_in))
            batch = list(alike)
            results = self._detector.detect([frame.image for frame in batch], smallest)
            for frame, faces in zip(batch, results, strict=True):
                if smallest_in(frame) != smallest:
                    break
                found.append(faces)
                if self._has_tiny(frame, faces):
                    self._saw_tiny_at = frame.time
        return found

    def _has_tiny(self, frame: Frame, faces: list[Face]) -> bool:
        limit, clear = _TINY * min(frame.image.shape[:2]), self._detector.clear
        return any(f.confidence >= clear and boxes.sizes(f.box).max() < limit for f in faces)
