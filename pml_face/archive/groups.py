"""Placing new footage's scene groups among the archive's groups, which never merge or renumber."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from pml_face.archive import faces
from pml_face.archive.connection import AMONG, Connection, among, decoding, plausible, value
from pml_face.archive.faces import StoredTrack
from pml_face.archive.neighbours import mean_of
from pml_face.arrays import Floats
from pml_face.faces.grouping import Grouper
from pml_face.matching.neighbours import GRAPH_BYTES, Codes, codes_of, nearest_codes

# Looked at for each scene group. In its own video, those not yet placed take some of the places.
_NEIGHBOURS_IN_ARCHIVE, _NEIGHBOURS_IN_VIDEO = 8, 24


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
        return any(a.meets(b) for a in other.newcomers for b in self.newcomers)


def place(db: Connection, tracks: Sequence[StoredTrack], grouper: Grouper) -> None:
    """Group one video's tracks.

    Each scene group, the clearest first, joins a neighbouring group if it is like that whole
    group on average and shares no moment with it. Otherwise it starts a group.
    """
    if not (arrivals := [_Group.of(own) for own in faces.by_scene_group(tracks)]):
        return
    arrivals.sort(key=lambda each: -each.quality)
    codes, homes = codes_of(np.array([each.mean for each in arrivals])), list[_Group]()
    in_video = nearest_codes(codes, codes, _NEIGHBOURS_IN_VIDEO).tolist()
    for arrival, stored, own in zip(arrivals, _groups_near(db, codes), in_video, strict=True):
        near = dict.fromkeys([*stored, *(homes[at] for at in own if at < len(homes))])
        if (home := _likest(arrival, list(near), grouper)) is not None:
            home.absorb(arrival)
        homes.append(home or arrival)
    changed = list(dict.fromkeys(homes))
    for group, number in zip(changed, _save(db, changed), strict=True):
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
        _save(db, [group])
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
def _groups_near(db: Connection, codes: Codes) -> list[list[_Group]]:
    """Groups are far fewer than tracks, and their means are surer guides."""
    listed = db.execute("SELECT id, code FROM groups").fetchall()
    theirs = np.frombuffer(b"".join(code for _, code in listed), np.uint8).reshape(-1, GRAPH_BYTES)
    numbers = np.array([number for number, _ in listed], int)
    graph = numbers[nearest_codes(theirs, codes, _NEIGHBOURS_IN_ARCHIVE)]
    rows = db.execute(f"SELECT * FROM groups WHERE id {AMONG}", (among(np.unique(graph)),))
    groups = {
        number: _Group(number, count, quality, plausible(np.frombuffer(mean, "<f4")))
        for number, count, quality, mean, _ in rows
    }
    return [[groups[number] for number in near] for near in graph.tolist()]


def _save(db: Connection, groups: Sequence[_Group]) -> list[int]:
    """Returns their ids."""
    means = np.array([group.mean for group in groups], "<f4")
    rows = (
        (group.id, group.scene_groups, group.quality, mean.tobytes(), code[:GRAPH_BYTES].tobytes())
        for group, mean, code in zip(groups, means, codes_of(means), strict=True)
    )
    upsert = (
        "INSERT INTO groups VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
        "SET (scene_groups, quality, mean, code) = (?2, ?3, ?4, ?5) RETURNING id"
    )
    return [value(db, upsert, *row) for row in rows]
