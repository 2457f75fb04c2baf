"""What the user has said outlasts what happens to the files."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from pml_face import Archive, timeline
from pml_face.archive import schema
from pml_face.extraction import Extractor
from pml_face.media.fingerprint import Fingerprint
from tests.support.archives import all_tracks, group_of, sql, state_of, track_in, videos_of
from tests.support.photos import box_of, photo
from tests.support.videos import ANN, BOB, CAT, STRANGER, blank, encode, frames_of, remux


@pytest.fixture
def tape(tmp_path, demo_model):
    """A folder with a recording of ANN, BOB and CAT in turn."""
    (tmp_path / "tapes").mkdir()
    frames = [f for person in (ANN, BOB, CAT) for f in frames_of(person, 3) + blank(1.5)]
    return encode(tmp_path / "tapes/tape.ts", frames, tweak=lambda s: s.options.update(bf="0"))


def indexed(video):
    archive = Archive.create(video.parent.with_name("a.pmla"), embedder="hog", jobs=1)
    archive.index(video.parent)
    return archive


def said(archive):
    return [(t.person, t.confirmed) for t in all_tracks(archive)]


@pytest.fixture
def labelled(tape):
    """ANN has a name, BOB is erased, and CAT is ignored."""
    archive = indexed(tape)
    archive.label("Ann", "t1")
    archive.erase("t2")
    archive.ignore("t3")
    return archive


@pytest.mark.parametrize("name", ["tape.ts", "tape.mp4", "tape.mkv", "other.mov"])
def test_a_remux_is_the_same_video_and_is_not_read(labelled, tape, name, monkeypatch):
    before, copy = state_of(labelled), remux(tape, tape.parent.with_name(name))
    tape.unlink()
    copy.rename(tape.with_name(name))
    monkeypatch.setattr(Extractor, "tracks", None)
    done = labelled.index(tape.parent)
    assert (done.videos, done.added, done.missing, done.replaced_videos) == (1, 0, 0, ())
    assert (state_of(labelled), labelled.video("v1").path) == (before, str(tape.with_name(name)))
    assert labelled.clip_of("v1").path == tape.with_name(name)


def test_two_containers_of_one_new_recording_count_once(tape):
    remux(tape, tape.with_suffix(".mp4"))
    assert (indexed(tape).info().videos, indexed(tape).info().tracks) == (1, 3)


def test_videos_that_only_begin_alike_stay_apart(tape):
    for person in (ANN, BOB):
        encode(tape.with_name(f"{person}.mp4"), blank(6) + frames_of(person, 1))
    (tape.with_name("beginning.ts")).write_bytes(tape.read_bytes()[: tape.stat().st_size // 2])
    assert indexed(tape).info().videos == 4


@pytest.mark.parametrize("is_renamed", [False, True])
@pytest.mark.parametrize("is_erased", [False, True])
def test_a_finished_copy_goes_on_where_the_half_one_ended(tape, is_renamed, is_erased):
    whole = tape.read_bytes()
    tape.write_bytes(whole[: len(whole) // 2])
    archive = indexed(tape)
    cut_short = all_tracks(archive)[-1]
    assert (cut_short.track, cut_short.end < 7.2) == ("t2", True)
    archive.label("Ann", "t1")
    archive.erase("t2") if is_erased else archive.label("Bob", "t2")
    tape.unlink()
    (tape.with_name("done.ts") if is_renamed else tape).write_bytes(whole)
    done = archive.index(tape.parent)
    assert (done.videos, done.missing, done.replaced_videos) == (1, 0, ())
    assert said(archive) == [("Ann", True), *[("Bob", True)] * (not is_erased), (None, False)]
    assert is_erased or archive.tracks("t2")[0].end == pytest.approx(7.5, abs=0.11)


def test_a_file_that_grows_while_it_is_read_is_put_off(tape, monkeypatch, caplog):
    whole, tracks = tape.read_bytes(), Extractor.tracks
    tape.write_bytes(whole[: len(whole) // 2])
    with monkeypatch.context() as patch:
        patch.setattr(Extractor, "tracks", lambda *a: tape.write_bytes(whole) and tracks(*a))
        assert indexed(tape).videos() == []
    assert "still being written" in caplog.text
    assert indexed(tape).info().tracks == 3


def test_an_erased_face_stays_out_of_a_half_made_copy(labelled, tape):
    tape.with_name("copying.ts").write_bytes(tape.read_bytes()[: tape.stat().st_size // 2])
    assert labelled.index(tape.parent).added == 1
    assert [round(each.start) for each in labelled.tracks("v2")] == [0]


def as_format_1(archive):
    archive.undo()  # the ignoring
    for table in re.findall(r"CREATE (?:VIRTUAL )?TABLE (\w+)", schema.MIGRATIONS[1]):
        sql(archive.path, f"DROP TABLE {table}")
    sql(archive.path, re.search(r"(?s)CREATE TABLE neighbours.*?\n\)", schema.MIGRATIONS[0])[0])
    sql(archive.path, "PRAGMA user_version = 1")
    Archive(archive.path).ignore("t3")


def test_a_face_that_format_1_erased_does_not_come_back_either(labelled, tape):
    as_format_1(labelled)
    labelled.remove(tape)
    assert labelled.index(tape).tracks == 2


@pytest.mark.parametrize(("second", "is_same"), [(BOB, True), (STRANGER, False)])
def test_a_new_encoding_keeps_a_label_only_on_the_same_face(tape, second, is_same):
    def cast(people):
        return [f for person in people for f in frames_of(person, 1) + blank(1.5)]

    archive = indexed(encode(tape, cast([ANN, BOB, CAT, ANN, CAT])))
    archive.label("Bob", "t2")
    encode(tape, cast([ANN, second, CAT, ANN, CAT]), tweak=lambda s: s.options.update(crf="20"))
    assert len(archive.index(tape).replaced_videos) == (not is_same)
    assert said(archive)[1] == (("Bob", True) if is_same else (None, False))


def test_a_clips_only_face_stays_erased_when_it_is_encoded_again(tape):
    archive = indexed(encode(tape, frames_of(ANN, 2)))
    archive.erase("t1")
    encode(tape, frames_of(ANN, 2), tweak=lambda s: s.options.update(crf="20"))
    assert archive.index(tape).tracks == 0
    encode(tape, [np.roll(each, 20, axis=1) for each in frames_of(BOB, 2)])
    assert archive.index(tape).tracks == 1


@pytest.mark.parametrize("still", [slice(30, 70), slice(45, 100)], ids=["middle", "end"])
def test_a_cut_is_placed_though_many_of_its_frames_are_alike(still):
    frames = np.arange(1, 101, dtype="<u4")
    frames[still] = 7777
    whole, cut = (Fingerprint(each.tobytes(), 0.5) for each in (frames, frames[10:90]))
    assert cut.offset_in(whole) == 5
    assert Fingerprint((frames + 200).tobytes(), 0.5).offset_in(whole) is None


def test_a_file_that_is_trimmed_in_its_place_keeps_labels_and_erasures(tape, empty_cache):
    remux(tape, video := tape.with_suffix(".mp4"))
    tape.unlink()
    archive = indexed(video)
    archive.erase("t2")
    archive.label("Cat", "t3")
    remux(video, video.parent.with_name("t.mp4"), skip=2).replace(video)
    archive.index(video)
    assert said(archive) == [(None, False), ("Cat", True)]
    assert not list(empty_cache.glob("pml-features/*"))


def test_a_replaced_label_outlasts_a_removal(labelled, tape):
    labelled.label("Oops", "t1")
    labelled.remove(tape)
    labelled.forget("Oops", tracks=False)
    labelled.index(tape)
    assert said(labelled) == [("Ann", True)]


def test_a_video_from_format_1_that_was_retagged_meanwhile_is_known_by_its_faces(labelled, tape):
    before = state_of(labelled)
    as_format_1(labelled)
    remux(tape, tape.parent.with_name("new.ts")).replace(tape)
    assert labelled.index(tape.parent).replaced_videos == ()
    assert state_of(labelled) == before


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_corrected_rotation_tag_has_the_video_searched_again(tape, is_removed):
    tape.unlink()
    frames = [np.pad(f, [(0, 40), (0, 80), (0, 0)], "edge") for f in frames_of(ANN, 2)]
    upright = encode(tape.parent.with_name("upright.mp4"), frames)
    video = remux(upright, tape.with_suffix(".mp4"), lambda s: s.set_display_rotation(90))
    (archive := indexed(video)).label("Ann", "t1")
    if is_removed:
        archive.remove(video)
    upright.replace(video)
    assert (archive.index(video).added, said(archive)) == (1, [("Ann", True)])
    (seen,) = archive.boxes("v1", 0, 1).values()
    (fresh,) = timeline.track(video, embedder="hog")
    assert seen[:, 2:] == pytest.approx(fresh.boxes)


def test_a_removed_video_comes_back_as_the_user_left_it(cli, labelled, tape):
    content = tape.read_bytes()
    assert cli("remove", labelled.path, tape.parent, "--json").json["videos"] == [str(tape)]
    assert (labelled.videos(), sql(labelled.path, "SELECT * FROM faces")) == ([], [])
    assert tape.read_bytes() == content
    labelled.rename("Ann", "Anne")
    labelled.index(tape.parent)
    assert (said(labelled), labelled.info().ignored) == ([("Anne", True)], 1)
    assert cli("remove", labelled.path, "nowhere").fails(1, "no video at or below")
    assert cli("remove", labelled.path, "").fails(1, "no video at or below")


def test_a_person_forgotten_while_their_video_is_away_does_not_return_with_it(labelled, tape):
    labelled.remove("v1")
    labelled.forget("Ann", tracks=True)
    labelled.index(tape.parent)
    assert all_tracks(labelled) == []


def test_removing_one_copy_keeps_the_other(archive, footage):
    (footage / "Proxy").mkdir()
    shutil.copy(footage / "meeting.mp4", footage / "Proxy")
    archive.index(footage)
    before = state_of(archive)
    assert archive.remove(footage / "meeting.mp4").videos == ()
    assert state_of(archive) == before
    assert str(footage / "Proxy/meeting.mp4") in [video.path for video in archive.videos()]


def test_prune_removes_only_what_is_missing_there(cli, archive, footage, demo):
    archive.index(elsewhere := Path(shutil.copy(demo.probe, footage.parent)))
    elsewhere.unlink()
    (footage / "meeting.mp4").unlink()
    (footage / f"{ANN}-1.mp4").rename(footage / "moved.mp4")
    done = cli("index", archive.path, footage, "--prune", "--json").json
    assert done["removed_videos"] == [str(footage / "meeting.mp4")]
    assert (done["videos"], done["missing_videos"]) == (7, [str(elsewhere)])


def test_prune_takes_nothing_from_an_unplugged_disk(cli, archive, footage):
    footage.rename(footage.with_name("away"))
    footage.mkdir()
    assert "Nothing was pruned" in cli("index", archive.path, footage, "--prune").err
    assert archive.info().videos == 7


@pytest.mark.parametrize(
    "pattern",
    ["Proxy", "proxy/", "*/Proxy/*", "**/Proxy/**", "Proxy/*", "*_low.mp4", "{}/day/Proxy"],
)
def test_exclude_passes_over_what_fits(cli, archive, footage, demo, pattern):
    (footage / "day/Proxy").mkdir(parents=True)
    shutil.copy(demo.probe, footage / "day/Proxy/a_low.mp4")
    shutil.copy(demo.people / "s27/clip1.mp4", footage / "day/Proxy war.mp4")
    assert cli("index", archive.path, footage, "--exclude", pattern.format(footage)).status == 0
    new = {Path(v.path).name for v in archive.videos() if "day" in Path(v.path).parts}
    assert new == {"Proxy war.mp4"}


def test_our_own_cuts_and_files_with_only_sound_are_not_footage(cli, archive, footage):
    archive.label("Ann", group_of(archive, ANN))
    before = archive.people()
    assert cli("export", archive.path, "--person", "Ann", "--cuts", footage / "cuts").status == 0
    encode(footage / "voice.mp4", [], times=[0, 1], sound="aac")
    outcome = cli("index", archive.path, footage)
    assert (outcome.status, archive.people()) == (0, before)
    assert "voice.mp4: sound with no picture" in outcome.err
    assert cli("index", archive.path, footage / "voice.mp4").fails(1, "no video stream")


def test_ignored_tracks_are_in_no_answer_until_they_are_named(cli, archive, demo):
    group, before = group_of(archive, ANN), state_of(archive)
    hers = {each.track for each in archive.tracks(group)}
    assert cli("label", archive.path, "--ignore", group).status == 0
    archive.enroll("Ann", demo.probe)
    assert videos_of(archive, "Ann") == set()
    assert group not in [each.id for each in archive.people()]
    assert hers.isdisjoint(each.track for each in archive.find(demo.probe))
    assert (archive.questions(), list(archive.timelines(person="Ann"))) == ([], [])
    assert [each["id"] for each in cli("people", archive.path, "--ignored", "--json").json] == [
        group
    ]
    archive.label("Ann", group)
    assert track_in(archive, f"{ANN}-1").confirmed
    for _ in range(3):
        archive.undo()
    assert state_of(archive) == before


def test_a_chosen_stream_is_remembered(cli, data, tmp_path, edgeface):
    video = data / "field/two_cameras_a.mp4"
    shown = []
    for stream in (0, 1):
        Archive.create(path := tmp_path / f"{stream}.pmla", stream=stream, **edgeface).index(video)
        archive = Archive(path)
        assert archive.index(video).added == 0
        cuts = tmp_path / str(stream)
        assert cli("export", path, "--cuts", cuts).status == 0
        shown.append(next(cuts.rglob("*.mp4")))
    assert [archive.find(cut)[0].match for cut in shown] == [False, True]
    assert archive.index(shutil.copy(video, tmp_path)).added == 0
    assert cli("index", path, video, "--stream", 5).fails(1, "no video stream 5", "0, 1")


@pytest.mark.parametrize("mount_point_stays", [True, False])
def test_prune_takes_nothing_from_a_disk_that_was_mounted_further_down(
    archive, footage, demo, monkeypatch, mount_point_stays
):
    (disk := footage / "disk").joinpath("2019").mkdir(parents=True)
    shutil.copy(demo.probe, disk / "2019")
    with monkeypatch.context() as patch:
        patch.setattr("os.path.ismount", lambda path: path == disk and not mount_point_stays)
        archive.index(footage)
    disk.rename(footage.with_name("away"))
    if mount_point_stays:
        disk.mkdir()
    (footage / "meeting.mp4").unlink()
    assert archive.index(footage, prune=True).removed_videos == (str(footage / "meeting.mp4"),)


def test_prune_takes_a_folder_that_was_deleted(archive, footage, demo):
    (footage / "old").mkdir()
    archive.index(shutil.copy(demo.probe, footage / "old"))
    shutil.rmtree(footage / "old")
    assert len(archive.index(footage, prune=True).removed_videos) == 1


def test_an_exclusion_holds_until_it_is_lifted(cli, archive, footage, demo):
    (private := footage / "private").mkdir()
    secret = shutil.copy(demo.probe, private)
    archive.index(footage, exclude="private")
    archive.index(footage.rename(moved := footage.with_name("moved")))
    assert archive.index(moved / "private/new.mp4").added == 0
    moved.rename(footage)
    for place in (footage, footage.parent, private, secret):
        assert "excludes private" in cli("index", archive.path, place).err
    assert (archive.info().videos, archive.info().excluded) == (7, ("private",))
    assert cli("index", archive.path, footage, "--include", "privat").fails(2, "private")
    assert archive.index(footage, include="private").added == 1


@pytest.mark.parametrize("is_photo", [False, True])
def test_a_drawn_face_comes_back_with_its_file(tape, is_photo):
    if is_photo:
        tape.unlink()
        photo(tape.with_suffix(".jpg"), ANN, BOB)
    archive = indexed(tape)
    archive.add_face("Dan", "v1", 0 if is_photo else 0.5, (0.02, 0.02, 0.2, 0.25))
    (before,) = (each for each in all_tracks(archive) if each.confirmed)
    boxes, count = box_of(archive, before), len(all_tracks(archive))
    archive.remove(tape.parent)
    for _ in range(2):
        archive.index(tape.parent)
    (after,) = (each for each in all_tracks(archive) if each.confirmed)
    assert (after.person, after.start, after.end) == ("Dan", before.start, before.end)
    assert (box_of(archive, after), len(all_tracks(archive))) == (pytest.approx(boxes), count)
    archive.undo()
    assert len(all_tracks(archive)) == count - 1


def test_a_refit_is_undone_also_after_a_video_was_removed(archive, footage):
    for person in (ANN, BOB):
        archive.label(person, group_of(archive, person))
    archive.refit(false_alarm=0.05)
    archive.refit(method="mean")
    archive.remove(footage / "meeting.mp4")
    settings = []
    for _ in range(3):
        training = archive.recognizer().info()
        settings.append((training.method, training.false_alarm))
        archive.undo()
    assert settings == [("mean", 0.05), ("auto", 0.05), ("auto", 0.01)]


@pytest.mark.parametrize("flags", [[], ["--person", "Anna"], ["--person", "Bob"]])
def test_a_clip_that_cannot_be_cut_again_follows_its_person(cli, archive, footage, flags):
    for name, person in [("Ann", ANN), ("Bob", BOB), ("Cat", CAT)]:
        archive.label(name, group_of(archive, person))
    cli("export", archive.path, "--cuts", cuts := footage.with_name("cuts"))
    hers = {each.name: each.read_bytes() for each in (cuts / "Ann").iterdir()}
    footage.rename(footage.with_name("away"))
    archive.rename("Ann", "Anna")
    archive.forget("Cat", tracks=True)
    cli("export", archive.path, "--cuts", cuts, *flags)
    assert {each.name: each.read_bytes() for each in (cuts / "Anna").iterdir()} == hers != {}
    assert not (cuts / "Ann").exists()
    assert not (cuts / "Cat").exists()


def test_a_clip_is_kept_while_the_longer_one_in_its_place_cannot_be_cut(cli, tape):
    (archive := indexed(tape)).label("Ann", "t1")
    cli("export", archive.path, "--person", "Ann", "--cuts", cuts := tape.parent.with_name("cuts"))
    (old,) = cuts.glob("Ann/*")
    archive.label("Ann", "t2")
    away = tape.rename(tape.parent.with_name("away.ts"))
    assert cli("export", archive.path, "--person", "Ann", "--cuts", cuts).status == 1
    assert old.exists()
    away.rename(tape)
    assert cli("export", archive.path, "--person", "Ann", "--cuts", cuts).status == 0
    assert not old.exists()
