"""An archive's names are those of `identity`, however they were come by."""

import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from pml_face import Archive
from pml_face.archive import settings
from pml_face.arrays import unit_rows
from pml_face.cli.demo_videos import Role, film
from tests.support.archives import all_tracks, group_of, sql, track_in
from tests.support.templates import KNOWN
from tests.support.tracks import add_video, made_up_track
from tests.support.videos import ANN, BOB, CAT, encode


@pytest.fixture
def corrected(archive, footage):
    """With labels, a denial, an ignored and an erased track, and a blurred video of Ann and Cat."""
    frames = film([Role(ANN, [8], 0, 2), Role(CAT, [8], 1, 3, seat=1)])
    encode(footage / "poor.mp4", [cv2.GaussianBlur(frame, (0, 0), 2.5) for frame in frames])
    archive.index(footage)
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", group_of(archive, BOB))
    archive.label("Ann", track_in(archive, f"{ANN}-2").track, is_them=False)
    archive.ignore(track_in(archive, f"{CAT}-1").track)
    archive.erase(track_in(archive, f"{CAT}-2").track)
    return archive


def names_in(rows):
    """The name, and whether it is confirmed, by the video and the second at which a row starts."""
    names = {
        (Path(row["video"]).stem, round(row["start"])): (row["person"], row["confirmed"])
        for row in rows
    }
    assert len(names) == len(rows)
    return names


NOBODY = None, False
TRUE_NAMES = {
    ("meeting", 0): ("Ann", False),
    ("meeting", 2): ("Bob", True),
    ("meeting", 4): NOBODY,
    ("meeting", 6): NOBODY,
    ("meeting", 10): ("Ann", False),
    ("poor", 0): ("Ann", False),
    ("poor", 1): NOBODY,
    (f"{ANN}-1", 0): ("Ann", True),
    (f"{ANN}-2", 0): NOBODY,
    (f"{BOB}-1", 0): ("Bob", True),
    (f"{BOB}-2", 0): ("Bob", True),
}


def test_scan_and_export_give_the_true_names_after_labels_denials_and_erasures(
    cli, corrected, footage
):
    scanned = cli("scan", corrected.path, footage, "--json").json
    assert names_in(scanned) == TRUE_NAMES
    assert scanned == cli("export", corrected.path, "--json").json


def test_a_threshold_that_names_everybody_overrules_no_label_denial_or_erasure(
    cli, corrected, footage
):
    rows = cli("scan", corrected.path, footage, "--json", "--threshold", 9).json
    names = {at: name for at, (name, _) in names_in(rows).items()}
    known = {at: name for at, (name, _) in TRUE_NAMES.items() if name}
    assert known.items() <= names.items()
    assert names[f"{ANN}-2", 0] == "Bob"  # the only one whom she is not denied to be
    assert {video for video, _ in names} == {video for video, _ in TRUE_NAMES}


def test_a_video_that_is_new_to_the_archive_gets_guesses(cli, archive, demo):
    archive.label("Ann", group_of(archive, ANN))
    rows = cli("scan", archive.path, demo.probe, demo.scene, "--json", "--person", "Ann").json
    assert [(row["video"], row["confirmed"]) for row in rows[:2]] == [
        (str(demo.probe), False),
        (str(demo.scene), True),
    ]


def crowd(path, videos, tracks_each=250):
    """Sixty people, of whom some look alike, in tracks that are clear or poor and often overlap."""
    random, archive = np.random.default_rng(0), Archive.create(path, embedder="edgeface")
    people = unit_rows(
        random.normal(size=(60, 128)) + 0.7 * np.tile(random.normal(size=(10, 128)), (6, 1))
    )
    for video in range(videos):
        who, clear = random.integers(60, size=tracks_each), random.uniform(0.3, 1, tracks_each)
        noise = unit_rows(random.normal(size=(tracks_each, 128)))
        seen = zip(clear[:, None] * people[who] + 0.7 * noise, clear, strict=True)
        add_video(
            archive, str(video), [made_up_track(f, n, n + 2, q) for n, (f, q) in enumerate(seen)]
        )
    return archive


def test_names_do_not_depend_on_the_order_of_the_labels(tmp_path):
    first = crowd(tmp_path / "a.pmla", videos=10)
    second = Archive(shutil.copy(first.path, tmp_path / "b.pmla"))
    labels = [(f"P{n}", group.face) for n, group in enumerate(first.people(limit=11))]
    for label in labels:
        first.label(*label)
    for label in labels[::-1]:
        second.label("Oops", label[1])
        second.undo()
        second.label(*label)
    nearest = "SELECT name FROM current_names n WHERE n.person = nearest"
    query = f"SELECT id, name, ({nearest}) FROM appearances ORDER BY id"
    named = sql(first.path, query)
    assert sum(name is not None for _, name, _ in named) > 200
    assert named == sql(second.path, query)
    sql(first.path, "INSERT INTO pending SELECT id, 'name' FROM groups")
    first.index([])
    assert named == sql(first.path, query)


def test_the_id_of_a_group_that_has_merged_keeps_working(tmp_path):
    archive, axes = Archive.create(tmp_path / "a.pmla", embedder="edgeface"), np.eye(8)
    add_video(archive, "1", [made_up_track(axes[0], 0, 1), made_up_track(axes[1], 2, 3)])
    assert [each.group for each in all_tracks(archive)] == ["g1", "g2"]
    add_video(archive, "2", [made_up_track(axes[0] + axes[1], n, n + 1) for n in range(9)])
    assert {each.group for each in all_tracks(archive)} == {"g1"}
    assert archive.tracks("g2") == archive.tracks("g1")
    assert archive.label("Ann", "g2").summary == "Labelled 11 tracks as Ann"


@pytest.mark.parametrize(("name", "is_them"), [("Bob", True), ("Ann", False)])
def test_groups_that_the_user_has_told_apart_never_merge(tmp_path, name, is_them):
    archive, axes = Archive.create(tmp_path / "a.pmla", embedder="edgeface"), np.eye(8)
    add_video(archive, "1", [made_up_track(axes[0], 0, 1), made_up_track(axes[1], 2, 3)])
    archive.label("Ann", "g1")
    archive.label(name, "g2", is_them=is_them)
    add_video(archive, "2", [made_up_track(axes[0] + axes[1], n, n + 1) for n in range(9)])
    assert {each.group for each in all_tracks(archive)} == {"g1", "g2"}


def test_labels_that_are_undone_leave_no_trace_in_later_footage(tmp_path, monkeypatch):
    known = replace(KNOWN, unrecognisable=tuple(np.eye(128)[0]))
    monkeypatch.setattr(settings, "calibration_of", lambda _: known)
    plain, misled = (crowd(tmp_path / f"{name}.pmla", videos=1) for name in "ab")
    misled.label("Oops", [each.face for each in misled.people(limit=12)])
    for archive in (plain, misled):
        crowd(archive.path, videos=2)
    misled.undo()
    assert sql(plain.path, "SELECT w FROM maps") == sql(misled.path, "SELECT w FROM maps") != []


def alike(tmp_path, videos, quality=0.9):
    archive = Archive.create(tmp_path / "a.pmla", embedder="edgeface")
    for video in range(videos):
        add_video(archive, str(video), [made_up_track(np.eye(8)[0], 0, 1, quality)])
    return archive


def test_a_denied_groups_later_faces_are_not_erased(tmp_path):
    archive, axes = Archive.create(tmp_path / "a.pmla", embedder="edgeface"), np.eye(8)
    ann, twin = (made_up_track(axes[0] + lean * axes[1], 0, 1) for lean in (0, 0.3))
    add_video(archive, "1", [ann, twin])
    archive.label("Ann", "t1")
    archive.label("Ann", "g2", is_them=False)
    add_video(archive, "2", [twin])
    assert archive.tracks("t3")[0].group == "g2"
    assert [each.track for each in archive.forget("Ann", tracks=True).erased] == ["t1"]


def test_confirming_a_person_keeps_their_tracks_own_labels(tmp_path):
    (archive := alike(tmp_path, 3)).label("Ann", "t1")
    archive.label("Ann", "p1")
    archive.label("Bob", "g1")
    assert [each.person for each in all_tracks(archive)] == ["Ann", "Bob", "Bob"]


def test_a_label_on_a_very_poor_face_names_no_other_and_says_so(tmp_path, caplog):
    add_video(archive := alike(tmp_path, 2), "poor", [made_up_track(np.eye(8)[0], 0, 1, 0.15)])
    archive.label("Ann", "t3")
    assert [(each.group, each.person) for each in all_tracks(archive)] == [("g1", None)] * 2 + [
        ("g1", "Ann")
    ]
    assert "too poor to recognise Ann" in caplog.text


def test_a_looser_rate_keeps_the_names_that_other_videos_support(tmp_path):
    archive, axes = alike(tmp_path, 1), np.eye(8)
    for video, lean in enumerate((0.7, 0.7, 2.2)):
        add_video(archive, f"far{video}", [made_up_track(axes[0] + lean * axes[1], 0, 1, 0.5)])
    archive.label("Ann", "t1")
    looser = Archive(archive.path, false_alarm=0.002).timelines()
    assert [each.intervals[0].person for each in looser] == ["Ann"] * 4
