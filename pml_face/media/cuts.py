"""Finding the very frame of a cut, among those that lie between two sampled ones."""

import av
import cv2
import numpy as np

from pml_face.arrays import Image

_GRID = (48, 27)
# A cut is one step that stands out from the others, in mean grey levels. Motion is spread evenly.
_TIMES_THE_REST, _LEAST_STEP = 3.0, 2.0


class CutFinder:
    """Watches every decoded frame, at a cost far below that of converting it."""

    def __init__(self) -> None:
        self._previous: Image | None = None
        self._steps: list[tuple[float, float]] = []

    def see(self, frame: av.VideoFrame, time: float) -> None:
        glimpse = _glimpse(frame)
        if self._previous is not None:
            self._steps.append(
                (cv2.norm(glimpse, self._previous, cv2.NORM_L1) / glimpse.size, time)
            )
        self._previous = glimpse

    def take(self) -> float | None:
        """When the picture jumped since the last call, if it did."""
        steps, self._steps = sorted(self._steps, reverse=True), []
        if len(steps) > 1 and steps[0][0] > _TIMES_THE_REST * steps[1][0] + _LEAST_STEP:
            return steps[0][1]
        return None


def _glimpse(frame: av.VideoFrame) -> Image:
    if not (frame.format.is_planar and frame.format.components[0].bits == 8):
        plain = frame.reformat(*_GRID, "gray", "default", "default", "POINT", threads=1)
        return np.array(plain.to_ndarray())
    plane = frame.planes[0]
    rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
    return cv2.resize(rows[: frame.height, : frame.width], _GRID)
