"""Placing new footage's scene groups among the archive's groups, which never merge or renumber."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from pml_face.archive import faces
from pml_face.archive.database import AMONG, Connection, among, decoding
from pml_face.archive.faces import StoredTrack
from pml_face.archive.neighbours import Neighbours, mean_of
from pml_face.arrays import Floats
from pml_face.faces.grouping import Grouper

# Codes looked at for each scene group. Its own take some of the places.
_NEIGHBOURS = 24


@dataclass(eq=False)
class _Group:
    """The dot product with `mean` is the average cosine to the group's scene groups."""

    id: int | None
    scene_groups: int
    quality: float
    mean: Floats
    #: Its tracks in the video that is being placed.
    newcomers: list[StoredTrack] = field(default_factory=list)

    @classmethod
    def of(cls, tracks: Sequence[StoredTrack]) -> "_Group":
        return cls(None, 1, fmean(track.quality for track in tracks), mean_of(tracks), [*tracks])

    def absorb(self, other: "_Group") -> None:
        self.scene_groups += other.scene_groups
        share = other.scene_groups / self.scene_groups
        self.quality += share * (other.quality - self.quality)
        self.mean = self.mean + share * (other.mean - self.mean)
        self.newcomers += other.newcomers

    def meets(self, other: "_Group") -> bool:
        return any(
            min(a.end, b.end) - max(a.start, b.start) > faces.INSTANT
            for a in other.newcomers
            for b in self.newcomers
        )


def place(db: Connection, tracks: Sequence[StoredTrack], grouper: Grouper) -> None:
    """Group one video's tracks, whose codes are in the index already.

    Each scene group, the clearest first, joins the group of one of its neighbours if it is like
    that whole group on average and shares no moment with it. Otherwise it starts a group.
    """
    if not (arrivals := [_Group.of(own) for own in faces.by_scene_group(tracks)]):
        return
    arrivals.sort(key=lambda each: -each.quality)
    most_own = max(len(each.newcomers) for each in arrivals)
    graph = Neighbours.of(db).graph(np.array([a.mean for a in arrivals]), _NEIGHBOURS + most_own)
    group_of, changed = _groups_of(db, np.unique(graph)), dict[_Group, None]()
    for arrival, neighbours in zip(arrivals, graph.tolist(), strict=True):
        near = list(dict.fromkeys(group_of[each] for each in neighbours if each in group_of))
        if (home := _likest(arrival, near, grouper)) is not None:
            home.absorb(arrival)
        group_of[arrival.newcomers[0].scene_group] = home = home or arrival
        changed[home] = None
    for group in changed:
        number = _save(db, group)
        ids = among(track.id for track in group.newcomers)
        db.execute(f'UPDATE tracks SET "group" = ? WHERE id {AMONG}', (number, ids))


def recompute(db: Connection, numbers: Iterable[int]) -> None:
    """Describe these groups by the tracks that they still have, and delete the empty ones."""
    numbers, members = set(numbers), defaultdict(list)
    for own in faces.by_scene_group(faces.load(db, "group", numbers)):
        members[own[0].group].append(_Group.of(own))
    for number, (group, *others) in members.items():
        for other in others:
            group.absorb(other)
        group.id = number
        _save(db, group)
    db.execute(f"DELETE FROM groups WHERE id {AMONG}", (among(numbers - members.keys()),))


def _likest(arrival: _Group, groups: list[_Group], grouper: Grouper) -> _Group | None:
    if not groups:
        return None
    cosines = np.array([group.mean for group in groups]) @ arrival.mean
    qualities = np.array([group.quality for group in groups])
    similarity = grouper.across(cosines, qualities, np.array(arrival.quality))
    alike = np.argsort(-similarity)[: np.count_nonzero(similarity >= grouper.same_person)]
    return next((groups[at] for at in alike if not groups[at].meets(arrival)), None)


@decoding()
def _groups_of(db: Connection, scene_groups: Iterable[int]) -> dict[int, _Group]:
    placed = f'SELECT scene_group, "group" FROM tracks WHERE scene_group {AMONG} AND "group"'
    homes = dict(map(tuple, db.execute(placed, (among(scene_groups),))))
    rows = db.execute(f"SELECT * FROM groups WHERE id {AMONG}", (among(set(homes.values())),))
    groups = {
        number: _Group(number, count, quality, np.frombuffer(mean, "<f4"))
        for number, count, quality, mean in rows
    }
    return {scene_group: groups[number] for scene_group, number in homes.items()}


def _save(db: Connection, group: _Group) -> int | None:
    row = (group.scene_groups, group.quality, group.mean.astype("<f4").tobytes(), group.id)
    if group.id is None:
        return db.execute("INSERT INTO groups VALUES (?4, ?1, ?2, ?3)", row).lastrowid
    db.execute("UPDATE groups SET scene_groups = ?, quality = ?, mean = ? WHERE id = ?", row)
    return group.id
