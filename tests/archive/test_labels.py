import csv
import random
from pathlib import Path

import numpy as np
import pytest

from pml_face import Archive, Clip, PmlFaceError, Recognizer
from pml_face.cli.demo_videos import Role, film
from pml_face.report.timeline import lanes
from tests.support.archives import all_tracks, group_of, sql, state_of, track_in, videos_of
from tests.support.videos import ANN, BOB, CAT, encode, frames_of, write_pictures

ANNS = {"meeting", f"{ANN}-1", f"{ANN}-2"}


def test_one_photo_finds_a_person_with_no_training(cli, archive, tmp_path):
    photo = write_pictures(tmp_path / "photo", frames_of(ANN, 0.1)) / "1.png"
    found = cli("find", archive.path, photo, "--json").json
    assert [each["distance"] for each in found] == sorted(each["distance"] for each in found)
    matches = {each["track"] for each in found if each["match"]}
    own = {each.track for each in archive.tracks(group_of(archive, ANN))}
    assert {each["track"] for each in found[: len(own)]} == own
    assert matches
    assert matches <= own
    assert cli("find", archive.path, photo, "--top", 2, "--json").json == found[:2]


def test_one_label_names_the_persons_other_tracks_as_guesses(cli, archive):
    track = track_in(archive, f"{ANN}-1").track
    assert cli("label", archive.path, "Ann", track.upper()).status == 0
    assert videos_of(archive, "Ann") == ANNS
    assert [each.track for each in all_tracks(archive) if each.confirmed] == [track]
    found = cli("find", archive.path, "--person", "Ann", "--json").json
    assert {Path(each["video"]).stem for each in found if each["match"]} == ANNS
    assert "Ann?" in cli("find", archive.path, "--person", "Ann").out


def test_a_label_stands_over_the_models_guess(archive):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", group_of(archive, BOB))
    denied, moved = track_in(archive, f"{ANN}-2").track, track_in(archive, "meeting").track
    archive.label("Ann", denied, is_them=False)
    archive.label("Bob", moved)
    archive.label("Ann", group_of(archive, ANN))
    archive.refit()
    assert archive.tracks(denied)[0].person != "Ann"
    assert (archive.tracks(moved)[0].person, archive.tracks(moved)[0].confirmed) == ("Bob", True)
    assert not {e.track for e in archive.find(person="Ann") if e.match} & {denied, moved}


def test_a_label_for_the_rest_of_a_group_leaves_the_confirmed_alone(archive, caplog):
    group, stray = group_of(archive, ANN), track_in(archive, f"{ANN}-2").track
    archive.label("Ann", group)
    archive.label("Bob", group_of(archive, BOB))
    archive.label("Ann", stray, is_them=False)
    archive.label("Bob", group, is_them=False)
    archive.label("Dee", group)
    assert videos_of(archive, "Ann") == ANNS - {f"{ANN}-2"}
    assert archive.tracks(stray)[0].person == "Dee"
    archive.label("Dee", track_in(archive, f"{ANN}-1").track)
    assert "1 track had been confirmed as Ann" in caplog.text


def test_undo_can_be_tied_to_one_change(archive):
    first = archive.label("Ann", group_of(archive, ANN))
    second = archive.label("Bob", group_of(archive, BOB))
    with pytest.raises(PmlFaceError, match="no longer the last"):
        archive.undo(first.id)
    assert archive.undo(second.id).summary == second.summary


def test_an_undo_after_forget_keeps_the_settings_of_a_refit(archive):
    archive.label("Ann", group_of(archive, ANN))
    archive.refit(false_alarm=0.002)
    archive.label("Cat", group_of(archive, CAT))
    archive.label("Bob", group_of(archive, BOB))
    archive.forget("Cat", tracks=False)
    archive.undo()
    assert archive.recognizer().info().false_alarm == 0.002


def test_a_calibrated_archive_names_with_no_metric_from_the_labels(archive):
    for name, person in [("Ann", ANN), ("Bob", BOB), ("Cat", CAT)]:
        archive.label(name, track_in(archive, f"{person}-1").track)
        assert track_in(archive, f"{person}-2").person == name
    assert sql(archive.path, "SELECT people FROM fits") == []


def test_a_metric_from_the_labels_follows_each_change(hog_archive):
    for name, person in [("Ann", ANN), ("Bob", BOB), ("Cat", CAT)]:
        hog_archive.label(name, group_of(hog_archive, person))
    assert sql(hog_archive.path, "SELECT people FROM fits") == [(3,)]
    hog_archive.undo()
    assert sql(hog_archive.path, "SELECT people FROM fits") == [(2,)]


@pytest.mark.parametrize("seed", range(2))
def test_every_change_can_be_undone(archive, demo, seed):
    dice, names = random.Random(seed), ["Ann", "Bob", "Cat"]
    archive.label("Ann", group_of(archive, ANN))
    tracks = [each.track for each in all_tracks(archive)]
    changes = [
        lambda: archive.label(dice.choice(names), dice.sample(tracks, 2)),
        lambda: archive.label("Fay", group_of(archive, BOB)),
        lambda: archive.label(dice.choice(archive.names()), dice.choice(tracks), is_them=False),
        lambda: archive.rename(dice.choice(archive.names()), "Dee"),
        lambda: archive.rename(dice.choice(archive.names()), "Fay"),
        lambda: archive.enroll("Eve", demo.people / "s27" / "clip1.mp4"),
        archive.refit,
    ]
    history = []
    for change in dice.sample(changes, len(changes)):
        before = state_of(archive), archive.info()
        history += [before] if change().id else []
    for before in reversed(history):
        archive.undo()
        assert (state_of(archive), archive.info()) == before


def test_renaming_onto_a_name_merges_two_people(cli, archive):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Anne", track_in(archive, f"{ANN}-2").track)
    assert "Merged Anne into Ann" in cli("rename", archive.path, "Anne", "Ann").out
    (ann,) = archive.people(named=True)
    assert (ann.person, ann.confirmed_tracks, ann.videos) == ("Ann", 2, 3)


def test_an_enrolled_photo_names_tracks_and_can_be_forgotten_alone(cli, archive, demo):
    assert cli("enroll", archive.path, "Ann", demo.probe).status == 0
    assert videos_of(archive, "Ann") == ANNS
    assert cli("forget", archive.path, "Ann", "--clip", demo.probe).status == 0
    assert videos_of(archive, "Ann") == set()


def test_forgotten_tracks_do_not_come_back(archive, footage):
    archive.label("Ann", group_of(archive, ANN))
    archive.forget("Ann", tracks=True)
    count = archive.info().tracks
    assert archive.index(footage).tracks == count


def test_questions_are_of_guesses_and_are_not_asked_twice(archive):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    asked = []
    while questions := archive.questions(1):
        asked += (tracks := [each.track for each in questions[0].tracks])
        archive.label("Ann", tracks, is_them=questions[0].is_guessed)
    assert len(asked) == len(set(asked)) >= 3
    assert all(each.confirmed for each in all_tracks(archive) if each.person)


def test_export_gives_the_rows_of_scan_and_a_model(cli, archive, demo, tmp_path):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", group_of(archive, BOB))
    rows = cli("export", archive.path, "--model", tmp_path / "m.pml", "--json").json
    scanned = cli("scan", tmp_path / "m.pml", demo.scene, "--json").json
    meeting = [row for row in rows if row["video"].endswith("meeting.mp4")]
    assert [(r["person"], r["start"], r["end"]) for r in meeting] == [
        (r["person"], r["start"], r["end"]) for r in scanned
    ]
    assert set(meeting[0]) == {*scanned[0], "confirmed", "date", "is_photo"}
    assert {(r["person"], r["confirmed"]) for r in meeting if r["person"]} == {
        ("Ann", False),
        ("Bob", True),
    }
    only = cli("export", archive.path, "--person", "Bob", "--model", tmp_path / "b.pml", "--json")
    assert only.json == [row for row in rows if row["person"] == "Bob"]
    assert Recognizer.load(tmp_path / "b.pml").people == ["Bob"]
    assert Recognizer.load(tmp_path / "m.pml").classify(demo.probe).person == "Ann"


@pytest.mark.parametrize("command", ["scan", "export"])
def test_boxes_has_a_row_for_every_sighting(cli, archive, footage, tmp_path, command):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", group_of(archive, BOB))
    source = [archive.path, footage] if command == "scan" else [archive.path]
    assert cli(command, *source, "--boxes", tmp_path / "boxes.csv").status == 0
    with (tmp_path / "boxes.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["video"].endswith("meeting.mp4")]
    stored = archive.boxes(track_in(archive, "meeting").video_id, 0, 99)
    numbers = np.array([list(row.values())[4:10] for row in rows], float)
    assert list(rows[0])[4:] == ["start", "end", "left", "top", "right", "bottom", "confidence"]
    assert np.sort(numbers, axis=0) == pytest.approx(
        np.sort(np.vstack([*stored.values()]), axis=0), abs=1e-3
    )
    assert len({row["track"] for row in rows}) == len(stored)
    said = {(row["person"], row["confirmed"]) for row in rows}
    assert said == {("Ann", "False"), ("Bob", "True"), ("", "False")}


def test_people_and_the_rows_of_export_give_the_same_time(cli, archive, footage):
    roles = [Role(ANN, [8], 0, 2), Role(ANN, [8], 4, 6), Role(ANN, [8], 5, 7, seat=1)]
    archive.index(video := encode(footage / "mirror.mp4", list(film(roles))))
    archive.label("Ann", [each.track for each in all_tracks(archive) if each.video == str(video)])
    rows = cli("export", archive.path, "--person", "Ann", "--json").json
    assert [(r["start"], r["end"], r["seconds"]) for r in rows if r["video"] == str(video)] == [
        (0, 7, 5)
    ]
    assert sum(row["seconds"] for row in rows) == pytest.approx(archive.person("p1").seconds)
    assert archive.people(named=True) == [archive.person("p1")]
    (lane,) = lanes([each for t in archive.timelines(person="Ann") for each in t.intervals])
    assert lane.screen_time == pytest.approx(archive.person("p1").seconds)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("\u200b", "empty"),
        ("\u3164\u2800", "can be seen"),
        ("\u0301\ufe0f", "can be seen"),
        ("Ada\x1b[2J", "control character"),
        ("x" * 201, "up to 200"),
    ],
    ids=ascii,
)
def test_a_name_that_cannot_be_read_is_refused(cli, archive, model_file, demo, name, message):
    archive.label("Ann", "t1")
    for file, known in [(archive.path, "Ann"), (model_file, ANN)]:
        assert cli("rename", file, known, name).fails(2, message)
        assert cli("enroll", file, name, demo.probe).fails(2, message)
    assert cli("label", archive.path, name, "t2").fails(2, message)


def test_unseen_characters_make_no_second_person_and_old_names_stay_usable(archive):
    persian = "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627"
    for name, track in [("Ann", "t1"), ("\ufeffAn\u00adn\u200e", "t2"), (persian, "t3")]:
        archive.label(name, track)
    assert archive.names() == ["Ann", persian]
    sql(archive.path, "UPDATE names SET name = char(8203, 7) WHERE name = 'Ann'")
    archive.rename("\u200b\a", "Anne")
    assert archive.names() == ["Anne", persian]


def test_a_face_that_is_pointed_at_is_the_one_looked_for(archive, footage):
    bob = Clip(footage / "meeting.mp4", 4.5, 6, (0.5, 0.5))
    assert Archive(archive.path).find(bob)[0].group == group_of(archive, BOB)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("label A Ann", 2, "at least one id"),
        ("label A Ann 7", 2, "not an id"),
        ("label A Ann g1 t999", 1, "no track t999"),
        ("label A Anne g1 --not", 1, "unknown person"),
        ("find A", 2, "either"),
        ("find A --person Nobody", 1, "unknown person"),
        ("redact a.mp4 --out b.mp4 --people A --keep Ann", 1, "'Ann'; there is none yet"),
        ("find A nowhere.jpg", 1, "nowhere.jpg"),
        ("undo A", 1, "nothing to undo"),
        ("people A --top 0", 2, "at least 1"),
        ("export A --csv A", 2, "already in use"),
        ("export A --model m.pml", 1, "label a group first"),
        ("people missing.pmla", 1, "no such archive"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(cli, archive, arguments, status, message):
    before = state_of(archive)
    outcome = cli(*(archive.path if each == "A" else each for each in arguments.split()))
    assert outcome.fails(status, message)
    assert state_of(archive) == before
