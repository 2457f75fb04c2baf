"""PML's scatter matrices, in time linear in the number of clips."""

import numpy as np

from pml_face.arrays import Bases, Floats, Integers

_BLOCK = 512


def pair_scatter(bases: Bases) -> Floats:
    """Return Σᵢⱼ (Bᵢ − Bⱼ)² over all ordered pairs, with Bᵢ = YᵢYᵢᵀ, as 2nΣBᵢ² − 2(ΣBᵢ)².

    The bases, of shape (n, dim, rank), need not be orthonormal. The result is (dim, dim).
    """
    dim = bases.shape[1]
    total, squares = np.zeros((dim, dim)), np.zeros((dim, dim))
    for first in range(0, len(bases), _BLOCK):
        rows = bases[first : first + _BLOCK].swapaxes(1, 2)
        flat = rows.reshape(-1, dim)
        total += flat.T @ flat
        squares += flat.T @ _times_gram(rows).reshape(-1, dim)
    return 2 * len(bases) * squares - 2 * total @ total


def scatter_matrices(bases: Bases, labels: Integers) -> tuple[Floats, Floats]:
    """Return the within-person and between-person scatter matrices, S_w and S_b.

    They are the mean of (Bᵢ − Bⱼ)² over same-person pairs, and over the other pairs.
    A matrix with no pair to average is zero.
    """
    dim = bases.shape[1]
    order = np.argsort(labels, kind="stable")
    people = np.split(order, np.flatnonzero(labels[order][1:] != labels[order][:-1]) + 1)
    within = np.zeros((dim, dim))
    left, right = [], []
    for person in (person for person in people if len(person) > 1):
        if len(person) * bases.shape[2] > dim:
            within += pair_scatter(bases[person])
            continue
        # With few clips, the sum is FᵀG for thin F and G, and many people share one product.
        rows = bases[person].swapaxes(1, 2)
        flat = rows.reshape(-1, dim)
        left.append(flat)
        right.append(2 * len(rows) * _times_gram(rows).reshape(-1, dim) - 2 * flat @ flat.T @ flat)
        if len(left) == _BLOCK:
            within += np.vstack(left).T @ np.vstack(right)
            left, right = [], []
    if left:
        within += np.vstack(left).T @ np.vstack(right)
    same_pairs = sum(len(person) * (len(person) - 1) for person in people)
    other_pairs = len(bases) * (len(bases) - 1) - same_pairs
    between = (pair_scatter(bases) - within) / other_pairs if other_pairs else 0 * within
    return within / max(same_pairs, 1), between


def _times_gram(rows: Floats) -> Floats:
    """Return (YᵀY)Yᵀ for each basis Y."""
    return rows @ rows.swapaxes(1, 2) @ rows
