"""A public id is a letter for the kind of object and a number that is never reused."""

import re
from collections.abc import Iterable
from typing import Literal

from pml_face.archive.sql import among
from pml_face.errors import NotFoundError, UsageError

Kind = Literal["t", "g", "p", "v", "l"]
_NOUNS = {"t": "track", "g": "group", "p": "person", "v": "video", "l": "line"}


def parse(text: str, kinds: str) -> tuple[str, int]:
    """Split an id such as `t12` into its letter and number. The letter must be in `kinds`."""
    if not (found := re.fullmatch(rf"([{kinds}])([0-9]{{1,15}})", str(text).strip().lower())):
        wanted = ", ".join(f"{kind}12 for a {_NOUNS[kind]}" for kind in kinds)
        raise UsageError(f"{text!r} is not an id, such as {wanted}")
    return found[1], int(found[2])


def number(text: str, kind: Kind) -> int:
    """Return the number in an id of this kind, such as 12 for `t12`."""
    return parse(text, kind)[1]


def among_numbers(texts: Iterable[str], kind: Kind) -> str:
    """Return the numbers in these ids as the parameter of `sql.AMONG`."""
    return among(number(each, kind) for each in texts)


def absent(kind: str, number: int) -> NotFoundError:
    """Return the error to raise for an id that is not in the archive."""
    return NotFoundError(f"the archive has no {_NOUNS[kind]} {kind}{number}")
