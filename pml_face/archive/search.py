"""Search for one person's tracks: group means give a shortlist, and `identity.name` decides."""

from collections.abc import Sequence

import numpy as np

from pml_face.archive import groups, guesses, settings
from pml_face.archive.database import Database
from pml_face.archive.expressions import SHOWN
from pml_face.archive.listing import Lister
from pml_face.archive.listing.owners import existing
from pml_face.archive.results import Found
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.tracks import load_tracks
from pml_face.arrays import spread
from pml_face.errors import DataError
from pml_face.identity import (
    Gallery,
    Identifier,
    Member,
    Template,
    name,
)
from pml_face.names import listing

_FEWEST_CANDIDATES, _CANDIDATES_EACH = 400, 3
_MOST_IN_A_QUERY, _MOST_OF_A_GROUP = 20, 2000
_GROUPS_EACH = 10  # so many means are read for each candidate, as their codes rank them roughly


def find_tracks(
    database: Database, wanted: Identifier, top: int, is_named: bool, own: Sequence[int]
) -> list[Found]:
    """Return the `top` tracks that are nearest to the one person of `wanted`, the matches first.

    If that person `is_named`, the user's labels say what matches, whatever the distance. `own` has
    the tracks that the query was made from. They are compared with no transaction open.
    """
    with database.reading() as db:
        tracks = load_tracks(db, "id", _candidates(db, wanted, top, own), wanted.calibration)
        labels = guesses.labels_on(db, tracks) if is_named else None
    if not tracks:
        return []
    verdicts, found = name(wanted, tracks, labels), wanted.matches(tracks.faces)
    is_match = np.array([each.person in wanted.gallery.names for each in verdicts])
    distances = found.distances[:, 0]
    clarity = np.array([face.evidence for face in tracks.faces])
    ranked = np.lexsort((-clarity, distances, ~is_match))[:top].tolist()
    with database.reading() as db:
        described = Lister(db, database.path).tracks.by_id(tracks.ids[at] for at in ranked)
    return [
        Found(
            **vars(described[tracks.ids[at]]),
            distance=float(distances[at]),
            match=bool(is_match[at]),
            confidence=verdicts[at].reported_confidence if is_match[at] else None,
        )
        for at in ranked
        if tracks.ids[at] in described
    ]


def query_from_id(db: Connection, owner: str) -> tuple[Gallery, list[int]]:
    """Build a search query from a track's id, or from the best tracks of a group or a person."""
    kind, number = existing(db, owner, "tgp")
    own = {"t": "id", "g": '"group"', "p": "person"}[kind]
    query = (
        f"SELECT id FROM tracks WHERE {own} = ? ORDER BY is_confirmed DESC, quality DESC LIMIT ?"
    )
    clearest = column(db, query, number, _MOST_IN_A_QUERY)
    if not (tracks := load_tracks(db, "id", clearest, settings.base_calibration(db))):
        raise DataError(f"{owner} has no tracks")
    return Gallery([Member.of("wanted", owner, Template.pooled(tracks.faces))]), clearest


def recognisable_query(db: Connection, query: Gallery) -> Gallery:
    """Return the query without its unrecognisable faces, which would match every blur."""
    template = settings.base_calibration(db).template
    if not (kept := [each for each in query.members if template(each.clip).is_recognisable]):
        clips = listing([each.clip.name for each in query.members])
        raise DataError(f"the face in {clips} is too blurred, small or turned away to search with")
    return Gallery(kept)


def _candidates(db: Connection, wanted: Identifier, top: int, own: Sequence[int]) -> list[int]:
    """Return the tracks of the query's own groups, and of those whose means are nearest."""
    room = count = max(_FEWEST_CANDIDATES, _CANDIDATES_EACH * top)
    distances: dict[int, float] = {}
    for means in groups.nearest(db, wanted.directions):
        cosines = wanted.terms(list(means.values())).learned[:, 0]
        distances |= zip(means, (-cosines).tolist(), strict=True)
        if len(distances) >= _GROUPS_EACH * count:
            break
    most = max(_MOST_OF_A_GROUP, count)
    found = column(db, f"SELECT id FROM tracks WHERE id {AMONG} AND {SHOWN}", among(own))
    theirs = set(column(db, f'SELECT "group" FROM tracks WHERE id {AMONG}', among(own)))
    found += (track for group in theirs for track in _spread_over(db, group, most))
    # One large group must not crowd out the small ones that are nearly as near.
    for group in sorted(sorted(distances.keys() - theirs), key=distances.__getitem__):
        found += (tracks := _spread_over(db, group, most))
        if (room := room - min(len(tracks), count // _CANDIDATES_EACH)) <= 0:
            break
    return found


def _spread_over(db: Connection, group: int, most: int) -> list[int]:
    """Return a group's shown tracks, or `most` of them from all its time."""
    own = column(db, f'SELECT id FROM tracks WHERE "group" = ? AND {SHOWN} ORDER BY id', group)
    return [own[at] for at in spread(len(own), most)]
