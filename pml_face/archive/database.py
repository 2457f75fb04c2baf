"""Opening the SQLite file: transactions, migrations, and its faults as one clear line each."""

import json
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

from safetensors import SafetensorError

from pml_face.archive import schema
from pml_face.errors import ArchiveError

log = logging.getLogger(__name__)

Connection: TypeAlias = sqlite3.Connection
_PAUSE = 1.0  # seconds. SQLite cannot be interrupted while it waits for a lock
_PAUSES_BEFORE_SAYING = 5
_NOT_OURS = "not a pml-face archive"
_FAULTS = {
    "SQLITE_NOTADB": _NOT_OURS,
    "SQLITE_CORRUPT": "the archive is cut off or damaged; restore it from a copy",
    "SQLITE_FULL": "the disk is full; the archive is as it was before this step",
    "SQLITE_IOERR": "the disk is full or failing; the archive is as it was before this step",
    "SQLITE_READONLY": "the archive or its folder is read-only",
    "SQLITE_CANTOPEN": "the archive cannot be opened; check its folder's permissions",
}


class Database:
    """Each block has a connection of its own, so threads and processes share a file alike."""

    def __init__(self, path: Path) -> None:
        self.path, self._absolute = path, path.absolute()

    def prepare(self, create: bool) -> None:
        """Check that the file is an archive, and bring it to today's format."""
        if self.path.exists() and not self.path.is_file():
            raise ArchiveError(f"{self.path}: {_NOT_OURS}")
        if create:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.exists():
            raise ArchiveError(f"{self.path}: no such archive; `pml-face index` makes one")
        with self._connected("rwc" if create else "rw") as db:
            if self._version(db, create) < len(schema.MIGRATIONS):
                with _transaction(db):
                    _migrate(db, self._version(db, create))
            if self._is_writable and value(db, "PRAGMA journal_mode") != "wal":
                _patiently(db, "PRAGMA journal_mode = WAL")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One unchanging view of the archive. Writers do not hold it up."""
        with self._connected() as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All of the block's changes, or none. Other writers wait their turn."""
        with self._connected() as db, _transaction(db):
            yield db

    def scrub(self) -> None:
        """Rewrite the file without its free space, and empty the log of earlier pages."""
        with self._connected() as db:
            try:
                _patiently(db, "VACUUM")
            finally:
                for attempt in count(1):
                    if not value(db, "PRAGMA wal_checkpoint(TRUNCATE)"):
                        break
                    if attempt == _PAUSES_BEFORE_SAYING:
                        log.info("Waiting for another program to stop reading the archive")

    @property
    def _is_writable(self) -> bool:
        return os.access(self._absolute.resolve().parent, os.W_OK) and (
            os.access(self._absolute, os.W_OK) or not self._absolute.exists()
        )

    @contextmanager
    def _connected(self, mode: str = "rw") -> Iterator[Connection]:
        # Even a reader needs a log beside the file, unless it is promised that nobody writes.
        is_frozen = not (self._is_writable or Path(f"{self._absolute}-wal").exists())
        try:
            with closing(
                _connect(self._absolute, "immutable=1" if is_frozen else f"mode={mode}")
            ) as db:
                for setting in ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
                    _patiently(db, f"PRAGMA {setting}")
                yield db
        except sqlite3.DatabaseError as error:
            code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            if code not in _FAULTS and not str(error).startswith(("no such", "Could not decode")):
                raise
            reason = _FAULTS.get(code, _FAULTS["SQLITE_CORRUPT"])
            raise ArchiveError(f"{self.path}: {reason}") from error

    def _version(self, db: Connection, may_be_new: bool) -> int:
        mark, version, tables = _patiently(
            db,
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version",
        ).fetchone()
        if mark != schema.APPLICATION_ID and not (may_be_new and mark == version == tables == 0):
            raise ArchiveError(f"{self.path}: {_NOT_OURS}")
        if version > len(schema.MIGRATIONS):
            raise ArchiveError(
                f"{self.path}: saved by a newer pml-face (format {version}; this one reads up to "
                f"{len(schema.MIGRATIONS)}); upgrade pml-face"
            )
        return int(version)


@contextmanager
def decoding() -> Iterator[None]:
    """Around the parsing of a cell. SQLite checks its own pages, but not what they hold."""
    try:
        yield
    except (ValueError, TypeError, KeyError, SafetensorError) as error:
        raise sqlite3.DatabaseError("Could not decode a cell") from error


def value(db: Connection, query: str, *parameters: object) -> Any:
    """The first column of the first row, or None."""
    row = db.execute(query, parameters).fetchone()
    return row and row[0]


def column(db: Connection, query: str, *parameters: object) -> list[Any]:
    return [row[0] for row in db.execute(query, parameters)]


#: Follows a column in a query, and takes `among(numbers)` as its parameter.
AMONG = "IN (SELECT value FROM json_each(?))"


def among(numbers: Iterable[int]) -> str:
    return json.dumps(list(map(int, numbers)))


def as_cell(text: str) -> str | bytes:
    """A file name that is not Unicode goes in as its bytes. `os.fsdecode` reads both back."""
    return text if text.encode(errors="ignore").decode() == text else os.fsencode(text)


def _connect(path: Path, option: str) -> Connection:
    db = sqlite3.connect(f"{path.as_uri()}?{option}", _PAUSE, isolation_level=None, uri=True)
    db.row_factory = sqlite3.Row
    return db


@contextmanager
def _transaction(db: Connection) -> Iterator[None]:
    _patiently(db, "BEGIN IMMEDIATE")
    yield  # on an error, closing the connection rolls back
    _patiently(db, "COMMIT")


def _patiently(db: Connection, statement: str) -> sqlite3.Cursor:
    for attempt in count(1):
        try:
            return db.execute(statement)
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
        if attempt == _PAUSES_BEFORE_SAYING:
            log.info("Waiting for another program that is changing the archive")
    raise AssertionError


def _migrate(db: Connection, version: int) -> None:
    for script in schema.MIGRATIONS[version:]:
        for statement in script.split(";\n"):  # `executescript` would commit
            db.execute(statement)
    db.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")
