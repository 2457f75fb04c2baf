"""Type aliases for the arrays that pass between packages, and two functions on arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

#: Upright RGB, of shape (height, width, 3).
Image: TypeAlias = NDArray[Any]
#: One row for each frame of a clip, of shape (n_frames, dim).
Features: TypeAlias = Floats
#: The features of several clips, which may differ in length.
Clips: TypeAlias = Sequence[Features]
#: Shape (n, dim, rank). Orthonormal columns, then zero columns where a subspace has lower rank.
Bases: TypeAlias = Floats


def unit_rows(vectors: Floats) -> Floats:
    """Return the vectors L2-normalised along the last axis. Zero vectors stay zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def spread(count: int, at_most: int) -> Integers:
    """Return up to `at_most` evenly spaced indices into `count` items."""
    return np.linspace(0, count - 1, min(count, at_most)).round().astype(int)
