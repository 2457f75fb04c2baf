"""The `CorrectedFace`, by which an archive tells a redaction what the user has said of a face."""

from collections.abc import Collection
from dataclasses import dataclass

from pml_face.arrays import Floats
from pml_face.identity.visibility import is_permitted


@dataclass(frozen=True, eq=False)
class CorrectedFace:
    """A face in a clip, with a row of (time, until, left, top, right, bottom) for each sighting.

    `is_not` has the names that were rejected for it, or None if it must not be shown under any
    guess. `person` is its confirmed name. If it `is_box`, it was drawn in the editor over anything,
    and is covered just as it is.
    """

    rows: Floats
    is_not: Collection[str] | None = None
    person: str | None = None
    is_box: bool = False

    def must_be_covered(self, keep: Collection[str], hide: Collection[str]) -> bool:
        if self.person:
            return not is_permitted(self.person, keep, hide)
        return self.is_not is None or any(is_permitted(name, keep, hide) for name in self.is_not)
