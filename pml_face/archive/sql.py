"""These functions open SQLite files, wait for their locks and run short queries."""

import json
import logging
import math
import os
import sqlite3
import time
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

_BUSY_TIMEOUT = 1.0  # seconds. SQLite cannot be interrupted while it waits for a lock
# SQLite polls ever more slowly while it waits, and would miss the gaps between a long job's steps.
_SHORT_TIMEOUT = 0.01
_SECONDS_BEFORE_LOGGING = 4
_LARGEST_NUMBER = 1e9


def connect(path: PurePath, option: str) -> Connection:
    """Open an SQLite file in autocommit mode, with a URI option such as `mode=ro`."""
    db = sqlite3.connect(
        uri_of(path, option), timeout=_BUSY_TIMEOUT, isolation_level=None, uri=True
    )
    db.row_factory = sqlite3.Row
    db.create_function("exp", 1, math.exp, deterministic=True)  # which some builds lack
    return db


def uri_of(path: PurePath, option: str) -> str:
    """Return the SQLite URI for an absolute path.

    SQLite refuses a host, so a network share's host stays in the path.
    """
    text = path.as_posix().removeprefix("//?/UNC").removeprefix("//?/")
    slashes = "//" if path.drive.startswith("\\\\") and text.startswith("/") else "/"
    return f"file://{slashes}{quote(os.fsencode(text.lstrip('/')), safe='/:')}?{option}"


def attempts(waiting_for: str) -> Iterator[int]:
    """Yield attempt numbers without end, and after some seconds log what is being waited for."""
    deadline = time.monotonic() + _SECONDS_BEFORE_LOGGING
    for attempt in count(1):
        if attempt > 1 and time.monotonic() > deadline:
            log.info("Waiting for another program %s", waiting_for)
            deadline = math.inf
        yield attempt


def patiently(db: Connection, statement: str, *parameters: object) -> sqlite3.Cursor:
    """Execute a statement, and retry for as long as the database is locked."""
    for _ in attempts("that is changing the archive"):
        try:
            return db.execute(statement, parameters)
        except sqlite3.OperationalError as error:
            if not getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise
    raise AssertionError


def promptly(db: Connection, statement: str) -> sqlite3.Row:
    """Execute a statement that takes the write lock as soon as that is free, and return its row."""
    db.execute(f"PRAGMA busy_timeout = {1000 * _SHORT_TIMEOUT:.0f}")
    row: sqlite3.Row = patiently(db, statement).fetchone()
    db.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_TIMEOUT:.0f}")
    return row


@contextmanager
def decoding() -> Iterator[None]:
    """Raise errors from parsing a stored value as `sqlite3.DatabaseError`.

    SQLite checks its own pages, but not the values in them.
    """
    try:
        yield
    except (ValueError, TypeError, LookupError, ArithmeticError, SafetensorError) as error:
        raise sqlite3.DatabaseError("Could not decode a cell") from error


def plausible(numbers: Floats) -> Floats:
    """Return the numbers, or raise `ValueError` if one is huge or NaN. Use it within `decoding`.

    A flipped bit can make a number so large that sums of it overflow.
    """
    if not (np.abs(numbers) < _LARGEST_NUMBER).all():
        raise ValueError("a stored number is out of all range")
    return numbers


def value(db: Connection, query: str, *parameters: object) -> Any:
    """Run a query, and return the first column of its first row, or None."""
    row = db.execute(query, parameters).fetchone()
    return row and row[0]


def column(db: Connection, query: str, *parameters: object) -> list[Any]:
    """Run a query, and return the first column of every row."""
    return [row[0] for row in db.execute(query, parameters)]


def among(numbers: Iterable[int]) -> str:
    """Encode integers as the JSON parameter that `AMONG` takes."""
    return json.dumps(list(map(int, numbers)))


def as_cell(text: str) -> str | bytes:
    """Return a path as SQLite can store it: as text, or as bytes if it is not valid Unicode.

    `os.fsdecode` reads both back.
    """
    return text if text.encode(errors="ignore").decode() == text else os.fsencode(text)


def among_or_all(key: str, numbers: Iterable[int] | None) -> tuple[str, list[str]]:
    """Return the condition that a column has one of these numbers, and its parameters.

    With None, every row meets it.
    """
    return ("1", []) if numbers is None else (f"{key} {AMONG}", [among(numbers)])
