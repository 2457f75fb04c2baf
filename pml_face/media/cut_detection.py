"""Finding the very frame of a cut, among those that lie between two sampled ones."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import av
import cv2
import numpy as np

from pml_face.arrays import Image
from pml_face.media.frame_skip import FrameSkipper

_GRID = (48, 27)
# A cut is one step that stands out from the others, in mean grey levels. Motion is spread evenly.
_TIMES_THE_REST, _LEAST_STEP = 3.0, 2.0


class _Sample(NamedTuple):
    time: float
    stamp: float
    glimpse: Image


class _Step(NamedTuple):
    size: float
    time: float
    frames: int


class CutFinder:
    """Watches every decoded frame, at a cost far below that of converting it."""

    def __init__(self, skimmer: FrameSkipper) -> None:
        self._skimmer = skimmer
        self._seen: list[_Sample] = []

    def see(self, frame: av.VideoFrame, time: float) -> None:
        self._seen.append(_Sample(time, frame.time or 0.0, _glimpse(frame)))

    def take(self, offset: float) -> float | None:
        """When the picture jumped since the last call, if it did. Time is stamp plus `offset`."""
        seen, self._seen = self._seen, self._seen[-1:]
        steps = self._steps(seen)
        if _is_in_doubt(steps):
            first, last = seen[0], seen[-1]
            again = self._skimmer.go_back(first.stamp, last.stamp)
            if between := [_Sample(f.time + offset, f.time, _glimpse(f)) for f in again]:
                steps = self._steps([first, *between, last])
        self._skimmer.move_on(seen[-1].stamp)
        return steps[0].time if len(steps) > 1 and _stands_out(steps[0], steps[1].size) else None

    def _steps(self, seen: list[_Sample]) -> list[_Step]:
        """The largest first."""
        steps = (
            _Step(
                cv2.norm(earlier.glimpse, later.glimpse, cv2.NORM_L1) / later.glimpse.size,
                later.time,
                1 + self._skimmer.left_out(earlier.stamp, later.stamp),
            )
            for earlier, later in pairwise(seen)
        )
        return sorted(steps, reverse=True)


def _is_in_doubt(steps: list[_Step]) -> bool:
    """Whether the frames that were left out could move a cut, or reveal one."""
    if all(step.frames == 1 for step in steps):
        return False
    largest, *rest = steps
    if largest.frames == 1 and rest and _stands_out(largest, rest[0].size):
        return False
    return _stands_out(largest, max((step.size / step.frames for step in rest), default=0))


def _stands_out(step: _Step, rest: float) -> bool:
    return step.size > _TIMES_THE_REST * rest + _LEAST_STEP


def _glimpse(frame: av.VideoFrame) -> Image:
    if not _has_plain_luma(frame.format.name):
        plain = frame.reformat(*_GRID, "gray", "default", "default", "POINT", threads=1)
        return np.array(plain.to_ndarray())
    plane = frame.planes[0]
    rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
    return cv2.resize(rows[: frame.height, : frame.width], _GRID)


@cache
def _has_plain_luma(name: str) -> bool:
    layout = av.VideoFormat(name)
    return layout.is_planar and layout.components[0].bits == 8
