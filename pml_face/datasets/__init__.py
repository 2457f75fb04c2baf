"""Labelled data sets, which say which person is in which clip."""

from pml_face.datasets.dataset import DataSetLike, Entry, load_dataset

__all__ = ["DataSetLike", "Entry", "load_dataset"]
