"""A copy of the rows that an undo deletes, from which the change can be made again.

The copy is kept in memory, so that an undone name or enrolment leaves the archive's file at once.
"""

import sqlite3
from dataclasses import dataclass

from pml_face.archive import groups, history, settings, tracks
from pml_face.archive.sql import Connection, column, value
from pml_face.identity import by_group

_DRAWN = "(SELECT track FROM drawn WHERE made = ?1)"
_NEW_PEOPLE = "(SELECT person FROM names GROUP BY person HAVING min(made) = ?1)"
_REFERRING = """
SELECT m.name FROM sqlite_master m, pragma_foreign_key_list(m.name) k
WHERE m.type = 'table' AND k."table" = 'changes' AND k."from" = ?"""
# The row with the highest id is the current one, so these get new ids.
_RENUMBERED = ("fits", "maps")


@dataclass(frozen=True)
class SavedChange:
    """One change's rows by table, the rows that it ended, and the groups that it split off."""

    id: int
    summary: str
    rows: dict[str, list[sqlite3.Row]]
    ended: dict[str, list[int]]
    parts: list[list[int]]

    @classmethod
    def of(cls, db: Connection, change: int) -> "SavedChange":
        """Copy the latest change, which has this id."""
        # A table comes after those that it refers to.
        own = {"people": f"id IN {_NEW_PEOPLE}", "changes": "id = ?1"}
        own |= {"tracks": f"id IN {_DRAWN}", "faces": f"track IN {_DRAWN}"}
        own |= {table: "made = ?1" for table in column(db, _REFERRING, "made") if table != "splits"}
        rows = {
            table: db.execute(f"SELECT rowid, * FROM {table} WHERE {wanted}", (change,)).fetchall()
            for table, wanted in own.items()
        }
        ended = {
            table: column(db, f"SELECT rowid FROM {table} WHERE ended = ?", change)
            for table in column(db, _REFERRING, "ended")
        }
        query = 'SELECT track, "group" FROM splits JOIN tracks ON id = track WHERE made = ?'
        split = dict(map(tuple, db.execute(query, (change,))))
        parts = list(by_group(split, split.values()).values())
        return cls(change, rows["changes"][0]["summary"], rows, ended, parts)

    def restore(self, db: Connection) -> None:
        """Make the change again, under its old id. The archive must be as its undo left it."""
        history.add_token(db)
        for table, rows in self.rows.items():
            for row in rows:
                _insert(db, table, row)
        for table, rowids in self.ended.items():
            query = f"UPDATE {table} SET ended = ? WHERE rowid = ?"
            db.executemany(query, ((self.id, rowid) for rowid in rowids))
        for track in self.rows["tracks"]:
            groups.add(db, [[track["id"]]], settings.base_calibration(db), may_merge=False)
            tracks.note_meetings(db, track["video"])
        if self.parts:
            groups.split(db, self.parts, self.id)


def state_of(db: Connection) -> object:
    """Return a value that differs once anything has happened that a `SavedChange` may not fit."""
    return (
        history.last_change(db),
        value(db, "SELECT token FROM change_tokens ORDER BY id DESC"),
        settings.read_setting(db, "era"),
        settings.read_setting(db, "last_line"),
        settings.last_restore(db),
    )


def _insert(db: Connection, table: str, row: sqlite3.Row) -> None:
    """Insert a row that was read as `rowid, *`. A track is left without its deleted group."""
    cells = dict(zip(["rowid", *row.keys()[1:]], row, strict=True))
    for key in ("rowid", "id") if table in _RENUMBERED else ("group",):
        cells.pop(key, None)
    names, marks = ", ".join(f'"{key}"' for key in cells), ", ".join("?" * len(cells))
    db.execute(f"INSERT INTO {table} ({names}) VALUES ({marks})", list(cells.values()))
