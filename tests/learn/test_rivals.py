import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import logm, subspace_angles
from scipy.optimize import minimize

from pml_face.geometry import canonical_correlations
from pml_face.geometry.hull_distances import affine_hull_distances, convex_hull_distances
from pml_face.learn import AHISD, CDL, CHISD, DCC, MSM, NearestMean
from pml_face.metric.covariances import log_covariances
from tests.support.features import flat, random_bases, synthetic


def point_sets(seed, sizes=(1, 3, 4)):
    random = np.random.default_rng(seed)
    return [random.normal(size=(size, 9)) + random.normal(size=9) for size in sizes]


def test_canonical_correlations_are_the_cosines_of_scipys_angles():
    random = np.random.default_rng(0)
    a, b = random_bases(random, 3, 9, 4), random_bases(random, 2, 9, 2)
    wanted = [[np.cos(subspace_angles(x, y))[::-1] for y in b] for x in a]
    assert_allclose(canonical_correlations(a, b), wanted, atol=1e-10)


def test_one_shared_frame_makes_two_clips_the_same_by_the_first_angle_alone():
    clips, names = flat(synthetic(frames=3), slice(1))
    probe = np.vstack([clips[0][:1], np.random.default_rng(1).normal(size=(2, 40))])
    first, all_three = (MSM(3, n).fit(clips, names).distances([probe])[0, 0] for n in (1, 3))
    assert first == pytest.approx(0, abs=1e-5)
    assert all_three > 0.3


def test_dcc_learns_to_ignore_what_all_people_vary_in():
    people = synthetic(people=20, clips=6, nuisance=2)
    gallery, probes = flat(people, slice(3)), flat(people, slice(3, 6))
    learned, plain = (DCC(3, 30, 0.3, rounds=n, pooled=False).fit(*gallery) for n in (3, 0))
    assert learned.score(*probes) > plain.score(*probes) + 0.3


def test_the_affine_distance_is_the_least_squares_residual():
    def reference(x, y):
        directions = np.vstack([x - x[0], y - y[0]]).T
        steps = np.linalg.lstsq(directions, y[0] - x[0])[0]
        return np.linalg.norm(directions @ steps - (y[0] - x[0]))

    a, b = point_sets(0), point_sets(1)
    wanted = [[reference(x, y) for y in b] for x in a]
    assert_allclose(affine_hull_distances(a, b, rank=4), wanted, atol=1e-6)


def test_the_convex_distance_is_the_quadratic_programs_optimum():
    def reference(x, y):
        points, sides = np.vstack([x, -y]), np.repeat(np.eye(2), [len(x), len(y)], axis=1)
        found = minimize(
            lambda shares: np.sum((shares @ points) ** 2),
            (sides / sides.sum(axis=1, keepdims=True)).sum(axis=0),
            bounds=[(0, 1)] * len(points),
            constraints={"type": "eq", "fun": lambda shares: sides @ shares - 1},
            tol=1e-10,
        )
        return np.sqrt(found.fun)

    a, b = point_sets(0), point_sets(1)
    wanted = [[reference(x, y) for y in b] for x in a]
    assert_allclose(convex_hull_distances(a, b), wanted, atol=1e-5)


def test_a_point_beyond_a_segment_is_in_its_affine_hull_but_not_its_convex_one():
    segment, point = [np.array([[0.0, 0, 1], [1, 0, 1]])], [np.array([[3.0, 0, 1]])]
    assert affine_hull_distances(point, segment, rank=1).item() == pytest.approx(0, abs=1e-3)
    assert convex_hull_distances(point, segment).item() == pytest.approx(2)


@pytest.mark.parametrize("method", [AHISD, CHISD])
def test_a_gallery_clips_own_frame_lies_in_its_hull(method):
    clips, names = flat(synthetic(), slice(1))
    distances = method().fit(clips, names).distances([clips[2][:1]])[0]
    assert distances[2] < 1e-3 < 0.1 < np.delete(distances, 2).min()


def test_log_covariances_lie_at_the_log_euclidean_distance():
    clips = point_sets(0, sizes=(5, 30))
    covariances = [np.cov(frames.T, bias=True) for frames in clips]
    first, second = (logm(each + 1e-3 * np.trace(each) * np.eye(9)) for each in covariances)
    gap = np.subtract(*log_covariances(clips, with_mean=False))
    assert np.linalg.norm(gap) == pytest.approx(np.linalg.norm(first - second))


def test_cdl_tells_people_apart_who_differ_only_in_how_they_vary():
    random = np.random.default_rng(0)
    spreads = np.exp(random.normal(size=(6, 12)))
    people = {f"p{n}": list(random.normal(size=(6, 40, 12)) * own) for n, own in enumerate(spreads)}
    gallery, probes = flat(people, slice(3)), flat(people, slice(3, 6))
    assert CDL().fit(*gallery).score(*probes) == 1 > 2 * NearestMean().fit(*gallery).score(*probes)


def test_a_rival_chooses_its_settings_on_the_training_clips_and_keeps_those_that_are_given():
    data = flat(synthetic(people=12, nuisance=0.5))
    assert MSM().fit(*data).chosen_.keys() == {"rank", "angles", "pooled"}
    assert MSM(4, 2, pooled=True).fit(*data).chosen_ == {"rank": 4, "angles": 2, "pooled": True}
