"""Storage, merging and splitting of the archive's groups. A merged group's id stays valid."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from pml_face.archive import settings
from pml_face.archive.sql import AMONG, Connection, among, column, decoding, plausible, value
from pml_face.archive.tracks import load_tracks, pair_positions
from pml_face.arrays import Integers
from pml_face.identity import Calibration, Template, TrackTable, by_group, link
from pml_face.identity.label_rules import groups_told_apart
from pml_face.metric.neighbour_codes import GRAPH_BYTES, codes_of, nearest_codes

# A group's merge candidates: this many nearest neighbours, and this many of the largest groups.
_NEIGHBOURS, _LARGEST = 8, 300
_GROUPS_AT_ONCE = 250


def add(
    db: Connection,
    groups: Iterable[Collection[int]],
    calibration: Calibration,
    may_merge: bool = True,
) -> None:
    """Create a group from each list of track ids, and queue it for merging if `may_merge`."""
    for tracks in groups:
        number = _save(db, None, load_tracks(db, "id", tracks, calibration))
        db.execute(f'UPDATE tracks SET "group" = ? WHERE id {AMONG}', (number, among(tracks)))
        if may_merge:
            db.execute("INSERT INTO pending VALUES (?, 'merge')", (number,))


def recompute(db: Connection, numbers: Iterable[int]) -> None:
    """Recompute these groups' means from their remaining tracks, and delete the empty groups."""
    calibration = settings.base_calibration(db)
    for number in set(numbers):
        if tracks := load_tracks(db, "group", [number], calibration):
            _save(db, number, tracks)
        else:
            db.execute("DELETE FROM groups WHERE id = ?", (number,))


def current_group(db: Connection, number: int) -> int:
    """Return the id of the group that this one was merged into, or else its own id."""
    return value(db, 'SELECT "group" FROM merged WHERE id = ?', number) or number


def take_pending(db: Connection, step: str) -> list[int]:
    """Dequeue and return the groups that await a step, "merge" or "name". The caller must do it."""
    return sorted(column(db, 'DELETE FROM pending WHERE step = ? RETURNING "group"', step))


def stored(db: Connection, numbers: Iterable[int] | None = None) -> Iterator[dict[int, Template]]:
    """Yield batches of the groups' mean templates by id. `None` means all groups."""
    wanted = column(db, "SELECT id FROM groups") if numbers is None else sorted(numbers)
    for first in range(0, len(wanted), size := 16 * _GROUPS_AT_ONCE):
        query = f"SELECT * FROM groups WHERE id {AMONG} ORDER BY id"
        yield _templates(db.execute(query, (among(wanted[first : first + size]),)).fetchall())


def merge(db: Connection, numbers: Sequence[int], calibration: Calibration) -> None:
    """Merge these groups with each other and with stored groups that show the same person."""
    for first in range(0, len(numbers), _GROUPS_AT_ONCE):
        batch = {current_group(db, number) for number in numbers[first : first + _GROUPS_AT_ONCE]}
        means = {n: each for part in stored(db, _near(db, batch)) for n, each in part.items()}
        table = TrackTable(list(means.values()), _apart(db, list(means)))
        for heir, *rest in by_group(means, link(table, calibration)).values():
            if rest:
                _unite(db, heir, rest, Template.pooled([means[n] for n in [heir, *rest]], 10**6))


@decoding()
def _near(db: Connection, numbers: set[int]) -> set[int]:
    listed = db.execute("SELECT id, code FROM groups").fetchall()
    everybody = np.array([number for number, _ in listed], int)
    codes = np.frombuffer(b"".join(code for _, code in listed), np.uint8).reshape(-1, GRAPH_BYTES)
    nearest = nearest_codes(codes, codes[np.isin(everybody, list(numbers))], 1 + _NEIGHBOURS)
    largest = column(db, "SELECT id FROM groups ORDER BY scene_groups DESC, id LIMIT ?", _LARGEST)
    return {*numbers, *everybody[nearest].ravel().tolist(), *largest}


def _apart(db: Connection, numbers: Sequence[int]) -> Integers:
    """Return the pairs of groups that share a frame, or that the user has told apart."""
    own = f'JOIN tracks a ON a.id = {{}} AND a."group" {AMONG}'
    query = f'SELECT DISTINCT a."group", b."group" FROM meetings {own.format("first")}'
    pairs = db.execute(f"{query} JOIN tracks b ON b.id = second", (among(numbers),)).fetchall()
    source = 'ifnull((SELECT "group" FROM merged WHERE id = source), source)'
    query = f'SELECT DISTINCT "group", {source} FROM splits {own.format("track")}'
    pairs += db.execute(query, (among(numbers),))
    query = f'SELECT DISTINCT "group", said.person, is_them FROM current_labels said {own}'
    pairs += groups_told_apart(db.execute(query.format("track"), (among(numbers),)))
    return pair_positions(pairs, numbers)


def _unite(db: Connection, heir: int, rest: list[int], whole: Template) -> None:
    total = value(
        db, f"SELECT sum(scene_groups) FROM groups WHERE id {AMONG}", among([heir, *rest])
    )
    for table in ("tracks", "merged"):
        db.execute(f'UPDATE {table} SET "group" = ? WHERE "group" {AMONG}', (heir, among(rest)))
    db.executemany("INSERT INTO merged VALUES (?, ?)", ((number, heir) for number in rest))
    db.execute(f"DELETE FROM groups WHERE id {AMONG}", (among(rest),))
    _write(db, heir, total, whole)


def _save(db: Connection, number: int | None, tracks: TrackTable) -> int:
    scenes = compress(tracks.scenes, (face.is_recognisable for face in tracks.faces))
    return _write(db, number, len(set(scenes)), Template.pooled(tracks.faces))


def _write(db: Connection, number: int | None, scene_groups: int, whole: Template) -> int:
    mean, code = whole.evidence * whole.mean, codes_of(whole.mean[None])[0, :GRAPH_BYTES]
    number = value(
        db,
        "INSERT INTO groups VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
        "SET (scene_groups, quality, mean, code) = (?2, ?3, ?4, ?5) RETURNING id",
        *(number, scene_groups, whole.quality, mean.astype("<f4").tobytes(), code.tobytes()),
    )
    db.execute("INSERT OR IGNORE INTO pending VALUES (?, 'name')", (number,))
    return number


@decoding()
def _templates(rows: Sequence[sqlite3.Row]) -> dict[int, Template]:
    if not rows:
        return {}
    means = plausible(np.array([np.frombuffer(row["mean"], "<f4") for row in rows]))[:, None]
    evidence = np.linalg.norm(means, axis=2).clip(1e-12)
    return {
        row["id"]: Template(mean, weight, float(row["quality"]), row["scene_groups"] > 0)
        for row, mean, weight in zip(rows, means / evidence[:, None], evidence, strict=True)
    }


def split(db: Connection, parts: Sequence[Collection[int]], change: int) -> None:
    """Move each list of tracks into a new group, which never merges with their former groups."""
    query = (
        f'INSERT INTO splits SELECT id, "group", ? FROM tracks WHERE id {AMONG} RETURNING source'
    )
    sources = column(db, query, change, among(track for part in parts for track in part))
    add(db, parts, settings.base_calibration(db), may_merge=False)
    recompute(db, sources)


def among_others(db: Connection, tracks: Collection[int], others: Collection[int]) -> list[int]:
    """Return those of `tracks` that share a group with one of `others`."""
    theirs = f'SELECT "group" FROM tracks WHERE id {AMONG}'
    query = f'SELECT id FROM tracks WHERE id {AMONG} AND "group" IN ({theirs})'
    return column(db, query, among(tracks), among(others))


def undo_regrouping(db: Connection, change: int | None) -> None:
    """Revert a change's splits and delete the tracks that it drew. Call it before deleting it."""
    query = 'SELECT track, source, "group" FROM splits JOIN tracks ON id = track WHERE made = ?'
    rows = db.execute(query, (change,)).fetchall()
    touched = {row["group"] for row in rows}
    homes = (current_group(db, row["source"]) for row in rows)
    for home, tracks in by_group((row["track"] for row in rows), homes).items():
        # The source group may have been deleted.
        if value(db, "SELECT 1 FROM groups WHERE id = ?", home):
            db.execute(f'UPDATE tracks SET "group" = ? WHERE id {AMONG}', (home, among(tracks)))
            touched.add(home)
    drawn = "SELECT track FROM drawn WHERE made = ?"
    touched.update(
        column(db, f'DELETE FROM tracks WHERE id IN ({drawn}) RETURNING "group"', change)
    )
    recompute(db, touched)


def delete_tracks(db: Connection, tracks: Collection[int]) -> None:
    """Delete these tracks, and recompute the groups that they were in."""
    query = f'DELETE FROM tracks WHERE id {AMONG} RETURNING "group"'
    recompute(db, column(db, query, among(tracks)))
    settings.new_generation(db)
