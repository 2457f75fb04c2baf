"""Work follows the size of the answer or of the change, and long work holds up no label."""

import random
import shutil
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from pml_face import Archive
from pml_face.archive import (
    groups,
    guesses,
    metric,
    naming_queue,
    regroup,
    search,
    summaries,
    timelines,
    tracks,
)
from pml_face.archive.database import Database
from pml_face.arrays import unit_rows
from pml_face.errors import DataError
from tests.support.archives import all_tracks, sql
from tests.support.tracks import add_video, made_up_track

FACES = unit_rows(np.random.default_rng(0).normal(size=(400, 128)) * ([1] * 127 + [0]))
CLAIMS = "SELECT id, person, is_confirmed, nearest, round(margin, 2) FROM tracks ORDER BY id"


def film(archive, name, people, length=1):
    """A track for each of these people. With a `length` of 2, each meets the next."""
    noise = unit_rows(np.random.default_rng(name).normal(size=(len(people), 128)))
    seen = enumerate(FACES[people] + 0.5 * noise)
    add_video(archive, str(name), [made_up_track(f, n, n + length) for n, f in seen])


def claims_named_anew(archive, tmp_path):
    copy = Archive(shutil.copy(archive.path, tmp_path / "anew.pmla"))
    sql(copy.path, "INSERT OR IGNORE INTO pending SELECT id, 'name' FROM groups")
    copy.index([])
    return sql(copy.path, CLAIMS)


def summaries_in(db):
    tables = summaries._whole_queries().keys() - {"exemplars"}
    queries = [f"SELECT * FROM {t}" for t in sorted(tables)]
    queries.append("SELECT person, place, video, tracks FROM exemplars")
    return {query: sorted(map(tuple, db.execute(query)), key=repr) for query in queries}


@contextmanager
def counting_steps(monkeypatch):
    """Count the instructions of SQLite's virtual machine."""
    steps, connect = [], sqlite3.connect

    def connect_counted(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_progress_handler(lambda: steps.append(None), 1)
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_counted)
        yield steps


def during(monkeypatch, module, name, archive, job):
    """Run a job at the first call of a function, at which no transaction may be open."""
    real, done = getattr(module, name), []

    def interrupted(*arguments, **options):
        if not done:
            done.append(True)
            with closing(sqlite3.connect(archive.path, timeout=0, isolation_level=None)) as db:
                db.execute("REPLACE INTO settings VALUES ('probe', '1')")
                assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
            job()
        return real(*arguments, **options)

    monkeypatch.setattr(module, name, interrupted)
    return done


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(naming_queue, "PART", 10)


@pytest.mark.parametrize(("seed", "is_large"), [(0, False), (1, False), (2, True)])
def test_summaries_and_names_stay_as_if_computed_anew(
    made_up_archive, monkeypatch, tmp_path, small_parts, seed, is_large
):
    archive, dice = made_up_archive, random.Random(seed)
    monkeypatch.setattr(tracks, "_MOST_REVISITED", 0 if is_large else 1000)

    def add():
        people = dice.choices(range(6), [12, 5, 2, 1, 1, 1], k=25)
        film(archive, dice.randrange(10**6), people, dice.choice([1, 1, 1, 2]))

    def some(count=1):
        return [each.track for each in dice.sample(all_tracks(archive), count)]

    def group():
        return dice.choice(all_tracks(archive)).group

    def name():
        return dice.choice(archive.names() or ["Ann"])

    commands = [
        add,
        lambda: archive.label(dice.choice("ABC"), some(2)),
        lambda: archive.label(dice.choice("ABC"), group()),
        lambda: archive.label(name(), some(), besides=some(2), is_move=True),
        lambda: archive.label(name(), dice.choice([group(), *some()]), is_them=False),
        lambda: archive.ignore(some(3)),
        lambda: archive.split(some(2)),
        lambda: archive.choose_portrait(*some()),
        lambda: archive.rename(name(), dice.choice("ABC")),
        lambda: archive.erase(some()),
        lambda: archive.forget(name(), tracks=False),
        archive.undo,
    ]
    for command in [add, add, add, *dice.sample(3 * commands, 3 * len(commands))]:
        with suppress(DataError):
            command()
        if is_large:
            archive.index([])
        with Database(archive.path).connected() as db:
            db.execute("BEGIN")
            stored = summaries_in(db)
            summaries.rebuild(db)
            assert stored == summaries_in(db)
        assert sql(archive.path, CLAIMS) == claims_named_anew(archive, tmp_path)


def browse(archive):
    with archive.browsing() as view:
        view.tracks.samples(each.id for each in view.people.largest(False, 5, 0))
        view.people.one("p1"), view.people.one("g2"), view.people.companions(1)
        view.tracks.review(3), view.counts()
        view.tracks.of("p1", True, 5, 0), view.tracks.of("p1", False, 5, 0)
        view.people.casts(each.id for each in view.files.page_of_videos(1, 0))
    archive.thumbnail("p1")


@pytest.mark.parametrize(
    "job",
    [
        browse,
        lambda archive: archive.label("Dan", "g4"),
        lambda archive: list(archive.timelines(person="Cat")),
        lambda archive: archive.forget("Cat", tracks=True, dry_run=True),
    ],
)
def test_a_small_answer_takes_no_more_steps_in_a_larger_archive(made_up_archive, monkeypatch, job):
    archive, counts = made_up_archive, []
    film(archive, 0, [0, 1, 2, 3] * 5)
    for name, group in [("Ann", "t1"), ("Eve", "t5"), ("Cat", "g3")]:
        archive.label(name, group)
    for video, size in enumerate((50, 1000), start=1):
        film(archive, video, [0, 1] * size)
        copy = Archive(shutil.copy(archive.path, archive.path.with_name(f"{size}.pmla")))
        with counting_steps(monkeypatch) as steps:
            job(copy)
        counts.append(len(steps))
    assert counts[1] < 1.2 * counts[0]


def test_new_tracks_rename_only_the_end_of_a_large_group(
    made_up_archive, monkeypatch, tmp_path, small_parts
):
    film(archive := made_up_archive, 0, [0] * 200)
    archive.label("Ann", "t1")
    named, claims = [], guesses.decide_name.claims
    monkeypatch.setattr(
        guesses.decide_name, "claims", lambda k, f, *a: named.extend(f) or claims(k, f, *a)
    )
    film(archive, 1, [0] * 3)
    assert 3 < len(named) < 30
    assert archive.person("p1").tracks == 203
    assert sql(archive.path, CLAIMS) == claims_named_anew(archive, tmp_path)


def test_one_persons_timeline_compares_only_their_groups_and_is_the_same(
    made_up_archive, monkeypatch
):
    film(archive := made_up_archive, 0, [0, 1, 2, 3] * 5)
    for person, track in [("Ann", "t1"), ("Bob", "t2")]:
        archive.label(person, track)
    (whole,) = archive.timelines(max_gap=0)
    compared, name = [], timelines.name
    monkeypatch.setattr(
        timelines, "name", lambda k, t, *a: compared.extend(t.ids) or name(k, t, *a)
    )
    (own,) = archive.timelines(max_gap=0, person="Ann")
    assert compared == [1, 5, 9, 13, 17]
    theirs = [each for each in whole.intervals if each.person == "Ann"]
    assert len(theirs) == 5
    for found, expected in zip(own.intervals, theirs, strict=True):
        assert (found.start, found.end) == (expected.start, expected.end)
        assert found.distance == pytest.approx(expected.distance, abs=1e-4)


def test_a_search_compares_a_sample_of_a_large_group_and_its_own_track(
    made_up_archive, monkeypatch
):
    film(made_up_archive, 0, [0] * 300)
    compared, name = [], search.name
    monkeypatch.setattr(search, "_MOST_OF_A_GROUP", 10)
    monkeypatch.setattr(search, "_FEWEST_CANDIDATES", 10)
    monkeypatch.setattr(search, "name", lambda k, t, *a: compared.extend(t.ids) or name(k, t, *a))
    assert made_up_archive.find(like="t2", top=1)[0].track == "t2"
    assert len(compared) == 11


def test_a_label_reports_the_renames_of_all_its_steps(made_up_archive, small_parts):
    film(made_up_archive, 0, [0] * 75)
    assert made_up_archive.label("Ann", "t1").renamed_tracks == 75
    assert made_up_archive.undo().renamed_tracks == 75


@pytest.mark.parametrize("finisher", ["index", "a later change"])
def test_a_label_leaves_the_queue_of_another_change_until_that_is_abandoned(
    made_up_archive, monkeypatch, small_parts, finisher
):
    film(archive := made_up_archive, 0, [0] * 75 + [1, 2])
    with monkeypatch.context() as patch:
        patch.setattr(naming_queue.threading, "get_native_id", lambda: 2**40)
        patch.setattr(guesses, "name_queued", lambda *_: 0)  # as if it were killed there
        archive.label("Ann", "t1")
    sql(archive.path, "UPDATE settings SET value = 1e18 WHERE key = 'step'")
    monkeypatch.setattr(tracks, "_MOST_REVISITED", 0)
    assert archive.label("Bob", "t76").renamed_tracks == 1
    if finisher == "index":
        archive.index([])
    else:
        sql(archive.path, "UPDATE settings SET value = 0 WHERE key = 'step'")
        archive.label("Cat", "t77")
    assert archive.person("p1").tracks == 75


@pytest.mark.parametrize(
    ("module", "name"), [(metric, "learn"), (regroup, "link"), (guesses.decide_name, "claims")]
)
def test_a_label_commits_while_index_computes(made_up_archive, monkeypatch, tmp_path, module, name):
    film(archive := made_up_archive, 0, [0, 1, 2] * 10)
    archive.label("Ann", "t1")
    done = during(monkeypatch, module, name, archive, lambda: archive.label("Bob", "t2"))
    film(archive, 1, [0, 1, 2] * 10)
    assert done
    assert [each.person for each in all_tracks(archive)] == ["Ann", "Bob", None] * 20
    assert sql(archive.path, CLAIMS) == claims_named_anew(archive, tmp_path)


def test_a_w_that_saw_a_face_is_dropped_if_that_is_erased_during_the_fit(
    made_up_archive, monkeypatch
):
    film(archive := made_up_archive, 0, [0, 1, 2] * 10)
    after_erasure = []

    def erase():
        archive.erase("t1")
        after_erasure.extend(sql(archive.path, "SELECT * FROM maps"))

    during(monkeypatch, metric, "learn", archive, erase)
    film(archive, 1, [0, 1, 2] * 10)
    assert sql(archive.path, "SELECT * FROM maps") == after_erasure != []


def test_groups_that_are_told_apart_while_they_are_linked_do_not_merge(
    made_up_archive, monkeypatch
):
    film(archive := made_up_archive, 0, [0] * 3)
    archive.label("Ann", "t1")
    during(monkeypatch, regroup, "link", archive, lambda: archive.label("Twin", "t4"))
    film(archive, 1, [0])
    assert [each.group for each in all_tracks(archive)] == ["g1"] * 3 + ["g4"]


def test_large_groups_that_share_a_frame_do_not_merge(made_up_archive, monkeypatch):
    monkeypatch.setattr(regroup, "_TRACKS_A_STEP", 0)
    film(made_up_archive, 0, [0, 0], length=2)
    assert len(made_up_archive.people()) == 2


def test_a_large_archive_revisits_a_share_under_a_new_w_and_the_rest_on_request(
    made_up_archive, monkeypatch, tmp_path, small_parts
):
    film(archive := made_up_archive, 0, list(range(100)) * 3)
    archive.label("Ann", "t100")
    monkeypatch.setattr(tracks, "_MOST_REVISITED", 100)
    sql(archive.path, "UPDATE maps SET tracks = 1")
    film(archive, 1, [99, 99])
    left = "SELECT count(*) FROM merging_queue UNION ALL SELECT count(*) FROM naming_queue"
    assert all(80 < count < 100 for (count,) in sql(archive.path, left))
    assert archive.person("p1").tracks == 5
    archive.index([])
    assert sql(archive.path, left) == [(0,), (0,)]
    assert sql(archive.path, CLAIMS) == claims_named_anew(archive, tmp_path)


def test_a_large_archive_learns_w_again_only_if_it_saw_a_removed_video(
    made_up_archive, monkeypatch
):
    monkeypatch.setattr(tracks, "_MOST_REVISITED", 0)
    for video, people in enumerate([[0, 1, 2] * 10, [0, 1, 2] * 10, [3]]):
        film(made_up_archive, video, people)
    before = sql(made_up_archive.path, "SELECT w FROM maps")
    made_up_archive.remove("v3")
    assert sql(made_up_archive.path, "SELECT w FROM maps") == before
    made_up_archive.remove("v2")
    assert sql(made_up_archive.path, "SELECT w FROM maps") not in (before, [])


def test_a_label_reads_only_the_nearest_groups_but_all_that_match(made_up_archive, monkeypatch):
    film(archive := made_up_archive, 0, [0] * 30 + list(range(1, 300)))
    archive.split([f"t{n}" for n in range(2, 31)], together=False)
    read, stored = [], groups.stored
    monkeypatch.setattr(groups, "_GROUPS_AT_ONCE", 20)
    monkeypatch.setattr(groups, "stored", lambda db, own: read.extend(own) or stored(db, own))
    assert archive.label("Ann", "t1").renamed_tracks == 30
    assert len(read) <= 60


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_archive_lists_the_same_on_a_read_only_disk(tmp_path, monkeypatch, version):
    def lists(name):
        fixture = Path(__file__).parents[1] / f"fixtures/format-{version}.pmla"
        archive = Archive(shutil.copy(fixture, tmp_path / name))
        return archive.people(), archive.screen_time(), archive.questions(), archive.info()

    migrated = lists("migrated.pmla")
    monkeypatch.setattr(Database, "is_writable", False)
    assert lists("as-it-is.pmla") == migrated


@pytest.mark.parametrize("dry_run", [False, True])
def test_forgetting_trusts_no_name_that_an_interrupted_change_left(
    made_up_archive, cli, monkeypatch, small_parts, dry_run
):
    def interrupt(*_):
        raise KeyboardInterrupt

    film(archive := made_up_archive, 0, [0] * 75 + [1] * 75)
    archive.label("Ann", "t1")
    archive.label("Ann", "t76")
    with monkeypatch.context() as patch:
        patch.setattr(naming_queue.threading, "get_native_id", lambda: 2**40)
        patch.setattr(guesses, "name_queued", interrupt)
        assert "do not repeat it" in cli("undo", archive.path).err
    assert archive.person("p1").tracks > 75
    assert "not renewed yet" in cli("info", archive.path).err
    assert "75 tracks" in archive.forget("Ann", tracks=True, dry_run=dry_run).summary
    assert len(all_tracks(archive)) == (150 if dry_run else 75)


def test_undoing_a_refit_of_a_large_archive_restores_its_guesses(made_up_archive, monkeypatch):
    film(archive := made_up_archive, 0, list(range(40)) * 3)
    archive.label("Ann", "t1")
    monkeypatch.setattr(tracks, "_MOST_REVISITED", 0)
    before = sql(archive.path, CLAIMS)
    archive.refit(false_alarm=0.9)
    assert sql(archive.path, CLAIMS) != before
    archive.undo()
    assert sql(archive.path, CLAIMS) == before
