"""Grouping tracks afresh across videos, as `scan` does, where the user has said nothing of them.

A video's own groups are made before the rest of the footage is known, and merging them could undo
none of their mistakes.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pml_face.archive import groups, metric, settings
from pml_face.archive.clothes import with_clothes
from pml_face.archive.database import Database
from pml_face.archive.regroup import Division, candidates, dequeue, divide
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.tracks import load_tracks, total_evidence, tracks_in
from pml_face.identity import Template, TrackTable, link
from pml_face.timeline.windows import WINDOW_TRACKS

# A window is full before its last video has been added. A longer video was grouped by windows.
_MOST_TRACKS = 2 * WINDOW_TRACKS
# The groups that stay whole: those with a track that the user has decided on, or that was stored
# without the clothes that may have linked it.
_FIXED = f"""
SELECT "group" FROM tracks WHERE "group" {AMONG} AND (
    NOT EXISTS (SELECT 1 FROM clothes WHERE track = id)
    OR EXISTS (SELECT 1 FROM labels WHERE track = id)
    OR EXISTS (SELECT 1 FROM ignored WHERE track = id)
    OR EXISTS (SELECT 1 FROM splits WHERE track = id)
) UNION SELECT ifnull((SELECT "group" FROM merged WHERE id = source), source) FROM splits"""


def relink(database: Database, new: Sequence[int], old: Sequence[int]) -> list[int]:
    """Group the tracks of these groups afresh, and return the groups that must then be merged.

    The `old` ones take part only if there are few tracks in all. Each id goes with most of its
    tracks. The other stored groups compete for the tracks, but only `merge` changes them.
    """
    waiting = sorted({*old, *new})
    with database.reading() as db:
        free = _free(db, waiting) or _free(db, new)
    if not free:
        return waiting
    near = candidates(database, free)
    with database.reading() as db:
        known, footage = metric.calibration_with_w(db, for_good=True), total_evidence(db)
        tracks = with_clothes(db, load_tracks(db, "group", free, known))
        others = groups.stored(db, (number for number in near if number not in free))
        table = _followed_by(db, tracks, others)
    people = link(table, known, footage=footage)[: len(tracks)]
    evidence = np.array([face.evidence for face in tracks.faces])
    found = Division(np.array(tracks.ids), np.array(tracks.groups), people, evidence)
    with database.writing() as db:
        if _free(db, free) != free or tracks_in(db, free) != tracks.ids:  # changed meanwhile
            return waiting
        divide(db, groups.stored(db, sorted(free)), found, known)
        settings.new_generation(db)
        dequeue(db, free)
        query = f'SELECT DISTINCT "group" FROM tracks WHERE id {AMONG}'
        made = column(db, query, among(tracks.ids)) if others else []
        db.executemany("INSERT INTO pending VALUES (?, 'merge')", zip(made))
    return sorted({*waiting} - free | {*made})


def _free(db: Connection, numbers: Collection[int]) -> set[int]:
    """Return those of these groups that may be taken apart, or none if they are too large."""
    query = f'SELECT "group" FROM tracks WHERE "group" {AMONG} LIMIT ?'
    if len(found := column(db, query, among(numbers), _MOST_TRACKS + 1)) > _MOST_TRACKS:
        return set()
    return set(found).difference(column(db, _FIXED, among(numbers)))


def _followed_by(db: Connection, tracks: TrackTable, others: Mapping[int, Template]) -> TrackTable:
    """Add a row for each of these groups, which is apart from the tracks that it has met."""
    rows = {track: row for row, track in enumerate(tracks.ids)}
    columns = {group: row for row, group in enumerate(others, start=len(tracks))}
    met = [
        (rows[track], columns[group])
        for own, other in (("first", "second"), ("second", "first"))
        for track, group in db.execute(
            f'SELECT {own}, "group" FROM meetings CROSS JOIN tracks ON id = {other} '
            f"WHERE {own} {AMONG}",
            (among(rows),),
        )
        if group in columns
    ]
    apart = np.vstack([tracks.apart, np.array(met, int).reshape(-1, 2)])
    return replace(tracks, faces=[*tracks.faces, *others.values()], apart=apart)
