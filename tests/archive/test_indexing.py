import os
import shutil
from pathlib import Path

import pytest

from pml_face import Archive
from pml_face.extraction import Extractor
from pml_face.files.digests import signs_of_change
from tests.support.archives import all_tracks, group_of, state_of, track_in, videos_of
from tests.support.commands import wait_until
from tests.support.embedder import CALIBRATED
from tests.support.videos import ANN, BOB, CAT, blank, encode, frames_of


@pytest.fixture
def labelled(archive):
    archive.label("Ann", group_of(archive, ANN))
    archive.label("Bob", track_in(archive, f"{BOB}-1").track)
    return archive


def test_index_counts_and_groups_each_persons_tracks(cli, footage, tmp_path, demo_model):
    encode(footage / "nobody.mp4", blank(1))
    done = cli("index", path := tmp_path / "a.pmla", footage, "--embedder", "hog", "--json").json
    counts = [done[key] for key in ("videos", "added", "unchanged", "missing")]
    assert counts == [8, 8, 0, 0]
    listed = cli("people", path, "--json").json
    assert sum(each["tracks"] for each in listed) == done["tracks"]
    assert [each["seconds"] for each in listed] == sorted(e["seconds"] for e in listed)[::-1]
    assert sorted(each["videos"] for each in listed) == [1, 1, 2, 3, 3]
    assert {each["person"] for each in listed} == {None}


def test_unchanged_files_are_not_read(archive, footage, monkeypatch):
    wait_until(lambda: all(map(signs_of_change, footage.iterdir())))  # fresh files prove nothing
    archive.index(footage)
    monkeypatch.setattr(Extractor, "tracks", None)
    monkeypatch.setattr("pml_face.media.Clip.digest", None)
    done = archive.index(footage)
    assert (done.added, done.unchanged) == (0, 7)


def test_labels_and_ids_outlast_new_footage_a_move_and_a_refit(labelled, footage, demo):
    before = state_of(labelled)
    shutil.copy(demo.probe, footage / "a new one.mp4")
    assert labelled.index(footage).added == 1
    moved = footage.rename(footage.with_name("elsewhere"))
    done = labelled.index(moved)
    assert (done.added, done.moved, done.missing, done.videos) == (0, 8, 0, 8)
    labelled.refit(method="pml")
    assert before.items() < state_of(labelled).items()
    assert {Path(track.video).parent for track in all_tracks(labelled)} == {moved}
    new = track_in(labelled, "a new one")
    assert (new.person, new.confirmed, new.group) == ("Ann", False, group_of(labelled, ANN))


def test_an_archive_that_moves_with_its_videos_finds_them(labelled, footage, tmp_path):
    (home := tmp_path / "disk").mkdir()
    footage.rename(home / footage.name)
    moved = Archive(labelled.path.rename(home / "a.pmla"))
    assert all(Path(video.path).is_file() for video in moved.videos())


def test_an_unplugged_disk_is_reported_and_loses_nothing(cli, labelled, footage):
    before = state_of(labelled)
    away = footage.rename(footage.with_name("away"))
    outcome = cli("index", labelled.path, footage, "--json")
    assert (outcome.status, outcome.json["missing"]) == (0, 7)
    assert "meeting.mp4" in outcome.err
    assert state_of(labelled) == before
    away.rename(footage)
    assert labelled.index(footage).missing == 0


def test_an_overwritten_video_keeps_its_labels_until_it_is_back(cli, labelled, footage):
    before, video = state_of(labelled), footage / f"{BOB}-1.mp4"
    original = video.read_bytes()
    encode(video, frames_of(CAT, 1))
    cutting = cli("export", labelled.path, "--person", "Bob", "--cuts", footage.parent / "cuts")
    assert cutting.fails(1, video.name, "no longer the video")
    assert "Another video is now at" in cli("index", labelled.path, footage).err
    assert track_in(labelled, video.stem).person is None
    video.write_bytes(original)
    assert labelled.index(footage).added == 0
    assert state_of(labelled) == before


def test_a_video_that_comes_back_gets_the_names_that_it_missed(archive, footage):
    original = (video := footage / f"{ANN}-2.mp4").rename(footage.parent / "original.mp4")
    encode(video, blank(1))
    archive.index(footage)
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.index(original)
    assert "original" in videos_of(archive, "Ann")


def test_an_empty_archive_keeps_the_flags_that_are_not_given_again(tmp_path):
    Archive.create(tmp_path / "a.pmla", embedder="hog", min_face=30)
    settings = Archive.create(tmp_path / "a.pmla", fps=2).info().extraction
    assert (settings["embedder"], settings["min_face"], settings["fps"]) == ("hog", 30, 2)


def test_a_copy_is_the_same_video(archive, footage):
    shutil.copy(footage / "meeting.mp4", footage / "copy.mp4")
    assert archive.index(footage).videos == 7
    (footage / "meeting.mp4").unlink()
    assert archive.index(footage).missing == 0


def test_a_bad_video_stops_no_other(cli, footage, tmp_path):
    (footage / "broken.mp4").write_text("no video")
    outcome = cli("index", tmp_path / "a.pmla", footage, "--embedder", "hog", "--json")
    assert outcome.fails(1, "broken.mp4")
    assert outcome.json["added"] == 7


def test_each_of_several_identical_bad_files_is_reported_and_no_archive_is_left(
    cli, tmp_path, demo
):
    for name in "abc":
        (tmp_path / f"{name}.mp4").write_text("no video")
    outcome = cli("index", tmp_path / "a.pmla", tmp_path, "--embedder", "hog", "--json")
    assert [Path(each["clip"]).stem for each in outcome.json["failures"]] == ["a", "b", "c"]
    assert cli("index", tmp_path / "a.pmla", demo.probe, "--embedder", "edgeface").fails(
        1, "weights"
    )
    assert not list(tmp_path.glob("*.pmla*"))


def test_the_feature_flags_are_remembered_and_cannot_change(cli, archive, demo):
    assert cli("index", archive.path, demo.probe, "--json").json["added"] == 1
    assert cli("info", archive.path, "--json").json["embedder"] == CALIBRATED
    assert cli("index", archive.path, demo.probe, "--fps", 2).fails(2, "made with fps 5")


def test_two_jobs_give_the_same_archive(hog_archive, footage, empty_cache):
    other = Archive.create(footage.parent / "b.pmla", embedder="hog", jobs=2)
    other.index(footage)
    assert state_of(other) == state_of(hog_archive)


@pytest.mark.skipif(os.name != "posix", reason="other systems' file names are always Unicode")
def test_a_file_name_that_is_not_unicode_is_kept(cli, archive, footage, demo):
    odd = shutil.copy(demo.probe, footage / os.fsdecode(b"caf\xe9.mp4"))
    assert archive.index(footage).added == 1
    assert archive.index(footage).unchanged == 8
    assert archive.find(demo.probe)[0].video == str(odd)
    assert cli("find", archive.path, demo.probe).status == cli("export", archive.path).status == 0
