"""The exact Earth Mover's Distance. The solvers are slow to import, so they load on use."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pml_face.arrays import Floats, Integers
from pml_face.errors import DataError
from pml_face.geometry.sinkhorn import checked_weights

_MAX_PIVOTS = 10**9  # the solver's default stops short of the optimum at a few thousand points


@dataclass(frozen=True)
class Flow:
    """The result of `emd`: the least cost for each unit moved, and its flow of shape (n, m)."""

    distance: float
    flow: Floats


@dataclass(frozen=True)
class Matching:
    """The result of `point_cloud_emd`: the least mean distance, and the assignment that has it.

    Point i goes to point `bijection[i]`.
    """

    distance: float
    bijection: Integers


def emd(costs: ArrayLike, sources: ArrayLike, sinks: ArrayLike) -> Flow:
    """Return the Earth Mover's Distance between two signatures, the least Σ dᵢⱼfᵢⱼ / Σ fᵢⱼ.

    No source sends more than its weight, no sink takes more than its own, and the smaller total
    is moved in full. So unequal totals give partial matching.

    Parameters
    ----------
    costs : array of shape (n, m)
        Distances between the centres, such as `ground_distances` gives.
    sources, sinks : arrays of shape (n,) and (m,)
        The weights.
    """
    import ot

    costs = checked_weights(costs, "the costs")
    sources, sinks = (checked_weights(side, "the weights") for side in (sources, sinks))
    if costs.ndim != 2 or (sources.shape, sinks.shape) != (costs.shape[:1], costs.shape[1:]):
        shapes = f"{sources.shape} and {sinks.shape}"
        raise DataError(f"weights of shapes {shapes} do not fit costs of shape {costs.shape}")
    if not (sources.any() and sinks.any()):
        raise DataError("the weights of a signature are all zero")
    problem = with_slack(costs, sources, sinks)
    flow, outcome = ot.emd(*problem, numItermax=_MAX_PIVOTS, log=True, check_marginals=False)
    if outcome["warning"]:
        raise DataError(f"no exact flow was found: {outcome['warning']}")
    flow = flow[:-1, :-1]
    return Flow(float((flow * costs).sum() / flow.sum()), flow)


def with_slack(costs: Floats, sources: Floats, sinks: Floats) -> tuple[Floats, Floats, Floats]:
    """Balance a transport problem, and return its sources, sinks and costs.

    It gains a source and a sink of no cost, which take up the difference between the totals.
    """
    surplus = sources.sum() - sinks.sum()
    padded = np.zeros((len(sources) + 1, len(sinks) + 1))
    padded[:-1, :-1] = costs
    return np.append(sources, max(-surplus, 0)), np.append(sinks, max(surplus, 0)), padded


def point_cloud_emd(a: ArrayLike, b: ArrayLike) -> Matching:
    """Return the Earth Mover's Distance between two point clouds of shape (N, dim).

    It is (1/N) min over bijections φ of Σ‖x − φ(x)‖.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    a, b = np.asarray(a, dtype=np.float64), np.asarray(b, dtype=np.float64)
    if a.ndim != 2 or a.shape != b.shape or not a.size:
        raise DataError(f"the clouds must share one shape (N, dim), not {a.shape} and {b.shape}")
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise DataError("the clouds hold NaN or infinity")
    costs = cdist(a, b)
    rows, columns = linear_sum_assignment(costs)
    return Matching(float(costs[rows, columns].mean()), columns)
