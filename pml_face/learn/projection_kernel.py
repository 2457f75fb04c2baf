"""The projection kernel as a scikit-learn transformer, for using clips in any kernel method."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pml_face.arrays import Floats
from pml_face.geometry import projection_kernel, ranks, subspaces
from pml_face.learn.base import checked_clips


class ProjectionKernel(TransformerMixin, BaseEstimator):
    """A transformer from a clip to its kernel ‖Y₁ᵀY₂‖²_F / √(q₁q₂) with every training clip.

    After PML in a `Pipeline`, the subspaces are those of the learned space. What follows may be
    `SVC(kernel="precomputed")`, or any classifier of vectors.

    Parameters
    ----------
    rank : int
        q: the most directions kept of a clip.
    """

    def __init__(self, rank: int = 10) -> None:
        self.rank = rank

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the subspaces of the training clips `X`, each of shape (n_frames, dim)."""
        self.bases_ = subspaces(checked_clips(self, X, reset=True), self.rank)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the kernel matrix, of shape (n_clips, n_training_clips)."""
        check_is_fitted(self)
        bases = subspaces(checked_clips(self, X), self.rank)
        lengths = np.sqrt(np.outer(ranks(bases), ranks(self.bases_)).clip(1))
        return projection_kernel(bases, self.bases_) / lengths

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
