"""Search for one person's tracks: group means give a shortlist, and `identity.name` decides."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from pml_face.archive import groups, guesses, settings
from pml_face.archive.listing import Lister
from pml_face.archive.results import Found
from pml_face.archive.schema import SHOWN
from pml_face.archive.sql import Connection, column
from pml_face.archive.tracks import load_tracks
from pml_face.errors import DataError
from pml_face.identity import (
    Gallery,
    Identifier,
    Member,
    Template,
    TrackTable,
    Verdict,
    name,
)
from pml_face.names import listing

_FEWEST_CANDIDATES, _CANDIDATES_EACH = 400, 3
_MOST_IN_A_QUERY = 20
_SURE = 0.05  # the margin, as a share of its distance, that a match needs to expand the query


def find_tracks(
    db: Connection, lister: Lister, wanted: Identifier, top: int, is_named: bool
) -> list[Found]:
    """Return the `top` tracks nearest to the wanted person, and mark those that match.

    If the person `is_named`, the user's labels decide what matches, whatever the distance.
    """
    tracks = load_tracks(db, "id", _candidates(db, wanted, top), wanted.calibration)
    if not tracks:
        return []
    found = judged(db, wanted, tracks, is_named)
    if not is_named and (wider := _widened(wanted, tracks.faces, found)):
        tracks = load_tracks(
            db, "id", {*tracks.ids, *_candidates(db, wider, top)}, wanted.calibration
        )
        both = zip(judged(db, wanted, tracks, False), judged(db, wider, tracks, False), strict=True)
        found = [first if first.person else second for first, second in both]
    own = wanted.distances(tracks.faces)
    is_match = np.array([each.person in wanted.gallery.names for each in found])
    # A face that matches by its group alone comes after those that match by themselves.
    distances = np.where(is_match, np.minimum(own.values, own.limits)[:, 0], own.values[:, 0])
    clarity = np.array([face.evidence for face in tracks.faces])
    ranked = np.lexsort((-clarity, distances))[:top].tolist()
    described = lister.tracks_by_id(tracks.ids[at] for at in ranked)
    return [
        Found(
            **vars(described[tracks.ids[at]]),
            distance=float(distances[at]),
            match=bool(is_match[at]),
        )
        for at in ranked
    ]


def query_from_id(db: Connection, lister: Lister, owner: str) -> Gallery:
    """Build a search query from a track's id, or from the best tracks of a group or a person."""
    kind, number = lister.existing(owner, "tgp")
    own = {"t": "id", "g": '"group"', "p": "person"}[kind]
    query = (
        f"SELECT id FROM tracks WHERE {own} = ? ORDER BY is_confirmed DESC, quality DESC LIMIT ?"
    )
    clearest = column(db, query, number, _MOST_IN_A_QUERY)
    if not (tracks := load_tracks(db, "id", clearest, settings.base_calibration(db))):
        raise DataError(f"{owner} has no tracks")
    return Gallery([Member.of("wanted", owner, Template.pooled(tracks.faces))])


def recognisable_query(db: Connection, query: Gallery) -> Gallery:
    """Return the query without its unrecognisable faces, which would match every blur."""
    template = settings.base_calibration(db).template
    if not (kept := [each for each in query.members if template(each.clip).is_recognisable]):
        clips = listing([each.clip.name for each in query.members])
        raise DataError(f"the face in {clips} is too blurred, small or turned away to search with")
    return Gallery(kept)


def _widened(
    wanted: Identifier, templates: Sequence[Template], found: Sequence[Verdict]
) -> Identifier | None:
    """Expand the query with its confident matches, or return None if there are none.

    Those matches show the person in the archive's own lighting.
    """
    is_sure = [each.person and each.margin >= _SURE * each.distance for each in found]
    if not (sure := list(compress(templates, is_sure))):
        return None
    # Together they count as one photo, or the query would drift towards look-alikes.
    whole, members = Template.pooled(sure), wanted.gallery.members
    mean = Template(whole.mean[None], np.ones(1, np.float32), whole.quality)
    return replace(wanted, gallery=Gallery([*members, Member.of(members[0].person, "", mean)]))


def judged(
    db: Connection, identifier: Identifier, tracks: TrackTable, with_labels: bool = True
) -> list[Verdict]:
    """Return verdicts for these tracks, as if the archive had no others."""
    return name(identifier, tracks, guesses.labels_on(db, tracks) if with_labels else None)


def _candidates(db: Connection, wanted: Identifier, top: int) -> list[int]:
    """Return the ids of the best-quality tracks in the groups most similar to the query."""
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
