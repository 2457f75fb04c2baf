"""Sinkhorn-Knopp scaling and the Sinkhorn distance. Leading axes are batches throughout."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pml_face.arrays import Floats, Mask
from pml_face.errors import DataError


@dataclass(frozen=True)
class Scaling:
    """The result of Sinkhorn-Knopp: the scaled matrix, and how far it has converged.

    Its columns have their target sums, and `error` is how far its rows are from theirs: the sum of
    absolute differences, as a share of the total.
    """

    matrix: Floats
    error: Floats
    converged: Mask
    rounds: int


@dataclass(frozen=True)
class Transport:
    """The result of `sinkhorn_distance`: the plan P, its cost ⟨P, M⟩, and whether it converged."""

    distance: Floats
    plan: Floats
    error: Floats
    converged: Mask
    rounds: int


def sinkhorn_knopp(
    matrix: ArrayLike,
    row_sums: ArrayLike,
    column_sums: ArrayLike,
    rounds: int = 1000,
    tolerance: float = 1e-12,
) -> Scaling:
    """Scale a non-negative matrix's rows, then its columns, in turn, to the given sums.

    Parameters
    ----------
    matrix : array of shape (..., n, m)
    row_sums, column_sums : arrays of shape (..., n) and (..., m)
        Non-negative, with equal totals. A zero empties its row or column.
    rounds : int
        The most rounds to run.
    tolerance : float
        Stop earlier once the error is below this.
    """
    with np.errstate(divide="ignore"):
        logarithms = np.log(checked_weights(matrix, "the matrix"))
    return sinkhorn_knopp_log(logarithms, row_sums, column_sums, rounds, tolerance)


def sinkhorn_knopp_log(
    logarithms: ArrayLike,
    row_sums: ArrayLike,
    column_sums: ArrayLike,
    rounds: int = 1000,
    tolerance: float = 1e-12,
) -> Scaling:
    """Run `sinkhorn_knopp` on exp(logarithms) in the log domain, so that nothing overflows."""
    kernel = np.asarray(logarithms, dtype=np.float64)
    rows, columns = _checked_sums(kernel, row_sums, column_sums)
    if rounds < 1:
        raise DataError("Sinkhorn-Knopp needs at least one round")
    with np.errstate(divide="ignore"):
        log_rows, log_columns = np.log(rows)[..., :, None], np.log(columns)[..., None, :]
    kernel = np.where(np.isneginf(log_rows) | np.isneginf(log_columns), -np.inf, kernel)
    has_support = np.isfinite(kernel)
    if (~has_support.any(-1) & (rows > 0)).any() or (~has_support.any(-2) & (columns > 0)).any():
        raise DataError("a row or column of zeros cannot be scaled to a positive sum")

    row_totals, done = _log_sum(kernel, -1), 0
    while done < rounds:
        log_a = log_rows - row_totals
        log_b = log_columns - _log_sum(kernel + log_a, -2)
        row_totals = _log_sum(kernel + log_b, -1)
        error = np.abs(np.exp(log_a + row_totals)[..., 0] - rows).sum(-1) / rows.sum(-1)
        done += 1
        if (error <= tolerance).all():
            break
    return Scaling(np.exp(kernel + log_a + log_b), error, error <= tolerance, done)


def sinkhorn_distance(
    costs: ArrayLike,
    sources: ArrayLike,
    sinks: ArrayLike,
    sharpness: float,
    rounds: int = 10_000,
    tolerance: float = 1e-9,
) -> Transport:
    """Return the Sinkhorn distance: the cost ⟨P, M⟩ of the entropy-regularised transport plan.

    P minimises ⟨P, M⟩ − h(P)/λ among the plans with the given marginals.

    Parameters
    ----------
    costs : array of shape (..., n, m)
        M.
    sources, sinks : arrays of shape (..., n) and (..., m)
        The marginals r and c, with equal totals.
    sharpness : float
        λ. As it grows, the distance falls to the exact transport cost, and needs more rounds.
    """
    costs = checked_weights(costs, "the costs")
    if not 0 < sharpness < np.inf:
        raise DataError(f"sharpness (λ) must be positive and finite, not {sharpness}")
    scaled = sinkhorn_knopp_log(-sharpness * costs, sources, sinks, rounds, tolerance)
    distance = (scaled.matrix * costs).sum(axis=(-2, -1))
    return Transport(distance, scaled.matrix, scaled.error, scaled.converged, scaled.rounds)


def checked_weights(values: ArrayLike, name: str) -> Floats:
    """Return the values as floats. Raise `DataError` if empty, negative or not finite."""
    array = np.asarray(values, dtype=np.float64)
    if not (array.size and np.isfinite(array).all() and (array >= 0).all()):
        raise DataError(f"{name} must be finite, not negative and not empty")
    return array


def _checked_sums(kernel: Floats, row_sums: ArrayLike, column_sums: ArrayLike) -> list[Floats]:
    """Validate the row and column sums, and return them with exactly equal totals."""
    rows = checked_weights(row_sums, "the row sums")
    columns = checked_weights(column_sums, "the column sums")
    if kernel.ndim < 2 or kernel.shape[-2:] != rows.shape[-1:] + columns.shape[-1:]:
        shapes = f"{rows.shape} and {columns.shape}"
        raise DataError(f"sums of shapes {shapes} do not fit a matrix of shape {kernel.shape}")
    if np.isnan(kernel).any() or np.isposinf(kernel).any():
        raise DataError("the matrix holds NaN or infinity")
    supply, demand = rows.sum(-1, keepdims=True), columns.sum(-1, keepdims=True)
    if not (supply.all() and demand.all()):
        raise DataError("the weights are all zero")
    if not np.allclose(supply, demand, rtol=1e-6, atol=0):
        raise DataError("the row and column sums have unequal totals; emd allows partial matching")
    return [rows, columns * (supply / demand)]


def _log_sum(logarithms: Floats, axis: int) -> Floats:
    """Return log Σ exp along an axis, but 0 for an empty sum.

    That keeps an empty row or column at zero, without NaN.
    """
    peak = logarithms.max(axis, keepdims=True)
    peak[np.isneginf(peak)] = 0
    total = np.exp(logarithms - peak).sum(axis, keepdims=True)
    return peak + np.log(np.where(total > 0, total, 1))
