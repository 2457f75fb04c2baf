"""These functions back up, restore and rewrite an archive's file."""

import glob
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from pml_face.archive import exclusions, history, schema, settings, videos, write_log
from pml_face.archive.database import DAMAGED, Database
from pml_face.archive.migrations import upgrade
from pml_face.archive.sql import Connection, as_cell, attempts, column, connect, patiently, value
from pml_face.errors import (
    ArchiveError,
    NewerArchiveError,
    NotAnArchiveError,
    OutputError,
    UsageError,
)
from pml_face.files.outputs import Ledger, OutputKind
from pml_face.files.storage import remove_leftovers, replacing, scratch_beside

BACKUP = OutputKind("a backup", is_private=True)
_PAGES_AT_ONCE = 16  # fewer than any archive has, so that there is a step before the last

_CONTENTS = (
    "SELECT id, summary FROM changes",
    "SELECT track, person, is_them, made FROM labels",
    "SELECT digest, video FROM digests UNION SELECT digest, id FROM videos",
)


class _ConcurrentWriteError(Exception):
    """Another program changed the archive before this one got the write lock back."""


def back_up(database: Database, target: Path, force: bool) -> None:
    """Write a verified copy of the archive to `target`."""
    _refuse_same(database.path, target)
    _check_target(database, target, force)
    with BACKUP.writing(target, force) as scratch:
        copy_checked(database, scratch, target)
        write_log.delete_log(target)


def _check_target(database: Database, target: Path, force: bool) -> None:
    """Raise unless `target` is new or an unchanged backup of this archive, or `force` is set."""
    BACKUP.check(target, force)
    if force or not (target.exists() and target.stat().st_size):
        return
    with closing(connect(target.absolute(), "immutable=1")) as backup, database.reading() as db:
        schema.pretend_migrated(backup)
        if reason := _why_not_to_replace(backup, db):
            raise OutputError(f"{target} {reason}; name another file, or pass --force")


def back_up_into(database: Database, file: IO[bytes]) -> None:
    """Write a verified copy of the archive to an open file."""
    with scratch_beside(database.path.resolve(), is_private=True) as scratch:
        copy_checked(database, scratch, database.path)
        with scratch.open("rb") as made:
            shutil.copyfileobj(made, file)


def copy_checked(database: Database, empty: Path, target: Path) -> None:
    """Copy a snapshot of the archive into `empty`, and raise if the copy is damaged.

    `empty` is the scratch file for `target`, which error messages name.
    """
    _compact(database, empty, target)
    with _without_journal(empty) as copy:
        if not schema.is_sound(copy):
            raise ArchiveError(f"{database.path}: {DAMAGED}")
        write_log.stamp(copy, follows=None)
        copy.execute("PRAGMA journal_mode = WAL")  # or else just opening it would change it


def restore(backup: Path, path: Path, force: bool) -> None:
    """Replace the archive at `path` with a copy of the backup, which is only read."""
    _refuse_same(backup, path)
    if not backup.is_file():
        raise ArchiveError(f"{backup}: no such backup")
    source, database = Database(backup), Database(path)
    source.check()
    is_usable = _is_usable(database, force)
    if is_usable and not force and (mistake := _likely_mistake(source, database)):
        raise OutputError(
            f"{path} {mistake}; the backup comes first, and --force replaces it anyway"
        )
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(path.resolve().parent)

    def fill(scratch: Path) -> None:
        copy_checked(source, scratch, path)
        with (
            _without_journal(scratch) as copy,
            database.reading() if is_usable else nullcontext() as db,
        ):
            upgrade(copy, value(copy, "PRAGMA user_version"))
            _prepare_replacement(copy, db)

    if is_usable:
        return _overwrite(database, fill)
    with replacing(path, is_private=True) as scratch:
        fill(scratch)
        return write_log.delete_log(path)


def rewrite(database: Database) -> None:
    """Rewrite the archive so that no deleted data remains in its file or write-ahead log.

    This needs a temporary copy, which is made beside the archive.
    """
    remove_leftovers(database.path.resolve().parent)
    _overwrite(database, lambda scratch: _compact(database, scratch, database.path))


def is_under_way(path: Path) -> bool:
    """Return whether a running process is making a copy beside this archive."""
    remove_leftovers((real := path.resolve()).parent)
    return any(real.parent.glob(f".{glob.escape(real.name[:50])}.*.part"))


def _compact(database: Database, empty: Path, target: Path) -> None:
    with database.connected() as db:
        try:
            patiently(db, "VACUUM INTO ?", as_cell(str(empty)))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
                raise
            raise ArchiveError(f"{target}: the disk is full, so nothing was changed") from error


def _overwrite(database: Database, fill: Callable[[Path], None]) -> None:
    """Replace the archive's pages, in one transaction, with those of the file `fill` writes."""

    def check(status: int, remaining: int, total: int) -> None:
        if status == sqlite3.SQLITE_OK and remaining + _PAGES_AT_ONCE == total:
            with database.reading() as now:  # the first step has taken the write lock again
                if write_log.stamp_of(now) != expected:
                    raise _ConcurrentWriteError

    for _ in attempts("that is changing the archive"):
        with scratch_beside(database.path.resolve(), True) as scratch, database.connected() as db:
            write_log.begin(db, database.path.absolute())
            expected = write_log.stamp_of(db)
            fill(scratch)
            with _without_journal(scratch) as copy, suppress(_ConcurrentWriteError):
                write_log.stamp(copy, follows=expected)
                db.execute("ROLLBACK")  # as SQLite copies only into an idle connection
                copy.backup(db, pages=_PAGES_AT_ONCE, progress=check, sleep=0.01)
                return write_log.flush(db, to_the_last_byte=True)
    raise AssertionError


def _likely_mistake(backup: Database, archive: Database) -> str | None:
    """Return why a restore looks mistaken, as with a wrong file or swapped arguments, or None."""
    if any(Ledger(archive.path.parent).untouched([archive.path], BACKUP, [""])):
        return "is itself a backup"
    with backup.connected() as saved, archive.connected() as live:
        if settings.identity(saved) == settings.identity(live):
            return None
        held = set(column(live, "SELECT digest FROM videos"))
        known = held.union(column(live, "SELECT digest FROM digests"))
        wanted = set(column(saved, "SELECT digest FROM videos"))
    is_unrelated = held and wanted and known.isdisjoint(wanted)
    return "has none of the backup's videos" if is_unrelated else None


@contextmanager
def _without_journal(scratch: Path) -> Iterator[sqlite3.Connection]:
    """Open a scratch copy without a journal, which a killed process would leave behind."""
    with closing(connect(scratch, "mode=rw")) as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("PRAGMA journal_mode = OFF")
        db.execute("PRAGMA temp_store = MEMORY")
        yield db


def _is_usable(database: Database, force: bool) -> bool:
    """Return whether the file is an intact archive, which other programs may have open.

    Without `force`, raise if it is another kind of file or has a newer format.
    """
    path = database.path
    if path.exists() and not path.is_file():
        raise OutputError(f"{path} is not a file; name the archive to restore")
    try:
        database.prepare(create=False)
        with database.reading() as db:
            return schema.is_sound(db)
    except ArchiveError as error:
        is_other_kind = isinstance(error, NotAnArchiveError) and path.suffix.lower() != ".pmla"
        is_worth_keeping = is_other_kind or isinstance(error, NewerArchiveError)
        if is_worth_keeping and not force and path.stat().st_size:
            raise OutputError(f"{error}; to replace it, pass --force") from error
        return False


def _refuse_same(one: Path, other: Path) -> None:
    if one.exists() and other.exists() and one.samefile(other):
        raise UsageError(f"{one} and {other} are the same file")


def _why_not_to_replace(backup: Connection, archive: Connection) -> str | None:
    """Return what would be lost by overwriting this backup with a new one, or None."""
    if settings.identity(backup) is None:
        is_own = all(_rows(backup, query) <= _rows(archive, query) for query in _CONTENTS)
        return None if is_own else "is a backup with labels or videos that this archive lacks"
    if settings.identity(backup) != settings.identity(archive):
        return "is the backup of another archive"
    if not history.descends_from(archive, backup):
        return "is a backup with changes that this archive never had"
    return None


def _prepare_replacement(restored: Connection, replaced: Connection | None) -> None:
    """Prepare a copy of a backup to replace an archive, without reusing that archive's ids."""
    settings.write_setting(restored, "restore", secrets.token_hex(8))
    settings.new_generation(restored)
    if replaced is None:
        return
    for table, last in _last_ids(replaced).items():
        highest = max(last, _last_ids(restored).get(table, 0))
        restored.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        restored.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, highest))
    restored.execute("DELETE FROM former_paths")  # an upload could claim any
    rows = replaced.execute("SELECT hash FROM former_paths")
    restored.executemany("INSERT INTO former_paths VALUES (?)", map(tuple, rows))
    exclusions.keep(restored, exclusions.stored(replaced))
    videos.note_former_paths(restored, videos.stored_paths(replaced))


def _rows(db: Connection, query: str) -> set[tuple[object, ...]]:
    return set(map(tuple, db.execute(query)))


def _last_ids(db: Connection) -> dict[str, int]:
    return dict(map(tuple, db.execute("SELECT name, seq FROM sqlite_sequence")))
