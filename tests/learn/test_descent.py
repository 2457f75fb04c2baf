import subprocess
import sys

import numpy as np
import pymanopt
import pytest
from numpy.testing import assert_allclose

from pml_face.learn import PaperPML
from pml_face.metric.conjugate_gradient import PSDFixedRank
from pml_face.metric.distance_cost import PairCost, minimise_distance_cost
from pml_face.metric.paper_cost import cost, gradient
from tests.support.features import flat, random_bases, synthetic


@pytest.mark.parametrize("seed", range(3))
def test_gradient_matches_finite_differences(seed):
    random = np.random.default_rng(seed)
    (w, direction), half = random.normal(size=(2, 8, 3)), random.normal(size=(8, 8))
    scatter = half + half.T
    slope = (cost(w + 1e-6 * direction, scatter) - cost(w - 1e-6 * direction, scatter)) / 2e-6
    assert np.sum(gradient(w, scatter) * direction) == pytest.approx(slope, rel=1e-6)
    assert cost(w, scatter) == pytest.approx(np.trace(w @ w.T @ scatter @ w @ w.T))


def pairs_of(random):
    bases, people = random_bases(random, 12, 8, 2), np.arange(12) // 3
    is_same = people[:, None] == people
    return bases, is_same & ~np.eye(12, dtype=bool), ~is_same


@pytest.mark.parametrize("seed", range(3))
def test_the_true_distances_gradient_matches_finite_differences(seed):
    random = np.random.default_rng(seed)
    w, direction = random.normal(size=(2, 8, 6))
    loss = PairCost.of(*pairs_of(random), w)
    slope = (loss(w + 1e-6 * direction) - loss(w - 1e-6 * direction)) / 2e-6
    assert np.sum(loss.gradient(w) * direction) == pytest.approx(slope, rel=1e-4)


def test_the_true_distances_descent_lowers_its_cost_and_needs_both_kinds_of_pair():
    bases, is_same, is_different = pairs_of(np.random.default_rng(0))
    (path,) = minimise_distance_cost(bases, is_same, is_different, np.eye(8), steps=4).costs
    assert len(path) == 5
    assert (np.diff(path) < 0).all()
    assert (
        minimise_distance_cost(bases, is_same, is_different & False, np.eye(8), steps=4).costs == ()
    )


def test_fast_projection_equals_pymanopts():
    point, vector = np.random.default_rng(0).normal(size=(2, 9, 4))
    theirs = pymanopt.manifolds.PSDFixedRank(9, 4).projection(point, vector)
    assert_allclose(PSDFixedRank(9, 4).projection(point, vector), theirs, atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_every_conjugate_gradient_step_lowers_the_cost(seed):
    costs = PaperPML(rank=3, dim=20).fit(*flat(synthetic(seed=seed))).costs_
    assert [len(path) for path in costs] == [4, 4, 4]
    assert (np.diff(costs) < 0).all()


@pytest.mark.parametrize("alpha", [0, 1e-9, 0.2, 1, 50, 1e12, 1e300])
def test_no_alpha_gives_nan(alpha):
    clips, people = flat(synthetic())
    model = PaperPML(rank=3, dim=20, alpha=alpha, rounds=5, steps=10).fit(clips, people)
    assert np.isfinite(model.distances(clips)).all()
    assert np.linalg.matrix_rank(model.components_) == 20


def test_fitting_w_needs_no_scikit_learn():
    program = """
import sys
import numpy as np
from pml_face.metric.fit_w import DescentSettings, fit_pml
from pml_face.metric.training_data import Labelled

data = Labelled.of(list(np.random.default_rng(0).normal(size=(36, 4, 12))), np.arange(36) // 4)
fit = fit_pml(data, DescentSettings(0.2, 1, 2), rank=2, dim=8, pooled=None, cost="paper", seed=0)
assert fit.costs
assert not sys.modules.keys() & {"sklearn", "torch", "cv2"}
"""
    subprocess.run([sys.executable, "-c", program], check=True)
