"""What the routes that change something take and give."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from logging.handlers import BufferingHandler
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from pml_face.archive import Change, ClientView, Forgotten, Removed
from pml_face.server.notices import notice_of

Name = Annotated[str, Field(min_length=1, max_length=500)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Patterns = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=100)]
Answer = TypeVar("Answer", "ChangeResponse", "ForgetResponse", "RemoveResponse")
_MOST_WARNINGS = 1000


class StrictRequest(BaseModel, extra="forbid"):
    """A misspelt field could turn a request into another, which may not be undone."""


class GuardedRequest(StrictRequest):
    shown: Annotated[
        ClientView | None, Field(description="Refuse, if this view is out of date.")
    ] = None


class RenameRequest(GuardedRequest):
    old: Name
    new: Name


class ForgetRequest(GuardedRequest):
    person: Name
    clip: Annotated[str | None, Field(description="Only the enrolled clip of this name.")] = None
    tracks: Annotated[
        bool | None, Field(description="An archive must be told whether their faces go too.")
    ] = None
    also: Annotated[list[str], Field(description="Near misses to erase as well.")] = []
    dry_run: bool = False


class EraseRequest(StrictRequest):
    ids: Annotated[list[str], Field(min_length=1, examples=[["t2"]])]
    dry_run: bool = False


class RemoveRequest(StrictRequest):
    videos: Annotated[list[str], Field(min_length=1, examples=[["v2"]])]


class IndexRequest(StrictRequest):
    folder: Annotated[str, Field(max_length=4096, pattern=r"\S")]
    exclude: Annotated[Patterns, Field(description="The archive remembers these.")] = []
    include: Annotated[Patterns, Field(description="Stop excluding these.")] = []
    prune: bool = False
    frames: bool = False
    speech: bool = False
    audio_stream: Annotated[int | None, Field(ge=0, le=1000)] = None


class IgnoreRequest(GuardedRequest):
    ids: Annotated[list[str], Field(min_length=1, examples=[["g1", "t2"]])]


class LabelRequest(GuardedRequest):
    person: Name
    ids: Annotated[list[str], Field(min_length=1, examples=[["g1", "t2"]])]
    is_not: Annotated[bool, Field(alias="not")] = False
    besides: Annotated[list[str], Field(description="Tracks that are not this person.")] = []
    move: Annotated[bool, Field(description="They are not whom they are named after now.")] = False


class SplitRequest(GuardedRequest):
    ids: Annotated[list[str], Field(min_length=1, examples=[["t2"]])]
    together: bool = True


class PortraitRequest(GuardedRequest):
    track: Annotated[str, Field(examples=["t2"])]


class DrawRequest(GuardedRequest):
    person: Name
    time: Annotated[float, Field(ge=0, le=10**7)]
    box: tuple[Fraction, Fraction, Fraction, Fraction]


class UndoRequest(StrictRequest):
    id: Annotated[int | None, Field(description="Refuse, unless this change is the last.")] = None


@dataclass(frozen=True)
class ChangeResponse(Change):
    """A change, with the warnings that the command would print, and the app's words for it."""

    warnings: tuple[str, ...] = ()
    notice: str = ""


@dataclass(frozen=True)
class ForgetResponse(Forgotten):
    warnings: tuple[str, ...] = ()
    notice: str = ""


@dataclass(frozen=True)
class RemoveResponse(Removed):
    warnings: tuple[str, ...] = ()
    notice: str = ""


@contextmanager
def captured_warnings() -> Iterator[list[str]]:
    """The list has this thread's warnings once the block is over."""
    heard, ours, warnings = BufferingHandler(_MOST_WARNINGS), threading.get_ident(), list[str]()
    heard.addFilter(lambda record: record.thread == ours and record.levelno >= logging.WARNING)
    (logger := logging.getLogger("pml_face")).addHandler(heard)
    try:
        yield warnings
    finally:
        logger.removeHandler(heard)
        warnings += (record.getMessage() for record in heard.buffer)


def done(change: Callable[[], Change], kind: type[Answer]) -> Answer:
    with captured_warnings() as warnings:
        made = change()
    told = {f.name: getattr(made, f.name) for f in fields(kind) if hasattr(made, f.name)}
    return kind(**told, warnings=tuple(warnings), notice=notice_of(made, warnings))
