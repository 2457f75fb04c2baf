import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pml_face import Recognizer
from pml_face.errors import DataError, NoFaceError, UnreadableClipError
from pml_face.identity.balanced import balanced_labels
from pml_face.identity.threshold import Level
from pml_face.people import fit
from tests.support.features import first, flat, synthetic
from tests.support.models import unmarked
from tests.support.videos import ANN, BOB, STRANGER, blank, frames_of


def names(answers):
    return np.array([answer.person for answer in answers])


@pytest.mark.parametrize("rate", [0.02, 0.2])
def test_the_threshold_keeps_its_false_alarm_rate_on_average(rate):
    alarms = {1: [], 6: []}
    for seed in range(4):
        people = list(synthetic(people=560, clips=3, dim=60, seed=seed).items())
        recognizer = Recognizer.train(dict(people[:60]), false_alarm=rate)
        for frames, named in alarms.items():
            answers = recognizer.classify_many(clips[0][:frames] for _, clips in people[60:])
            named += [answer.person is not None for answer in answers]
    assert recognizer.info().false_alarm_measured
    assert all(rate / 4 < np.mean(named) < 2 * rate for named in alarms.values())


def test_a_small_gallery_is_fitted_on_one_thread_and_the_others_are_given_back(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    during = []
    monkeypatch.setattr(fit.label_audit, "duplicates", lambda _: during.append(threads()) or {})
    with threadpool_limits(2):
        Recognizer.train(synthetic(people=4, clips=3, dim=60, seed=0))
        assert during == [{1}]
        assert 2 in threads()


def test_an_exponential_tail_is_extrapolated_rightly():
    impostors = 1 - np.random.default_rng(0).exponential(0.05, 200_000)
    level = Level.from_strangers(1, impostors, entries=1000, rate=0.01)
    assert level.at(1000) == pytest.approx(1 + 0.05 * np.log(1e-5), abs=0.03)
    assert level.at(100) == pytest.approx(1 + 0.05 * np.log(1e-4), abs=0.03)


@pytest.mark.parametrize("method", ["auto", "mean", "emd", "sinkhorn"])
@pytest.mark.parametrize("clips", [1, 3])
def test_a_small_gallery_knows_its_own_and_no_stranger(method, clips):
    people = list(synthetic(people=24, dim=200, nuisance=0.2).items())
    known, strangers = dict(people[:4]), dict(people[4:])
    recognizer = Recognizer.train(first(known, clips), method=method)
    probes, truth = flat(known, slice(3, 4))
    assert (names(recognizer.classify_many(probes)) == truth).all()
    assert not any(names(recognizer.classify_many(flat(strangers)[0])))
    assert all(names(recognizer.classify_many(flat(strangers)[0], closed_set=True)))
    assert "not measured" in recognizer.info().threshold_basis


def test_a_gallery_of_photos_names_long_clips():
    people = synthetic(dim=200, nuisance=0.1)
    recognizer = Recognizer.train({name: [clips[0][:1]] for name, clips in people.items()})
    probes, truth = flat(people, slice(1, 4))
    assert (names(recognizer.classify_many(probes)) == truth).all()


def test_enrolling_adds_a_person_without_refitting_and_tightens_the_threshold(recognizer):
    before, probe = recognizer.info(), frames_of(STRANGER, 1, (1,))
    matcher = recognizer.model.fit.matcher
    assert recognizer.classify(probe).status == "unknown"
    clips = [frames_of(STRANGER, 1, photos) for photos in [(0, 2, 3), (4, 5, 6, 7)]]
    assert [recognizer.enroll("New", clips) for _ in range(2)] == [2, 0]
    assert recognizer.classify(probe).person == "New"
    assert recognizer.model.fit.matcher is matcher
    assert recognizer.info().threshold < before.threshold


def test_enrolling_is_all_or_nothing(recognizer):
    with pytest.raises(NoFaceError):
        recognizer.enroll("New", [frames_of(STRANGER), blank(1)])
    assert "New" not in recognizer.people


def test_renaming_onto_a_name_merges(recognizer, demo):
    recognizer.rename(ANN, BOB)
    assert recognizer.info().people[BOB] == 6
    assert recognizer.classify(demo.probe, closed_set=True).person == BOB
    with pytest.raises(DataError, match="unknown person"):
        recognizer.rename(ANN, "anyone")


@pytest.mark.parametrize("method", ["auto", "gda"])
def test_forgetting_leaves_the_file_that_never_knowing_would(tmp_path, method):
    people = synthetic()
    recognizer = Recognizer.train(people, method=method)
    recognizer.forget("p02")
    recognizer.save(tmp_path / "forgot")
    del people["p02"]
    Recognizer.train(people, method=method).save(tmp_path / "never")
    assert unmarked(tmp_path / "forgot") == (tmp_path / "never").read_bytes()


def test_forgetting_drops_their_cached_features_alone(empty_cache, recognizer, demo):
    recognizer.classify_many([demo.people / person / "clip1.mp4" for person in (ANN, BOB)])
    recognizer.forget(ANN)
    assert len(list(empty_cache.glob("*/*.zip"))) == 1


def test_refitting_needs_no_clips_and_equals_training(tmp_path):
    people = synthetic()
    Recognizer.train(dict(list(people.items())[:-1]), method="mean").save(tmp_path / "grown")
    with Recognizer.editing(tmp_path / "grown") as recognizer:
        recognizer.enroll("p05", people["p05"])
        recognizer.refit(method="pml")
    Recognizer.train(people, method="pml").save(tmp_path / "whole")
    assert unmarked(tmp_path / "grown") == (tmp_path / "whole").read_bytes()


def test_verifying_is_symmetric_and_never_matches_no_face(recognizer, demo):
    own, other = (demo.people / person / "clip1.mp4" for person in (ANN, BOB))
    assert recognizer.verify(demo.probe, own).same
    assert not recognizer.verify(demo.probe, other).same
    assert recognizer.verify(demo.probe, own) == recognizer.verify(own, demo.probe)
    with pytest.raises(NoFaceError):
        recognizer.verify(blank(1), blank(1))


def test_training_points_out_wrong_labels_and_copies_and_nothing_else():
    people = synthetic(people=9, clips=6, dim=100, nuisance=0.2)
    stranger = people.pop("p08")[0]
    assert Recognizer.train(people).suspects == []
    people["p00"].append(people["p01"].pop())
    people["p02"].append(people["p03"][0])
    people["p04"].append(stranger)
    assert [(s.person, s.kind, s.other_person) for s in Recognizer.train(people).suspects] == [
        ("p00", "mislabelled", "p01"),
        ("p02", "duplicate", "p03"),
        ("p03", "duplicate", "p02"),
        ("p04", "mislabelled", None),
    ]


def test_clips_of_the_wrong_kind_are_refused(demo):
    recognizer = Recognizer.train(synthetic())
    with pytest.raises(UnreadableClipError, match="7 features a frame, not 40"):
        recognizer.classify(np.ones((2, 7)))
    with pytest.raises(DataError, match="ready features"):
        recognizer.classify(demo.probe)


def test_balanced_labels_give_way_to_the_stronger_claim():
    distances = np.array([[0.1, 0.9, 0.9], [0.3, 0.35, 0.9], [0.2, 0.8, 0.7]])
    assert balanced_labels(distances, np.array([1, 1, 1])).tolist() == [0, 1, 2]
    assert balanced_labels(distances, np.array([2, 0, 1])).tolist() == [0, 0, 2]
    assert balanced_labels(distances[:2], np.array([1, 1, 1])).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("counts", "cause"),
    [(None, "shared equally"), ({"p00": 5}, "add up to 5"), ({"who": 4}, "unknown person")],
)
def test_counts_that_cannot_be_met_are_refused(counts, cause):
    people = synthetic()
    with pytest.raises(DataError, match=cause):
        Recognizer.train(people).classify_many(people["p00"], balanced=True, counts=counts)


def test_slips_in_a_half_renamed_sheet_are_pointed_out(caplog):
    slips = ["Ada", "ada", "Unknown", "cluster-03"]
    Recognizer.train(dict(zip(slips, synthetic(people=4).values(), strict=True)), method="mean")
    assert all(name in caplog.text for name in slips)
