"""Clips to tracks and to their main faces, through the cache and in parallel."""

from pml_face.extraction.examples import Example, read_examples
from pml_face.extraction.extractor import Extractor

__all__ = ["Example", "Extractor", "read_examples"]
