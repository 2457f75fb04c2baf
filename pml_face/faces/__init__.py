"""Detect, track, crop and embed faces."""

from pml_face.faces.crops import Face
from pml_face.faces.encoder import Encoder
from pml_face.faces.finder import FaceFinder
from pml_face.faces.main_face import main_face
from pml_face.faces.track import Track, TrackBatch

__all__ = ["Encoder", "Face", "FaceFinder", "Track", "TrackBatch", "main_face"]
