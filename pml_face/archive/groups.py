"""Storage, merging and splitting of the archive's groups. A merged group's id stays valid."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from pml_face.archive import naming_queue, settings
from pml_face.archive.naming_queue import BACKLOG, INDEX
from pml_face.archive.sql import AMONG, Connection, among, column, decoding, plausible, value
from pml_face.archive.tracks import is_large, load_tracks, tracks_in
from pml_face.arrays import Floats, Integers, spread
from pml_face.identity import Calibration, Template, TrackTable, by_group
from pml_face.metric.neighbour_codes import GRAPH_BYTES, Codes, codes_of, likeness

_GROUPS_AT_ONCE = 4000
_NEARLY_ALL = 0.9
_MOST_AVERAGED = 256  # tracks of a large group. `Template.pooled` keeps no more frames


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
        _note_for_naming(db, number)
        if may_merge:
            db.execute("INSERT INTO pending VALUES (?, 'merge')", (number,))


def recompute(db: Connection, numbers: Iterable[int], changed: Collection[int] = ()) -> None:
    """Recompute these groups' means from their remaining tracks, and delete the empty groups.

    `changed` are their tracks that are new to them or have other faces. If a large group in a large
    archive has kept about its size, only those are named again at once.
    """
    calibration, is_sampled = settings.base_calibration(db), is_large(db)
    for number in set(numbers):
        if not (own := tracks_in(db, [number])):
            db.execute("DELETE FROM groups WHERE id = ?", (number,))
            continue
        sample = [own[at] for at in spread(len(own), _MOST_AVERAGED)] if is_sampled else own
        before = value(db, "SELECT scene_groups FROM groups WHERE id = ?", number)
        _save(db, number, load_tracks(db, "id", sample, calibration), len(own) / len(sample))
        if is_sampled and len(own) >= max(2 * naming_queue.PART, _NEARLY_ALL * before):
            naming_queue.add_groups(db, BACKLOG, [number])
        else:
            _note_for_naming(db, number)
    db.execute("INSERT INTO touched SELECT value, 0 FROM json_each(?)", (among(changed),))


def current_group(db: Connection, number: int) -> int:
    """Return the id of the group that this one was merged into, or else its own id."""
    return value(db, 'SELECT "group" FROM merged WHERE id = ?', number) or number


def pending(db: Connection, step: str) -> list[int]:
    """Return the groups that await a step, "merge" or "name"."""
    return column(db, 'SELECT "group" FROM pending WHERE step = ? ORDER BY 1', step)


def take_pending(db: Connection, step: str) -> list[int]:
    """Dequeue and return the groups that await a step. The caller must do it."""
    return sorted(column(db, 'DELETE FROM pending WHERE step = ? RETURNING "group"', step))


def stored(db: Connection, numbers: Iterable[int]) -> dict[int, Template]:
    """Return the mean template of each of these groups that exists, by id and in their order."""
    query = "SELECT groups.* FROM json_each(?) CROSS JOIN groups ON groups.id = value"
    return _templates(db.execute(query, (among(numbers),)).fetchall())


def nearest(db: Connection, directions: Floats) -> Iterator[dict[int, Template]]:
    """Yield all groups in batches, in the order of how like any of these directions they are.

    That order is estimated from their codes, so a caller should read well past the last match.
    """
    numbers, own = codes(db)
    numbers = numbers[np.argsort(-likeness(own, directions))]
    for first in range(0, len(numbers), _GROUPS_AT_ONCE):
        yield stored(db, numbers[first : first + _GROUPS_AT_ONCE])


@decoding()
def codes(db: Connection) -> tuple[Integers, Codes]:
    """Return the ids of all groups, and their codes."""
    query = "SELECT json_group_array(id), ifnull(group_concat(hex(code), ''), '') FROM groups"
    listed, joined = db.execute(query).fetchone()
    numbers = np.array(json.loads(listed), int)
    return numbers, np.frombuffer(bytes.fromhex(joined), np.uint8).reshape(
        len(numbers), GRAPH_BYTES
    )


def unite(db: Connection, means: Mapping[int, Template]) -> int:
    """Merge the groups with these ids and means into the first of them, and return its id."""
    heir, *rest = means
    if not rest:
        return heir
    moved = tracks_in(db, rest)
    job = INDEX if _has_news(db, means) else BACKLOG
    total = value(
        db, f"SELECT sum(scene_groups) FROM groups WHERE id {AMONG}", among([heir, *rest])
    )
    for table in ("tracks", "merged"):
        db.execute(f'UPDATE {table} SET "group" = ? WHERE "group" {AMONG}', (heir, among(rest)))
    db.executemany("INSERT INTO merged VALUES (?, ?)", ((number, heir) for number in rest))
    db.execute(f"DELETE FROM groups WHERE id {AMONG}", (among(rest),))
    # A label can deny a person to the whole group, or lift that.
    if value(db, f"SELECT 1 FROM labels WHERE track {AMONG}", among(moved)):
        naming_queue.add_groups(db, job, [heir])
    elif moved:
        naming_queue.add_arrivals(db, job, heir, moved)
    return _write(db, heir, total, Template.summed(list(means.values())))


def _has_news(db: Connection, numbers: Iterable[int]) -> bool:
    """Return whether any of these groups has tracks that the backlog must not keep waiting."""
    query = (
        f'SELECT 1 FROM pending WHERE "group" {AMONG} '
        f'UNION ALL SELECT 1 FROM naming_queue WHERE "group" {AMONG} AND job < ?'
    )
    return bool(value(db, query, own := among(numbers), own, BACKLOG))


def _save(db: Connection, number: int | None, tracks: TrackTable, scale: float = 1) -> int:
    """Store a group whose tracks are `scale` times as many as these, and return its id."""
    scenes = compress(tracks.scenes, (face.is_recognisable for face in tracks.faces))
    whole = Template.pooled(tracks.faces)
    whole = replace(whole, weights=whole.weights * scale)
    return _write(db, number, round(scale * len(set(scenes))), whole)


def _note_for_naming(db: Connection, number: int) -> None:
    db.execute("INSERT OR IGNORE INTO pending VALUES (?, 'name')", (number,))


def _write(db: Connection, number: int | None, scene_groups: int, whole: Template) -> int:
    mean, code = whole.evidence * whole.mean, codes_of(whole.mean[None])[0, :GRAPH_BYTES]
    return value(
        db,
        "INSERT INTO groups VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
        "SET (scene_groups, quality, mean, code) = (?2, ?3, ?4, ?5) RETURNING id",
        *(number, scene_groups, whole.quality, mean.astype("<f4").tobytes(), code.tobytes()),
    )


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
    recompute(db, touched, [row["track"] for row in rows])


def delete_tracks(db: Connection, tracks: Collection[int]) -> None:
    """Delete these tracks, and recompute the groups that they were in."""
    query = f'DELETE FROM tracks WHERE id {AMONG} RETURNING "group"'
    recompute(db, column(db, query, among(tracks)))
    settings.new_generation(db)
