"""Which archive a file is a state of, and what an archive keeps through a restore."""

import hashlib
import os
import secrets
from collections.abc import Iterable

from pml_face.archive.tables import setup
from pml_face.archive.tables.connection import Connection, column, value

_CONTENTS = (
    "SELECT id, summary FROM changes",
    "SELECT track, person, is_them, made FROM labels",
    "SELECT digest, video FROM digests UNION SELECT digest, id FROM videos",
)


def identity(db: Connection) -> str | None:
    """Return the random id that an archive shares with its backups. Formats 1 and 2 have none."""
    return setup.read(db, "identity")


def give_identity(db: Connection) -> None:
    setup.write(db, "identity", identity(db) or secrets.token_hex(16))


def last_restore(db: Connection) -> str:
    """Return a token that differs after each restore, as ids may then stand for other things."""
    return setup.read(db, "restore") or ""


def why_not_to_replace(backup: Connection, archive: Connection) -> str | None:
    """Say what would be lost if a new backup of the archive took the place of this one."""
    if identity(backup) is None:
        is_own = all(_rows(backup, query) <= _rows(archive, query) for query in _CONTENTS)
        return None if is_own else "is a backup with labels or videos that this archive lacks"
    if identity(backup) != identity(archive):
        return "is the backup of another archive"
    if _last_ids(backup).get("changes", 0) > _last_ids(archive).get("changes", 0):
        return "is a backup with later changes than this archive has"
    return None


def succeed(restored: Connection, replaced: Connection | None) -> None:
    """Prepare a copy of a backup to take the place of an archive, whose ids are never reused."""
    setup.write(restored, "restore", secrets.token_hex(8))
    setup.new_generation(restored)
    if replaced is None:
        return
    for table, last in _last_ids(replaced).items():
        highest = max(last, _last_ids(restored).get(table, 0))
        restored.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        restored.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, highest))
    restored.execute("DELETE FROM former_paths")  # an upload could claim any
    rows = replaced.execute("SELECT hash FROM former_paths")
    restored.executemany("INSERT INTO former_paths VALUES (?)", map(tuple, rows))
    note_former_paths(restored, stored_paths(replaced))


def stored_paths(db: Connection) -> list[str | bytes]:
    return column(db, "SELECT path FROM videos UNION SELECT path FROM files")


def note_former_paths(db: Connection, paths: Iterable[str | bytes]) -> None:
    """Remember that these files were indexed, as the archive's backups may still name them."""
    db.executemany(
        "INSERT OR IGNORE INTO former_paths VALUES (?)", ((path_hash(p),) for p in paths)
    )


def is_former_path(db: Connection, path: str) -> bool:
    return bool(value(db, "SELECT 1 FROM former_paths WHERE hash = ?", path_hash(path)))


def _rows(db: Connection, query: str) -> set[tuple[object, ...]]:
    return set(map(tuple, db.execute(query)))


def _last_ids(db: Connection) -> dict[str, int]:
    return dict(map(tuple, db.execute("SELECT name, seq FROM sqlite_sequence")))


def path_hash(path: str | bytes) -> bytes:
    return hashlib.sha256(os.fsencode(path)).digest()[:16]
