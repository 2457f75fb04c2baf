"""Decoding videos and photos into frames, and writing video."""

from pml_face.media.clip import Clip, ClipLike, read_frames
from pml_face.media.frame import Frame

__all__ = ["Clip", "ClipLike", "Frame", "read_frames"]
