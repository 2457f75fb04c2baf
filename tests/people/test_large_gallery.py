import numpy as np
import pytest

from pml_face import PmlFaceError, Recognizer
from pml_face.metric.neighbour_codes import codes_of, nearest_codes, shortlist
from pml_face.people import stored_gallery
from tests.support.features import first, synthetic


@pytest.fixture(scope="module")
def people():
    return synthetic(people=700, clips=4, frames=3, nuisance=0.3)


@pytest.fixture(scope="module")
def whole(people):
    return Recognizer.train(first(people, 3), method="mean")


@pytest.fixture
def saved(whole, tmp_path):
    whole.save(tmp_path / "large.pml")
    return tmp_path / "large.pml"


def test_a_large_gallery_answers_exactly_from_a_part_of_its_clips(
    people, whole, saved, monkeypatch
):
    probes, read, real = [own[3] for own in people.values()][:20], [], stored_gallery.Member
    monkeypatch.setattr(stored_gallery, "Member", lambda *a: read.append(a) or real(*a))
    loaded = Recognizer.load(saved)
    assert loaded.classify(probes[0]).person == "p00"
    assert 0 < len(read) < 2100 / 4
    exact = whole.identifier.index.distances(probes)
    for answer, distances in zip(loaded.classify_many(probes, top=3), exact, strict=True):
        found = [each.distance for each in answer.candidates]
        np.testing.assert_allclose(found, np.sort(distances)[:3], atol=1e-4)


def test_a_large_gallery_can_be_changed_in_place(saved):
    (newcomer,) = synthetic(people=1, frames=3, nuisance=0.3, seed=5).values()
    with Recognizer.editing(saved) as recognizer:
        recognizer.enroll("New", newcomer[:3])
    assert Recognizer.load(saved).classify(newcomer[3]).person == "New"


def test_damage_to_frames_that_stay_on_disk_is_noticed(people, saved):
    content = saved.read_bytes()
    saved.write_bytes(content.replace(people["p05"][0].tobytes()[:8], bytes(8)))
    with pytest.raises(PmlFaceError, match="damaged"):
        Recognizer.load(saved).classify(people["p05"][3])


@pytest.mark.parametrize("dim", [40, 512, 3000])
def test_the_shortlist_holds_the_nearest_by_cosine(dim):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(3000, dim))
    vectors[:10] += (query := random.normal(size=dim)) * 2
    codes = codes_of(vectors)
    assert set(shortlist(codes, query, 10)) == set(range(10))
    assert set(nearest_codes(codes, codes_of(query[None]), 10)[0]) == set(range(10))


def test_codes_are_those_that_saved_files_hold():
    assert (
        codes_of(np.sin(np.arange(512.0) ** 2)[None])[0, ::16].tobytes().hex() == "54a79913c6b77884"
    )
