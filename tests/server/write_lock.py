"""A way to keep the server's changes waiting, as another program that writes would."""

import sqlite3
from contextlib import closing, contextmanager


@contextmanager
def write_lock(path):
    """Hold the archive's SQLite write lock during the block."""
    with closing(sqlite3.connect(path, timeout=60)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield
