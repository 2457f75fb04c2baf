"""Nearest neighbour among discriminant coordinates of the projection kernel."""

from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Bases, Clips, Floats
from pml_face.geometry import projection_kernel, ranks
from pml_face.metric.matcher import CoordinateMatcher
from pml_face.metric.subspace_matcher import SubspaceMatcher


def unit_kernel(a: Bases, b: Bases) -> Floats:
    """Return the projection kernel, normalised so that a subspace of any rank has length 1."""
    return projection_kernel(a, b) / np.sqrt(np.maximum(np.outer(ranks(a), ranks(b)), 1))


@dataclass(frozen=True, eq=False)
class KernelMatcher(CoordinateMatcher):
    """Compares clips by the Euclidean distance between their kernel discriminant coordinates.

    A clip's coordinates are its kernel with the training subspaces, times `coefficients`.
    """

    subspace: SubspaceMatcher
    anchors: Bases
    coefficients: Floats

    def coordinates(self, clips: Clips) -> Floats:
        return unit_kernel(self.subspace.bases(clips), self.anchors) @ self.coefficients
