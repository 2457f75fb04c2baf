"""Linking of the faces in every frame into heads, and the test that tells heads from objects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from pml_face.arrays import Floats, Integers
from pml_face.faces import boxes
from pml_face.redaction.sightings import DRIFT, SCORE, FrameBoxes, Sightings

SAME_HEAD = 0.25  # the IoU above which two boxes are one head
_LONGEST_GAP = 0.5  # seconds
# The best score that earns a cover, by the seconds for which the face was detected. Lower covers
# more hands and furniture, and higher leaves bowed heads bare. A photo has only one chance.
_SECONDS_SEEN, _LEAST_SCORES, _LEAST_IN_A_PHOTO = (0.0, 0.3), (0.75, 0.62), 0.45
# A close-up in profile or in shadow never scores well. It earns a cover by its height in the frame,
# its median score and the seconds for which it was seen.
_CLOSE_UP = np.array([0.3, 0.5, 0.25])
#: A face with this score is a face, however it behaves.
SURE = 0.83
#: How far the hair and ears reach beyond a face's box, in its sizes.
HEAD = np.array([-0.3, -0.2, 0.3, 0.1])
# An object is at most this share of the frame's height, and its pixels drift by less than this.
_LARGEST_OBJECT, _STILL = 0.11, 0.02


@dataclass(frozen=True, eq=False)
class Head:
    """One head's rows of `Sightings.faces`, which `frames` numbers, with gaps where it was lost."""

    frames: Integers
    rows: Floats

    @property
    def span(self) -> slice:
        """The numbers of all its frames, including those of the gaps."""
        return slice(int(self.frames[0]), int(self.frames[-1]) + 1)

    @property
    def score(self) -> float:
        return float(self.rows[:, SCORE].max())

    @cached_property
    def boxes(self) -> Floats:
        """Its box in every frame of `span`, interpolated across the gaps."""
        frames = np.r_[self.span]
        return np.column_stack([np.interp(frames, self.frames, e) for e in self.rows[:, :4].T])

    def in_every_frame(self, column: int) -> Floats:
        """Return a column of the rows for every frame of `span`, with 0 in the gaps."""
        values = np.zeros(len(self.boxes))
        values[self.frames - self.frames[0]] = self.rows[:, column]
        return values


def linked(seen: Sightings, faces: FrameBoxes) -> list[Head]:
    """Link faces by their overlap from frame to frame, across short gaps but never across a cut."""
    chains: list[list[int]] = []
    live: list[list[int]] = []
    times, shots = seen.times[faces.frames], seen.shots[faces.frames]
    for span in map(faces.span, np.unique(faces.frames).tolist()):
        now = span.start
        live = [
            chain
            for chain in live
            if shots[last := chain[-1]] == shots[now]
            if times[now] - times[last] <= _LONGEST_GAP
            or faces.frames[now] - faces.frames[last] == 1
        ]
        ends = faces.rows[[chain[-1] for chain in live], :4]
        overlaps, new = boxes.pairwise_iou(ends, faces.rows[span, :4]), set(range(now, span.stop))
        for chain, face in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[chain, face] > SAME_HEAD:
                live[chain].append(now + face)
                new.remove(now + face)
        # A chain whose face went to another chain ends, or the two would share that head by turns.
        pairs = zip(live, overlaps > SAME_HEAD, strict=True)
        live = [chain for chain, is_near in pairs if chain[-1] >= now or not is_near.any()]
        live += (started := [[face] for face in sorted(new)])
        chains += started
    return [Head(faces.frames[chain], faces.rows[chain]) for chain in chains]


def seconds_seen(seen: Sightings, head: Head) -> float:
    """Return the time for which the detector saw a head."""
    return float(seen.durations[head.frames].sum())


def convincing(seen: Sightings, found: list[Head]) -> Iterator[Head]:
    """Yield the heads whose best score earns a cover. One that was barely seen needs more."""
    for head in found:
        seconds, usual = seconds_seen(seen, head), np.median(head.rows[:, : SCORE + 1], axis=0)
        least = np.interp(seconds, _SECONDS_SEEN, _LEAST_SCORES)
        is_close_up = ([usual[3] - usual[1], usual[SCORE], seconds] >= _CLOSE_UP).all()
        if is_close_up or head.score >= (least if len(seen.times) > 1 else _LEAST_IN_A_PHOTO):
            yield head


def still_objects(seen: Sightings, found: list[Head]) -> list[Head]:
    """Return the small, doubtful finds that never change, such as lamps and flowers.

    A sure face must move in the same shot. Otherwise the shot may be a photo, where all is still.
    """
    drifts = [_usual_drift(seen, head) for head in found]
    with_life = {
        seen.shots[head.frames[0]]
        for head, drift in zip(found, drifts, strict=True)
        if head.score >= SURE and drift > _STILL
    }
    return [
        head
        for head, drift in zip(found, drifts, strict=True)
        if head.score < SURE and drift < _STILL and seen.shots[head.frames[0]] in with_life
        if np.median(boxes.sizes(head.rows[:, :4])[:, 1]) < _LARGEST_OBJECT
    ]


def _usual_drift(seen: Sightings, head: Head) -> float:
    """Return the median drift of a head's pixels, or NaN if none was measured within its shot."""
    drifts = head.rows[seen.has_history[head.frames], DRIFT]
    return float(np.median(known)) if len(known := drifts[~np.isnan(drifts)]) else np.nan
