import shutil

import numpy as np
import pytest

from pml_face import Clip, Recognizer
from pml_face.cli.demo_videos import Role, film
from pml_face.media.video import Video
from pml_face.timeline import scan, scan_videos
from tests.support.videos import ANN, BOB, CAT, STRANGER, blank, encode, frames_of

ONE = (8,)


@pytest.fixture
def recognizer(detector_model):
    return Recognizer(detector_model)


def summary(intervals):
    return sorted((round(i.start, 1), round(i.end, 1), i.person or "?") for i in intervals)


def test_the_demo_scene(recognizer, demo):
    wanted = [(0, 5, ANN), (2, 11, BOB), (4, 8, "s22"), (6, 10, "?"), (10, 14, ANN)]
    assert summary(scan(recognizer, demo.scene)) == wanted


def test_gaps_are_bridged_up_to_the_limit(recognizer, tmp_path):
    path = encode(tmp_path / "v.mp4", frames_of(ANN) + blank(2) + frames_of(ANN))
    assert summary(scan(recognizer, path, max_gap=2)) == [(0, 6, ANN)]
    assert summary(scan(recognizer, path, max_gap=1.5)) == [(0, 2, ANN), (4, 6, ANN)]


def test_times_follow_a_variable_frame_rate(recognizer, tmp_path):
    times = [3 + n / 20 for n in range(20)] + [4 + n / 2 for n in range(10)]
    path = encode(tmp_path / "v.mp4", frames_of(ANN, 2) + frames_of(BOB, 1), times=times)
    (ann, bob) = summary(scan(recognizer, path))
    assert ann == (0, 1, ANN)
    assert bob == (1, pytest.approx(6, abs=0.5), BOB)


def test_a_face_and_its_mirror_image_both_keep_the_name(recognizer, tmp_path):
    frames = [np.hstack([frame, frame[:, ::-1]]) for frame in frames_of(BOB, 2, ONE)]
    (timeline,) = scan_videos(recognizer, [encode(tmp_path / "v.mp4", frames)], keep_boxes=True)
    assert [(each.person, len(each.sightings)) for each in timeline.intervals] == [(BOB, 20)]


def test_an_unknown_row_has_the_nearest_name_which_closed_set_gives(cli, demo_model, demo):
    rows, forced = (
        cli("scan", demo_model, demo.scene, "--json", "--max-gap", 0, *flags).json
        for flags in ([], ["--closed-set"])
    )
    (unknown,) = [row for row in rows if row["person"] is None]
    assert all(row["person"] == row["nearest"] for row in forced)
    assert any(row["person"] == unknown["nearest"] and row["start"] <= 6 for row in forced)


def test_an_interval_is_yielded_while_the_video_is_still_being_read(recognizer):
    frames = iter(frames_of(CAT)[::2] + blank(200))
    assert next(scan(recognizer, frames)).person == CAT
    assert len(list(frames)) > 1800


def test_a_rescan_after_enrolling_decodes_nothing(cli, model_file, demo, tmp_path, monkeypatch):
    assert None in {each["person"] for each in cli("scan", model_file, demo.scene, "--json").json}
    with Recognizer.editing(model_file) as recognizer:
        recognizer.enroll("New", [frames_of(STRANGER)])
    monkeypatch.delattr(Video, "_decode")
    (found,) = cli("scan", model_file, demo.scene, "--json", "--person", "New").json
    assert (found["start"], found["end"]) == (6, 10)


def test_a_bad_video_in_a_folder_stops_no_other(cli, demo_model, demo, tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/bad.mp4").write_text("not a video")
    shutil.copy(demo.probe, tmp_path / "a/b/good.MP4")
    outcome = cli("scan", demo_model, tmp_path, "--json")
    assert outcome.fails(1, "bad.mp4")
    (row,) = outcome.json
    assert set(row) == {
        "video",
        "person",
        "start",
        "end",
        "distance",
        "nearest",
        "seconds",
        "confidence",
    }


def test_cluster_rename_train_scan(cli, tmp_path, monkeypatch):
    (footage := tmp_path / "footage").mkdir()
    for number, (left, right) in enumerate([(ANN, BOB), (CAT, ANN), (BOB, CAT)]):
        roles = [Role(left, ONE, 0, 2 + number), Role(right, ONE, 1, 3, seat=1)]
        encode(footage / f"={number}.mp4", list(film(roles)))
    listing = footage / "faces.csv"
    found = cli("cluster", footage, "--embedder", "hog", "--out", listing, "--json").json
    labels = {each["video"][-5]: each["cluster"] for each in found if each["start"] == 0}
    assert (len(found), len({each["cluster"] for each in found})) == (6, 3)

    typed = listing.read_text("utf-8")
    for number, name in enumerate(["Zoë", "007", "李"]):
        typed = typed.replace(labels[str(number)], name)
    listing.write_text(typed.replace(",", ";"), "utf-8")
    assert cli("cluster", footage, "--embedder", "hog", "--out", listing).fails(2, "was changed")
    with monkeypatch.context() as patch:
        patch.delattr(Video, "_decode")
        trained = cli("train", listing, "--embedder", "hog", "--out", tmp_path / "m.pml", "--json")
    assert (trained.json["clips"], trained.json["extracted"]) == (6, 0)
    members = Recognizer.load(tmp_path / "m.pml").model.gallery.members
    assert len({member.session for member in members}) == 3

    video = encode(
        tmp_path / "new.mp4", [f for who in (BOB, ANN, CAT) for f in frames_of(who, 2, ONE)]
    )
    intervals = cli("scan", tmp_path / "m.pml", video, "--json").json
    assert [each["person"] for each in intervals] == ["李", "Zoë", "007"]


def test_a_labelled_track_keeps_its_label_in_a_later_scan(demo, demo_model):
    recognizer = Recognizer.load(demo_model, threshold=0)
    recognizer.enroll("New", Clip(demo.scene, 6, 10, at=(0.17, 0.5)))
    assert [each for each in summary(scan(recognizer, demo.scene)) if each[2] != "?"] == [
        (6, 10, "New")
    ]
