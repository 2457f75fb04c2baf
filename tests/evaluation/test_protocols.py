import csv
from dataclasses import replace

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from pml_face import Recognizer
from pml_face.datasets import load_dataset
from pml_face.errors import DataError
from pml_face.evaluation import compare, evaluate, evaluate_pairs
from pml_face.evaluation.results import summarise
from pml_face.evaluation.splits import random_splits
from pml_face.extraction.export import extract
from pml_face.files.table import write_table
from pml_face.learn import PML, AutoPML, NearestMean, ProjectionKernel
from pml_face.settings import Protocol
from tests.support.features import first, synthetic, write_npy
from tests.support.videos import ANN, BOB, STRANGER, blank, frames_of


def test_figures_follow_from_the_exported_scores(tmp_path):
    evaluation = evaluate(write_npy(synthetic(clips=6), tmp_path / "set"), methods="mean", splits=3)
    evaluation.write_scores(tmp_path / "scores.csv")
    probes = {}
    for row in csv.DictReader((tmp_path / "scores.csv").read_text("utf-8").splitlines()):
        probes.setdefault((row["split"], row["probe"]), []).append(
            (float(row["distance"]), row["genuine"])
        )
    ranks = np.array([[own for _, own in sorted(row)].index("1") + 1 for row in probes.values()])
    result = evaluation.methods["mean"]
    assert 0.2 < result.rank1 < 0.9
    assert result.rank1 == pytest.approx(np.mean(ranks == 1))
    assert result.cmc == pytest.approx([np.mean(ranks <= k) for k in range(1, 7)])
    assert sum(each.count for each in result.confusions) == (ranks > 1).sum()
    assert result.rank1_interval[0] < result.rank1 < result.rank1_interval[1]


def test_no_probe_influences_a_fit_or_a_threshold(tmp_path):
    people = write_npy(synthetic(people=8), tmp_path / "set")
    before = evaluate(
        people, methods="auto", splits=1, strangers=0.25, save_splits=tmp_path / "s.csv"
    )
    kept, *changed = before.trials["auto"][0].probes
    for probe in changed:
        np.save(probe.entry.clip.path, probe.clip.features[::2] + 5)
    after = evaluate(people, methods="auto", load_splits=tmp_path / "s.csv")
    old, new = before.trials["auto"][0], after.trials["auto"][0]
    assert new.probes[0].clip.name == kept.clip.name
    np.testing.assert_allclose(new.distances[0], old.distances[0], atol=1e-5)
    assert new.limits[0] == old.limits[0]
    assert not np.allclose(new.distances[1], old.distances[1])


def test_saved_splits_travel_with_the_data_set(tmp_path):
    people = write_npy(synthetic(nuisance=2), tmp_path / "set")
    drawn = evaluate(people, methods="mean", save_splits=tmp_path / "s.csv", seed=4)
    loaded = evaluate(
        people.rename(tmp_path / "moved"), methods="mean", load_splits=tmp_path / "s.csv"
    )
    assert loaded.methods["mean"].rank1_by_split == drawn.methods["mean"].rank1_by_split


def test_a_session_is_never_on_both_sides():
    entries = load_dataset(synthetic(clips=6))
    entries = [replace(entry, session=f"day {i % 3}") for i, entry in enumerate(entries)]
    examples = extract(entries).examples
    for split in random_splits(examples, Protocol(gallery_clips=5), seed=0):
        gallery, probes = (
            {(entries[i].person, entries[i].session) for i in side}
            for side in (split.gallery, split.probes)
        )
        assert not gallery & probes
        assert len(probes) == 6


def test_the_output_says_who_had_no_spare_clips_and_which_probes_are_copies():
    people = synthetic()
    people["p00"], people["p01"] = people["p00"][:2], people["p01"][:1] * 4
    protocol = evaluate(people, methods="mean", splits=1).protocol
    assert protocol["gallery_only"] == ["p00"]
    assert ["gallery only" in protocol["notes"][0], "duplicate" in protocol["notes"][1]] == [
        True
    ] * 2
    with pytest.raises(DataError, match="lower --gallery-clips"):
        evaluate(first(people, 3), methods="mean")


def test_a_model_is_tested_with_no_face_as_wrong_and_strangers_apart(recognizer):
    probes = {
        ANN: [frames_of(ANN), blank(1)],
        BOB: ["missing.mp4"],
        STRANGER: [frames_of(STRANGER)],
    }
    result = evaluate(probes, model=recognizer).methods["model"]
    assert result.rank1 == 0.5
    assert (result.at_threshold.known_named, result.at_threshold.strangers_named) == (0.5, 0)


@pytest.fixture
def pair_list(tmp_path):
    write_npy(synthetic(people=12, nuisance=0.2), tmp_path / "set")
    rows = [
        (f"p{a:02}/0.npy", f"p{b:02}/1.npy", int(a == b), a // 3)
        for a in range(12)
        for b in (a, a // 3 * 3 + (a + 1) % 3)
    ]
    write_table(tmp_path / "pairs.csv", ["first", "second", "same", "fold"], rows)
    return tmp_path / "set", tmp_path / "pairs.csv"


def test_pairs_are_judged_by_fits_that_never_saw_their_people(pair_list, monkeypatch):
    fitted, learn = [], AutoPML.learn
    monkeypatch.setattr(AutoPML, "learn", lambda *a: fitted.append(a[1].n_people) or learn(*a))
    result = evaluate_pairs(*pair_list, methods="auto").methods["auto"]
    assert result.accuracy_by_fold == (1, 1, 1, 1)
    assert fitted == [6] * 4
    assert result.tar_at_far["0.01"] is None


def test_a_restricted_fit_sees_the_other_folds_pairs_and_no_names(pair_list, monkeypatch):
    fitted, learn = [], AutoPML.learn
    monkeypatch.setattr(AutoPML, "learn", lambda *a: fitted.append(a[1]) or learn(*a))
    named = evaluate_pairs(*pair_list, methods="auto", restricted=True)
    assert [np.bincount(data.people).tolist() for data in fitted] == [[2] * 6] * 4
    misnamed = [replace(each, person="anybody") for each in load_dataset(pair_list[0])]
    monkeypatch.chdir(pair_list[0])
    blind = evaluate_pairs(misnamed, pair_list[1], methods="auto", restricted=True)
    np.testing.assert_array_equal(blind.distances["auto"], named.distances["auto"])
    assert named.methods["auto"].auc == 1


def test_a_pair_list_can_be_swept_and_replayed(pair_list, cli, tmp_path):
    flags = ["--pairs", pair_list[1], "--restricted", "--methods", "pm", "--grid", "rank=1,3"]
    outcome = cli("evaluate", pair_list[0], *flags, "--figures", tmp_path / "figures", "--json")
    assert [each["settings"]["rank"] for each in outcome.json["methods"].values()] == [1, 3]
    assert (tmp_path / "figures/grid-rank.pdf").exists()
    (tmp_path / "result.json").write_text(outcome.out)
    again = cli("evaluate", "--replay", tmp_path / "result.json", "--json").json
    assert again["replay"] == {"same_figures": True, "differences": []}
    assert again["protocol"]["restricted"]


def test_a_threshold_that_is_far_off_its_rate_draws_a_note(tmp_path):
    people = synthetic(people=12, clips=6, nuisance=0.1)
    Recognizer.train(first(dict(list(people.items())[:4]), 3)).save(tmp_path / "m.pml")
    probes = {name: own[3:] for name, own in people.items()}
    assert not evaluate(probes, model=tmp_path / "m.pml").protocol["notes"]
    probes["twin"] = probes.pop("p00")
    probes["other twin"] = probes.pop("p01")
    (note,) = evaluate(probes, model=tmp_path / "m.pml").protocol["notes"]
    assert "set for 1% false alarms, but names 20.0% of strangers" in note


def test_pairs_can_test_a_model(pair_list):
    model = Recognizer.train(synthetic(seed=1, nuisance=0.2), method="mean")
    assert evaluate_pairs(*pair_list, model=model).methods["model"].accuracy == 1


def test_curves_do_not_depend_on_each_splits_scale():
    first_split, second = evaluate(synthetic(people=12), methods="mean", splits=2).trials["mean"]
    stretched = replace(second, distances=3 * second.distances + 1)
    assert summarise([first_split, stretched], 0) == summarise([first_split, second], 0)


def test_pairs_of_a_models_own_clips_draw_a_warning(pair_list):
    model = Recognizer.train(pair_list[0], method="mean")
    assert "flatter" in evaluate_pairs(*pair_list, model=model).protocol["notes"][0]


def test_loaded_splits_may_differ_in_having_strangers(tmp_path):
    people = write_npy(synthetic(people=3), tmp_path / "set")
    rows = [(split, "probe", f"p0{n}", f"p0{n}/1.npy") for split in (1, 2) for n in range(3)]
    rows += [(s, "gallery", f"p0{n}", f"p0{n}/0.npy") for s in (1, 2) for n in range(4 - s)]
    write_table(tmp_path / "s.csv", ["split", "role", "person", "clip"], rows)
    result = evaluate(people, methods="mean", load_splits=tmp_path / "s.csv").methods["mean"]
    assert result.at_threshold.strangers_named is not None


def test_a_typed_method_overrides_the_files_methods(tmp_path):
    (tmp_path / "c.toml").write_text("methods = ['pm']")
    assert list(evaluate(synthetic(), config=tmp_path / "c.toml", method="mean").methods) == [
        "mean"
    ]


def test_estimator_objects_meet_the_same_splits_as_named_methods():
    kernel_machine = make_pipeline(PML(dim=20), ProjectionKernel(), SVC(kernel="precomputed"))
    methods = {"named": "mean", "object": NearestMean(), "svm": kernel_machine}
    results = evaluate(synthetic(clips=6), methods=methods, splits=3).methods
    assert results["object"].rank1_by_split == results["named"].rank1_by_split
    assert results["svm"].rank1 > results["named"].rank1


class Noise:
    def embed(self, crops):
        return np.array([np.random.default_rng(int(crop.sum())).normal(size=20) for crop in crops])


def test_embedders_are_compared_with_a_paired_interval(cli, demo):
    options = {"methods": "mean", "gallery_clips": 1, "splits": 2}
    comparison = compare(demo.people, {"hog": "hog", "again": "hog", "noise": Noise()}, **options)
    same, better, _ = comparison.differences
    assert (same.rank1, same.interval) == (0, (0, 0))
    assert 0 < better.interval[0] < better.rank1 <= better.interval[1]
    flags = ["--embedders", "hog,pixels", "--methods", "mean", "--gallery-clips", 1, "--json"]
    (difference,) = cli("evaluate", demo.people, *flags).json["differences"]
    assert (difference["first"], difference["second"]) == ("hog", "pixels")


@pytest.mark.parametrize("strict", [{"threshold": 1e-6}, {"false_alarm": 1e-300}])
def test_a_model_is_evaluated_as_it_would_classify(tmp_path, strict):
    people = synthetic(nuisance=0.1)
    Recognizer.train(first(people, 3)).save(path := tmp_path / "m.pml")
    probes = {name: own[3:] for name, own in people.items()}

    def named(model, **options):
        return evaluate(probes, model=model, **options).methods["model"].at_threshold.known_named

    recognizer = Recognizer.load(path, **strict)
    assert {recognizer.classify(own[0]).status for own in probes.values()} == {"unknown"}
    assert (named(path), named(recognizer), named(path, false_alarm=1e-300)) == (1, 0, 0)
