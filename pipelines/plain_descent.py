"""The paper's descent as one would first write it: pymanopt as it comes, and a loop over pairs."""

from itertools import combinations

import numpy as np
import pymanopt

from pml_face.arrays import Bases, Floats, Integers
from pml_face.metric.paper_cost import DescentSettings


def plain_descent(
    bases: Bases, people: Integers, w: Floats, settings: DescentSettings, step_size: float
) -> Floats:
    """Return W after the rounds of QR normalisation, scatter matrices and conjugate gradient."""
    for _ in range(settings.rounds):
        normalised = [y @ np.linalg.inv(np.linalg.qr(w.T @ y)[1]) for y in bases]
        projectors = [y @ y.T for y in normalised]
        sums, counts = np.zeros((2, len(w), len(w))), [0, 0]
        for i, j in combinations(range(len(bases)), 2):
            difference, kind = projectors[i] - projectors[j], int(people[i] != people[j])
            sums[kind] += difference @ difference
            counts[kind] += 1
        scatter = sums[0] / counts[0] - settings.alpha * sums[1] / counts[1]
        w = _minimised(scatter, w, settings.cg_steps, step_size)
        w *= np.sqrt(w.shape[1]) / np.linalg.norm(w)
    return w


def _minimised(scatter: Floats, start: Floats, steps: int, step_size: float) -> Floats:
    manifold = pymanopt.manifolds.PSDFixedRank(*start.shape)

    @pymanopt.function.numpy(manifold)
    def cost(w: Floats) -> float:
        return float(np.trace(w @ w.T @ scatter @ w @ w.T))

    @pymanopt.function.numpy(manifold)
    def gradient(w: Floats) -> Floats:
        return 2 * (scatter @ w @ w.T + w @ w.T @ scatter) @ w

    search = pymanopt.optimizers.line_search.AdaptiveLineSearcher(initial_step_size=step_size)
    optimiser = pymanopt.optimizers.ConjugateGradient(
        line_searcher=search, max_iterations=steps + 1, verbosity=0
    )
    problem = pymanopt.Problem(manifold, cost, euclidean_gradient=gradient)
    return optimiser.run(problem, initial_point=start).point
