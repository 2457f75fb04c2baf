"""Detect, crop and embed faces."""

from pml_face.faces.crops import Face
from pml_face.faces.encoder import Encoder
from pml_face.faces.track import Track, TrackBatch

__all__ = ["Encoder", "Face", "Track", "TrackBatch"]
