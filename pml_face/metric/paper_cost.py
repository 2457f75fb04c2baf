"""The cost of Projection Metric Learning (Huang, Wang, Shan and Chen, 2015), and its descent."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from pml_face.arrays import Bases, Floats, Integers
from pml_face.geometry import qr_normalise, scatter_matrices

log = logging.getLogger(__name__)

_MAX_CONDITION = 1e4
_TOLERANCE = 1e-6
_FULL_STEP_DIM = 200  # a narrower W has a smaller norm, and takes shorter steps


@dataclass(frozen=True)
class DescentSettings:
    """What a descent minimises, and for how long.

    Attributes
    ----------
    alpha : float
        The weight of different-person pairs against same-person pairs.
    rounds, cg_steps : int
        The number of rounds, and of conjugate gradient steps in each.
    cost : {"distance", "paper", "none"}
    penalty : float
        λ, which holds W near its start under the distance cost. More overfits less, and gains less.
    """

    alpha: float = 0.2
    rounds: int = 3
    cg_steps: int = 3
    cost: str = "distance"
    penalty: float = 0.02


@dataclass(frozen=True)
class Descent:
    """The result of a descent: the map W, and the cost at each step of each round."""

    w: Floats
    costs: tuple[tuple[float, ...], ...]


def cost(w: Floats, scatter: Floats) -> float:
    """Return the paper's cost J = tr(PSP), with P = WWᵀ and S the scatter matrix."""
    return float(np.sum((w.T @ scatter @ w) * (w.T @ w)))


def gradient(w: Floats, scatter: Floats) -> Floats:
    """Return the Euclidean gradient of the paper's cost, ∂J/∂W = 2(SP + PS)W."""
    pulled = scatter @ w
    return 2 * (pulled @ (w.T @ w) + w @ (w.T @ pulled))


def minimise_paper_cost(
    bases: Bases, people: Integers, start: Floats, settings: DescentSettings
) -> Descent:
    """Minimise the paper's cost over W, in rounds.

    Each takes QR normalisation, the scatter matrices, and a few conjugate gradient steps.

    Parameters
    ----------
    bases : array of shape (n, dim, rank)
    start : array of shape (dim, mapped_dim)
    """
    w, costs, alpha = _rescaled(start), list[tuple[float, ...]](), settings.alpha
    step_size = min(1.0, math.sqrt(start.shape[1] / _FULL_STEP_DIM))
    for _ in range(settings.rounds):
        within, between = scatter_matrices(qr_normalise(bases, w), people)
        scatter = within / (1 + alpha) - alpha / (1 + alpha) * between  # finite for any α
        if not costs:
            step_size *= _step_factor(within, between, people)
        if step_size < _TOLERANCE or np.linalg.norm(gradient(w, scatter)) < 1e-12:
            break
        objective = partial(cost, scatter=scatter), partial(gradient, scatter=scatter)
        if (descended := descend(*objective, w, settings.cg_steps, step_size)) is None:
            log.warning("PML stopped after %d rounds: W was about to lose rank", len(costs))
            break
        # J has degree 4 in W, so W would run off to infinity or zero. The metric ignores scale.
        previous, w = w, _rescaled(descended[0])
        costs.append(descended[1])
        if np.linalg.norm(w - previous) < _TOLERANCE:
            break
    return Descent(w, tuple(costs))


def _step_factor(within: Floats, between: Floats, people: Integers) -> float:
    """Return a factor from 0 to 1 for the step size, which is 1 for most data.

    It falls where little is known of how a person varies. With too little within-person scatter to
    oppose it, the descent would blow up the few widest directions.
    """
    paired = np.mean(np.bincount(people) > 1)
    varied = np.trace(within) / max(np.trace(between), 1e-12)
    return float(np.clip(2 * paired, 0, 1) * np.clip(2 * varied, 0, 1))


def descend(
    cost: Callable[[Floats], float],
    gradient: Callable[[Floats], Floats],
    w: Floats,
    steps: int,
    step_size: float,
) -> tuple[Floats, tuple[float, ...]] | None:
    """Run conjugate gradient, and return the new W and the costs on the way.

    If W overflows or nears a lower rank, fewer steps are taken. If even one fails, return None.
    """
    from pml_face.metric.conjugate_gradient import (
        conjugate_gradient,  # here, as it is slow to import
    )

    while steps:
        with suppress(np.linalg.LinAlgError):
            moved, path = conjugate_gradient(cost, gradient, w, steps, step_size)
            if np.isfinite(path).all() and np.linalg.cond(moved) < _MAX_CONDITION:
                return moved, path
        steps //= 2
    return None


def _rescaled(w: Floats) -> Floats:
    return w * math.sqrt(w.shape[1]) / np.linalg.norm(w)
