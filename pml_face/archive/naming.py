"""Which name each track carries: the user's label, else the model's guess, else its group's."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pml_face.archive.connection import AMONG, Connection, among, column
from pml_face.archive.faces import INSTANT
from pml_face.archive.schema import IGNORED

_BY_GROUP = -1.0  # weaker than any margin that names
_MOST_OUTBID = 0.25  # of a scene group. Fewer tracks may be strays in it


@dataclass(frozen=True)
class _Claim:
    track: sqlite3.Row
    person: int
    strength: float
    is_certain: bool


def settle(db: Connection, videos: Collection[int] | None) -> int:
    """Name the tracks of these videos, or of all. Returns how many have another name now."""
    said = _Labels(db)
    rows = db.execute(
        f"SELECT * FROM tracks WHERE {'?1 IS NULL' if videos is None else f'video {AMONG}'} "
        'AND (person NOT NULL OR margin >= 0 OR "group" IN (SELECT value FROM json_each(?2))) '
        "ORDER BY video",
        (None if videos is None else among(videos), among(said.groups)),
    ).fetchall()
    changes, renamed = [], 0
    for _, grouped in groupby(rows, key=lambda row: row["video"]):
        tracks = list(grouped)
        names = dict(_standing(filter(None, map(said.claim, tracks))))
        for track in tracks:
            now = names.get(track["id"]), track["id"] in said.yes
            if now != (track["person"], track["is_confirmed"]):
                changes.append((*now, track["id"]))
                renamed += now[0] != track["person"]
    db.executemany("UPDATE tracks SET person = ?, is_confirmed = ? WHERE id = ?", changes)
    return renamed


class _Labels:
    """What the user has said, and what follows from it for the groups that it was said of."""

    def __init__(self, db: Connection) -> None:
        self.yes: dict[int, int] = {}
        self._ignored = set(column(db, f"SELECT * FROM {IGNORED}"))
        self._no: set[tuple[int, int]] = set()
        self._no_group: set[tuple[int, int]] = set()
        self._votes: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for track, group, person, is_them, is_by_group in db.execute(
            'SELECT id, "group", labels.person, is_them, is_by_group '
            "FROM current_labels labels JOIN tracks ON id = track"
        ):
            if is_them:
                self.yes[track] = person
                self._votes[group][person] += 1
            else:
                self._no.add((track, person))
                self._no_group |= {(group, person)} if is_by_group else set()
        self._no_group -= {(group, person) for group, own in self._votes.items() for person in own}
        self.groups = list(self._votes)
        self._winners = self._count(db)

    def claim(self, track: sqlite3.Row) -> _Claim | None:
        if person := self.yes.get(track["id"]):
            return _Claim(track, person, math.inf, True)
        if track["nearest"] and track["margin"] >= 0 and self._allows(track, track["nearest"]):
            return _Claim(track, track["nearest"], track["margin"], track["is_certain"])
        if (person := self._winners.get(track["group"])) and self._allows(track, person):
            return _Claim(track, person, _BY_GROUP, False)
        return None

    def _allows(self, track: sqlite3.Row, person: int) -> bool:
        is_denied = (track["id"], person) in self._no or track["id"] in self._ignored
        return not is_denied and (track["group"], person) not in self._no_group

    def _count(self, db: Connection) -> dict[int, int]:
        """A group goes to a person who has a label in it, and most of its labels and guesses."""
        labelled = {group: set(own) for group, own in self._votes.items()}
        guessed = f'SELECT id, "group", nearest FROM tracks WHERE "group" {AMONG} AND margin >= 0'
        for track, group, person in db.execute(guessed, (among(self.groups),)):
            if not (track in self.yes or track in self._ignored or (track, person) in self._no):
                self._votes[group][person] += 1
        return {
            group: person
            for group, votes in self._votes.items()
            for person in labelled[group]
            if 2 * votes[person] > votes.total()
        }


def _standing(claims: Iterable[_Claim]) -> Iterator[tuple[int, int]]:
    """Two faces in one frame are two people, unless each is beyond doubt, as in a mirror."""
    by_person = defaultdict(list)
    for claim in sorted(claims, key=lambda each: (-each.strength, -each.track["quality"])):
        by_person[claim.person].append(claim)
    for person, own in by_person.items():
        starts, ends = np.array([(each.track["start"], each.track["end"]) for each in own]).T
        meets = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts) > INSTANT
        is_outbid = np.tril(meets, -1).any(axis=1)
        # A scene group is one person too, so what rules out much of it rules out the rest.
        group = np.unique([each.track["scene_group"] for each in own], return_inverse=True)[1]
        is_outbid |= (np.bincount(group, is_outbid) / np.bincount(group))[group] > _MOST_OUTBID
        for claim, has_lost in zip(own, is_outbid, strict=True):
            if claim.is_certain or not has_lost:
                yield claim.track["id"], person
