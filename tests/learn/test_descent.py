import subprocess
import sys

import numpy as np
import pymanopt
import pytest
from numpy.testing import assert_allclose
from plain_descent import plain_descent

from pml_face.learn import PML, AutoPML, PaperPML
from pml_face.metric.conjugate_gradient import PSDFixedRank
from pml_face.metric.distance_cost import ContrastiveCost, minimise_distance_cost
from pml_face.metric.paper_cost import DescentSettings, cost, gradient, minimise_paper_cost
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
    loss = ContrastiveCost(*pairs_of(random), w, DescentSettings(penalty=1e-3))
    slope = (loss(w + 1e-6 * direction) - loss(w - 1e-6 * direction)) / 2e-6
    assert np.sum(loss.gradient(w) * direction) == pytest.approx(slope, rel=1e-4)


def test_the_true_distances_descent_lowers_its_cost_and_needs_both_kinds_of_pair():
    bases, is_same, is_different = pairs_of(np.random.default_rng(0))
    clips, settings = list(bases.swapaxes(1, 2)), DescentSettings(rounds=2, cg_steps=4)
    costs = minimise_distance_cost(clips, 2, is_same, is_different, settings).costs
    assert [len(path) for path in costs] == [5, 5]
    assert (np.diff(costs) < 0).all()
    assert minimise_distance_cost(clips, 2, is_same, is_different & False, settings).costs == ()


def test_the_penalty_holds_w_near_its_start_however_long_the_descent():
    bases, *pairs = pairs_of(np.random.default_rng(0))

    def departure(penalty):
        settings = DescentSettings(rounds=5, cg_steps=20, penalty=penalty)
        w = minimise_distance_cost(list(bases.swapaxes(1, 2)), 2, *pairs, settings).w
        return np.linalg.norm(w @ w.T - np.eye(8))

    assert 0 < 10 * departure(10) < departure(0.1) < departure(0.001)


@pytest.mark.parametrize("method", [PML, AutoPML])
@pytest.mark.parametrize(
    "change",
    [
        {"alpha": 2},
        {"rounds": 1},
        {"steps": 1},
        {"penalty": 1},
        {"cost": "paper"},
        {"cost": "none"},
    ],
    ids=str,
)
def test_each_setting_of_the_descent_moves_w(method, change):
    data = flat(synthetic(nuisance=2))
    usual, changed = (method(**each).fit(*data) for each in ({}, change))
    assert len(usual.costs_) == 3
    assert np.abs(usual.components_ - changed.components_).max() > 1e-3


def test_an_estimator_says_when_another_setting_makes_one_idle(caplog):
    PML(cost="paper", alpha=0.5).fit(*flat(synthetic()))
    assert not caplog.text
    PML(cost="none", alpha=0.5).fit(*flat(synthetic()))
    assert "no use of alpha" in caplog.text


def test_the_papers_descent_equals_a_plain_loop_over_pairs():
    bases, people = random_bases(np.random.default_rng(0), 12, 8, 2), np.arange(12) // 3
    problem = bases, people, np.eye(8, 8), DescentSettings(cost="paper")
    plain = plain_descent(*problem, step_size=(8 / 200) ** 0.5)
    assert np.abs(plain - np.eye(8)).max() > 0.1
    assert_allclose(minimise_paper_cost(*problem).w, plain, atol=1e-8)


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
@pytest.mark.parametrize("method", [PaperPML, PML])
def test_no_alpha_gives_nan(method, alpha):
    clips, people = flat(synthetic())
    model = method(rank=3, dim=20, alpha=alpha, rounds=5, steps=10).fit(clips, people)
    assert np.isfinite(model.distances(clips)).all()
    assert np.linalg.matrix_rank(model.components_) == 20


def test_fitting_w_needs_no_scikit_learn():
    program = """
import sys
import numpy as np
from pml_face.metric.fit_w import DescentSettings, fit_pml
from pml_face.metric.training_data import Labelled

data = Labelled.of(list(np.random.default_rng(0).normal(size=(36, 4, 12))), np.arange(36) // 4)
fit = fit_pml(data, DescentSettings(), rank=2, dim=8, shrinkage=None, pooled=None, seed=0)
assert fit.costs
assert not sys.modules.keys() & {"sklearn", "torch", "cv2"}
"""
    subprocess.run([sys.executable, "-c", program], check=True)
