"""The `Frame`, which is one sampled image of a clip, and the limit on its size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from pml_face.arrays import Image
from pml_face.errors import UnreadableClipError
from pml_face.limits import MAX_PIXELS, MAX_SIDE
from pml_face.media.frame_signature import FrameSignature

#: A callback for damage that did not stop a clip from being read.
Warn: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class Frame:
    """An upright RGB image that represents the clip from `time` to `until`, in seconds.

    `cut_at` is the time of a shot cut, if there is one by `until`.
    """

    image: Image
    time: float
    until: float
    is_last: bool = False
    cut_at: float | None = None

    @cached_property
    def signature(self) -> FrameSignature:
        """The frame's low-resolution `FrameSignature`, for detecting cuts and motion."""
        return FrameSignature(self.image)


def check_size(clip: str, width: int, height: int) -> None:
    """Raise `UnreadableClipError` if an image of this size is beyond the limits."""
    if width * height > MAX_PIXELS:
        limit = f"the limit of {MAX_PIXELS // 10**6} megapixels"
        raise UnreadableClipError(clip, f"{width}×{height} pixels is beyond {limit}")
    if max(width, height) > MAX_SIDE:
        limit = f"the limit of {MAX_SIDE:,} for one side"
        raise UnreadableClipError(clip, f"{width}×{height} pixels is beyond {limit}")


def name_of(file: Path | bytes) -> str:
    """Return a file's name for messages, which is `<bytes>` for content in memory."""
    return "<bytes>" if isinstance(file, bytes) else str(file)
