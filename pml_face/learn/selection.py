"""Cross-validation folds over clips, which `pml_face.metric.cross_validation` defines."""

from pml_face.metric.cross_validation import clip_folds

__all__ = ["clip_folds"]
