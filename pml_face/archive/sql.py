"""Opening SQLite files, waiting for their locks, and short queries."""

import json
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import PurePath
from typing import Any, TypeAlias
from urllib.parse import quote

import numpy as np
from safetensors import SafetensorError

from pml_face.arrays import Floats

log = logging.getLogger(__name__)

Connection: TypeAlias = sqlite3.Connection
#: Follows a column in a query, and takes `among(numbers)` as its parameter.
AMONG = "IN (SELECT value FROM json_each(?))"

_PAUSE = 1.0  # seconds. SQLite cannot be interrupted while it waits for a lock
_PAUSES_BEFORE_SAYING = 5
_LARGEST_NUMBER = 1e9


def connect(path: PurePath, option: str) -> Connection:
    db = sqlite3.connect(uri_of(path, option), timeout=_PAUSE, isolation_level=None, uri=True)
    db.row_factory = sqlite3.Row
    return db


def uri_of(path: PurePath, option: str) -> str:
    """Of an absolute path. SQLite refuses a host, so a network share's stays in the path."""
    text = path.as_posix().removeprefix("//?/UNC").removeprefix("//?/")
    slashes = "//" if path.drive.startswith("\\\\") and text.startswith("/") else "/"
    return f"file://{slashes}{quote(os.fsencode(text.lstrip('/')), safe='/:')}?{option}"


def attempts(waiting_for: str) -> Iterator[int]:
    """Endless, and after a few it says what the wait is for."""
    for attempt in count(1):
        if attempt == _PAUSES_BEFORE_SAYING:
            log.info("Waiting for another program %s", waiting_for)
        yield attempt


def patiently(db: Connection, statement: str, *parameters: object) -> sqlite3.Cursor:
    for _ in attempts("that is changing the archive"):
        try:
            return db.execute(statement, parameters)
        except sqlite3.OperationalError as error:
            if not getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise
    raise AssertionError


@contextmanager
def decoding() -> Iterator[None]:
    """Around the parsing of a cell. SQLite checks its own pages, but not what they hold."""
    try:
        yield
    except (ValueError, TypeError, LookupError, ArithmeticError, SafetensorError) as error:
        raise sqlite3.DatabaseError("Could not decode a cell") from error


def plausible(numbers: Floats) -> Floats:
    """Within `decoding`. A flipped bit can make a number so large that sums of it overflow."""
    if not (np.abs(numbers) < _LARGEST_NUMBER).all():
        raise ValueError("a stored number is out of all range")
    return numbers


def value(db: Connection, query: str, *parameters: object) -> Any:
    """The first column of the first row, or None."""
    row = db.execute(query, parameters).fetchone()
    return row and row[0]


def column(db: Connection, query: str, *parameters: object) -> list[Any]:
    return [row[0] for row in db.execute(query, parameters)]


def among(numbers: Iterable[int]) -> str:
    return json.dumps(list(map(int, numbers)))


def as_cell(text: str) -> str | bytes:
    """A file name that is not Unicode goes in as its bytes. `os.fsdecode` reads both back."""
    return text if text.encode(errors="ignore").decode() == text else os.fsencode(text)
