"""`Database` opens an archive's SQLite file, migrates it and reports its errors clearly."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pml_face.archive import migrations, schema, settings, summaries, write_log
from pml_face.archive.sql import Connection, connect, patiently, value
from pml_face.errors import (
    ArchiveError,
    NewerArchiveError,
    NotAnArchiveError,
    PmlFaceError,
    ResourceError,
)

_NOT_AN_ARCHIVE = "not a pml-face archive"
DAMAGED = "the archive is cut off or damaged; `pml-face restore` puts a backup in its place"
_ERROR_MESSAGES = {
    "SQLITE_CORRUPT": DAMAGED,
    "SQLITE_FULL": "the disk is full; the archive is as it was before this step",
    "SQLITE_IOERR": "the disk is full or failing; the archive is as it was before this step",
    "SQLITE_READONLY": "the archive or its folder is read-only",
    "SQLITE_CANTOPEN": "the archive cannot be opened; check its folder's permissions",
}
# `temp_store` keeps what SQLite sorts or rolls back out of the system's temporary folder.
_SETTINGS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    "synchronous = FULL",
    "temp_store = MEMORY",
    "cache_size = -131072",  # KiB. A large group's tracks lie on as many pages as they are
)
_OLDEST_SQLITE = (3, 35)  # the first with RETURNING


class Database:
    """A `Database` runs transactions on an archive's file.

    Each `with` block has its own connection, so threads can share the file just as processes do.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._absolute = path, path.absolute()
        self._pinned_restore: str | None = None

    def pinned(self) -> "Database":
        """Return a `Database` for a long job, which refuses writes once a backup is restored."""
        pinned = Database(self._absolute)
        pinned.path = self.path
        with self.reading() as db:
            pinned._pinned_restore = settings.last_restore(db)
        return pinned

    def check(self, create: bool = False) -> int:
        """Return the file's format version, or raise if it is not an archive."""
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise ResourceError(
                f"an archive needs SQLite 3.35 or later, and this Python has "
                f"{sqlite3.sqlite_version}; one from python.org, uv or conda-forge is new enough"
            )
        if self.path.exists() and not self.path.is_file():
            raise NotAnArchiveError(f"{self.path}: {_NOT_AN_ARCHIVE}")
        if not self.path.exists():
            if not create:
                raise ArchiveError(f"{self.path}: no such archive; `pml-face index` makes one")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):  # SQLite gives its log the same permissions
                self.path.resolve().touch(0o600, exist_ok=False)
        with self.connected() as db:
            db.execute("BEGIN")
            return self._version(db, create)

    def prepare(self, create: bool) -> None:
        """Check the file, and migrate it to the current format if it is writable."""
        version = self.check(create)
        with self.connected() as db:
            if version < len(schema.MIGRATIONS) and self.is_writable:
                self._migrate(db, create)
            if self.is_writable and value(db, "PRAGMA journal_mode") != "wal":
                patiently(db, "PRAGMA journal_mode = WAL")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Yield a connection that reads one snapshot. Keep it short, as writers wait for it."""
        with self.connected() as db:
            db.execute("BEGIN")
            if not self.is_writable:
                schema.pretend_migrated(db)
                summaries.as_views(db)
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Yield a connection in a write transaction, which is atomic. Other writers wait."""
        if not self.is_writable:
            raise ArchiveError(f"{self.path}: {_ERROR_MESSAGES['SQLITE_READONLY']}")
        with self.connected() as db, self._transaction(db):
            if self._pinned_restore is not None and self._pinned_restore != settings.last_restore(
                db
            ):
                raise ArchiveError(
                    f"{self.path}: a backup was restored meanwhile, so this job has stopped; "
                    "start it again if you still want it"
                )
            yield db

    @property
    def is_writable(self) -> bool:
        return os.access(self._absolute.resolve().parent, os.W_OK) and (
            os.access(self._absolute, os.W_OK) or not self._absolute.exists()
        )

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        """Yield a connection with no transaction, and raise file errors as `ArchiveError`."""
        # Even a reader needs a log beside the file, unless the file is opened as immutable.
        is_immutable = not (self.is_writable or write_log.log_of(self._absolute).exists())
        try:
            if write_log.is_foreign(self._absolute):
                raise ArchiveError(
                    f"{self.path}: the log beside it belongs to another copy of the archive; "
                    f"to use this file just as it is, delete {write_log.log_of(self.path)}"
                )
            with closing(
                connect(self._absolute, "immutable=1" if is_immutable else "mode=rw")
            ) as db:
                for setting in _SETTINGS:
                    patiently(db, f"PRAGMA {setting}")
                yield db
        except (PmlFaceError, OSError, MemoryError):
            raise
        except Exception as error:
            code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            if code == "SQLITE_NOTADB":
                raise NotAnArchiveError(f"{self.path}: {_NOT_AN_ARCHIVE}") from error
            if (
                code in _ERROR_MESSAGES
                or str(error).startswith("Could not decode")
                or self._is_damaged()
            ):
                raise ArchiveError(f"{self.path}: {_ERROR_MESSAGES.get(code, DAMAGED)}") from error
            raise

    def _is_damaged(self) -> bool:
        """Return whether the file is corrupt, which can cause any error, far from the damage."""
        try:
            with closing(connect(self._absolute, "mode=ro")) as db:
                return not schema.is_sound(db)
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return True

    @contextmanager
    def _transaction(self, db: Connection) -> Iterator[None]:
        write_log.begin(db, self._absolute)
        yield  # on an error, closing the connection rolls back
        summaries.refresh(db)
        write_log.stamp(db, follows=write_log.stamp_of(db))
        patiently(db, "COMMIT")
        try:
            write_log.flush(db)
        except sqlite3.OperationalError as error:
            raise ArchiveError(
                f"{self.path}: the disk is full or failing, so this step is saved only in "
                f"{write_log.log_of(self.path)}; keep that file, and make room"
            ) from error

    def _migrate(self, db: Connection, may_be_new: bool) -> None:
        with self._transaction(db):
            if (version := self._version(db, may_be_new)) and not schema.is_sound(db):
                raise ArchiveError(f"{self.path}: {DAMAGED}")
            migrations.upgrade(db, version)

    def _version(self, db: Connection, may_be_new: bool) -> int:
        application_id, version, tables = patiently(
            db,
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version",
        ).fetchone()
        if application_id != schema.APPLICATION_ID and not (
            may_be_new and application_id == version == tables == 0
        ):
            raise NotAnArchiveError(f"{self.path}: {_NOT_AN_ARCHIVE}")
        if version > len(schema.MIGRATIONS):
            raise NewerArchiveError(
                f"{self.path}: saved by a newer pml-face (format {version}; "
                f"this one reads up to {len(schema.MIGRATIONS)}); upgrade pml-face"
            )
        if not schema.has_its_tables(db):
            raise ArchiveError(f"{self.path}: {DAMAGED}")
        return int(version)
