"""The `HeadTable`, which finds the heads that lie at a place in a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from pml_face.arrays import Floats, Integers
from pml_face.faces import boxes
from pml_face.redaction.heads import HEAD, SAME_HEAD, SURE, Head
from pml_face.redaction.sightings import CHANGE, SCORE, FrameBoxes, Sightings

# A jump is a change of a face between frames above both this minimum and this multiple of its
# median over so many frames. Fast motion changes it in every frame.
_LEAST_JUMP, _TIMES_THE_USUAL, _AROUND = 0.2, 4, 7
# A find below this score is an ear or hair if its centre is on a sure face's head in this share
# of its frames.
_PART_SCORE, _MOSTLY = 0.8, 0.6
# One whose median score is below this may be further out, as the ear of a profile is, or be a
# body that holds the sure face.
_POOR_SCORE, _WHOLE_HEAD = 0.6, np.array([-0.6, -0.2, 0.6, 0.2])


@dataclass(frozen=True)
class HeadTable:
    """Every head's box in each of its frames, followed by its score there and by its number."""

    heads: Sequence[Head]
    table: FrameBoxes

    @classmethod
    def of(cls, heads: Sequence[Head]) -> "HeadTable":
        parts = [
            (np.r_[h.span], np.c_[h.boxes, h.in_every_frame(SCORE), np.full(len(h.boxes), n)])
            for n, h in enumerate(heads)
        ]
        return cls(heads, FrameBoxes.of_rows(parts, 6))

    def under(self, frames: Integers, found: Floats) -> tuple[Integers, Integers, Floats]:
        """Return the indices of these boxes and the numbers of the heads that they overlap.

        The third array has each pair's IoU.
        """
        ours, theirs = self._pairs(frames)
        is_near = (overlaps := boxes.iou(found[ours], theirs[:, :4])) > SAME_HEAD
        return ours[is_near], theirs[is_near, 5].astype(int), overlaps[is_near]

    def whole_heads(self) -> list[Head]:
        """Return the heads without the doubtful ones that are only a part of another."""

        def is_part(head: Head) -> bool:
            ours, theirs = self._pairs(head.frames)
            own, is_poor = head.rows[ours, :4], np.median(head.rows[:, SCORE]) < _POOR_SCORE
            around = boxes.shifted(theirs[:, :4], _WHOLE_HEAD if is_poor else HEAD)
            is_within = boxes.contain(around, boxes.centres(own))
            is_within |= is_poor & boxes.contain(own, boxes.centres(theirs[:, :4]))
            is_within &= theirs[:, SCORE] >= SURE
            return len(set(ours[is_within])) >= _MOSTLY * len(head.frames)

        return [head for head in self.heads if head.score >= _PART_SCORE or not is_part(head)]

    def parts(self, seen: Sightings, number: int) -> Integers:
        """Number the parts of a head's frames, between which it might become another person.

        A part ends at a slight cut, at a jump, and where another face comes or ceases to overlap.
        """
        head = self.heads[number]
        ours, theirs = self._pairs(np.r_[head.span])
        is_other = (theirs[:, 5] != number) & (theirs[:, SCORE] > 0)
        is_other &= boxes.iou(head.boxes[ours], theirs[:, :4]) > SAME_HEAD
        is_crossed = np.isin(range(len(head.boxes)), ours[is_other])
        changes = head.in_every_frame(CHANGE)
        usual = median_filter(changes, _AROUND, mode="mirror")
        is_new = changes > np.maximum(_LEAST_JUMP, _TIMES_THE_USUAL * usual)
        is_new[1:] |= (np.diff(seen.takes[head.span]) > 0) | np.diff(is_crossed)
        return np.cumsum(is_new)

    def _pairs(self, frames: Integers) -> tuple[Integers, Floats]:
        ours, theirs = self.table.pairs(frames)
        return ours, self.table.rows[theirs]
