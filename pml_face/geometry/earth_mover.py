"""The Earth Mover's Distance, exactly. The solvers are slow to import, so they load on use."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pml_face.arrays import Floats, Integers
from pml_face.errors import DataError
from pml_face.geometry.sinkhorn import checked_weights

_MOST_PIVOTS = 10**9  # the solver's default stops short of the optimum at a few thousand points


@dataclass(frozen=True)
class Flow:
    """The least cost for each unit moved, and the flow of shape (n, m) that has it."""

    distance: float
    flow: Floats


@dataclass(frozen=True)
class Matching:
    """The least mean distance, and the bijection that sends point i to point `bijection[i]`."""

    distance: float
    bijection: Integers


def emd(costs: ArrayLike, sources: ArrayLike, sinks: ArrayLike) -> Flow:
    """The least Σ dᵢⱼfᵢⱼ / Σ fᵢⱼ between two weighted signatures.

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
    flow, outcome = ot.emd(*problem, numItermax=_MOST_PIVOTS, log=True, check_marginals=False)
    if outcome["warning"]:
        raise DataError(f"no exact flow was found: {outcome['warning']}")
    flow = flow[:-1, :-1]
    return Flow(float((flow * costs).sum() / flow.sum()), flow)


def with_slack(costs: Floats, sources: Floats, sinks: Floats) -> tuple[Floats, Floats, Floats]:
    """Add a free source and sink that take up the difference between the totals."""
    surplus = sources.sum() - sinks.sum()
    padded = np.zeros((len(sources) + 1, len(sinks) + 1))
    padded[:-1, :-1] = costs
    return np.append(sources, max(-surplus, 0)), np.append(sinks, max(surplus, 0)), padded


def point_cloud_emd(a: ArrayLike, b: ArrayLike) -> Matching:
    """(1/N) min over bijections φ of Σ‖x − φ(x)‖, for two clouds of shape (N, dim)."""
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
