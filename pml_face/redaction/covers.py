"""The boxes to cover in every frame, including frames in which the detector lost a face."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pml_face.arrays import Floats, Mask
from pml_face.errors import UsageError
from pml_face.faces import boxes
from pml_face.redaction.added_boxes import Added
from pml_face.redaction.sightings import ROUNDING, FrameBoxes, Sightings

# For hair, ears and the chin, in sizes of the face: left, top, right and bottom.
_MARGINS = np.array([-0.35, -0.3, 0.35, 0.3])
# A weaker find counts only where it continues one that had this score. A photo has no such help.
_LEAST_SCORE, _LEAST_IN_A_PHOTO = 0.6, 0.45
# The seconds for which a lost face stays covered, by the best score that it has had. Longer covers
# more of a turned head, and more of the people beside it. pipelines/redaction.py shows both.
_SCORES, _SECONDS = (0.6, 0.75, 0.85), (0.1, 0.4, 1.5)
_SAME_FACE = 0.25  # overlap
_BRIEFEST, _TIMES_SEEN = 0.2, 2  # a face that was barely seen is not carried for long either
_SPEED_DECAY = 0.2  # seconds in which a lost face is taken to lose most of its speed
_SPREAD, _WIDEST = 1.0, 0.15  # in sizes of the face: how fast and how far its cover grows
_EXPOSURE = 0.02  # seconds of motion that a cover allows for

# A face's last box, its speed and its best score, and the seconds for which it was seen and since.
_TRACKED_FACE = np.dtype(
    [("box", "f8", 4), ("speed", "f8", 2), ("score", "f8"), ("seen", "f8"), ("unseen", "f8")]
)
TrackedFaces: TypeAlias = NDArray[np.void]


@dataclass(frozen=True)
class Covers:
    """The boxes to cover in each frame of a file.

    `lost` has the frames at which the cover of a confidently detected face ended in mid-shot.
    """

    boxes: FrameBoxes
    lost: list[int]


def cover(seen: Sightings, hidden: FrameBoxes, shown: FrameBoxes, added: Sequence[Added]) -> Covers:
    """Return the covers of the `hidden` faces and the `added` boxes, widened by a margin.

    Faces are tracked forwards and backwards in time, to cover frames in which they were missed.
    """
    found, lost = FrameBoxes.of(_added_boxes(seen, added), 4), list[int]()
    for order in (range(len(seen.times)), range(len(seen.times))[::-1]):
        tracker = _CoverTracker(seen, hidden, shown)
        found = found.plus(FrameBoxes.of(tracker.through(order), 4))
        lost += tracker.lost
    return Covers(FrameBoxes(found.frames, boxes.shifted(found.rows, _MARGINS)), sorted(lost))


@dataclass
class _CoverTracker:
    """A tracker that extends covers through the video in one direction.

    A face's cover goes on until the face is detected again, or for a limited time.
    """

    seen: Sightings
    hidden: FrameBoxes
    shown: FrameBoxes
    lost: list[int] = field(default_factory=list)

    def through(self, order: range) -> Iterator[tuple[int, Floats]]:
        """Yield frame numbers with boxes to cover, visiting the frames in this order."""
        live, times, shots = np.zeros(0, _TRACKED_FACE), self.seen.times, self.seen.shots
        for previous, frame in pairwise(chain(order[:1], order)):
            if shots[frame] != shots[previous]:
                live = live[:0]
            live["unseen"] += (elapsed := abs(times[frame] - times[previous]))
            if len(live) or len(self.hidden.at(frame)):
                fresh, live = self._step(frame, live, elapsed)
                blurred = _moved(fresh, np.full(len(fresh), min(elapsed / 2, _EXPOSURE)))
                spread = np.minimum(_SPREAD * live["unseen"], _WIDEST)[:, None] * [-1, -1, 1, 1]
                yield frame, _hull(fresh["box"], blurred)
                yield (
                    frame,
                    _hull(*(boxes.shifted(b, spread) for b in (live["box"], _predicted(live)))),
                )
                live = np.concatenate([fresh, live])

    def _step(
        self, frame: int, live: TrackedFaces, elapsed: float
    ) -> tuple[TrackedFaces, TrackedFaces]:
        """Return this frame's faces, and the earlier ones that are missing but still covered."""
        faces, ahead = self.hidden.at(frame), _predicted(live)
        overlaps = np.maximum(*(boxes.pairwise_iou(b, faces[:, :4]) for b in (ahead, live["box"])))
        fresh = _continued(live, faces, overlaps)
        least = _LEAST_SCORE if len(self.seen.times) > 1 else _LEAST_IN_A_PHOTO
        # Where a shown face is, a missing one is either that person, or behind them.
        is_shown = _is_within(boxes.centres(ahead), self.shown.at(frame))
        is_missing = ~(overlaps > _SAME_FACE).any(axis=1) & ~is_shown
        by_score = np.interp(live["score"], _SCORES, _SECONDS)
        allowed = np.minimum(by_score, _BRIEFEST + _TIMES_SEEN * live["seen"])
        is_carried = live["unseen"] <= np.maximum(allowed, elapsed)
        if (is_missing & ~is_carried & (allowed >= _SECONDS[-1]) & _is_inside(ahead)).any():
            self.lost.append(frame)
        return fresh[fresh["score"] >= least], live[is_missing & is_carried]


def _continued(live: TrackedFaces, faces: Floats, overlaps: Floats) -> TrackedFaces:
    """Return this frame's faces, with the speed, score and age of the tracks that they match."""
    fresh = np.zeros(len(faces), _TRACKED_FACE)
    fresh["box"], fresh["score"] = faces[:, :4], faces[:, 4]
    if len(live):
        is_same, before = overlaps > _SAME_FACE, live[overlaps.argmax(axis=0)]
        way = boxes.centres(fresh["box"]) - boxes.centres(before["box"])
        speed = (way / before["unseen"][:, None].clip(1e-3) + before["speed"]) / 2
        score, seen = (
            np.where(is_same, live[key][:, None], 0).max(axis=0) for key in ("score", "seen")
        )
        fresh["score"] = np.maximum(fresh["score"], score)
        fresh["seen"] = np.where(
            is_same.any(axis=0), seen + before["unseen"].clip(max=_BRIEFEST), 0
        )
        fresh["speed"] = np.where(is_same.any(axis=0, keepdims=True).T, speed, 0)
    return fresh


def _added_boxes(seen: Sightings, added: Sequence[Added]) -> Iterator[tuple[int, Floats]]:
    """Yield each frame's number and added box, from the frame on screen at the box's start.

    A photo's one frame is always covered.
    """
    for each in added:
        if len(seen.times) > 1 and each.start > seen.ends[-1]:
            raise UsageError(
                f"a box starts at {each.start:g} s, after the end of {each.video}; "
                "times count from the first frame"
            )
        first = max(0, int(np.searchsorted(seen.times, each.start + ROUNDING)) - 1)
        for frame in range(first, max(first + 1, seen.between(each.start, each.end).stop)):
            yield frame, np.array([each.box])


def _predicted(faces: TrackedFaces) -> Floats:
    """Return the predicted boxes of missing faces, whose speed decays exponentially."""
    return _moved(faces, _SPEED_DECAY * -np.expm1(-faces["unseen"] / _SPEED_DECAY))


def _moved(faces: TrackedFaces, seconds: Floats) -> Floats:
    return faces["box"] + np.tile(faces["speed"] * seconds[:, None], 2)


def _is_within(points: Floats, found: Floats) -> Mask:
    """Return whether each point lies in any of the boxes."""
    inside = (found[:, :2] <= points[:, None]) & (points[:, None] <= found[:, 2:4])
    return np.asarray(np.any(inside.all(axis=2), axis=1))


def _hull(first: Floats, second: Floats) -> Floats:
    """Return the smallest box around each pair of boxes."""
    return np.hstack([np.minimum(first, second)[:, :2], np.maximum(first, second)[:, 2:]])


def _is_inside(found: Floats) -> Mask:
    """Return whether each box is too far within the frame for its face to have simply left.

    That is its own width from the left and right edges, and inside the top and bottom.
    """
    wide = boxes.shifted(found, np.array([-1, 0, 1, 0]))
    return np.asarray(((wide > 0) & (wide < 1)).all(axis=1))
