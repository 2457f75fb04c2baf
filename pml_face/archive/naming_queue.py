"""The queue of tracks that have to be named again, as ranges of ids within their groups."""

import logging
import threading
import time
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pml_face.archive import settings
from pml_face.archive.sql import AMONG, Connection, among, among_or_all, column, value
from pml_face.archive.tracks import is_large, tracks_in
from pml_face.identity import by_group
from pml_face.names import counted

log = logging.getLogger(__name__)

#: A group with twice this many tracks is named in parts of this size, in the order of their ids.
#: The last part takes the rest too, so new tracks change no earlier part.
PART = 1000
#: Each entry belongs to a job. `index` works off the first of these before it ends, and a share of
#: the second. A negative job is a change, which works it off before it reports.
INDEX, BACKLOG = 1, 2
_ABANDONED = 60  # seconds without a step, after which a change is taken to have been killed
_END = 2**62


class Part(NamedTuple):
    """The tracks of a group that are named together, and whether it has none after them."""

    group: int
    tracks: list[int]
    is_last: bool


def own_job() -> int:
    """Return the job of this thread's change, so that a label never does another change's work."""
    return -threading.get_native_id()


def adopt(db: Connection, job: int) -> None:
    """Give this job the entries of interrupted changes. `INDEX` takes those of all changes."""
    if job == INDEX or time.time() > (settings.read_setting(db, "step") or 0) + _ABANDONED:
        db.execute("UPDATE naming_queue SET job = ? WHERE job < 0", (job,))


def take_over(db: Connection, job: int, groups: Collection[int] | None = None) -> None:
    """Give this job every entry. With `groups`, the backlog keeps those of all other groups."""
    if groups is None:
        db.execute("UPDATE naming_queue SET job = ?", (job,))
    else:
        wanted = f'job != {BACKLOG} OR "group" {AMONG}'
        db.execute(f"UPDATE naming_queue SET job = ? WHERE {wanted}", (job, among(groups)))


def report(db: Connection) -> None:
    """Log how many groups wait to be named again, if any do."""
    if waiting := value(db, 'SELECT count(DISTINCT "group") FROM naming_queue'):
        groups = counted(waiting, "group")
        log.info(
            "The guesses of %s are not renewed yet; `pml-face index ARCHIVE` does that", groups
        )


def add_groups(db: Connection, job: int, groups: Iterable[int] | None) -> None:
    """Queue all the tracks of these groups. `None` means all groups."""
    wanted, given = among_or_all('"group"', groups)
    db.execute(f"DELETE FROM naming_queue WHERE job = ? AND {wanted}", (job, *given))
    chosen = f'(SELECT id AS "group" FROM groups) WHERE {wanted} ORDER BY +"group"'
    db.execute(
        f'INSERT INTO naming_queue SELECT ?, "group", 0, {_END} FROM {chosen}', (job, *given)
    )


def add_tracks(db: Connection, job: int, group: int, tracks: Sequence[int]) -> None:
    """Queue the parts of a group that have these tracks."""
    own = tracks_in(db, [group])
    for held in by_group(tracks, (_part_of(own, track) for track in tracks)).values():
        _add(db, job, group, min(held), max(held))


def add_arrivals(db: Connection, job: int, group: int, tracks: Sequence[int]) -> None:
    """Queue the parts that have these tracks, which are new to the group, and those they shift.

    In a large archive, the latter are left to the backlog.
    """
    add_tracks(db, job, group, tracks)
    own = tracks_in(db, [group])
    first = min(_part_of(own, min(tracks)), _last_part(len(own) - len(tracks)))
    if first < _last_part(len(own)):
        _add(db, BACKLOG if is_large(db) else job, group, own[first * PART], _END)


def length(db: Connection, job: int) -> int:
    """Return how many groups a job has queued."""
    return int(value(db, 'SELECT count(DISTINCT "group") FROM naming_queue WHERE job = ?', job))


def has_entries(db: Connection, job: int) -> bool:
    return bool(value(db, "SELECT 1 FROM naming_queue WHERE job = ?", job))


def next_parts(db: Connection, job: int) -> list[Part]:
    """Return a job's first parts: one for each group, and under `2 * PART` tracks in all."""
    parts, room = list[Part](), 2 * PART
    query = 'SELECT "group", min(first) FROM naming_queue WHERE job = ? GROUP BY 1 LIMIT ?'
    for group, first in db.execute(query, (job, room)).fetchall():
        number = _part_of(own := tracks_in(db, [group]), first)
        is_last = number == _last_part(len(own))
        tracks = own[number * PART :][: None if is_last else PART]
        if (room := room - len(tracks)) <= 0:
            break
        parts.append(Part(group, tracks, is_last))
    return parts


def remove(db: Connection, job: int, parts: Collection[Part]) -> set[int]:
    """Dequeue the parts that `next_parts` gave, and return their groups that have none left."""
    rows = [(job, part.group, _END if part.is_last else part.tracks[-1]) for part in parts]
    theirs = 'job = ?1 AND "group" = ?2'
    db.executemany(f"DELETE FROM naming_queue WHERE {theirs} AND last <= ?3", rows)
    db.executemany(f"UPDATE naming_queue SET first = max(first, ?3 + 1) WHERE {theirs}", rows)
    if job < 0 and has_entries(db, job):
        settings.write_setting(db, "step", time.time())
    own = {part.group for part in parts}
    left = f'SELECT "group" FROM naming_queue WHERE job = ? AND "group" {AMONG}'
    return own.difference(column(db, left, job, among(own)))


def _add(db: Connection, job: int, group: int, first: int, last: int) -> None:
    db.execute("INSERT INTO naming_queue VALUES (?, ?, ?, ?)", (job, group, first, last))


def _part_of(own: Sequence[int], track: int) -> int:
    return min(bisect_left(own, track) // PART, _last_part(len(own)))


def _last_part(size: int) -> int:
    return max(size // PART - 1, 0)
