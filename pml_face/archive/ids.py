"""The ids that users see: a letter for the kind of thing, and a number that is never used again."""

import re
from typing import Literal

from pml_face.errors import NotFoundError, UsageError

Kind = Literal["t", "g", "p", "v"]
_NOUNS = {"t": "track", "g": "group", "p": "person", "v": "video"}


def parse(text: str, kinds: str) -> tuple[str, int]:
    """The letter and the number of an id that is of one of these kinds."""
    if not (found := re.fullmatch(rf"([{kinds}])([0-9]{{1,15}})", str(text).strip().lower())):
        wanted = ", ".join(f"{kind}12 for a {_NOUNS[kind]}" for kind in kinds)
        raise UsageError(f"{text!r} is not an id, such as {wanted}")
    return found[1], int(found[2])


def number(text: str, kind: Kind) -> int:
    return parse(text, kind)[1]


def absent(kind: str, number: int) -> NotFoundError:
    return NotFoundError(f"the archive has no {_NOUNS[kind]} {kind}{number}")
