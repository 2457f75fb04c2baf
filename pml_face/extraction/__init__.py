"""Extracting face tracks and embeddings from clips, with a cache and worker pools."""

from pml_face.extraction.examples import Example, read_examples
from pml_face.extraction.extractor import Extractor

__all__ = ["Example", "Extractor", "read_examples"]
