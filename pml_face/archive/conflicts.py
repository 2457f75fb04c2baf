"""Turning the stored claims and labels into names, as two faces in one frame are two people."""

from collections.abc import Collection

import numpy as np

from pml_face.archive.expressions import IGNORED
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.tracks import pair_positions
from pml_face.identity import Verdict, decide_name

# The pairs of tracks in one frame that claim one person, of which `a` meets a condition.
_RIVALS = """
FROM (
    SELECT first AS own, second AS other FROM tracks CROSS JOIN meetings ON first = id WHERE {0}
    UNION ALL SELECT second, first FROM tracks CROSS JOIN meetings ON second = id WHERE {0}
) CROSS JOIN tracks a ON a.id = own AND a.margin >= 0
CROSS JOIN tracks b ON b.id = other AND b.margin >= 0 AND a.nearest = b.nearest"""
_GIVEN = "IN (SELECT value FROM json_each(?1))"


def rival_groups(db: Connection, tracks: Collection[int]) -> set[int]:
    """Return the groups of the tracks that claim the same person as one of these, in its frame."""
    return set(column(db, f'SELECT b."group" {_RIVALS.format(f"id {_GIVEN}")}', among(tracks)))


def settle(db: Connection, groups: Collection[int]) -> int:
    """Give each track of these groups its label, or else its guess unless that loses a conflict.

    Return how many tracks were renamed.
    """
    label = "SELECT person FROM labels WHERE track = id AND +is_them AND +ended IS NULL"
    guess = f"iif(margin >= 0 AND id NOT IN {IGNORED} AND id NOT {AMONG}, nearest, NULL)"
    changes = db.execute(
        "SELECT id, was, ifnull(said, guess) AS now, said NOT NULL AS is_labelled FROM ("
        f"SELECT id, person AS was, is_confirmed, ({label}) AS said, {guess} AS guess "
        f'FROM tracks WHERE "group" {AMONG}) WHERE now IS NOT was OR is_labelled != is_confirmed',
        (among(_outbid(db, groups)), among(groups)),
    ).fetchall()
    update = "UPDATE tracks SET (person, is_confirmed) = (?, ?) WHERE id = ?"
    db.executemany(update, ((row["now"], row["is_labelled"], row["id"]) for row in changes))
    return sum(row["now"] != row["was"] for row in changes)


def _outbid(db: Connection, groups: Collection[int]) -> list[int]:
    """Return tracks that lose their claim. That is right for these groups, and for no others."""
    theirs = _RIVALS.format(f'"group" {_GIVEN}')
    rivals = db.execute(
        f'SELECT a.id, b.id, a."group" {theirs} WHERE a.id NOT IN {IGNORED} '
        f"AND b.id NOT IN {IGNORED}",
        (among(groups),),
    ).fetchall()
    claim = f"iif(id IN {IGNORED} OR margin < 0, NULL, nearest), margin, is_certain"
    rows = db.execute(
        f'SELECT id, "group", {claim} FROM tracks WHERE "group" {AMONG} OR id {AMONG} ORDER BY id',
        (among({each[2] for each in rivals}), among(each[1] for each in rivals)),
    ).fetchall()
    contested, own = np.array([row[:2] for row in rows], int).reshape(-1, 2).T
    claimed = [
        Verdict(who and str(who), margin=lead, is_certain=sure) for *_, who, lead, sure in rows
    ]
    apart = pair_positions((row[:2] for row in rivals), contested.tolist())
    return list(contested[decide_name.outbid(claimed, own, apart)])
