from itertools import permutations

import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from pml_face.errors import DataError
from pml_face.geometry import emd, point_cloud_emd, signature, sinkhorn_distance, sinkhorn_knopp

HALVES = [0.5, 0.5]


@pytest.fixture(params=range(5))
def problem(request):
    random = np.random.default_rng(request.param)
    return random.uniform(0, 2, (5, 7)), random.dirichlet([2] * 5), random.dirichlet([2] * 7)


def test_worked_example():
    scaled = sinkhorn_knopp([[1, 2, 3], [4, 5, 6], [7, 8, 9]], [2, 1, 3], [1, 3, 2], rounds=10)
    wanted = [
        [0.22358876, 0.99087123, 0.78554002],
        [0.18094781, 0.50118793, 0.31786425],
        [0.59546343, 1.50794084, 0.89659573],
    ]
    assert_allclose(scaled.matrix, wanted, rtol=0, atol=1e-8)


def test_sinkhorn_agrees_with_pot(problem):
    costs, sources, sinks = problem
    found = sinkhorn_distance(*problem, sharpness=10)
    assert found.converged
    assert_allclose(found.plan, ot.sinkhorn(sources, sinks, costs, 0.1, stopThr=1e-12), atol=1e-8)


def test_sinkhorn_falls_to_emd_without_overflow(problem):
    exact = emd(*problem).distance
    with np.errstate(over="raise", invalid="raise"):
        gaps = [
            sinkhorn_distance(*problem, s, tolerance=1e-6).distance - exact for s in (1, 10, 1000)
        ]
    assert gaps[0] > gaps[1] > abs(gaps[2])
    assert abs(gaps[2]) < 1e-3


def test_a_batch_equals_its_members(problem):
    costs, sources, sinks = problem
    together = sinkhorn_distance([costs, costs**2], sources, sinks, 5).distance
    assert_allclose(
        together, [sinkhorn_distance(c, sources, sinks, 5).distance for c in (costs, costs**2)]
    )


def test_a_zero_weight_is_a_point_left_out(problem):
    costs, sources, sinks = problem
    padded = np.pad(costs, [(0, 1), (0, 1)]), np.append(sources, 0), np.append(sinks, 0)
    assert emd(*padded).distance == pytest.approx(emd(*problem).distance)
    assert sinkhorn_distance(*padded, 5).distance == pytest.approx(
        sinkhorn_distance(*problem, 5).distance
    )


def test_sums_that_cannot_be_met_are_reported():
    assert not sinkhorn_knopp(np.eye(2), [1, 2], [2, 1]).converged


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones((2, 2)), HALVES, [1, 1]), "unequal totals"),
        ((np.ones((2, 2)), [0, 0], [0, 0]), "all zero"),
        (([[0, 0], [1, 1]], HALVES, HALVES), "of zeros"),
        ((-np.ones((2, 2)), HALVES, HALVES), "not negative"),
        ((np.ones((2, 3)), HALVES, HALVES), "do not fit"),
    ],
)
def test_scaling_refuses_by_name(arguments, cause):
    with pytest.raises(DataError, match=cause):
        sinkhorn_knopp(*arguments)


@pytest.mark.parametrize("scale", [0.4, 1, 2.5])
def test_emd_solves_its_linear_programme(problem, scale):
    costs, sources, sinks = problem
    moved = min(1, scale)
    best = linprog(
        costs.ravel(),
        A_ub=np.vstack([np.kron(np.eye(5), np.ones(7)), np.kron(np.ones(5), np.eye(7))]),
        b_ub=np.append(sources, scale * sinks),
        A_eq=np.ones((1, 35)),
        b_eq=[moved],
    )
    assert emd(costs, sources, scale * sinks).distance == pytest.approx(best.fun / moved)


def test_point_cloud_emd_finds_the_best_bijection():
    a, b = np.random.default_rng(0).normal(size=(2, 5, 3))
    costs = {p: np.linalg.norm(a - b[list(p)], axis=1).mean() for p in permutations(range(5))}
    found = point_cloud_emd(a, b)
    assert tuple(found.bijection) == min(costs, key=costs.get)
    assert found.distance == pytest.approx(min(costs.values()))


def test_signature_weighs_each_look_by_its_frames():
    found = signature(np.array([[0.0, 0]] * 3 + [[5.0, 5]]), size=4)
    assert found.centres.tolist() == [[0, 0], [5, 5]]
    assert found.weights.tolist() == [0.75, 0.25]


def test_emd_is_exact_on_thousands_of_points():
    a, b = np.random.default_rng(0).random((2, 4000, 8))
    ones = np.ones(len(a))
    assert emd(cdist(a, b), ones, ones).distance == pytest.approx(point_cloud_emd(a, b).distance)


def test_emd_says_when_it_is_not_exact(monkeypatch):
    def cut_short(*problem, solve=ot.emd, **options):
        return solve(*problem, **options | {"numItermax": 3})

    monkeypatch.setattr(ot, "emd", cut_short)
    with (
        pytest.raises(DataError, match="no exact flow"),
        pytest.warns(UserWarning, match="numItermax"),
    ):
        emd(np.random.default_rng(0).random((30, 30)), np.ones(30), np.ones(30))
