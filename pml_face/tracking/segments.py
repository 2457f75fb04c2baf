"""Splitting a clip into one-minute segments, each of which is processed independently.

That is what lets one video be spread over processes, and be resumed, with the same result.
"""

import math
from dataclasses import dataclass, replace

from pml_face.media import Clip

_SECONDS = 60.0  # shorter wastes more on seeking; longer loses more to an interruption


@dataclass(frozen=True)
class Segments:
    """The one-minute segments of a clip, numbered from 0 at its start.

    Their edges fall on the grid of sampled frames.
    """

    clip: Clip
    fps: float

    def at(self, time: float) -> int:
        """Return the index of the segment that holds the sampled frame at `time`."""
        return math.floor((time - (self.clip.start or 0)) * self.fps + 1e-3) // self._frames

    def onward(self, first: int) -> Clip:
        """Return the clip from the start of segment `first` on."""
        start = (self.clip.start or 0) + first * self.seconds
        return replace(self.clip, start=start) if first else self.clip

    @property
    def seconds(self) -> float:
        return self._frames / self.fps

    @property
    def _frames(self) -> int:
        return max(1, round(_SECONDS * self.fps))
