"""Every track of every video in one file, with the user's labels."""

from pml_face.archive.answers import (
    ArchiveInfo,
    Change,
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
    VideoInfo,
)
from pml_face.archive.archive import Archive
from pml_face.archive.tables.shown import Shown

__all__ = [
    "Archive",
    "ArchiveInfo",
    "Change",
    "Companion",
    "Forgotten",
    "Found",
    "Indexed",
    "Person",
    "Question",
    "Removed",
    "ScreenTime",
    "Shown",
    "Sidecars",
    "TrackInfo",
    "VideoInfo",
]
