"""Distances between the affine or convex hulls of point sets, each of shape (n_points, dim)."""

import numpy as np

from pml_face.arrays import Clips, Floats
from pml_face.geometry.grassmann import subspaces

_RIDGE = 1e-9  # for hulls that share a direction
_CONSTRAINT_WEIGHT = 1e4  # of the rows that make each set's coefficients sum to 1


def affine_hull_distances(a: Clips, b: Clips, rank: int) -> Floats:
    """Return the least distance between the affine hulls of every pair, of shape (n, m).

    A hull is the set's mean plus the span of its `rank` leading directions about that mean.
    """
    (a_means, a_rows), (b_means, b_rows) = _affine_hulls(a, rank), _affine_hulls(b, rank)
    distances, flat = np.empty((len(a), len(b))), b_rows.reshape(-1, b_rows.shape[2])
    for row, mean, own in zip(distances, a_means, a_rows, strict=True):
        # With this hull's directions projected out, least squares over the other's remains.
        gaps = b_means - mean
        gaps -= gaps @ own.T @ own
        cosines = (flat @ own.T).reshape(len(b), -1, len(own))
        gram = (1 + _RIDGE) * np.eye(b_rows.shape[1]) - cosines @ cosines.swapaxes(1, 2)
        along = b_rows @ gaps[:, :, None]
        explained = np.sum(along * np.linalg.solve(gram, along), axis=(1, 2))
        row[:] = np.sqrt(np.maximum(np.sum(gaps**2, axis=1) - explained, 0))
    return distances


def convex_hull_distances(a: Clips, b: Clips) -> Floats:
    """Return the least distance between the convex hulls of every pair, of shape (n, m).

    Each is a non-negative least squares problem, with two heavy rows for the sums to 1.
    """
    from scipy.optimize import nnls  # here, as it is slow to import

    weight = _CONSTRAINT_WEIGHT * max(float(np.abs(points).max()) for points in [*a, *b]) or 1.0
    lefts = [np.hstack([points, np.tile([weight, 0], (len(points), 1))]) for points in a]
    rights = [np.hstack([-points, np.tile([0, weight], (len(points), 1))]) for points in b]
    target = np.append(np.zeros(a[0].shape[1]), [weight, weight])
    return np.array([[nnls(np.vstack([x, y]).T, target)[1] for y in rights] for x in lefts])


def _affine_hulls(sets: Clips, rank: int) -> tuple[Floats, Floats]:
    """Return each set's mean, and the orthonormal rows of its leading directions about it."""
    means = np.array([points.mean(axis=0, dtype=np.float64) for points in sets])
    # A repeated point differs from itself by exactly zero, but from a mean by rounding.
    offsets = [(points - points[0]).astype(np.float64) for points in sets]
    return means, subspaces([own - own.mean(axis=0) for own in offsets], rank).swapaxes(1, 2)
