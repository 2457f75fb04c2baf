"""Data set listings, the feature cache and parallel extraction."""

from pml_face.data.clip_features import ClipFeatures
from pml_face.data.dataset import DataSetLike, Entry, load_dataset
from pml_face.data.examples import Example, read_examples
from pml_face.data.extractor import Extractor

__all__ = [
    "ClipFeatures",
    "DataSetLike",
    "Entry",
    "Example",
    "Extractor",
    "load_dataset",
    "read_examples",
]
