"""The conversion of uploaded files into clips.

Starlette deletes what it spools to disk, and nothing is cached.
"""

import io
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, Form, UploadFile

from pml_face.errors import UnreadableClipError, UsageError
from pml_face.media import Clip
from pml_face.names import printable

Seconds = Annotated[float | None, Form(ge=0, le=10**6)]
Fraction = Annotated[float | None, Form(ge=0, le=1)]
#: Given to the library as its reading options.
FOR_UPLOADS: dict[str, Any] = {"cache": False, "jobs": 1, "scheduler": None}


@dataclass(frozen=True)
class FaceLocation:
    """The form fields that choose a time range of a clip, and the face's position at its start."""

    start: Seconds = None
    end: Seconds = None
    x: Fraction = None
    y: Fraction = None


Pointing = Annotated[FaceLocation, Depends()]


def clip_of(upload: UploadFile, pointer: FaceLocation | None = None) -> Clip:
    """Return an uploaded video, photo or .npy file as a clip, with any chosen face and time."""
    where, title = pointer or FaceLocation(), printable(upload.filename or "upload")
    if (where.x is None) != (where.y is None):
        raise UsageError("give both x and y, or neither")
    at = None if where.x is None or where.y is None else (where.x, where.y)
    content = upload.file.read()
    source = (
        _features(content, title) if content.startswith(np.lib.format.MAGIC_PREFIX) else content
    )
    return Clip(source, where.start, where.end, at, title)


def _features(content: bytes, title: str) -> Any:
    try:
        return np.load(io.BytesIO(content))
    except Exception as error:  # the header's parser raises many kinds
        raise UnreadableClipError(title, "not a .npy file of numbers, or cut off") from error
