"""Finding the exact frame of a shot cut between two sampled frames."""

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
    luma: Image


class _Step(NamedTuple):
    size: float
    time: float
    frames: int


class CutFinder:
    """Detects cuts from the differences between tiny grey copies of consecutive frames.

    It sees every decoded frame, at a cost far below that of converting it to RGB.
    """

    def __init__(self, skipper: FrameSkipper) -> None:
        self._skipper = skipper
        self._seen: list[_Sample] = []

    def see(self, frame: av.VideoFrame, time: float) -> None:
        """Record a decoded frame and its time in seconds."""
        self._seen.append(_Sample(time, frame.time or 0.0, _small_luma(frame)))

    def take(self, offset: float) -> float | None:
        """Return the time of a cut since the last call, or None.

        A frame's time is its timestamp plus `offset`.
        """
        seen, self._seen = self._seen, self._seen[-1:]
        steps = self._steps(seen)
        if _is_in_doubt(steps):
            first, last = seen[0], seen[-1]
            again = self._skipper.decode_between(first.stamp, last.stamp)
            if between := [_Sample(stamp + offset, stamp, _small_luma(f)) for stamp, f in again]:
                steps = self._steps([first, *between, last])
        self._skipper.release_before(seen[-1].stamp)
        return steps[0].time if len(steps) > 1 and _stands_out(steps[0], steps[1].size) else None

    def _steps(self, seen: list[_Sample]) -> list[_Step]:
        """Return the differences between consecutive frames, the largest first."""
        steps = (
            _Step(
                cv2.norm(earlier.luma, later.luma, cv2.NORM_L1) / later.luma.size,
                later.time,
                1 + self._skipper.count_skipped(earlier.stamp, later.stamp),
            )
            for earlier, later in pairwise(seen)
        )
        return sorted(steps, reverse=True)


def _is_in_doubt(steps: list[_Step]) -> bool:
    """Return whether the skipped frames could move a cut, or reveal one."""
    if all(step.frames == 1 for step in steps):
        return False
    largest, *rest = steps
    if largest.frames == 1 and rest and _stands_out(largest, rest[0].size):
        return False
    return _stands_out(largest, max((step.size / step.frames for step in rest), default=0))


def _stands_out(step: _Step, rest: float) -> bool:
    return step.size > _TIMES_THE_REST * rest + _LEAST_STEP


def _small_luma(frame: av.VideoFrame) -> Image:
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
