"""Nearest neighbour among discriminant coordinates of the projection kernel."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pml_face.arrays import Bases, Clips, Features, Floats
from pml_face.geometry import ground_distances, projection_kernel, ranks
from pml_face.metric.matcher import Comparison, Matcher
from pml_face.metric.subspace_matcher import SubspaceMatcher


def unit_kernel(a: Bases, b: Bases) -> Floats:
    """Return the projection kernel, normalised so that a subspace of any rank has length 1."""
    return projection_kernel(a, b) / np.sqrt(np.maximum(np.outer(ranks(a), ranks(b)), 1))


@dataclass(frozen=True, eq=False)
class KernelMatcher(Matcher):
    """Compares clips by the Euclidean distance between their kernel discriminant coordinates.

    A clip's coordinates are its kernel with the training subspaces, times `coefficients`.
    """

    subspace: SubspaceMatcher
    anchors: Bases
    coefficients: Floats

    def transform(self, clips: Clips) -> list[Features]:
        """Return each clip's discriminant coordinates, as one row."""
        return list(self._coordinates(clips)[:, None])

    def against(self, clips: Clips) -> Comparison:
        return partial(self._compare, self._coordinates(clips))

    def _compare(self, entries: Floats, probes: Clips) -> Floats:
        return ground_distances(self._coordinates(probes), entries)

    def _coordinates(self, clips: Clips) -> Floats:
        return unit_kernel(self.subspace.bases(clips), self.anchors) @ self.coefficients
