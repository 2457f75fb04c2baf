"""Scoring names in footage, and error rates by subgroup."""

import shutil

import numpy as np
import pytest

from pml_face.errors import DataError
from pml_face.evaluation import evaluate, evaluate_footage
from pml_face.evaluation.footage import Listed, read_truth, score
from pml_face.evaluation.rates import Tally
from pml_face.files.table import write_table
from pml_face.timeline import scan_videos
from tests.support.features import synthetic, write_npy

BOX, ELSEWHERE = np.array([0.1, 0.1, 0.3, 0.3]), np.array([0.6, 0.6, 0.8, 0.8])
COLUMNS = ["time", "person", "left", "top", "right", "bottom"]


def test_each_listed_face_counts_by_the_sighting_under_it():
    cases = [("Ann", "Ann"), ("Ann", "Ann"), ("Ann", "Bob"), ("Ann", None)]
    cases += [("other", "Ann"), ("Cat", None), ("none", None)]
    listed = [Listed("v", time, person, BOX) for time, (person, _) in enumerate(cases)]
    rows = np.array([[time, time + 0.2, *BOX] for time in range(len(cases))])
    scanned = {"v": (rows, [name for _, name in cases])}
    rates = score([*listed, Listed("v", 0, "Ann", ELSEWHERE)], scanned, ["Ann", "Bob"]).rates
    assert {name: rate.value for name, rate in rates.items()} == pytest.approx(
        {
            "found": 6 / 7,
            "named_rightly": 2 / 5,
            "named_wrongly": 1 / 5,
            "strangers_named": 1 / 2,
            "objects_found": 1,
            "objects_named": 0,
        }
    )


def test_the_command_scores_a_table_beside_its_video(cli, recognizer, demo_model, demo, tmp_path):
    video = shutil.copy(demo.scene, tmp_path)
    (timeline,) = scan_videos(recognizer, [video], 0, keep_boxes=True)
    named = [(each.person, own.rows[0]) for each in timeline.intervals for own in each.boxes]
    rows = [[row[0], person, *row[2:], "lit"] for person, row in named if person]
    wrong = next(each for each in recognizer.people if each != rows[0][1])
    rows.append([rows[0][0], wrong, *rows[0][2:6], "dim"])
    write_table(tmp_path / "faces.csv", [*COLUMNS, "light"], rows)
    asked = "evaluate", demo_model, "--truth", tmp_path / "faces.csv", "--by", "Light"
    found = cli(*asked, "--json").json
    assert found["rates"]["named_wrongly"]["value"] == pytest.approx(1 / len(rows))
    rightly = {name: rates["named_rightly"]["value"] for name, rates in found["subgroups"].items()}
    assert rightly == {"dim": 0, "lit": 1}
    assert "Named rightly" in cli(*asked).out
    assert evaluate_footage(recognizer, tmp_path / "faces.csv").faces == len(rows)


@pytest.mark.parametrize(
    ("box", "cause"),
    [([10, 10, 90, 90], "not in pixels"), ([0.5, 0.1, 0.2, 0.3], "more than left")],
)
def test_a_box_that_cannot_be_meant_is_refused(tmp_path, demo, box, cause):
    write_table(tmp_path / "faces.csv", ["video", *COLUMNS], [[str(demo.scene), 1, "Ann", *box]])
    with pytest.raises(DataError, match=cause):
        read_truth(tmp_path / "faces.csv")


@pytest.mark.parametrize(
    ("column", "time", "cause"), [("file", 1, "call it video"), ("video", 1500, "in seconds")]
)
def test_a_table_that_would_score_other_moments_is_refused(
    recognizer, tmp_path, demo, column, time, cause
):
    row = [shutil.copy(demo.scene, tmp_path), time, "Ann", *BOX]
    write_table(tmp_path / "faces.csv", [column, *COLUMNS], [row])
    with pytest.raises(DataError, match=cause):
        evaluate_footage(recognizer, tmp_path / "faces.csv")


def test_a_subgroup_with_poor_clips_shows_more_errors(tmp_path):
    people, random = synthetic(people=16, clips=6, nuisance=0.2), np.random.default_rng(0)
    camera = {name: ("good", "poor")[n % 2] for n, name in enumerate(people)}
    for name in (name for name in people if camera[name] == "poor"):
        people[name] = [clip + random.normal(0, 3, 40) for clip in people[name]]
    files = sorted(write_npy(people, tmp_path / "set").glob("*/*"))
    rows = [[str(each), each.parent.name, camera[each.parent.name]] for each in files]
    rows[-1][-1] = rows[-1][-1].upper()
    write_table(tmp_path / "set.csv", ["path", "person", "camera"], rows)
    found = evaluate(tmp_path / "set.csv", methods="mean", by="camera", splits=3).methods["mean"]
    good, poor = (found.subgroups[each]["rank1_errors"] for each in ("good", "poor"))
    assert good.interval[1] < poor.interval[0]
    assert (good.value + poor.value) / 2 == pytest.approx(1 - found.rank1)
    with pytest.raises(DataError, match="age"):
        evaluate(tmp_path / "set.csv", by="age")


def test_a_few_cases_without_an_error_do_not_pass_for_certainty():
    tally = Tally()
    for repeat in range(300):
        tally.add("all", "errors", str(repeat % 3), repeat % 3, False)
    assert tally.rates(0)["all"]["errors"].interval[1] > 0.5


def test_a_methods_lead_is_paired(tmp_path):
    people = write_npy(synthetic(people=12, clips=6, nuisance=2), tmp_path / "set")
    found = evaluate(people, methods={"a": "auto", "b": "mean", "c": "mean"}, splits=2)
    leads = {(each.first, each.second): each for each in found.differences}
    assert leads["a", "b"].rank1 == pytest.approx(
        found.methods["a"].rank1 - found.methods["b"].rank1
    )
    assert leads["a", "b"].interval[0] > 0
    assert leads["b", "c"].interval == (0, 0)
