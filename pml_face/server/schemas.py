"""The request and response bodies of the routes that change a model or an archive."""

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
    """A request body that refuses unknown fields.

    A misspelt field could turn a request into another, which may be impossible to undo.
    """


class GuardedRequest(StrictRequest):
    """A request that is refused if what the client showed to the user is out of date."""

    shown: Annotated[
        ClientView | None, Field(description="Refuse, if this view is out of date.")
    ] = None


class RenameRequest(GuardedRequest):
    """A request to rename a person."""

    old: Name
    new: Name


class ForgetRequest(GuardedRequest):
    """A request to erase a person, or one of their enrolled clips."""

    person: Name
    clip: Annotated[str | None, Field(description="Only the enrolled clip of this name.")] = None
    tracks: Annotated[
        bool | None, Field(description="An archive must be told whether their faces go too.")
    ] = None
    also: Annotated[list[str], Field(description="Near misses to erase as well.")] = []
    besides: Annotated[list[str], Field(description="Tracks to spare.")] = []
    dry_run: bool = False


class EraseRequest(StrictRequest):
    """A request to erase single tracks."""

    ids: Annotated[list[str], Field(min_length=1, examples=[["t2"]])]
    dry_run: bool = False


class RemoveRequest(StrictRequest):
    """A request to remove videos from the archive."""

    videos: Annotated[list[str], Field(min_length=1, examples=[["v2"]])]


class IndexRequest(StrictRequest):
    """A request to index a folder, with the options of the `index` command."""

    folder: Annotated[str, Field(max_length=4096, pattern=r"\S")]
    exclude: Annotated[Patterns, Field(description="The archive remembers these.")] = []
    include: Annotated[Patterns, Field(description="Stop excluding these.")] = []
    prune: bool = False
    frames: bool = False
    speech: bool = False
    audio_stream: Annotated[int | None, Field(ge=0, le=1000)] = None


class IgnoreRequest(GuardedRequest):
    """A request to leave tracks or groups out of every result."""

    ids: Annotated[list[str], Field(min_length=1, examples=[["g1", "t2"]])]


class LabelRequest(GuardedRequest):
    """A request to label tracks, groups or lines as a person, or as not that person."""

    person: Name
    ids: Annotated[list[str], Field(min_length=1, examples=[["g1", "t2"]])]
    is_not: Annotated[bool, Field(alias="not")] = False
    besides: Annotated[list[str], Field(description="Tracks that are not this person.")] = []
    move: Annotated[bool, Field(description="They are not whom they are named after now.")] = False


class SplitRequest(GuardedRequest):
    """A request to move tracks out of their group."""

    ids: Annotated[list[str], Field(min_length=1, examples=[["t2"]])]
    together: bool = True


class PortraitRequest(GuardedRequest):
    """A request to choose a track as its person's portrait."""

    track: Annotated[str, Field(examples=["t2"])]


class DrawRequest(GuardedRequest):
    """A request to add a missed face, with its time in seconds and its box."""

    person: Name
    time: Annotated[float, Field(ge=0, le=10**7)]
    box: tuple[Fraction, Fraction, Fraction, Fraction]


class RewordRequest(GuardedRequest):
    """A request to correct the words of a line."""

    line: Annotated[str, Field(examples=["l1"])]
    text: str


class UndoRequest(StrictRequest):
    """A request to undo the last change, or to redo the one that was last undone."""

    id: Annotated[int | None, Field(description="Refuse, unless it is this change.")] = None


@dataclass(frozen=True)
class ChangeResponse(Change):
    """A completed change, with the warnings that the command would print and the app's notice."""

    warnings: tuple[str, ...] = ()
    notice: str = ""


@dataclass(frozen=True)
class ForgetResponse(Forgotten):
    """The result of an erasure, with its warnings and the app's notice."""

    warnings: tuple[str, ...] = ()
    notice: str = ""


@dataclass(frozen=True)
class RemoveResponse(Removed):
    """The result of removing videos, with its warnings and the app's notice."""

    warnings: tuple[str, ...] = ()
    notice: str = ""


@contextmanager
def captured_warnings(level: int = logging.WARNING) -> Iterator[list[str]]:
    """Yield a list that holds what this thread logged from `level` up, once the block has ended."""
    handler, ours, warnings = BufferingHandler(_MOST_WARNINGS), threading.get_ident(), list[str]()
    handler.addFilter(lambda record: record.thread == ours and record.levelno >= level)
    (logger := logging.getLogger("pml_face")).addHandler(handler)
    if not logger.isEnabledFor(level):
        logger.setLevel(level)
    try:
        yield warnings
    finally:
        logger.removeHandler(handler)
        warnings += (record.getMessage() for record in handler.buffer)


def done(change: Callable[[], Change], kind: type[Answer]) -> Answer:
    """Make a change, and return it as a response of this `kind`, with its warnings and notice."""
    with captured_warnings() as warnings:
        made = change()
    told = {f.name: getattr(made, f.name) for f in fields(kind) if hasattr(made, f.name)}
    return kind(**told, warnings=tuple(warnings), notice=notice_of(made, warnings))
