"""Backups, plain copies, and the logs that kills leave behind."""

import os
import shutil
import stat
import sys
import threading
from contextlib import nullcontext
from pathlib import Path, PureWindowsPath

import pytest

from pml_face import Archive, progress
from pml_face.archive import index
from pml_face.archive.backup import BACKUP
from pml_face.archive.database import Database
from pml_face.archive.sql import uri_of
from pml_face.errors import ArchiveError
from tests.support.archives import group_of, is_whole, sql, state_of
from tests.support.commands import after, start, with_room
from tests.support.videos import ANN, BOB, CAT

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and modes")


@pytest.fixture
def backup(archive, tmp_path):
    archive.label("Ann", group_of(archive, ANN))
    archive.backup(tmp_path / "backup.pmla")
    return tmp_path / "backup.pmla"


def leave_a_log(archive):
    """A label is killed between its commit and the file."""
    prelude = "import os, pml_face.archive.write_log as w; w.flush = lambda _: os._exit(9)"
    assert (
        start("label", archive.path, "Cat", group_of(archive, CAT), command=after(prelude)).wait()
        == 9
    )
    assert Path(f"{archive.path}-wal").stat().st_size


@posix_only
def test_a_plain_copy_is_whole_after_a_reader_was_killed(archive, tmp_path):
    script = (
        "import sqlite3, sys, time; from pml_face import Archive\n"
        "idle = sqlite3.connect(sys.argv[1]); idle.execute('SELECT * FROM videos').fetchall()\n"
        "rows = Archive(sys.argv[1]).timelines(); next(rows); print(flush=True); time.sleep(600)"
    )
    reader = start(archive.path, command=[sys.executable, "-c", script])
    reader.stdout.readline()
    archive.label("Ann", group_of(archive, ANN))
    reader.kill(), reader.wait()
    assert Archive(shutil.copy(archive.path, tmp_path / "copy.pmla")).names() == ["Ann"]


def test_a_change_is_not_done_until_a_reader_lets_it_into_the_file(archive, tmp_path):
    writer = threading.Thread(target=archive.label, args=("Ann", group_of(archive, ANN)))
    with Database(archive.path).reading() as db:
        db.execute("SELECT * FROM names").fetchall()
        writer.start()
        while not archive.names():
            assert writer.is_alive()
        writer.join(0.5)
        assert writer.is_alive()
    writer.join()
    assert Archive(shutil.copy(archive.path, tmp_path / "copy.pmla")).names() == ["Ann"]


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_copy_put_beside_anothers_log_is_refused_and_stays_as_it_is(
    cli, archive, backup, is_plain
):
    wanted = state_of(archive)
    if is_plain:
        shutil.copy(archive.path, backup)
        archive.label("Bob", group_of(archive, BOB))
    leave_a_log(archive)
    shutil.copy(backup, archive.path)
    assert cli("people", archive.path).fails(1, "belongs to another copy", "videos.pmla-wal")
    assert archive.path.read_bytes() == backup.read_bytes()
    assert cli("restore", backup, archive.path).status == 0
    assert state_of(archive) == wanted


def test_an_archives_own_log_is_taken_in(archive):
    leave_a_log(archive)
    assert archive.names() == ["Cat"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda a: a.forget("Ann", tracks=True),
        leave_a_log,
        lambda a: a.path.unlink(),
        lambda a: a.path.write_bytes(a.path.read_bytes()[:20_000]),
        lambda a: a.path.write_bytes(bytes(9000)),
    ],
    ids=["changed", "with a log", "missing", "cut off", "zeroed"],
)
def test_restore_gives_exactly_the_backup(cli, archive, backup, demo, spoil):
    wanted, content = (
        (state_of(archive), archive.info(), archive.find(demo.probe)),
        backup.read_bytes(),
    )
    spoil(archive)
    assert cli("restore", backup, archive.path, "--json").json["labels"] == wanted[1].labels
    assert (state_of(archive), archive.info(), archive.find(demo.probe)) == wanted
    assert (is_whole(archive.path), backup.read_bytes()) == (True, content)


def test_a_bad_backup_or_a_foreign_target_is_refused(cli, archive, backup, tmp_path, demo):
    (notes := tmp_path / "notes.txt").write_text("mine " * 200)
    before = archive.path.read_bytes()
    assert cli("restore", backup, notes).fails(1, "--force")
    assert cli("restore", notes, archive.path).fails(1, "not a pml-face archive")
    assert cli("restore", archive.path, archive.path).fails(2, "same file")
    assert cli("restore", archive.path, backup).fails(1, "is itself a backup")
    Archive.create(other := tmp_path / "other.pmla", embedder="hog").index(demo.probe)
    assert cli("restore", backup, other).fails(1, "none of the backup's videos")
    sql(backup, "UPDATE tracks SET video = 99")
    assert cli("restore", backup, archive.path).fails(1, "backup.pmla", "damaged")
    assert (archive.path.read_bytes(), notes.read_text()) == (before, "mine " * 200)


def test_a_backup_replaces_only_an_unchanged_backup(cli, archive, backup):
    assert cli("people", backup).status == cli("backup", archive.path, backup).status == 0
    Archive(backup).label("Bob", group_of(archive, BOB))
    assert cli("backup", archive.path, backup).fails(2, "was changed", "--force")
    assert cli("backup", archive.path, archive.path, "--force").fails(2, "in use")


def test_a_backup_from_format_1_is_restored_and_left_as_it_is(archive, tmp_path):
    old = Path(shutil.copy(Path(__file__).parents[1] / "fixtures/format-1.pmla", tmp_path))
    content = old.read_bytes()
    assert Archive.restore(old, archive.path, force=True).names() == archive.names() != []
    assert old.read_bytes() == content


@posix_only
def test_biometric_files_are_for_their_owner_alone(archive, backup, recognizer, demo, monkeypatch):
    monkeypatch.setenv("PML_FACE_CACHE", str(cache := backup.with_name("cache")))
    recognizer.classify(demo.probe)
    recognizer.save(model := backup.with_name("m.pml"))
    restored = Archive.restore(backup, backup.with_name("new.pmla")).path
    made = [archive.path, backup, restored, model, cache, *cache.glob("pml-features/*")]
    assert len(made) > 5
    assert [each for each in made if stat.S_IMODE(each.stat().st_mode) & 0o077] == []


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"C:\a b\c#.pmla", "file:///C:/a%20b/c%23.pmla"),
        (r"\\nas\films\a.pmla", "file:////nas/films/a.pmla"),
        (r"\\?\UNC\nas\films\a.pmla", "file:////nas/films/a.pmla"),
        (r"\\?\C:\a.pmla", "file:///C:/a.pmla"),
    ],
)
def test_a_windows_path_becomes_a_uri_with_no_host(path, uri):
    assert uri_of(PureWindowsPath(path), "mode=rw") == f"{uri}?mode=rw"


def test_an_old_sqlite_is_named(cli, archive, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    assert cli("people", archive.path).fails(1, "SQLite 3.35")


def test_a_backup_never_replaces_that_of_another_archive(cli, archive, backup, footage):
    content = backup.read_bytes()
    archive.path.unlink()
    Archive.create(archive.path, embedder="hog").index(footage)
    assert cli("backup", archive.path, backup).fails(2, "another archive", "--force")
    assert backup.read_bytes() == content
    assert cli("restore", backup, archive.path).status == 0
    assert cli("backup", archive.path, backup).status == 0


def test_a_copy_of_an_archive_that_went_its_own_way_does_not_replace_the_backup(
    cli, archive, backup, tmp_path
):
    older = shutil.copy(archive.path, tmp_path / "older.pmla")
    archive.label("Bob", bobs := group_of(archive, BOB))
    archive.backup(backup)
    for name in ("Oops", "Cat"):
        Archive(older).label(name, bobs)
    assert cli("backup", older, backup).fails(2, "never had")
    archive.undo()
    assert cli("backup", archive.path.rename(tmp_path / "moved.pmla"), backup).status == 0


def test_a_later_backup_outlasts_the_restore_of_an_earlier_one(cli, archive, backup, footage):
    archive.label("Bob", group_of(archive, BOB))
    archive.index(footage, exclude="private")
    archive.backup(later := backup.with_name("later.pmla"))
    assert Archive.restore(backup, archive.path).info().excluded == ("private",)
    archive.label("Cat", group_of(archive, CAT))
    assert cli("backup", archive.path, later).fails(2, "never had")
    assert cli("backup", archive.path, backup).status == 0


def test_a_backup_from_format_2_is_replaced_only_if_nothing_of_it_is_lost(cli, archive, tmp_path):
    fixture, old = Path(__file__).parents[1] / "fixtures/format-2.pmla", tmp_path / "old.pmla"
    BACKUP.write(old, fixture.read_bytes())
    assert cli("backup", archive.path, old).fails(2, "this archive lacks")
    assert cli("backup", shutil.copy(fixture, tmp_path / "own.pmla"), old).status == 0


def test_ids_are_not_used_again_after_a_restore(archive, backup, demo):
    archive.index(demo.probe)
    used = set(state_of(archive))
    Archive.restore(backup, archive.path)
    kept = set(state_of(archive))
    archive.index(demo.people / "s27/clip1.mp4")
    assert (set(state_of(archive)) - kept).isdisjoint(used)
    assert len(state_of(archive)) > len(kept)


def test_an_index_stops_when_a_backup_is_restored_under_it(archive, backup, demo):
    def display(title, total):
        is_due = title == index.VIDEOS_STEP
        return nullcontext(lambda done: is_due and Archive.restore(backup, archive.path))

    wanted = state_of(archive)
    with progress.shown_by(display), pytest.raises(ArchiveError, match="restored meanwhile"):
        archive.index(demo.people / "s27")
    assert state_of(archive) == wanted


@posix_only
def test_a_full_disk_is_blamed_on_the_backup_and_leaves_nothing(archive, tmp_path):
    (safe := tmp_path / "safe").mkdir()
    errors = start("backup", archive.path, safe / "b.pmla", command=with_room(40_000)).stderr.read()
    assert "b.pmla: the disk is full" in errors
    assert list(safe.iterdir()) == []
