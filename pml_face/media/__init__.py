"""Files to frames, and frames to video."""

from pml_face.media.clip import Clip, ClipLike, read_frames
from pml_face.media.frame import Frame

__all__ = ["Clip", "ClipLike", "Frame", "read_frames"]
