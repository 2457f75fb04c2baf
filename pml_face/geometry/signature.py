"""Signatures for optimal transport: a set of points summarised as weighted cluster centres."""

from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Floats

_LLOYD_ROUNDS = 10


@dataclass(frozen=True)
class Signature:
    """Weighted cluster centres: `centres` of shape (k, dim), and `weights` of shape (k,)."""

    centres: Floats
    weights: Floats


def signature(points: Floats, size: int) -> Signature:
    """Return at most `size` k-means centres, each weighted by its share of the points.

    Seeding from the farthest points needs no randomness, and gives outliers centres of their own.
    """
    nearest = np.linalg.norm(points - points.mean(axis=0), axis=1)
    seeds = [int(nearest.argmin())]
    nearest = np.linalg.norm(points - points[seeds[0]], axis=1)
    while len(seeds) < size and nearest.max() > 0:
        seeds.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(points - points[seeds[-1]], axis=1))
    centres, members = points[seeds], np.full(len(points), -1)
    for _ in range(_LLOYD_ROUNDS):
        before, members = members, ground_distances(points, centres).argmin(axis=1)
        if (before == members).all():
            break
        membership = (members == np.unique(members)[:, None]).astype(points.dtype)
        counts = membership.sum(axis=1)
        centres = membership @ points / counts[:, None]
    return Signature(centres, counts.astype(np.float64) / len(points))


def ground_distances(a: Floats, b: Floats) -> Floats:
    """Return the Euclidean distances between rows of shapes (..., n, dim) and (..., m, dim).

    The result has shape (..., n, m).
    """
    squares = (a * a).sum(-1)[..., :, None] + (b * b).sum(-1)[..., None, :]
    return np.sqrt(np.maximum(squares - 2 * a @ b.swapaxes(-1, -2), 0))
