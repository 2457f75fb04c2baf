"""What the user chooses about a redacted copy, which takes no new search to change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from pml_face.errors import UsageError
from pml_face.redaction.added_boxes import Added
from pml_face.settings import not_one_of

Shape: TypeAlias = Literal["oval", "box"]

#: At about 0.23 an oval just holds the face's box. More hides more hair, and more of the picture.
DEFAULT_MARGIN = 0.25
WIDEST_MARGIN = 2.0


@dataclass(frozen=True)
class Decision:
    """The user's word on the head that is at a point, in fractions of the frame, at `time`.

    `keep` shows it whoever it is, `hide` covers it, and `delete` says that it is no face. It holds
    for the time range `span`, and without one for the whole `Stretch`, whose ends depend on who is
    kept. To hide holds for both. One that `is_late` is on a head that a check of a copy has added.
    """

    action: Literal["keep", "hide", "delete"]
    time: float
    x: float
    y: float
    span: tuple[float, float] | None = None
    is_late: bool = False


@dataclass(frozen=True)
class Choices:
    """Whom to cover in one file, with covers of which shape, and the user's corrections.

    `margin` is the share of a face's size that is added on each side. Later `decisions` win over
    earlier ones. Neither they nor `uncover` remove a box in `add`.
    """

    keep: Collection[str] = ()
    hide: Collection[str] = ()
    shape: Shape = "oval"
    margin: float = DEFAULT_MARGIN
    add: Sequence[Added] = ()
    uncover: Sequence[Added] = ()
    decisions: Sequence[Decision] = ()

    def __post_init__(self) -> None:
        if self.shape not in get_args(Shape):
            raise UsageError(not_one_of("shape", self.shape, list(get_args(Shape))))
        if not 0 <= self.margin <= WIDEST_MARGIN:
            raise UsageError(
                f"margin is a share of the face's size from 0 to {WIDEST_MARGIN:g}, "
                f"such as {DEFAULT_MARGIN}, and not {self.margin:g}"
            )
        if both := set(self.keep) & set(self.hide):
            raise UsageError(f"{min(both)} cannot be both kept and hidden")
