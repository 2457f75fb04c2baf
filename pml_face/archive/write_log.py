"""SQLite's write-ahead log, kept empty so that the archive's own file is all of the archive.

A change counts as done only once it has moved from the log into the file, and the next one waits
for that. Each change also stores a new random stamp beside the one that it found. So a log that a
kill has left behind fits only a file with one of those two stamps.
"""

import json
import secrets
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from pml_face.archive.sql import Connection, attempts, connect, decoding, patiently

_STAMPS = "SELECT value FROM settings WHERE key = 'stamps'"


def log_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-wal")


def delete_log(path: Path) -> None:
    for suffix in ("-wal", "-shm"):
        Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)


def stamp_of(db: Connection) -> str | None:
    return _stamps(db)[1]


def stamp(db: Connection, follows: str | None) -> None:
    stamps = json.dumps([follows, secrets.token_hex(8)])
    db.execute("REPLACE INTO settings VALUES ('stamps', ?)", (stamps,))


def begin(db: Connection, path: Path) -> None:
    """Take the turn to write, once the last change is in the file."""
    patiently(db, "BEGIN IMMEDIATE")
    while _is_in_use(path) and (ours := stamp_of(db)) and not _file_has(path, ours, unread=False):
        db.execute("ROLLBACK")
        flush(db)
        patiently(db, "BEGIN IMMEDIATE")
        if stamp_of(db) == ours:
            return


def flush(db: Connection, to_the_last_byte: bool = False) -> None:
    """Move the log into the file. Readers of an earlier state hold that up."""
    for _ in attempts("to stop reading the archive"):
        is_busy, logged, moved = patiently(db, "PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not is_busy or (logged == moved >= 0 and not to_the_last_byte):
            return
        time.sleep(0.02)  # SQLite does not wait for another program that is doing the same


def is_foreign(path: Path) -> bool:
    """Whether the file has a log beside it that was written for another copy."""
    if not _is_in_use(path):
        return False
    # Closing a connection that may write would merge the two.
    with closing(connect(path, "mode=ro")) as db:
        db.execute("BEGIN")  # the file cannot move on beyond what a reader sees
        try:
            earlier, latest = _stamps(db)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            return not _file_has(path, None, unread=True)  # it reads well, but not with the log
        return latest is not None and not _file_has(path, earlier, latest, unread=True)


def _is_in_use(path: Path) -> bool:
    with suppress(OSError):
        return log_of(path).stat().st_size > 0
    return False


def _file_has(path: Path, *stamps: str | None, unread: bool) -> bool:
    """Going by the file alone. `unread` is the answer while a flush has left it half written."""
    with suppress(sqlite3.DatabaseError), closing(connect(path, "immutable=1")) as db:
        db.execute("PRAGMA writable_schema = ON")  # or its header's size would have to be right
        return stamp_of(db) in stamps
    return unread


@decoding()
def _stamps(db: Connection) -> list[str | None]:
    is_made = patiently(db, "SELECT 1 FROM sqlite_master WHERE name = 'settings'").fetchone()
    row = is_made and db.execute(_STAMPS).fetchone()
    earlier, latest = json.loads(row[0]) if row else (None, None)
    return [earlier, latest]
