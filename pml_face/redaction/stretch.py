"""The `Stretch`, which is the unit that a user keeps, hides or deletes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from pml_face.arrays import Floats
from pml_face.redaction.heads import Head
from pml_face.redaction.sightings import FrameBoxes

State: TypeAlias = Literal["covered", "visible", "deleted"]
#: What decided a state: names and scores, the test for objects, a check of the copy, or the user.
Cause: TypeAlias = Literal["search", "stillness", "check", "last check", "user"]


@dataclass(frozen=True, eq=False)
class Stretch:
    """One head over consecutive frames from number `first`, in one state.

    `faces` has its box in each of them, and `outlines` the bounding box of its cover, in fractions
    of the frame. `person` is the name that the head was given there, with its `confidence`.
    `is_sure` says that the detector has no doubt of the `head` being a face.
    """

    first: int
    faces: Floats
    outlines: Floats
    state: State = "covered"
    person: str | None = None
    confidence: float | None = None
    cause: Cause = "search"
    is_sure: bool = False
    head: Head | None = None

    @property
    def frames(self) -> range:
        return range(self.first, self.first + len(self.faces))

    def part(self, start: int, stop: int) -> "Stretch":
        """Return the part between two offsets from its first frame."""
        faces, outlines = self.faces[start:stop], self.outlines[start:stop]
        return replace(self, first=self.first + start, faces=faces, outlines=outlines)


def faces_of(stretches: Iterable[Stretch]) -> FrameBoxes:
    """Return the boxes of the faces in these stretches."""
    return FrameBoxes.of_rows([(np.array(each.frames), each.faces) for each in stretches], 4)
