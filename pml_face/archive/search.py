"""Ranking tracks against one person: the groups' means shortlist, and `identity.name` decides."""

from collections.abc import Sequence

import numpy as np

from pml_face.archive import verdicts
from pml_face.archive.answers import Found
from pml_face.archive.listing import Lister
from pml_face.archive.tables import faces, groups
from pml_face.archive.tables.connection import Connection, column
from pml_face.archive.tables.faces import StoredTrack
from pml_face.archive.tables.schema import SHOWN
from pml_face.identity import Identifier, Labels, Scene, Verdict, name

_FEWEST_CANDIDATES, _CANDIDATES_EACH = 400, 3


def find(
    db: Connection, lister: Lister, wanted: Identifier, top: int, is_named: bool
) -> list[Found]:
    """If the person `is_named`, the user's labels say what matches, whatever the distance."""
    tracks = faces.load(db, "id", _candidates(db, wanted, top))
    if not tracks:
        return []
    own = wanted.distances(list(map(wanted.calibration.template, tracks)))
    is_match = np.array(
        [v.person in wanted.gallery.names for v in judged(db, wanted, tracks, is_named)]
    )
    # A face that matches by its group alone comes after those that match by themselves.
    distances = np.where(is_match, np.minimum(own.values, own.limits)[:, 0], own.values[:, 0])
    ranked = np.lexsort((own.values[:, 0], distances))[:top].tolist()
    described = lister.tracks_by_id(tracks[at].id for at in ranked)
    return [
        Found(
            **vars(described[tracks[at].id]),
            distance=float(distances[at]),
            match=bool(is_match[at]),
        )
        for at in ranked
    ]


def judged(
    db: Connection, identifier: Identifier, tracks: Sequence[StoredTrack], with_labels: bool = True
) -> list[Verdict]:
    """The verdicts that these tracks get among themselves."""
    templates, apart = map(identifier.calibration.template, tracks), faces.apart(db, tracks)
    labels = verdicts.labels_on(db, tracks) if with_labels else Labels()
    own = np.array([track.group for track in tracks], int)
    return name(identifier, Scene(list(templates), apart), own, labels)


def _candidates(db: Connection, wanted: Identifier, top: int) -> list[int]:
    """The clearest tracks of the likest groups."""
    likeness: dict[int, float] = {}
    for means in groups.stored(db):
        alike = wanted.calibration.similarity(list(means.values()), wanted.people)[:, 0]
        likeness |= zip(means, alike.tolist(), strict=True)
    count, found = max(_FEWEST_CANDIDATES, _CANDIDATES_EACH * top), list[int]()
    query = f'SELECT id FROM tracks WHERE "group" = ? AND {SHOWN} ORDER BY quality DESC LIMIT ?'
    for group in sorted(likeness, key=lambda group: -likeness[group]):
        if len(found := found + column(db, query, group, count // _CANDIDATES_EACH)) >= count:
            break
    return found
