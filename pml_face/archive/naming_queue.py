"""The queue of groups whose tracks have to be named again. A large group is named in parts."""

from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple

from pml_face.archive.sql import AMONG, Connection, among, column, value

#: A group with twice this many tracks is named in parts of this size, in the order of their ids.
#: The last part takes the rest too, so new tracks change no earlier part.
PART = 1000
_LAST = 2**31


class Urgency(IntEnum):
    """Which command works off an entry of the queue."""

    #: The user's change, before it reports.
    CHANGE = 0
    #: `index`, before it ends.
    INDEX = 1
    #: Later runs of `index`, a share each.
    BACKLOG = 2


class Part(NamedTuple):
    """The tracks of a group that are named together, and their queue entry."""

    group: int
    tracks: list[int]
    entry: int
    number: int
    ends_entry: bool


def add_groups(db: Connection, urgency: Urgency, groups: Iterable[int] | None) -> None:
    """Queue all the parts of these groups. `None` means all groups."""
    wanted, given = ("1", []) if groups is None else (f"id {AMONG}", [among(groups)])
    db.execute(
        f"INSERT INTO naming_queue SELECT id, ?, 0, {_LAST} FROM groups WHERE {wanted} "
        "ORDER BY +id "
        f"ON CONFLICT DO UPDATE SET (first, last) = (0, {_LAST})",
        (urgency, *given),
    )


def add_tracks(
    db: Connection, urgency: Urgency, group: int, first: int, last: int | None = None
) -> None:
    """Queue a group's parts from that of the track `first` to that of `last`.

    Without `last`, the tracks are new to the group, which shifts all the parts after them.
    """
    count = 'SELECT count(*) FROM tracks WHERE "group" = ? AND id < ?'
    earliest, latest = (value(db, count, group, each or 0) // PART for each in (first, last))
    span = (max(earliest - 1, 0), _LAST) if last is None else (earliest, latest)
    db.execute(
        "INSERT INTO naming_queue VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET (first, last) = (min(first, ?3), max(last, ?4))",
        (group, urgency, *span),
    )


def length(db: Connection, urgency: Urgency) -> int:
    """Return how many groups are queued."""
    return int(value(db, "SELECT count(*) FROM naming_queue WHERE urgency = ?", urgency))


def next_parts(db: Connection, urgency: Urgency) -> list[Part]:
    """Return the queue's first parts: one for each group, and under `2 * PART` tracks in all."""
    parts, room = list[Part](), 2 * PART
    query = 'SELECT rowid, "group", first, last FROM naming_queue WHERE urgency = ? ORDER BY 2'
    for entry, group, first, last in db.execute(f"{query} LIMIT ?", (urgency, room)).fetchall():
        size = value(db, 'SELECT count(*) FROM tracks WHERE "group" = ?', group)
        final = max(size // PART - 1, 0)
        number = min(first, final)
        count = size - number * PART if number == final else PART
        if (room := room - count) <= 0:
            break
        own = 'SELECT id FROM tracks WHERE "group" = ? ORDER BY id LIMIT ? OFFSET ?'
        tracks = column(db, own, group, count, number * PART)
        parts.append(Part(group, tracks, entry, number, number >= min(last, final)))
    return parts


def remove(db: Connection, parts: Collection[Part]) -> None:
    """Take the parts that `next_parts` gave out of the queue."""
    ended = among(part.entry for part in parts if part.ends_entry)
    db.execute(f"DELETE FROM naming_queue WHERE rowid {AMONG}", (ended,))
    rows = ((part.number + 1, part.entry) for part in parts if not part.ends_entry)
    db.executemany("UPDATE naming_queue SET first = ? WHERE rowid = ?", rows)
