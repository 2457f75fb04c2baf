"""Clips to tracks and to their main faces, through the cache and in parallel."""

from pml_face.extraction.clip_features import ClipFeatures
from pml_face.extraction.examples import Example, read_examples
from pml_face.extraction.extractor import Extractor

__all__ = ["ClipFeatures", "Example", "Extractor", "read_examples"]
