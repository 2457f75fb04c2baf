"""This module keeps SQLite's write-ahead log empty, so that the archive is complete in one file.

A change counts as done only once it is checkpointed into the file, and the next one waits for that.
Each change also stores a new random token, its stamp, beside the previous one. So a log left by a
killed process matches only a file with one of those two stamps.
"""

import json
import secrets
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from pml_face.archive.sql import Connection, attempts, connect, decoding, patiently, promptly

_STAMPS = "SELECT value FROM settings WHERE key = 'stamps'"


def log_of(path: Path) -> Path:
    """Return the path of an archive's write-ahead log."""
    return Path(f"{path.resolve()}-wal")


def delete_log(path: Path) -> None:
    """Delete an archive's write-ahead log and shared-memory file, if they exist."""
    for suffix in ("-wal", "-shm"):
        Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)


def stamp_of(db: Connection) -> str | None:
    """Return the random token that the latest write stored, or None."""
    return _stamps(db)[1]


def stamp(db: Connection, follows: str | None) -> None:
    """Store a new random token for this write, beside the token that it `follows`."""
    stamps = json.dumps([follows, secrets.token_hex(8)])
    db.execute("REPLACE INTO settings VALUES ('stamps', ?)", (stamps,))


def begin(db: Connection, path: Path) -> None:
    """Begin a write transaction, once the previous one is checkpointed into the file."""
    promptly(db, "BEGIN IMMEDIATE")
    while (
        _has_log(path)
        and (ours := stamp_of(db))
        and not _file_has_stamp(path, ours, if_unreadable=False)
    ):
        db.execute("ROLLBACK")
        flush(db)
        promptly(db, "BEGIN IMMEDIATE")
        if stamp_of(db) == ours:
            return


def flush(db: Connection, to_the_last_byte: bool = False) -> None:
    """Checkpoint the write-ahead log into the file, waiting for readers of older snapshots.

    With `to_the_last_byte`, also wait until the log is truncated.
    """
    for _ in attempts("to stop reading the archive"):
        is_busy, logged, moved = promptly(db, "PRAGMA wal_checkpoint(TRUNCATE)")
        if not is_busy or (logged == moved >= 0 and not to_the_last_byte):
            return
        time.sleep(0.02)  # SQLite does not wait for another program that is doing the same


def is_foreign(path: Path) -> bool:
    """Return whether the write-ahead log beside the file belongs to another copy of it."""
    if not _has_log(path):
        return False
    # Closing a connection that may write would checkpoint the log into the file.
    with closing(connect(path, "mode=ro")) as db:
        db.execute("BEGIN")  # no checkpoint can go past this reader's snapshot
        try:
            earlier, latest = _stamps(db)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            # The log is foreign if the file can be read without it.
            return not _file_has_stamp(path, None, if_unreadable=True)
        return latest is not None and not _file_has_stamp(path, earlier, latest, if_unreadable=True)


def _has_log(path: Path) -> bool:
    with suppress(OSError):
        return log_of(path).stat().st_size > 0
    return False


def _file_has_stamp(path: Path, *stamps: str | None, if_unreadable: bool) -> bool:
    """Return whether the file, read without its log, has one of these stamps.

    Return `if_unreadable` if it cannot be read, as when a checkpoint has half written it.
    """
    with suppress(sqlite3.DatabaseError), closing(connect(path, "immutable=1")) as db:
        db.execute("PRAGMA writable_schema = ON")  # or its header's size would have to be right
        return stamp_of(db) in stamps
    return if_unreadable


@decoding()
def _stamps(db: Connection) -> list[str | None]:
    is_made = patiently(db, "SELECT 1 FROM sqlite_master WHERE name = 'settings'").fetchone()
    row = is_made and db.execute(_STAMPS).fetchone()
    earlier, latest = json.loads(row[0]) if row else (None, None)
    return [earlier, latest]
