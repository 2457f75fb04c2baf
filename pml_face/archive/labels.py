"""What the user has said of tracks: that they are a person, or that they are not."""

from collections.abc import Sequence

from pml_face.archive import ids, people
from pml_face.archive.database import AMONG, Connection, among, column, value
from pml_face.errors import DataError, UsageError
from pml_face.names import counted, person_name

_LABELLED_SINGLY = (
    "SELECT track FROM current_labels WHERE NOT is_by_group AND "
    "(is_them AND person != ?2 AND ?3 OR person = ?2)"
)


def label(db: Connection, name: str, given: Sequence[str], is_them: bool) -> tuple[str, list[int]]:
    """Record one change. Returns its summary, and the people whom it concerns."""
    if not given:
        raise UsageError("give at least one id of a track or a group")
    name = person_name(name)
    known = people.numbers_by_name(db).get(name, 0) if is_them else people.number_of(db, name)
    by_group: dict[int, bool] = {}
    for kind, number in sorted(ids.parse(text, "tgp") for text in given):  # single tracks come last
        by_group |= dict.fromkeys(_tracks_of(db, kind, number, known, is_them), kind != "t")
    if not by_group:
        raise DataError("each of those tracks has a label of its own; name them by their own ids")
    summary = f"Labelled {counted(len(by_group), 'track')} as {'' if is_them else 'not '}{name}"
    person, change = people.begin_change_of(db, name, summary)
    replaced = column(
        db,
        f"UPDATE labels SET ended = ? WHERE track {AMONG} AND ended IS NULL "
        "AND (person = ? OR is_them AND ?) RETURNING person",
        *(change, among(by_group), person, is_them),
    )
    db.executemany(
        "INSERT INTO labels VALUES (?, ?, ?, ?, ?, NULL)",
        ((track, person, is_them, is_by_group, change) for track, is_by_group in by_group.items()),
    )
    return summary, list({person, *replaced})


def _tracks_of(db: Connection, kind: str, number: int, person: int, is_them: bool) -> list[int]:
    field = {"t": "id", "g": '"group"', "p": "person"}[kind]
    if not (tracks := column(db, f"SELECT id FROM tracks WHERE {field} = ?", number)):
        raise ids.absent(kind, number)
    return _of_group(db, number, person, is_them) if kind == "g" else tracks


def _of_group(db: Connection, group: int, person: int, is_them: bool) -> list[int]:
    """A group's label stands over guesses and earlier group labels, but not over a track's own.

    A group that has lost some tracks to a name is listed by the rest. Then a name for it leaves
    alone what is confirmed, and the guesses from which the user has told that rest apart.
    """
    query = f'SELECT id FROM tracks WHERE "group" = ?1 AND id NOT IN ({_LABELLED_SINGLY})'
    has_rest = value(db, 'SELECT 1 FROM tracks WHERE "group" = ? AND person IS NULL', group)
    if is_them and has_rest:
        query += (
            " AND (person IS NULL OR person = ?2 OR NOT is_confirmed AND person NOT IN "
            "(SELECT labels.person FROM current_labels labels JOIN tracks ON id = track "
            'WHERE "group" = ?1 AND NOT is_them))'
        )
    return column(db, query, group, person, is_them)
