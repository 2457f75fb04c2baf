"""Every name comes with its probability, and one false-alarm rate holds for every command."""

import csv

import pytest

from tests.support.archives import track_in
from tests.support.videos import ANN


@pytest.fixture
def named(archive):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    return archive


@pytest.mark.parametrize("command", ["scan", "export"])
def test_a_label_has_confidence_1_a_guess_less_and_a_stranger_none(
    cli, named, footage, tmp_path, command
):
    arguments = [command, named.path, *[footage] * (command == "scan"), "--json"]
    rows = cli(*arguments, "--boxes", tmp_path / "boxes.csv").json
    assert {row["confidence"] for row in rows if row["confirmed"]} == {1}
    assert {row["confidence"] for row in rows if not row["person"]} == {None}
    guesses = [row["confidence"] for row in rows if row["person"] and not row["confirmed"]]
    assert 0.5 < min(guesses) <= max(guesses) < 1
    with (tmp_path / "boxes.csv").open(encoding="utf-8-sig") as file:
        assert all(bool(row["confidence"]) == bool(row["person"]) for row in csv.DictReader(file))
    strict = cli(*arguments, "--min-confidence", 1).json
    assert [row["confirmed"] for row in strict if row["person"]] == [True]
    assert cli(*arguments, "--min-confidence", 0.5).json == rows


def test_a_search_and_a_clip_have_a_confidence_and_take_a_least_one(cli, named, demo):
    clip = demo.people / ANN / "clip3.mp4"
    found = cli("find", named.path, clip, "--json").json
    assert any(each["match"] for each in found)
    assert all((each["confidence"] is not None) == each["match"] for each in found)
    strict = cli("find", named.path, clip, "--json", "--min-confidence", 1).json
    assert not any(each["match"] for each in strict)
    (answer,) = cli("classify", named.path, clip, "--json").json
    assert answer["person"] == "Ann"
    assert 0.5 < answer["confidence"] < 1
    (answer,) = cli("classify", named.path, clip, "--json", "--min-confidence", 1).json
    assert (answer["status"], answer["confidence"]) == ("unknown", None)


def test_the_rate_that_info_states_changes_nothing_when_it_is_given(cli, named, footage):
    rate = cli("info", named.path, "--json").json["false_alarm"]
    given = cli("scan", named.path, footage, "--json", "--false-alarm", rate).json
    assert given == cli("scan", named.path, footage, "--json").json


def test_features_with_no_calibration_have_no_confidence(cli, demo_model, demo):
    rows = cli("scan", demo_model, demo.scene, "--json").json
    assert {row["confidence"] for row in rows if row["person"]} == {None}
    assert cli("scan", demo_model, demo.scene, "--min-confidence", 0.9).fails(2, "face network")


@pytest.mark.parametrize("command", ["scan", "classify"])
def test_a_least_confidence_is_refused_where_every_face_gets_a_name(cli, named, command):
    clip = named.video("v1").path
    refused = cli(command, named.path, clip, "--closed-set", "--min-confidence", 0.9)
    assert refused.fails(2, "every face must get a name")


def test_a_least_confidence_beyond_1_is_refused(cli, named):
    assert cli("export", named.path, "--min-confidence", 90).fails(2, "min")
