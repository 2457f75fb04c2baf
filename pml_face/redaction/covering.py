"""From the faces to hide to the covers of every frame, also where the detector lost them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Floats, Mask
from pml_face.faces import boxes
from pml_face.redaction.boxes import Added
from pml_face.redaction.sightings import FrameBoxes, Sightings

# For hair, ears and the chin, in sizes of the face: left, top, right and bottom.
_MARGINS = np.array([-0.35, -0.3, 0.35, 0.3])
# A weaker find counts only where it continues one that had this score. A photo has no such help.
_LEAST_SCORE, _LEAST_IN_A_PHOTO = 0.6, 0.45
# The seconds for which a lost face stays covered, by the best score that it has had. Longer covers
# more of a turned head, and more of the people beside it. pipelines/redaction.py shows both.
_SCORES, _SECONDS = (0.6, 0.75, 0.85), (0.1, 0.4, 1.5)
_SAME_FACE = 0.25  # overlap
_BRIEFEST, _TIMES_SEEN = 0.2, 2  # a face that was barely seen is not carried for long either
_COASTING = 0.2  # seconds in which a lost face is taken to lose most of its speed
_SPREAD, _WIDEST = 1.0, 0.15  # in sizes of the face: how fast and how far its cover grows


@dataclass(frozen=True)
class Covers:
    """`lost` has the frames at which the cover of a sure face ended, though its shot went on."""

    boxes: FrameBoxes
    lost: list[int]


def cover(seen: Sightings, hidden: FrameBoxes, shown: FrameBoxes, added: Sequence[Added]) -> Covers:
    lost, order = list[int](), range(len(seen.times))
    found = FrameBoxes.of(_carried(seen, hidden, shown, order, lost), 4)
    found = found.plus(FrameBoxes.of(_carried(seen, hidden, shown, order[::-1], lost), 4))
    found = found.plus(FrameBoxes.of(_drawn(seen, added), 4))
    return Covers(FrameBoxes(found.frames, boxes.shifted(found.rows, _MARGINS)), sorted(lost))


def _carried(
    seen: Sightings, hidden: FrameBoxes, shown: FrameBoxes, order: range, lost: list[int]
) -> Iterator[tuple[int, Floats]]:
    """One way through the video. A face's cover goes on until it is seen again, or for a while."""
    # For each face: its last box, its speed, its best score, and the seconds since and for which
    # it was seen.
    live, previous = np.empty((0, 9)), order[0]
    for frame in order:
        live = live[: len(live) * int(seen.shots[frame] == seen.shots[previous])]
        live[:, 7] += (elapsed := abs(seen.times[frame] - seen.times[previous]))
        faces, previous = hidden.at(frame), frame
        if not (len(live) or len(faces)):
            continue
        ahead = _moved(live, _COASTING * -np.expm1(-live[:, 7] / _COASTING))
        overlaps = np.maximum(
            *(boxes.all_overlaps(own, faces[:, :4]) for own in (ahead, live[:, :4]))
        )
        fresh = _continued(live, faces, overlaps)
        fresh = fresh[fresh[:, 6] >= (_LEAST_SCORE if len(order) > 1 else _LEAST_IN_A_PHOTO)]
        # Where a shown face is, a lost one is either that person, or behind them.
        is_shown = _is_within(boxes.centres(ahead), shown.at(frame))
        is_lost = ~(overlaps > _SAME_FACE).any(axis=1) & ~is_shown
        is_due = live[:, 7] <= np.maximum(_allowance(live), elapsed)
        if (is_lost & ~is_due & (_allowance(live) >= _SECONDS[-1]) & _is_inside(ahead)).any():
            lost.append(frame)
        live, ahead = live[is_lost & is_due], ahead[is_lost & is_due]
        spread = np.minimum(_SPREAD * live[:, 7:8], _WIDEST) * [-1, -1, 1, 1]
        yield frame, _hull(fresh[:, :4], _moved(fresh, np.full(len(fresh), min(elapsed, 0.04) / 2)))
        yield frame, _hull(boxes.shifted(live[:, :4], spread), boxes.shifted(ahead, spread))
        live = np.vstack([fresh, live])


def _continued(live: Floats, faces: Floats, overlaps: Floats) -> Floats:
    """The faces of this frame, with the speed and the best score of those that they continue."""
    fresh = np.zeros((len(faces), 9))
    fresh[:, :4], fresh[:, 6] = faces[:, :4], faces[:, 4]
    if len(live):
        before, is_known = live[overlaps.argmax(axis=0)], overlaps.max(axis=0) > _SAME_FACE
        speed = (boxes.centres(fresh[:, :4]) - boxes.centres(before[:, :4])) / before[:, 7:8].clip(
            1e-3
        )
        fresh[is_known, 4:6] = ((speed + before[:, 4:6]) / 2)[is_known]
        inherited = np.where(overlaps[..., None] > _SAME_FACE, live[:, None, [6, 8]], 0).max(axis=0)
        fresh[:, 6] = np.maximum(fresh[:, 6], inherited[:, 0])
        fresh[:, 8] = inherited[:, 1] + is_known * np.minimum(before[:, 7], _BRIEFEST)
    return fresh


def _allowance(live: Floats) -> Floats:
    return np.minimum(
        np.interp(live[:, 6], _SCORES, _SECONDS), _BRIEFEST + _TIMES_SEEN * live[:, 8]
    )


def _is_within(points: Floats, found: Floats) -> Mask:
    inside = (found[:, :2] <= points[:, None]) & (points[:, None] <= found[:, 2:4])
    return np.asarray(inside.all(axis=2).any(axis=1))


def _drawn(seen: Sightings, added: Sequence[Added]) -> Iterator[tuple[int, Floats]]:
    """From the frame that is on screen at the start. A photo's one frame always is."""
    for each in added:
        first = max(0, int(np.searchsorted(seen.times, each.start + 1e-3)) - 1)
        for frame in range(first, max(first + 1, seen.between(each.start, each.end).stop)):
            yield frame, np.array([each.box])


def _moved(faces: Floats, seconds: Floats) -> Floats:
    return faces[:, :4] + np.tile(faces[:, 4:6] * seconds[:, None], 2)


def _hull(first: Floats, second: Floats) -> Floats:
    return np.hstack([np.minimum(first, second)[:, :2], np.maximum(first, second)[:, 2:]])


def _is_inside(found: Floats) -> Mask:
    """Further than their own size from every edge, so that they have not simply left."""
    wide = boxes.shifted(found, np.array([-1, 0, 1, 0]))
    return np.asarray(((wide > 0) & (wide < 1)).all(axis=1))
