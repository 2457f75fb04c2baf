"""The archive stores the face tracks of many videos, and the user's labels, in one SQLite file."""

from pml_face.archive.archive import Archive
from pml_face.archive.client_view import ClientView, SideEffectError
from pml_face.archive.results import (
    ArchiveInfo,
    Companion,
    Forgotten,
    Found,
    Indexed,
    Person,
    Question,
    Removed,
    ScreenTime,
    Sidecars,
    TrackInfo,
    TranscriptLine,
    VideoInfo,
)
from pml_face.people import Change
from pml_face.timeline import Line

__all__ = [
    "Archive",
    "ArchiveInfo",
    "Change",
    "ClientView",
    "Companion",
    "Forgotten",
    "Found",
    "Indexed",
    "Line",
    "Person",
    "Question",
    "Removed",
    "ScreenTime",
    "SideEffectError",
    "Sidecars",
    "TrackInfo",
    "TranscriptLine",
    "VideoInfo",
]
