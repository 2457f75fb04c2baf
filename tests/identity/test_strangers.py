import numpy as np
import pytest
from scipy import stats

from pml_face import Recognizer
from pml_face.identity.strangers import StrangerRule, t_quantile
from tests.support.videos import ANN, frames_of

RULE = StrangerRule(1.0, 0.1, 0.9, 0.12, "")


def limits(distances, quality=1.0, rate=0.01):
    count = len(distances)
    return RULE.limits(distances, [], np.full(count, quality), rate)


def false_alarms(people, mean, spread, rate):
    distances = 1 - np.tanh(np.random.default_rng(0).normal(1 - mean, spread, (5000, people)))
    return np.mean(distances.min(axis=1) <= limits(distances, rate=rate))


@pytest.mark.parametrize("share", [0.3, 1e-2, 1e-4, 1e-6])
def test_the_quantile_is_students(share):
    assert t_quantile(share, 20) == pytest.approx(stats.t.ppf(share, 20), rel=0.01)


@pytest.mark.parametrize("people", [1, 2, 10, 100, 2000])
def test_the_rate_holds_for_any_number_of_people(people):
    assert false_alarms(people, 1.0, 0.1, rate=0.05) <= 0.05
    assert false_alarms(people, 1.0, 0.1, rate=0.5) > 0.02


def test_a_large_gallery_corrects_a_wrong_prior():
    assert false_alarms(1, 0.7, 0.15, rate=0.01) > 0.4
    assert false_alarms(500, 0.7, 0.15, rate=0.01) < 0.01


def test_a_probes_own_match_does_not_move_its_limit():
    near, far = limits(np.array([[0.1, 0.9, 1.1], [0.6, 0.9, 1.1]]))
    assert near == pytest.approx(far)


def test_a_poor_probe_has_to_be_nearer():
    distances = np.array([[0.5, 1.0, 1.0]])
    assert limits(distances, quality=0.1) < limits(distances) - 0.02


def test_the_limit_is_the_one_that_the_docs_work_out():
    assert limits(np.array([[0.55, 0.9, 1.0, 1.1]])).item() == pytest.approx(0.686, abs=0.001)


def test_a_stranger_has_to_be_nearer_to_many_photos_than_to_one(edgeface):
    photos = [frames_of(ANN, 0.1, (number,))[0] for number in range(8)]
    one, many = (Recognizer.train({ANN: [photos[:n]]}, views=0, **edgeface) for n in (1, 8))
    assert many.info().threshold < one.info().threshold - 0.01
