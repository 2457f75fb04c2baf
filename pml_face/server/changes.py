"""What the routes that change something take and give."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Annotated

from pydantic import BaseModel, Field

from pml_face.archive import Change

Name = Annotated[str, Field(min_length=1, max_length=500)]
_MOST_WARNINGS = 1000


class Request(BaseModel, extra="forbid"):
    """A misspelt field could turn a request into another, which may not be undone."""


class Renaming(Request):
    old: Name
    new: Name


class Forgetting(Request):
    person: Name
    clip: Annotated[str | None, Field(description="Only the enrolled clip of this name.")] = None
    tracks: Annotated[bool, Field(description="In an archive, their tracks too.")] = False


class Labelling(Request):
    person: Name
    ids: Annotated[list[str], Field(min_length=1, examples=[["g1", "t2"]])]
    is_not: Annotated[bool, Field(alias="not")] = False


class Undoing(Request):
    id: Annotated[int | None, Field(description="Refuse, unless this change is the last.")] = None


@dataclass(frozen=True)
class Done(Change):
    """A change, with the warnings that the command would print."""

    warnings: tuple[str, ...] = ()


def done(change: Callable[[], Change]) -> Done:
    heard, ours = BufferingHandler(_MOST_WARNINGS), threading.get_ident()
    heard.addFilter(lambda record: record.thread == ours and record.levelno >= logging.WARNING)
    (logger := logging.getLogger("pml_face")).addHandler(heard)
    try:
        made = change()
    finally:
        logger.removeHandler(heard)
    return Done(**vars(made), warnings=tuple(record.getMessage() for record in heard.buffer))
