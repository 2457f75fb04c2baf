"""Points of the Grassmann manifold, held as orthonormal bases.

Bases are stacked to shape (n, dim, rank). A subspace with fewer directions ends in zero columns,
never in invented ones. Stacks made here keep each direction contiguous in memory, so that
comparing two stacks is one matrix product with no copy.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pml_face.arrays import Bases, Clips, Floats, Integers

_NEGLIGIBLE = 1e-4  # a singular value this far below the largest is rounding, not a direction
_BLOCK_VALUES = 2_000_000


def subspaces(clips: Clips, rank: int, dtype: type = np.float64) -> Bases:
    """Return an orthonormal basis for each clip X: the leading left singular vectors of Xᵀ.

    Parameters
    ----------
    clips : n arrays of shape (n_frames, dim)
    rank : int
        The most directions to keep.

    Returns
    -------
    array of shape (n, dim, min(rank, dim, frames of the longest clip))
    """
    dim = clips[0].shape[1]
    rank = min(rank, dim, max(map(len, clips)))
    rows: Floats = np.zeros((len(clips), rank, dim), dtype)
    for block in _blocks_of_equal_length(clips):
        directions = _leading_directions(np.array([clips[i] for i in block], np.float64), rank)
        rows[block, : directions.shape[1]] = directions
    return rows.swapaxes(1, 2)


def ranks(bases: Bases) -> Integers:
    """Return the rank of each subspace, which is its number of non-zero columns."""
    return np.asarray(bases.any(axis=1)).sum(axis=1)


def qr_normalise(bases: Bases, w: Floats) -> Bases:
    """Return for each Y a basis Y′ of the same subspace, for which WᵀY′ is orthonormal.

    Y′ = YR⁻¹, where WᵀY = QR.

    Parameters
    ----------
    bases : array of shape (n, dim, rank)
    w : array of shape (dim, mapped_dim), with mapped_dim ≥ rank
    """
    rows = bases.swapaxes(1, 2)
    mapped = (rows.reshape(-1, w.shape[0]) @ w).reshape(*rows.shape[:2], -1)
    normalised = np.zeros(rows.shape, mapped.dtype)
    own_ranks = ranks(bases)
    # QR of a padded basis would invent directions, so each rank is taken by itself.
    for rank in np.unique(own_ranks[own_ranks > 0]):
        group = own_ranks == rank
        r = np.linalg.qr(mapped[group, :rank].swapaxes(1, 2), mode="r")
        # The pseudo-inverse leaves out a direction that W annihilates.
        normalised[group, :rank] = np.linalg.pinv(r, rcond=1e-7).swapaxes(1, 2) @ rows[group, :rank]
    return normalised.swapaxes(1, 2)


def map_bases(bases: Bases, w: Floats) -> Bases:
    """Return orth(WᵀY), the image of each subspace under W, of shape (n, mapped_dim, rank)."""
    return (qr_normalise(bases, w).swapaxes(1, 2) @ w).swapaxes(1, 2)


def direction_overlaps(a: Bases, b: Bases) -> Floats:
    """Return ‖Aᵀbₖ‖², the share of each basis vector of each `b` that lies in each `a`.

    Returns
    -------
    array of shape (n, m, rank of b)
    """
    (n, dim, a_rank), (m, _, b_rank) = a.shape, b.shape
    cosines = b.swapaxes(1, 2).reshape(-1, dim) @ a.swapaxes(1, 2).reshape(-1, dim).T
    cosines *= cosines
    summed = cosines.reshape(-1, a_rank) @ np.ones(a_rank, cosines.dtype)
    return summed.reshape(m, b_rank, n).transpose(2, 0, 1)


def projection_kernel(a: Bases, b: Bases) -> Floats:
    """Return ‖AᵀB‖²_F, the sum of squared cosines of the principal angles, for every pair.

    Works through both stacks in blocks, so memory is that of the result, of shape (n, m).
    """
    kernel = np.empty((len(a), len(b)), np.result_type(a, b))
    height = max(1, 1024 // a.shape[2])
    width = max(1, _BLOCK_VALUES // (min(height, len(a)) * a.shape[2] * b.shape[2]))
    for top in range(0, len(a), height):
        for left in range(0, len(b), width):
            rows, columns = slice(top, top + height), slice(left, left + width)
            kernel[rows, columns] = direction_overlaps(a[rows], b[columns]).sum(axis=2)
    return kernel


def projection_distance(a: Bases, b: Bases) -> Floats:
    """Return the projection metric ‖AAᵀ − BBᵀ‖_F / √2 for every pair, of shape (n, m).

    At equal rank, its square is the sum of squared sines of the principal angles.
    """
    squares = (ranks(a)[:, None] + ranks(b)) / 2 - projection_kernel(a, b)
    return np.sqrt(np.maximum(squares, 0))


def canonical_correlations(a: Bases, b: Bases) -> Floats:
    """Return the cosines of the principal angles of every pair, largest first.

    Returns
    -------
    array of shape (n, m, the smaller rank)
    """
    rows = b.swapaxes(1, 2).reshape(-1, b.shape[1])
    products = ((rows @ own).reshape(len(b), b.shape[2], -1) for own in a)
    return np.array([np.linalg.svdvals(each) for each in products]).clip(0, 1)


def principal_angles(a: Floats, b: Floats) -> Floats:
    """Return the principal angles in radians, smallest first, of two (dim, rank) bases."""
    a, b = a[:, a.any(axis=0)], b[:, b.any(axis=0)]
    return np.arccos(np.linalg.svd(a.T @ b, compute_uv=False).clip(0, 1))


def _blocks_of_equal_length(clips: Clips) -> Iterator[list[int]]:
    by_length = defaultdict(list)
    for index, clip in enumerate(clips):
        by_length[len(clip)].append(index)
    for indices in by_length.values():
        size = max(1, _BLOCK_VALUES // clips[indices[0]].size)
        yield from (indices[first : first + size] for first in range(0, len(indices), size))


def _leading_directions(frames: Floats, rank: int) -> Floats:
    """Return the leading right singular vectors of each of a stack of clips, as rows.

    They come from the smaller Gram matrix, which is several times faster for short clips.
    """
    is_wide = frames.shape[1] <= frames.shape[2]
    side = frames if is_wide else frames.swapaxes(1, 2)
    squares, vectors = np.linalg.eigh(side @ side.swapaxes(1, 2))
    squares = squares[:, ::-1][:, :rank, None]
    leading = np.ascontiguousarray(vectors.swapaxes(1, 2)[:, ::-1][:, :rank])
    is_real = squares > _NEGLIGIBLE**2 * squares[:, :1]
    if is_wide:
        leading = leading @ frames / np.sqrt(np.where(is_real, squares, 1))
    return leading * is_real
