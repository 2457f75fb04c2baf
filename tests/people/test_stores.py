"""The contract of `PeopleStore`, which a model file and an archive both keep."""

import pytest

from pml_face import Archive, Recognizer, open_people
from pml_face.errors import NotFoundError, UsageError
from pml_face.media import Clip
from pml_face.redaction import redact
from pml_face.timeline import scan
from tests.support.archives import group_of, track_in
from tests.support.videos import ANN, BOB, CAT


@pytest.fixture(params=["people.pml", "people.pmla"])
def path(request, demo, tmp_path):
    """A file of either kind, in which ANN and BOB are enrolled."""
    clips = {name: sorted((demo.people / name).glob("clip[12].mp4")) for name in (ANN, BOB)}
    if (path := tmp_path / request.param).suffix == ".pml":
        Recognizer.train(clips, embedder="hog", jobs=1).save(path)
    else:
        Archive.create(path, embedder="hog", jobs=1).enroll_all(clips)
    return path


@pytest.fixture
def store(path):
    return open_people(path, jobs=1)


@pytest.fixture
def clip(demo):
    return lambda person, number=3: demo.people / person / f"clip{number}.mp4"


def nearest(store, clip):
    return store.classify(clip, closed_set=True).person


def test_a_store_lists_describes_and_names_its_people(store, clip):
    assert sorted(store.people) == sorted(store.info().people) == sorted([ANN, BOB])
    assert [nearest(store, clip(person)) for person in (ANN, BOB)] == [ANN, BOB]
    assert store.known(f" {ANN} ") == ANN
    with pytest.raises(NotFoundError, match="nobody"):
        store.known("nobody")


def test_verifying_puts_one_person_nearer_than_two(store, clip):
    same, other = (store.verify(clip(CAT, 1), clip(person)) for person in (CAT, BOB))
    assert same.distance < other.distance


def test_an_enrolment_is_saved_at_once(store, path, clip):
    store.enroll("Cat", [clip(CAT, 1), clip(CAT, 2)])
    assert [nearest(each, clip(CAT)) for each in (store, open_people(path))] == ["Cat", "Cat"]


def test_a_rename_is_saved_and_leaves_the_rule_as_it_was(store, path, clip):
    before = store.classify(clip(ANN))
    store.rename(ANN, "Ada")
    for each in (store, open_people(path)):
        after = each.classify(clip(ANN))
        assert sorted(each.people) == sorted(["Ada", BOB])
        assert after.candidates[0].person == "Ada"
        assert after.threshold == pytest.approx(before.threshold)


def test_renaming_onto_a_name_merges_two_people(store, clip):
    assert store.rename(ANN, BOB).summary.startswith(f"Merged {ANN} into {BOB}")
    assert store.info().people == {BOB: 4}


def test_a_forgotten_person_is_gone_from_the_file(store, path, clip):
    store.forget(ANN, tracks=store.keeps_tracks)
    assert store.people == open_people(path).people == [BOB]
    assert nearest(store, clip(ANN)) == BOB


def test_one_clip_can_be_forgotten(store, path, clip):
    store.forget(ANN, str(clip(ANN, 1)))
    assert open_people(path).info().people == {ANN: 1, BOB: 2}


def test_a_change_to_nobody_changes_nothing(store, path):
    with pytest.raises(NotFoundError):
        store.rename("nobody", "Ada")
    with pytest.raises(NotFoundError):
        store.forget("nobody", tracks=store.keeps_tracks)
    assert open_people(path).info().people == {ANN: 2, BOB: 2}


def test_a_refit_is_saved(store, path):
    store.refit(false_alarm=0.2)
    assert open_people(path).info().false_alarm == 0.2


def test_a_store_follows_what_others_do_to_its_file(store, path):
    assert ANN in store.current_identifier().gallery.names
    open_people(path).rename(ANN, "Ada")
    assert "Ada" in store.people
    assert ANN not in store.current_identifier().gallery.names


def test_only_a_store_that_keeps_tracks_says_whether_a_name_is_confirmed(store, clip):
    (seen,) = scan(store, clip(ANN), closed_set=True)
    assert (seen.person, seen.confirmed) == (ANN, False if store.keeps_tracks else None)


def test_an_archives_people_must_be_told_what_to_forget(archive):
    archive.label("Ann", group_of(archive, ANN))
    with pytest.raises(UsageError, match="tracks"):
        archive.recognizer().forget("Ann")
    assert archive.names() == ["Ann"]


@pytest.fixture
def labelled(archive):
    """Ann is confirmed in one of her clips, and rejected in the other."""
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Ann", track_in(archive, f"{ANN}-2").track, is_them=False)
    archive.ignore(track_in(archive, f"{BOB}-1").track)
    archive.erase(track_in(archive, f"{CAT}-1").track)
    # So loose a threshold would name every face, but for the labels.
    return open_people(archive.path, min_face=30, threshold=9, jobs=1)


def test_labels_hold_when_faces_of_another_size_are_searched_for(labelled, footage):
    def seen_in(name):
        return [(each.person, each.confirmed) for each in scan(labelled, footage / f"{name}.mp4")]

    assert labelled.stored_video(Clip(footage / f"{ANN}-1.mp4")) is None
    assert seen_in(f"{ANN}-1") == [("Ann", True)]
    assert seen_in(f"{ANN}-2") == [(None, False)]
    assert seen_in(f"{BOB}-2") == [("Ann", False)]
    assert seen_in(f"{BOB}-1") == seen_in(f"{CAT}-1") == []


def test_a_rejected_face_is_covered_when_faces_of_another_size_are_searched_for(
    labelled, footage, edgeface, tmp_path
):
    sources = [footage / f"{ANN}-{number}.mp4" for number in (1, 2)]
    weights = edgeface["weights"]["yunet"]
    copies = redact(
        sources, tmp_path / "out", people=labelled, keep="Ann", detector_weights=weights
    )
    assert [{face.person for face in each.visible} for each in copies] == [{"Ann"}, set()]
