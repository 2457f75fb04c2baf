"""Forgetting takes the right faces, gives back what it displaced, and leaves no byte behind."""

import io
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from pml_face import Archive, Clip, PmlFaceError
from pml_face.cli import console
from tests.support.archives import (
    all_tracks,
    group_of,
    is_whole,
    killed_at,
    sql,
    state_of,
    track_in,
    videos_of,
)
from tests.support.tracks import add_video, made_up_track
from tests.support.videos import ANN, BOB, CAT, frames_of, write_pictures


def ids_of(archive, person):
    return {each.track for each in all_tracks(archive) if each.group == group_of(archive, person)}


def confirmed(archive):
    return {each.track: each.person for each in all_tracks(archive) if each.confirmed}


def test_a_bare_forget_is_refused_where_nobody_can_be_asked(cli, archive):
    archive.label("Ann", group_of(archive, ANN))
    before = state_of(archive)
    assert cli("forget", archive.path, "Ann").fails(2, "--tracks", "--name-only")
    assert cli("forget", archive.path, "Ann", "--tracks", "--name-only").fails(2, "only one")
    with pytest.raises(PmlFaceError, match="set tracks"):
        archive.forget("Ann")
    assert state_of(archive) == before


@pytest.mark.parametrize(
    ("typed", "names", "faces"), [("tracks", 0, 0), ("Name", 0, 1), ("", 1, 1)]
)
def test_a_bare_forget_asks_at_a_terminal(cli, archive, monkeypatch, typed, names, faces):
    archive.label("Ann", group_of(archive, ANN))
    hers = ids_of(archive, ANN)
    monkeypatch.setattr(console, "can_ask", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert f"erase {len(hers)} tracks in 3 videos" in cli("forget", archive.path, "Ann").err
    assert len(archive.names()) == names
    assert len(hers & state_of(archive).keys()) == faces * len(hers)


def test_all_that_is_shown_under_the_name_goes_and_nothing_that_is_shown_under_another(
    cli, archive
):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", track_in(archive, f"{BOB}-1").track)
    anns, bobs = ({t.track for t in all_tracks(archive) if t.person == n} for n in ("Ann", "Bob"))
    before = state_of(archive)
    planned = cli("forget", archive.path, "Ann", "--tracks", "--dry-run", "--json").json
    assert (state_of(archive), archive.names()) == (before, ["Ann", "Bob"])
    done = cli("forget", archive.path, "Ann", "--tracks", "--json").json
    assert done["erased"] == planned["erased"]
    erased, near = ({each["track"] for each in done[key]} for key in ("erased", "near_misses"))
    assert erased == before.keys() - state_of(archive).keys()
    assert len(erased) > 1
    assert erased == anns
    assert bobs <= state_of(archive).keys() - near


def test_near_misses_are_the_few_unnamed_tracks_that_may_be_the_person(cli, made_up_archive):
    archive, axes = made_up_archive, np.eye(128)
    likely = [0.36 * axes[0] + 0.93 * axes[1]]
    faces = [*[axes[0]] * 5, *likely, *axes[10:60]]
    add_video(archive, "1", [made_up_track(face, n, n + 1) for n, face in enumerate(faces)])
    archive.label("Ann", "t1")
    done = cli("forget", archive.path, "Ann", "--tracks", "--json").json
    assert [each["track"] for each in done["erased"]] == [f"t{n}" for n in range(1, 6)]
    assert [each["track"] for each in done["near_misses"]] == ["t6"]
    assert cli(*shlex.split(done["erase_command"])[1:]).status == 0
    assert len(all_tracks(archive)) == 50


def test_somebody_elses_face_stays_though_it_was_then_ignored(archive):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Twin", twin := track_in(archive, f"{ANN}-2").track)
    archive.ignore(twin)
    planned = archive.forget("Ann", tracks=True, dry_run=True)
    assert twin not in {each.track for each in (*planned.erased, *planned.near_misses)}


def test_a_face_that_the_user_has_ruled_out_stays(archive):
    denied, others = track_in(archive, f"{ANN}-2").track, track_in(archive, "meeting").track
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Ann", denied, is_them=False)
    archive.label("Twin", others)
    done = archive.forget("Ann", tracks=True)
    assert {denied, others}.isdisjoint(each.track for each in done.erased + done.near_misses)
    assert {denied, others} <= state_of(archive).keys()


def test_ignored_and_hidden_faces_are_erased_too(archive, footage):
    ignored, hidden = track_in(archive, "meeting").track, track_in(archive, f"{ANN}-2").track
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.ignore(ignored)
    shutil.copy(footage / f"{BOB}-1.mp4", footage / f"{ANN}-2.mp4")
    assert archive.index(footage).replaced_videos
    assert {ignored, hidden} <= {each.track for each in archive.forget("Ann", tracks=True).erased}


def test_a_person_who_was_ignored_can_still_be_erased(archive):
    archive.label("Ann", labelled := track_in(archive, f"{ANN}-1").track)
    hers = ids_of(archive, ANN)
    archive.ignore("p1")
    done = archive.forget("Ann", tracks=True)
    assert [each.track for each in done.erased] == [labelled]
    assert {each.track for each in done.near_misses} == hers - {labelled}


def test_the_labels_that_a_forgotten_name_replaced_come_back(archive):
    archive.label("Bob", group := group_of(archive, BOB))
    before = state_of(archive)
    archive.label("Oops", group)
    archive.forget("Oops", tracks=False)
    assert state_of(archive) == before
    archive.undo()
    assert archive.names() == []


def test_a_label_that_comes_back_yields_to_later_changes(archive):
    first, second, *rest = sorted(ids_of(archive, BOB))
    archive.label("Bob", [first, second, *rest])
    archive.label("Oops", [first, second, *rest])
    archive.label("Cat", first)
    archive.ignore(second)
    archive.label("Robert", cats := track_in(archive, f"{CAT}-1").track)
    archive.rename("Bob", "Robert")
    archive.forget("Oops", tracks=False)
    assert confirmed(archive) == {first: "Cat"} | dict.fromkeys([*rest, cats], "Robert")
    for _ in range(4):
        archive.undo()
    assert confirmed(archive) == dict.fromkeys([first, second, *rest], "Bob")


@pytest.fixture
def traced(archive, footage, demo, tmp_path, empty_cache, monkeypatch, cli):
    """The bytes of a person who is about to be forgotten, and what tells which are on disk."""
    (temporary := tmp_path / "temporary").mkdir()
    for variable in ("TMPDIR", "SQLITE_TMPDIR"):
        monkeypatch.setenv(variable, str(temporary))
    photo = write_pictures(tmp_path / "photo", frames_of(ANN, 0.1)) / "1.png"
    archive.label("Zanzibar", group_of(archive, BOB))
    archive.rename("Zanzibar", "Bob")
    archive.label("Quillon", track_in(archive, f"{ANN}-1").track)
    archive.rename("Quillon", "Zanzibar")
    archive.label("Xylander", group_of(archive, ANN))
    archive.rename("Xylander", "Zanzibar")
    archive.enroll("Zanzibar", demo.probe)
    assert (
        cli("classify", archive.path, photo).status == cli("find", archive.path, photo).status == 0
    )
    hers = ",".join(each[1:] for each in ids_of(archive, ANN))
    cells = sql(archive.path, f"SELECT thumbnail, features FROM faces WHERE track IN ({hers})")
    faces = [cell[-200:-100] for row in cells for cell in row]
    asked = archive.extractor.features([Clip(photo)])[0]
    faces += [asked.thumbnail[-200:-100], asked.features.tobytes()[-200:-100]]
    enrolled = sql(archive.path, "SELECT thumbnail FROM clips")[0][0][-200:-100]
    names = [b"Quillon", b"Zanzibar", b"Xylander", b"new.mp4", enrolled]

    def left(traces):
        files = [*tmp_path.glob("*videos.pmla*"), *empty_cache.rglob("*"), *temporary.rglob("*")]
        on_disk = b"".join(each.read_bytes() for each in files if each.is_file())
        return [trace for trace in traces if trace in on_disk]

    assert left(names + faces) == names + faces
    return names, faces, left


@pytest.mark.parametrize("flag", ["--name-only", "--tracks"])
def test_forget_leaves_nothing_on_disk(cli, archive, demo, traced, flag):
    names, faces, left = traced
    hers, everyone = ids_of(archive, ANN), state_of(archive).keys()
    assert cli("forget", archive.path, "Zanzibar", flag).status == 0
    assert left(names[:-1]) == []
    assert left(faces + names) == [] if flag == "--tracks" else left(faces) == faces
    found = {each.track for each in archive.find(demo.probe)}
    assert found == (everyone - hers if flag == "--tracks" else everyone)
    assert archive.names() == ["Bob"]
    archive.undo(), archive.undo()
    assert archive.names() == []


@pytest.mark.skipif(os.name != "posix", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forget_killed_at_any_moment_is_finished_by_the_next(archive, traced, empty_cache, cli):
    names, faces, left = traced
    whole = archive.path.read_bytes()
    cached = {each: each.read_bytes() for each in (empty_cache / "pml-features").iterdir()}
    statement, finished = 0, 0
    while killed_at(statement, lambda: archive.forget("Zanzibar", tracks=True)):
        again = cli("forget", archive.path, "Zanzibar", "--tracks")
        assert again.status == 0 or again.fails(1, "unknown person")
        assert (left(names + faces), archive.names(), is_whole(archive.path)) == ([], ["Bob"], True)
        finished += "interrupted" in again.out
        archive.path.write_bytes(whole)
        for path, content in cached.items():
            path.write_bytes(content)
        statement += 7
    assert finished > 3


def test_a_query_and_an_enrolment_are_never_cached(archive, demo, empty_cache):
    archive.find(demo.probe)
    archive.enroll("Ann", demo.probe)
    assert not list(empty_cache.glob("pml-features/*"))


def test_one_persons_export_leaves_anothers_clips_with_other_gaps(cli, archive, tmp_path):
    archive.label("Ann", group_of(archive, ANN))
    archive.label("Bob", group_of(archive, BOB))
    for person, gap in [("Ann", 10), ("Bob", 3)]:
        cli(
            "export",
            archive.path,
            "--cuts",
            tmp_path / "cuts",
            "--person",
            person,
            "--max-gap",
            gap,
        )
    assert len(list(tmp_path.glob("cuts/Ann/*.mp4"))) == 3


def test_erase_takes_only_known_tracks_and_all_or_none(cli, archive):
    before = state_of(archive)
    assert cli("erase", archive.path, "t1", "t999").fails(1, "no track t999")
    assert cli("erase", archive.path, "g1").fails(2, "not an id")
    assert "Would erase 1 track" in cli("erase", archive.path, "t1", "--dry-run").out
    assert state_of(archive) == before
    assert cli("erase", archive.path, "t1").status == 0
    assert before.keys() - state_of(archive).keys() == {"t1"}


def test_a_later_export_takes_away_the_clips_that_no_longer_hold(cli, archive, footage, tmp_path):
    for name, person in [("Ann", ANN), ("Bob", BOB), ("Cat", CAT)]:
        archive.label(name, group_of(archive, person))
    cuts = tmp_path / "cuts"
    assert cli("export", archive.path, "--cuts", cuts).status == 0
    (edited := next((cuts / "Bob").glob("meeting*"))).write_bytes(b"my own edit")
    cats = sorted((cuts / "Cat").iterdir())
    archive.remove(footage / f"{ANN}-2.mp4")
    archive.forget("Ann", tracks=True)
    archive.rename("Bob", "Robert")
    assert cli("export", archive.path, "--cuts", cuts, "--person", "Robert").status == 0
    assert (
        cli("export", archive.path, "--cuts", cuts, "--person", "Cat", "--max-gap", 0).status == 0
    )
    assert not (cuts / "Ann").exists()
    assert list((cuts / "Bob").iterdir()) == [edited]
    assert sorted((cuts / "Cat").iterdir()) == cats
    assert {Path(e).stem.split("_")[0] for e in (cuts / "Robert").iterdir()} == videos_of(
        archive, "Robert"
    )
    assert Archive(archive.path).names() == ["Cat", "Robert"]
