"""The `Clip`, which stands for any kind of input, and reading its frames."""

import hashlib
import io
import math
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError, UsageError
from pml_face.files.digests import file_digest
from pml_face.media.files import (
    check_readable,
    is_features,
    is_picture,
    is_video,
    pictures_in,
    visible,
)
from pml_face.media.frame import Frame, Warn, check_size
from pml_face.media.pictures import holds_picture, read_picture
from pml_face.media.video import Video, holds_video

_FRAMES_AHEAD, _BYTES_AHEAD = 10, 80_000_000


@dataclass(frozen=True, eq=False)
class Clip:
    """A video, a folder of pictures, a photo, a `.npy` file of features, or the same in memory.

    Parameters
    ----------
    source : path, array, bytes or iterator
        An array is uint8 RGB of shape (n_frames, height, width, 3) or (height, width, 3), or ready
        features of shape (n_frames, dim). Bytes are the content of a video or photo. An iterator
        gives a video's frames once: uint8 RGB arrays that count as 1/fps apart, or `Frame`s.
    start, end : float, optional
        The part to read, in seconds from the first frame.
    at : (x, y), optional
        Where the wanted face is at `start`, as fractions of the frame.
    title : str, optional
        What to call a clip that has no path.
    stream : int, optional
        The index of the video stream to read, in a file that has several.
    """

    source: str | os.PathLike[str] | NDArray[Any] | bytes | Iterator[Image | Frame]
    start: float | None = None
    end: float | None = None
    at: tuple[float, float] | None = None
    title: str | None = None
    stream: int | None = None

    @classmethod
    def of(cls, clip: "ClipLike") -> "Clip":
        """Return any supported input as a `Clip`. An open file is read into memory."""
        if isinstance(clip, Clip):
            return clip
        if isinstance(clip, io.IOBase):
            return cls(clip.read())
        if isinstance(clip, bytes | bytearray | memoryview):
            return cls(bytes(clip))
        if isinstance(clip, str | os.PathLike | Iterator):
            return cls(clip)
        try:
            return cls(np.asarray(clip))
        except ValueError as error:
            raise UnreadableClipError("<array>", "its frames differ in shape") from error

    @property
    def path(self) -> Path | None:
        return Path(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def file(self) -> Path | bytes | None:
        """The path or the encoded bytes, or None for an array or an iterator."""
        return self.source if isinstance(self.source, bytes) else self.path

    @property
    def is_stream(self) -> bool:
        """Whether the source is an iterator, whose frames can be read only once."""
        return isinstance(self.source, Iterator)

    @property
    def name(self) -> str:
        """The clip's name in messages: its path as given, with any time range and point."""
        if isinstance(self.source, str | os.PathLike):
            name = os.fspath(self.source)
        elif self.title:
            name = self.title
        else:
            name = "<frames>" if self.is_stream else "<array>" if self.file is None else "<bytes>"
        if self.start is not None or self.end is not None:
            name += f" [{_seconds(self.start or 0)}-{_seconds(self.end)} s]"
        return name + (f" at {self.at[0]:g},{self.at[1]:g}" if self.at else "")

    @property
    def is_features(self) -> bool:
        """Whether the source holds precomputed embeddings, and no pixels."""
        if isinstance(self.source, np.ndarray):
            return self.source.ndim <= 2
        return self.path is not None and is_features(self.path)

    @property
    def is_stills(self) -> bool:
        """Whether the frames are separate pictures, which need not follow from one another."""
        if isinstance(self.source, bytes):
            return holds_picture(self.source)
        if self.path is None:
            return not self.is_stream
        if not self.path.is_file():
            return self.path.is_dir() or is_picture(self.path)
        return holds_picture(self.path) or (is_picture(self.path) and not holds_video(self.path))

    def absolute(self) -> "Clip":
        """Return the clip with an absolute path, for a process with another working folder."""
        return replace(self, source=self.path.absolute()) if self.path else self

    def open_video(self, warn: Warn = lambda message: None) -> Video:
        assert self.file is not None
        return Video(self.file, warn, self.stream)

    def digest(self) -> str:
        """Return a checksum of the whole source's content and of any chosen stream index."""
        if self.stream is not None and not self.is_stills:
            whole = replace(self, stream=None).digest()
            return hashlib.sha256(f"{whole} {self.stream}".encode()).hexdigest()
        if isinstance(self.source, np.ndarray):
            described = f"{self.source.dtype}{self.source.shape}".encode()
            return hashlib.sha256(described + self.source.tobytes()).hexdigest()
        if isinstance(self.source, bytes):
            return hashlib.sha256(self.source).hexdigest()
        if (path := self.path) is None:
            raise UsageError("frames that can be read only once have no hash")
        self.check_exists()
        try:
            if not path.is_dir():
                return file_digest(path)
            # A small picture is read sooner than a note of its hash would be.
            digests = (file_digest(p, p.stat().st_size > 10**6) for p in pictures_in(path))
            return hashlib.sha256("".join(digests).encode()).hexdigest()
        except OSError as error:
            raise UnreadableClipError(self.name, error.strerror or str(error)) from error

    def check_exists(self) -> None:
        """Raise `UnreadableClipError` if a path is missing, or is a pipe, device or socket."""
        if self.path is None:
            return
        check_readable(self.path, self.name)
        if self.path.is_dir() and os.access(self.path, os.R_OK):
            for picture in pictures_in(self.path):
                try:
                    check_readable(picture, picture.name)
                except UnreadableClipError as error:
                    raise UnreadableClipError(self.name, str(error)) from error

    def duration(self) -> float | None:
        """Return the length in seconds that a video's header states, or None."""
        if self.file is None or self.is_stills:
            return None
        with self.open_video() as video:
            return video.duration


ClipLike: TypeAlias = (
    Clip | str | os.PathLike[str] | NDArray[Any] | Sequence[Image] | bytes | Iterator[Image | Frame]
)
#: The kinds that are always one clip, where a caller may give one or several.
ONE_CLIP = (Clip, str, os.PathLike, np.ndarray, bytes, bytearray, memoryview, io.IOBase)


def as_clips(clips: ClipLike | Iterable[ClipLike]) -> list[Clip]:
    """Return one input, or an iterable of them, as a list of clips."""
    listed: Any = [clips] if isinstance(clips, ONE_CLIP) else clips
    return [Clip.of(clip) for clip in listed]


def read_frames(
    clip: Clip, fps: float, warn: Warn = lambda message: None, gpu: int | None = None
) -> Generator[Frame, None, None]:
    """Yield a clip's frames, sampled at `fps` and decoded on a background thread.

    Separate pictures count as 1/fps apart. `gpu` is the index of a GPU that may decode a video.
    """
    with closing(_frames(clip, fps, warn, gpu)) as frames:
        if clip.is_stream:  # a user's generator may belong to the user's thread
            yield from frames
            return
        with ThreadPoolExecutor(1, thread_name_prefix="decoder") as decoder:
            ahead = deque([decoder.submit(next, frames, None)])
            while (frame := ahead.popleft().result()) is not None:
                wanted = max(1, min(_FRAMES_AHEAD, _BYTES_AHEAD // frame.image.nbytes))
                ahead += (decoder.submit(next, frames, None) for _ in range(wanted - len(ahead)))
                yield frame


def _frames(clip: Clip, fps: float, warn: Warn, gpu: int | None) -> Generator[Frame, None, None]:
    start, end = clip.start or 0.0, math.inf if clip.end is None else clip.end
    if clip.file is not None and not clip.is_stills:
        with clip.open_video(warn) as video:
            if gpu is not None:
                video.decode_on(gpu)
            yield from video.sample(fps, start, end)
        return
    held, index = None, -1
    for index, each in _pictures(clip, warn):
        frame = each if isinstance(each, Frame) else Frame(each, index / fps, (index + 1) / fps)
        if frame.time >= end - 1e-6:
            break
        if frame.time >= start - 1e-6:
            if held and frame.time <= held.time:
                raise UnreadableClipError(clip.name, "the times of its frames must increase")
            if held:
                yield replace(held, is_last=False)
            held = frame
    if held is None:
        reason = "it holds no readable picture"
        if index >= 0:
            reason = f"there is no picture after {start:g} s; start and end are for videos"
        raise UnreadableClipError(clip.name, reason)
    yield replace(held, is_last=True)


def _pictures(clip: Clip, warn: Warn) -> Iterator[tuple[int, Image | Frame]]:
    """Yield each readable picture, with its index among all the clip's pictures."""
    if isinstance(clip.source, np.ndarray):
        frames = clip.source[None] if clip.source.ndim == 3 else clip.source
        _check_frames(clip.name, frames, "(n_frames, height, width, 3)", clip.source.shape)
        yield from enumerate(map(np.ascontiguousarray, frames))
    elif isinstance(clip.source, Iterator):
        for index, each in enumerate(clip.source):
            # A copy, as a camera may fill the same buffer again.
            image = np.array(each.image if isinstance(each, Frame) else each, order="C")
            _check_frames(clip.name, image[None], "(height, width, 3)", image.shape)
            yield index, replace(each, image=image) if isinstance(each, Frame) else image
    elif isinstance(clip.source, bytes):
        yield 0, read_picture(clip.source)
    elif (path := Path(clip.source)).is_dir():
        if not (pictures := pictures_in(path)):
            has_videos = any(map(is_video, visible(path)))
            reason = "name the videos in it" if has_videos else "it holds no videos or pictures"
            raise UnreadableClipError(clip.name, f"not a folder of frames; {reason}")
        for index, picture in enumerate(pictures):
            try:
                yield index, read_picture(picture)
            except UnreadableClipError as error:
                warn(f"picture {index + 1} of {len(pictures)} was left out: {error.reason}")
    else:
        yield 0, read_picture(path)


def _check_frames(clip: str, frames: NDArray[Any], wanted: str, shape: tuple[int, ...]) -> None:
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
        found = f"{frames.dtype} of shape {shape}"
        raise UnreadableClipError(clip, f"frames must be uint8 RGB of shape {wanted}, not {found}")
    check_size(clip, frames.shape[2], frames.shape[1])


def _seconds(time: float | None) -> str:
    return "" if time is None else f"{time:.3f}".rstrip("0").rstrip(".")
