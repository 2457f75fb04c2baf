"""The `Track`, which holds a face's boxes and embeddings over time, and batches of tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from pml_face.arrays import Features, Floats, Image, Integers
from pml_face.faces.clothes import CLOTHES_LENGTH
from pml_face.faces.crops import Face
from pml_face.faces.views import Portrait

_FEWEST_SIGHTINGS, _LONG_ENOUGH = 3, 1.0
# A briefer face counts if it fills a shot of this many seconds, and has this quality. Less of
# either lets in more of a fast montage, and more flashes and objects.
_SHORTEST_SHOT, _PLAIN_TO_SEE = 0.25, 0.5


@dataclass(frozen=True, eq=False)
class Track:
    """One face followed through consecutive frames, with its boxes and embeddings.

    Attributes
    ----------
    times : array of shape (n_sightings,)
        When it was seen, in seconds from the first frame.
    boxes : array of shape (n_sightings, 4)
        Left, top, right and bottom at those times, as fractions of the frame.
    end : float
        When its last frame ends.
    features : array of shape (n_samples, dim)
        The embeddings of its sampled frames, which are chosen to be clear and varied.
    confidence : float
        The detector's highest score.
    thumbnail : bytes
        A JPEG of its best face.
    id : int
        Unique within its clip. Tracks are numbered in the order in which they start.
    landmarks : array of shape (n_sightings, 5, 2)
        The eyes, the nose and the corners of the mouth, as fractions. NaN for ready-made crops.
    scores, qualities : arrays of shape (n_sightings,)
        The detector's confidence in each sighting, and its `face_quality`.
    sample_times : array of shape (n_samples,)
        Which of `times` each row of `features` is from.
    shown_until : array of shape (n_sightings,)
        When each sighting ends: at the next sampled frame, or at a cut.
    portraits : tuple
        A small picture for each row of `features`, from which views can be made.
    clothes : array
        The colours below the face, as a unit vector, or zeros if they were never in the frame.
    is_continuation : bool
        Whether it takes over from a track that had grown too long.
    is_familiar : bool
        Whether it looks like a recent track that the detector was sure of.
    shot_seconds : float
        How long its shot is, if it is there from the cut before to the cut after, and else 0.
    """

    times: Floats
    boxes: Floats
    end: float
    features: Features
    confidence: float
    thumbnail: bytes
    id: int
    landmarks: Floats
    scores: Floats
    qualities: Floats
    sample_times: Floats
    shown_until: Floats
    portraits: tuple[Portrait, ...] = ()
    clothes: Floats = field(default_factory=lambda: np.zeros(CLOTHES_LENGTH))
    is_continuation: bool = False
    is_familiar: bool = False
    shot_seconds: float = 0.0

    @property
    def start(self) -> float:
        return float(self.times[0])

    @property
    def sample_qualities(self) -> Floats:
        """The quality of each row of `features`."""
        return self.qualities[np.searchsorted(self.times, self.sample_times)]

    @property
    def quality(self) -> float:
        """The quality of the track's best embedded face."""
        return float(self.sample_qualities.max())

    def face_at(self, index: int, image: Image) -> Face | None:
        """Return detection `index` in pixels of its frame, or None if the frame is a crop."""
        size = np.array(image.shape[1::-1])
        if np.isnan(landmarks := self.landmarks[index] * size).any():
            return None
        return Face(self.boxes[index] * np.tile(size, 2), landmarks, float(self.scores[index]))

    def between(self, start: float, end: float) -> "Track | None":
        """Return the part of the track from `start` to `end` seconds, or None if it has none.

        If no embedding falls within that range, the nearest one is kept.
        """
        if not (seen := (self.times >= start - 1e-3) & (self.times < end - 1e-6)).any():
            return None
        off = np.abs(self.sample_times - self.sample_times.clip(*self.times[seen][[0, -1]]))
        sampled = np.flatnonzero(off == off.min())
        by_sighting = ("times", "boxes", "landmarks", "scores", "qualities", "shown_until")
        return replace(
            self,
            **{name: getattr(self, name)[seen] for name in by_sighting},
            end=float(self.shown_until[seen][-1]),
            features=self.features[sampled],
            sample_times=self.sample_times[sampled].clip(*self.times[seen][[0, -1]]),
            portraits=tuple(self.portraits[index] for index in sampled if self.portraits),
        )


def sharing_frames(tracks: Sequence[Track]) -> Integers:
    """Return the index pairs of one video's tracks that appear in some frame together."""
    seen: dict[int, list[int]] = {}
    for at, track in enumerate(tracks):
        # Rounded off the grid of any frame rate, as stored times have lost their last digits.
        for moment in np.floor(1000 * track.times + 0.137).astype(int).tolist():
            seen.setdefault(moment, []).append(at)
    pairs = {pair for own in set(map(tuple, seen.values())) for pair in combinations(own, 2)}
    return np.array(sorted(pairs), int).reshape(-1, 2)


@dataclass(frozen=True)
class TrackBatch:
    """The tracks that have just ended, and how far the clip has been read.

    No later track starts before `settled`, and the clip has been read from `began` up to `reached`.
    `sure` is the score at which the detector is sure of a face.
    """

    tracks: tuple[Track, ...]
    settled: float
    reached: float
    warnings: tuple[str, ...]
    began: float
    sure: float

    def convincing(self, is_stills: bool) -> list[Track]:
        """Return the tracks that are confident and long enough to count as a person."""

        def lasts(track: Track) -> bool:
            fills_clip = track.start <= self.began and track.end >= self.reached
            is_long = track.is_continuation or track.end - track.start >= _LONG_ENOUGH - 1e-6
            is_plain = track.shot_seconds >= _SHORTEST_SHOT and track.quality >= _PLAIN_TO_SEE
            is_seen = is_plain or len(track.times) >= _FEWEST_SIGHTINGS
            return is_stills or fills_clip or is_long or is_seen

        return [t for t in self.tracks if (t.confidence >= self.sure or t.is_familiar) and lasts(t)]
