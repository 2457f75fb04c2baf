"""What the routes that change something take and give."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from pml_face.archive import Change, Forgotten

Name = Annotated[str, Field(min_length=1, max_length=500)]
Answer = TypeVar("Answer")
_MOST_WARNINGS = 1000


class Request(BaseModel, extra="forbid"):
    """A misspelt field could turn a request into another, which may not be undone."""


class Renaming(Request):
    old: Name
    new: Name


class Forgetting(Request):
    person: Name
    clip: Annotated[str | None, Field(description="Only the enrolled clip of this name.")] = None
    tracks: Annotated[
        bool | None, Field(description="An archive must be told whether their faces go too.")
    ] = None
    dry_run: bool = False


class Erasing(Request):
    ids: Annotated[list[str], Field(min_length=1, examples=[["t2"]])]
    dry_run: bool = False


class Removing(Request):
    videos: Annotated[list[str], Field(min_length=1, examples=[["v2"]])]


class Adding(Request):
    folder: Annotated[str, Field(min_length=1, max_length=4096)]
    exclude: Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=100)] = []
    prune: bool = False


class Ignoring(Request):
    ids: Annotated[list[str], Field(min_length=1, examples=[["g1", "t2"]])]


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


@dataclass(frozen=True)
class DoneForgetting(Forgotten):
    warnings: tuple[str, ...] = ()


def done(change: Callable[[], Change], kind: Callable[..., Answer]) -> Answer:
    heard, ours = BufferingHandler(_MOST_WARNINGS), threading.get_ident()
    heard.addFilter(lambda record: record.thread == ours and record.levelno >= logging.WARNING)
    (logger := logging.getLogger("pml_face")).addHandler(heard)
    try:
        made = change()
    finally:
        logger.removeHandler(heard)
    return kind(**vars(made), warnings=tuple(record.getMessage() for record in heard.buffer))
