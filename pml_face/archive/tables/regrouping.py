"""The user's own changes to groups and tracks, and taking them back."""

from collections.abc import Collection, Sequence

from pml_face.archive.tables import faces, groups, setup, videos
from pml_face.archive.tables.connection import AMONG, Connection, among, column, value
from pml_face.faces import Track
from pml_face.identity import by_group


def split(db: Connection, parts: Sequence[Collection[int]], change: int) -> None:
    """Each part becomes a group, which never merges with those that its tracks came from."""
    query = (
        f'INSERT INTO splits SELECT id, "group", ? FROM tracks WHERE id {AMONG} RETURNING source'
    )
    sources = column(db, query, change, among(track for part in parts for track in part))
    groups.add(db, parts, setup.calibration(db), may_merge=False)
    groups.recompute(db, sources)


def among_others(db: Connection, tracks: Collection[int], others: Collection[int]) -> list[int]:
    """Those of the tracks that share a group with one of the others."""
    theirs = f'SELECT "group" FROM tracks WHERE id {AMONG}'
    query = f'SELECT id FROM tracks WHERE id {AMONG} AND "group" IN ({theirs})'
    return column(db, query, among(tracks), among(others))


def add_drawn(db: Connection, video: int, track: Track) -> int:
    """Store a track that the detector did not find. Follow it with `note_drawn`."""
    number = faces.insert(db, video, [[track]])[track]
    if videos.duration_of(db, video) == 0:
        videos.make_photo(db, video)
    groups.add(db, [[number]], setup.calibration(db), may_merge=False)
    faces.note_meetings(db, video)
    return number


def note_drawn(db: Connection, track: int, change: int | None) -> None:
    """Let a drawn track go when this change is undone."""
    db.execute("INSERT INTO drawn VALUES (?, ?)", (track, change))


def undo(db: Connection, change: int | None) -> None:
    """Call it before the change is deleted."""
    query = 'SELECT track, source, "group" FROM splits JOIN tracks ON id = track WHERE made = ?'
    rows = db.execute(query, (change,)).fetchall()
    touched = {row["group"] for row in rows}
    homes = (groups.current(db, row["source"]) for row in rows)
    for home, tracks in by_group((row["track"] for row in rows), homes).items():
        if value(db, "SELECT 1 FROM groups WHERE id = ?", home):  # or else its rest is gone
            db.execute(f'UPDATE tracks SET "group" = ? WHERE id {AMONG}', (home, among(tracks)))
            touched.add(home)
    drawn = "SELECT track FROM drawn WHERE made = ?"
    touched.update(
        column(db, f'DELETE FROM tracks WHERE id IN ({drawn}) RETURNING "group"', change)
    )
    groups.recompute(db, touched)
