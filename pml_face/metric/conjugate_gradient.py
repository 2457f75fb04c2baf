"""Riemannian conjugate gradient on fixed-rank PSD matrices."""

import importlib
import math
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from pml_face.arrays import Floats


def _import_pymanopt() -> Any:
    """Import pymanopt without its torch back end, which costs seconds and 600 MB to import.

    This copy is then taken out of `sys.modules`, so that the user's program imports a whole one.
    """
    if "pymanopt" in sys.modules:
        return sys.modules["pymanopt"]
    stand_in: Any = SimpleNamespace(PyTorchBackend=None)
    sys.modules["pymanopt.autodiff.backends._pytorch"] = stand_in
    try:
        return importlib.import_module("pymanopt")
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "pymanopt"]:
            del sys.modules[name]


pymanopt = _import_pymanopt()


class PSDFixedRank(pymanopt.manifolds.PSDFixedRank):  # type: ignore[name-defined]
    """pymanopt's manifold of P = WWᵀ, whose points are the factors W."""

    def projection(self, point: Floats, vector: Floats) -> Floats:
        """Project a Euclidean vector on the horizontal space at W."""
        # WᵀW is symmetric, so its eigenvectors solve the Lyapunov equation. The general solver
        # that pymanopt calls took most of a fit's time.
        values, vectors = np.linalg.eigh(point.T @ point)
        skew = vectors.T @ (point.T @ vector - vector.T @ point) @ vectors
        return vector - point @ (vectors @ (skew / (values[:, None] + values)) @ vectors.T)


def conjugate_gradient(
    cost: Callable[[Floats], float],
    gradient: Callable[[Floats], Floats],
    start: Floats,
    steps: int,
    step_size: float,
) -> tuple[Floats, tuple[float, ...]]:
    """Minimise a cost for at most `steps` steps, and return W and the cost at each iterate.

    The first cost is that of `start`. `step_size` is the length of the first step.
    """
    manifold = PSDFixedRank(*start.shape)
    on_manifold = pymanopt.function.numpy(manifold)
    problem = pymanopt.Problem(
        manifold,
        on_manifold(lambda point: cost(point)),
        euclidean_gradient=on_manifold(lambda point: gradient(point)),
    )
    optimiser = pymanopt.optimizers.ConjugateGradient(
        line_searcher=pymanopt.optimizers.line_search.AdaptiveLineSearcher(
            initial_step_size=step_size
        ),
        max_iterations=steps + 1,  # pymanopt counts the starting point
        max_time=math.inf,  # a time limit would make the result depend on the machine's load
        min_gradient_norm=1e-14,
        verbosity=0,
        log_verbosity=1,
    )
    with np.errstate(all="ignore"):  # callers check the result
        result = optimiser.run(problem, initial_point=start)
    return result.point, tuple(map(float, result.log["iterations"]["cost"]))
