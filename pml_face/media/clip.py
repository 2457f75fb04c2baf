"""A clip of any kind, and its frames."""

import hashlib
import math
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.media.files import is_features, is_picture, is_video, pictures_in, visible
from pml_face.media.frame import Frame, Warn, check_size
from pml_face.media.pictures import read_picture
from pml_face.media.video import Video
from pml_face.storage import file_digest

_FRAMES_AHEAD = 3


@dataclass(frozen=True, eq=False)
class Clip:
    """A video, a folder of pictures, a photo, a `.npy` file of features, or an array.

    Parameters
    ----------
    source : path or array
        An array is uint8 RGB of shape (n_frames, height, width, 3) or (height, width, 3), or ready
        features of shape (n_frames, dim).
    start, end : float, optional
        The part to read, in seconds from the first frame.
    at : (x, y), optional
        Where the wanted face is at `start`, as fractions of the frame.
    """

    source: str | os.PathLike[str] | NDArray[Any]
    start: float | None = None
    end: float | None = None
    at: tuple[float, float] | None = None

    @classmethod
    def of(cls, clip: "ClipLike") -> "Clip":
        if isinstance(clip, Clip):
            return clip
        if isinstance(clip, str | os.PathLike):
            return cls(clip)
        try:
            return cls(np.asarray(clip))
        except ValueError as error:
            raise UnreadableClipError("<array>", "its frames differ in shape") from error

    @property
    def path(self) -> Path | None:
        return None if isinstance(self.source, np.ndarray) else Path(self.source)

    @property
    def name(self) -> str:
        """The path as it was given, and the part of it."""
        name = "<array>" if isinstance(self.source, np.ndarray) else os.fspath(self.source)
        if self.start is not None or self.end is not None:
            name += f" [{_seconds(self.start or 0)}-{_seconds(self.end)} s]"
        return name + (f" at {self.at[0]:g},{self.at[1]:g}" if self.at else "")

    @property
    def is_features(self) -> bool:
        if isinstance(self.source, np.ndarray):
            return self.source.ndim <= 2
        return is_features(Path(self.source))

    @property
    def is_stills(self) -> bool:
        """Whether the frames are separate pictures, which need not follow from one another."""
        return self.path is None or self.path.is_dir() or is_picture(self.path)

    def absolute(self) -> "Clip":
        """The same clip, for a process with another working folder."""
        return replace(self, source=self.path.absolute()) if self.path else self

    def digest(self) -> str:
        """A hash of the whole source's content, whatever its name."""
        if isinstance(self.source, np.ndarray):
            described = f"{self.source.dtype}{self.source.shape}".encode()
            return hashlib.sha256(described + self.source.tobytes()).hexdigest()
        path = Path(self.source)
        try:
            if path.is_dir():
                digests = "".join(file_digest(picture) for picture in pictures_in(path))
                return hashlib.sha256(digests.encode()).hexdigest()
            if path.exists() and not path.is_file():
                raise UnreadableClipError(self.name, "not a regular file")
            return file_digest(path)
        except OSError as error:
            raise UnreadableClipError(self.name, error.strerror or str(error)) from error

    def duration(self) -> float | None:
        """The length in seconds that a video claims, if it does."""
        if self.path is None or self.is_stills:
            return None
        with Video(self.path) as video:
            return video.duration


ClipLike: TypeAlias = Clip | str | os.PathLike[str] | NDArray[Any] | Sequence[Image]


def read_frames(clip: Clip, fps: float, warn: Warn = lambda message: None) -> Iterator[Frame]:
    """A clip's frames, decoded in the background. Separate pictures count as 1/fps apart."""
    frames = _frames(clip, fps, warn)
    with ThreadPoolExecutor(1, thread_name_prefix="decoder") as decoder:
        ahead = deque(decoder.submit(next, frames, None) for _ in range(_FRAMES_AHEAD))
        while (frame := ahead.popleft().result()) is not None:
            ahead.append(decoder.submit(next, frames, None))
            yield frame


def _frames(clip: Clip, fps: float, warn: Warn) -> Iterator[Frame]:
    start, end = clip.start or 0.0, math.inf if clip.end is None else clip.end
    if clip.path and not clip.is_stills:
        with Video(clip.path, warn) as video:
            yield from video.sample(fps, start, end)
        return
    held = None
    for index, image in enumerate(_stills(clip, warn)):
        if start - 1e-6 <= index / fps < end - 1e-6:
            if held:
                yield held
            held = Frame(image, index / fps, (index + 1) / fps)
    if held is None:
        raise UnreadableClipError(clip.name, "it holds no readable picture")
    yield replace(held, is_last=True)


def _stills(clip: Clip, warn: Warn) -> Iterator[Image]:
    if isinstance(clip.source, np.ndarray):
        frames = clip.source[None] if clip.source.ndim == 3 else clip.source
        if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
            wanted = "uint8 RGB of shape (n_frames, height, width, 3)"
            found = f"{clip.source.dtype} of shape {clip.source.shape}"
            raise UnreadableClipError(clip.name, f"frames must be {wanted}, not {found}")
        check_size(clip.name, frames.shape[2], frames.shape[1])
        yield from map(np.ascontiguousarray, frames)
    elif (path := Path(clip.source)).is_dir():
        if not (pictures := pictures_in(path)):
            has_videos = any(map(is_video, visible(path)))
            reason = "name the videos in it" if has_videos else "it holds no videos or pictures"
            raise UnreadableClipError(clip.name, f"not a folder of frames; {reason}")
        for number, picture in enumerate(pictures, start=1):
            try:
                yield read_picture(picture)
            except UnreadableClipError as error:
                warn(f"picture {number} of {len(pictures)} was left out: {error.reason}")
    else:
        yield read_picture(path)


def _seconds(time: float | None) -> str:
    return "" if time is None else f"{time:.3f}".rstrip("0").rstrip(".")
