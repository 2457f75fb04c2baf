"""The archive records each change so that it can be undone."""

from typing import NamedTuple

from pml_face.archive import groups
from pml_face.archive.sql import AMONG, Connection, among, value


class LabelRecord(NamedTuple):
    """This is a stored label, or if `person` is None a record that the track is ignored."""

    track: int
    person: int | None
    is_them: bool
    is_by_group: bool
    made: int


def take_replaced(db: Connection, people: list[int]) -> list[LabelRecord]:
    """Delete and return the other labels that changes to these people ended, newest first."""
    by_them = f"ended IN (SELECT id FROM changes WHERE person {AMONG})"
    theirs = among(people)
    labels = db.execute(
        f"DELETE FROM labels WHERE {by_them} AND person NOT {AMONG} "
        "RETURNING track, person, is_them, is_by_group, made",
        (theirs, theirs),
    ).fetchall()
    query = f"DELETE FROM ignored WHERE {by_them} RETURNING track, NULL, 1, 0, made"
    replaced = [LabelRecord(*row) for row in [*labels, *db.execute(query, (theirs,))]]
    return sorted(replaced, key=lambda record: -record.made)


def reinstate(db: Connection, record: LabelRecord) -> None:
    """Insert a label back into the history, ended by any later change that overrules it.

    If its person was later merged into another, the label passes to that person.
    """
    overruled = value(
        db,
        "SELECT min(made) FROM (SELECT made FROM ignored WHERE track = ?1 AND ?3 UNION ALL "
        "SELECT made FROM labels WHERE track = ?1 AND (person = ?2 OR is_them AND ?3)) "
        "WHERE made > ?4",
        *(record.track, record.person, record.is_them, record.made),
    )
    if record.person is None:
        db.execute("INSERT INTO ignored VALUES (?, ?, ?)", (record.track, record.made, overruled))
        return
    merge, merged_into = db.execute(
        "SELECT min(changes.id), changes.person FROM names JOIN changes ON changes.id = ended "
        "WHERE names.person = ?1 AND changes.person != ?1",
        (record.person,),
    ).fetchone()
    ended = min(filter(None, (overruled, merge)), default=None)
    db.execute("INSERT INTO labels VALUES (?,?,?,?,?,?)", (*record, ended))
    was_current = "made <= ?3 AND ifnull(ended > ?3, 1)"
    query = f"SELECT 1 FROM labels WHERE track = ?1 AND person = ?2 AND {was_current}"
    if merge and ended == merge and not value(db, query, record.track, merged_into, merge):
        reinstate(db, record._replace(person=merged_into, made=merge))


def begin_change(db: Connection, person: int | None, summary: str) -> int:
    """Record a new change, and return its id."""
    add_token(db)
    return value(db, "INSERT INTO changes VALUES (NULL, ?, ?) RETURNING id", person, summary)


def add_token(db: Connection) -> None:
    """Store a change's random token. It survives an undo, and tells this history from others."""
    db.execute("INSERT INTO change_tokens VALUES (NULL, randomblob(8))")


def last_change(db: Connection) -> int | None:
    """Return the id of the latest change, or None."""
    return value(db, "SELECT max(id) FROM changes")


def descends_from(db: Connection, earlier: Connection) -> bool:
    """Return whether every change in `earlier` was also made in `db`, even if later undone."""
    last = earlier.execute("SELECT id, token FROM change_tokens ORDER BY id DESC").fetchone()
    query = "SELECT 1 FROM change_tokens WHERE id = ? AND token = ?"
    return last is None or bool(value(db, query, *last))


def undo(db: Connection, change: int) -> None:
    """Delete the latest change, which has this id, with all that it made."""
    groups.undo_regrouping(db, change)
    db.execute("DELETE FROM changes WHERE id = ?", (change,))
    db.execute("DELETE FROM people WHERE id NOT IN (SELECT person FROM names)")
