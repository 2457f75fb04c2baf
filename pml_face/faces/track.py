"""What is kept of a face once its frames are gone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pml_face.arrays import Features, Floats, unit_rows

_FEWEST_SIGHTINGS, _LONG_ENOUGH = 3, 1.0
_CONVINCING = 0.98


@dataclass(frozen=True, eq=False)
class Track:
    """One face through consecutive frames.

    Attributes
    ----------
    times : array of shape (n_sightings,)
        When it was seen, in seconds from the first frame.
    boxes : array of shape (n_sightings, 4)
        Left, top, right and bottom at those times, as fractions of the frame.
    end : float
        When its last frame gave way to the next.
    features : array of shape (n_samples, dim)
        Of its good and different frames.
    confidence : float
        The detector's, at its highest.
    thumbnail : bytes
        A JPEG.
    """

    times: Floats
    boxes: Floats
    end: float
    features: Features
    confidence: float
    thumbnail: bytes

    @property
    def start(self) -> float:
        return float(self.times[0])

    @cached_property
    def appearance(self) -> Floats:
        """The mean direction of its features."""
        return unit_rows(self.features.mean(axis=0))

    def meets(self, other: "Track") -> bool:
        """Whether both faces are in one frame, which makes them two people."""
        overlap = self.start < other.end and other.start < self.end
        return overlap and bool(np.intersect1d(self.times, other.times).size)


@dataclass(frozen=True)
class TrackBatch:
    """The tracks that have just closed.

    No later track starts before `settled`, and the clip has been read up to `reached`.
    """

    tracks: tuple[Track, ...]
    settled: float
    reached: float
    warnings: tuple[str, ...] = ()

    def convincing(self, is_stills: bool) -> list[Track]:
        """The tracks that are neither too doubtful nor too brief to count as somebody."""

        def lasts(track: Track) -> bool:
            fills_clip = track.start == 0 and track.end >= self.reached
            is_long = track.end - track.start >= _LONG_ENOUGH - 1e-6
            return is_stills or fills_clip or is_long or len(track.times) >= _FEWEST_SIGHTINGS

        return [track for track in self.tracks if track.confidence >= _CONVINCING and lasts(track)]
