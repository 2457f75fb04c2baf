import numpy as np
import pytest
from scipy import stats

from pml_face import Recognizer
from pml_face.arrays import unit_rows
from pml_face.faces.self_calibration import PHOTOS
from pml_face.identity.strangers import StrangerRule, t_quantile
from tests.support.videos import ANN, frames_of

RULE = StrangerRule(1.0, 0.1, 0.9, 0.12, "")


def limits(distances, quality=1.0, rate=0.01):
    count = len(distances)
    return RULE.limits(distances, [], np.full(count, quality), rate)


def faces(random, count, shared):
    """Made-up embeddings of different people, whose cosines are neither normal nor independent.

    They come in eight families of look-alikes, and each has more or less of one `shared` direction.
    """
    families = 0.35 * np.eye(128)[random.integers(1, 9, count)]
    common = shared * random.uniform(0.5, 1.5, (count, 1)) * np.eye(128)[0]
    return unit_rows(families + common + random.normal(0, 128**-0.5, (count, 128)))


def false_alarms(people, rate, shared=0.0):
    """The share of 5,000 strangers who get a name, over twenty galleries."""
    random = np.random.default_rng(0)
    distances = np.vstack(
        [1 - faces(random, 250, shared) @ faces(random, people, shared).T for _ in range(20)]
    )
    return np.mean(distances.min(axis=1) <= limits(distances, rate=rate))


@pytest.mark.parametrize("share", [0.3, 1e-2, 1e-4, 1e-6])
def test_the_quantile_is_students(share):
    assert t_quantile(share, 20) == pytest.approx(stats.t.ppf(share, 20), rel=0.01)


@pytest.mark.parametrize("people", [1, 2, 10, 100, 2000])
def test_the_rate_holds_for_any_number_of_people(people):
    assert false_alarms(people, rate=0.05) <= 0.05
    assert false_alarms(people, rate=0.5) > 0.02


def test_the_rate_holds_for_the_shipped_faces(edgeface):
    """EdgeFace's prior was measured on other people than these."""
    people = sorted(each.stem for each in PHOTOS.glob("*.jpg"))
    enrolled, strangers = people[::2], people[1::2]
    gallery = {person: [frames_of(person, 0.1, (0,))] for person in enrolled}
    recognizer = Recognizer.train(gallery, views=0, false_alarm=0.05, **edgeface)

    def named(people, numbers):
        probes = [frames_of(person, 0.1, (number,)) for person in people for number in numbers]
        return np.mean([each.person is not None for each in recognizer.classify_many(probes)])

    assert named(strangers, range(10)) <= 0.05
    assert named(enrolled, range(1, 4)) >= 0.9


def test_a_large_gallery_corrects_a_wrong_prior():
    assert false_alarms(1, rate=0.01, shared=0.75) > 0.4
    assert false_alarms(500, rate=0.01, shared=0.75) < 0.01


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
