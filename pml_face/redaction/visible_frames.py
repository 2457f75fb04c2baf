"""The frames in which a head stays visible, given the evidence of the samples that lie on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Floats, Integers, Mask
from pml_face.faces import boxes
from pml_face.identity.visibility import Evidence
from pml_face.redaction.heads import SAME_HEAD, Head
from pml_face.redaction.sightings import CHANGE, SCORE, FrameBoxes, Sightings

_REACH = 2.0  # seconds for which a head stays visible with no further evidence, as it turns away
# Seconds before and after another person. In a dissolve, a wipe or a crossing, a face still matches
# the kept person when much of the other one shows.
_TRANSITION = 0.7
# A jump is a change of a face between frames above both this minimum and this multiple of its
# median.
_LEAST_JUMP, _TIMES_THE_USUAL = 0.2, 6


@dataclass(frozen=True)
class HeadTable:
    """Every head's box in each of its frames, followed by the head's number and its score there."""

    heads: Sequence[Head]
    table: FrameBoxes

    @classmethod
    def of(cls, heads: Sequence[Head]) -> "HeadTable":
        parts = [
            (np.r_[h.span], np.c_[h.boxes, np.full(len(h.boxes), n), h.in_every_frame(SCORE)])
            for n, h in enumerate(heads)
        ]
        return cls(heads, FrameBoxes.of_rows(parts, 6))

    def under(self, frames: Integers, found: Floats) -> tuple[Integers, Integers, Floats]:
        """Return the indices of these boxes and the rows of the heads that they overlap.

        The third array has each pair's IoU.
        """
        ours, rows = self.table.pairs(frames)
        overlaps = boxes.iou(found[ours], self.table.rows[rows, :4])
        return ours[is_near := overlaps > SAME_HEAD], rows[is_near], overlaps[is_near]

    def parts(self, seen: Sightings, number: int) -> Integers:
        """Number the parts of a head's frames, between which it might become another person.

        A part ends at a slight cut, at a jump, and where another face comes or ceases to overlap.
        """
        head = self.heads[number]
        ours, rows, _ = self.under(np.r_[head.span], head.boxes)
        is_other = (self.table.rows[rows, 4] != number) & (self.table.rows[rows, 5] > 0)
        is_crossed = np.isin(range(len(head.boxes)), ours[is_other])
        usual = float(np.median(changes := head.in_every_frame(CHANGE)))
        is_new = changes > max(_LEAST_JUMP, _TIMES_THE_USUAL * usual)
        is_new[1:] |= (np.diff(seen.takes[head.span]) > 0) | np.diff(is_crossed)
        return np.cumsum(is_new)


def is_visible(times: Floats, takes: Integers, parts: Integers, evidence: Integers) -> Mask:
    """Return whether a head may be seen in each of its frames, for which each array has a value.

    It must be near a sample that speaks for it, in the same part. The frames from a sample that
    speaks against it up to the next one for it are covered, and so is the transition around them.
    """
    is_for, is_against = evidence == Evidence.FOR, evidence == Evidence.AGAINST
    is_shown = _seconds_from(times, parts, is_for) <= _REACH
    is_shown &= _seconds_from(times, takes, is_against) > _TRANSITION
    for latest in _neighbours(parts, is_for | is_against):
        is_shown &= (latest < 0) | is_for[latest]
    return is_shown


def _seconds_from(times: Floats, parts: Integers, is_marked: Mask) -> Floats:
    """Return each frame's time from the nearest marked one of its part, which may be infinite."""
    each_way = _neighbours(parts, is_marked)
    return np.min([np.where(at < 0, np.inf, np.abs(times - times[at])) for at in each_way], axis=0)


def _neighbours(parts: Integers, is_marked: Mask) -> Iterable[Integers]:
    """Yield the index of the last marked frame of each frame's part, then of the next, or −1."""
    marked, frames = np.append(np.flatnonzero(is_marked), -1), np.arange(len(parts))
    last, following = np.searchsorted(marked[:-1], [frames + 1, frames])
    for at in (marked[last - 1], marked[following]):
        yield np.where((at >= 0) & (parts[at] == parts), at, -1)
