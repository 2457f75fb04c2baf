"""The projection kernel as a transformer, through which clips reach any kernel method."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pml_face.arrays import Bases, Floats
from pml_face.geometry import projection_kernel, ranks, subspaces


class ProjectionKernel(TransformerMixin, BaseEstimator):
    """Describes each clip by ‖Y₁ᵀY₂‖²_F / √(q₁q₂) with every training clip.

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
        """`X` is a sequence of arrays of shape (n_frames, dim)."""
        self.bases_ = self._bases(X)
        return self

    def transform(self, X: Any) -> Floats:
        """The kernel, of shape (n_clips, n_training_clips)."""
        check_is_fitted(self)
        bases = self._bases(X)
        lengths = np.sqrt(np.outer(ranks(bases), ranks(self.bases_)).clip(1))
        return projection_kernel(bases, self.bases_) / lengths

    def _bases(self, X: Any) -> Bases:
        return subspaces([np.atleast_2d(clip) for clip in X], self.rank)
