"""Incremental updates that keep the stored names equal to what `identity.name` would give.

A group's verdicts depend only on its own tracks and labels, and on the people whom it resembles. So
only the affected groups are recomputed, and the order of the changes does not matter.
"""

import zlib
from collections.abc import Collection, Iterator

import numpy as np

from pml_face import progress
from pml_face.archive import groups, history, metric, people, settings
from pml_face.archive.gallery import GalleryCache, gallery_of
from pml_face.archive.schema import IGNORED
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.tracks import load_tracks, pair_positions, total_evidence
from pml_face.identity import (
    Gallery,
    Identifier,
    Labels,
    TrackTable,
    Verdict,
    decide_name,
)
from pml_face.identity.identifier import rounded_up

_SLACK = 1.5  # log odds. A stored mean is not quite that of the tracks that are named together
_TRACKS_AT_ONCE = 2000  # a larger group is named in parts


class IdentifierCache:
    """A cache of the archive's identifier, which is rebuilt when the archive changes."""

    def __init__(self) -> None:
        self._held: tuple[object, Identifier | None] = None, None

    def __call__(self, db: Connection) -> Identifier | None:
        """Return the identifier, or None if nobody is known. All labels must be committed."""
        state = (
            history.last_change(db),
            settings.read_setting(db, "era"),
            settings.read_setting(db, "named"),
        )
        if (held := self._held)[0] != state:
            held = self._held = state, metric.identifier(db, gallery_of(db))
        return held[1]


def update_guesses(db: Connection, remembered: GalleryCache | None = None) -> int:
    """Recompute the guesses that recent changes can affect, and return how many tracks changed."""
    gallery, numbers = (remembered or GalleryCache()).gallery(db), people.numbers_by_name(db)
    faces_of = _signs_of_faces(gallery, numbers)
    metric.follow_labels(db, gallery, _sign(sorted(faces_of.items())))
    shared = (
        metric.metric_version(db),
        rounded_up(len(gallery.names) or 1),
        rounded_up(total_evidence(db)),
        settings.base_calibration(db),
    )
    query = "SELECT person, group_concat(track || is_them || is_by_group) FROM"
    said = db.execute(f"{query} (SELECT * FROM current_labels ORDER BY track) GROUP BY person")
    labels_of, before = dict(map(tuple, said)), settings.read_setting(db, "named") or {}
    now = {str(p): _sign((shared, faces_of.get(p), labels_of.get(p))) for p in numbers.values()}
    settings.write_setting(db, "named", now)
    changed = [int(p) for p in now.keys() | before.keys() if now.get(p) != before.get(p)]
    identifier = metric.identifier(db, gallery)
    wanted = {*groups.take_pending(db, "name"), *_concerning(db, identifier, changed)}
    theirs = f'SELECT id FROM tracks WHERE "group" {AMONG}'
    db.execute(f"DELETE FROM confidences WHERE track IN ({theirs})", (among(wanted),))
    db.execute(
        f'UPDATE tracks SET (nearest, margin, is_certain) = (NULL, NULL, 0) WHERE "group" {AMONG} '
        "AND nearest NOT NULL",
        (among(wanted),),
    )
    if identifier:
        for batch in progress.steps(list(_batches(db, wanted)), "Naming"):
            _claim(db, identifier, load_tracks(db, "id", batch, identifier.calibration))
    return _settle(db)


def labels_on(db: Connection, tracks: TrackTable) -> Labels:
    """Return the user's labels for these tracks.

    A negative label on a whole group also covers its later tracks, until one of them is confirmed.
    """
    rows = db.execute(
        'SELECT track, "group", name, is_them, is_by_group FROM current_labels said '
        "JOIN current_names names ON names.person = said.person JOIN tracks ON id = track "
        f'WHERE "group" {AMONG}',
        (among(set(tracks.groups)),),
    ).fetchall()
    places = {track: at for at, track in enumerate(tracks.ids)}
    are = {places[track]: name for track, _, name, yes, _ in rows if yes and track in places}
    are_not = {(places[t], name) for t, _, name, yes, _ in rows if not yes and t in places}
    denied = {(group, name) for _, group, name, yes, by_group in rows if by_group and not yes}
    denied -= {(group, name) for _, group, name, yes, _ in rows if yes}
    are_not |= {
        (at, name) for g, name in denied for at, own in enumerate(tracks.groups) if own == g
    }
    return Labels(are, are_not)


def _signs_of_faces(gallery: Gallery, numbers: dict[str, int]) -> dict[int, int]:
    signs: dict[int, int] = {}
    for member in gallery.members:
        person = numbers[member.person]
        signs[person] = zlib.crc32(member.clip.features.tobytes(), signs.get(person, 0))
    return signs


def _sign(state: object) -> int:
    return zlib.crc32(repr(state).encode())


def _concerning(db: Connection, identifier: Identifier | None, changed: list[int]) -> Iterator[int]:
    """Yield the groups whose names a change to these people can affect."""
    yield from column(
        db,
        f'SELECT "group" FROM tracks WHERE nearest {AMONG} UNION SELECT "group" FROM tracks '
        f"JOIN current_labels said ON track = id WHERE said.person {AMONG}",
        *[among(changed)] * 2,
    )
    if identifier and changed:
        numbers = people.numbers_by_name(db)
        is_changed = np.isin([numbers[name] for name in identifier.gallery.names], changed)
        for means in groups.stored(db):
            is_alike = identifier.resembles(list(means.values()), _SLACK)[:, is_changed]
            yield from np.array(list(means))[is_alike.any(axis=1)].tolist()


def _batches(db: Connection, wanted: Collection[int]) -> Iterator[list[int]]:
    """Yield the groups' track ids in batches. A group's split does not depend on other groups."""
    batch: list[int] = []
    for group in sorted(wanted):
        own = column(db, 'SELECT id FROM tracks WHERE "group" = ? ORDER BY id', group)
        for part in np.array_split(own, len(own) // _TRACKS_AT_ONCE + 1):
            if batch and len(batch) + len(part) > _TRACKS_AT_ONCE - 1:
                yield batch
                batch = []
            batch += part.tolist()
    yield batch


def _claim(db: Connection, identifier: Identifier, tracks: TrackTable) -> None:
    if not tracks:
        return
    numbers, labels = people.numbers_by_name(db), labels_on(db, tracks)
    claimed = decide_name.claims(identifier, tracks.faces, np.array(tracks.groups), labels)
    kept = [(t, v) for t, v in zip(tracks.ids, claimed, strict=True) if v.person or v.is_near_miss]
    db.executemany(
        "UPDATE tracks SET (nearest, margin, is_certain) = (?, ?, ?) WHERE id = ?",
        ((numbers[each.nearest or ""], each.margin, each.is_certain, t) for t, each in kept),
    )
    rows = ((track, each.confidence) for track, each in kept if each.confidence is not None)
    db.executemany("INSERT INTO confidences VALUES (?, ?)", rows)


def _settle(db: Connection) -> int:
    """Store each track's label, or else its guess unless that loses a same-frame conflict.

    Return how many tracks were renamed.
    """
    claims = f"(SELECT * FROM tracks WHERE margin >= 0 AND id NOT IN {IGNORED})"
    rivals = db.execute(
        f'SELECT first, second, a."group", b."group" FROM meetings JOIN {claims} a ON a.id = first '
        f"JOIN {claims} b ON b.id = second AND a.nearest = b.nearest"
    ).fetchall()
    claim = f"iif(id IN {IGNORED} OR margin < 0, NULL, nearest), margin, is_certain"
    query = f'SELECT id, "group", {claim} FROM tracks WHERE "group" {AMONG}'
    rows = db.execute(f"{query} ORDER BY id", (among(g for r in rivals for g in r[2:]),)).fetchall()
    contested, own = np.array([row[:2] for row in rows], int).reshape(-1, 2).T
    claimed = [
        Verdict(who and str(who), margin=lead, is_certain=sure) for *_, who, lead, sure in rows
    ]
    apart = pair_positions((row[:2] for row in rivals), contested.tolist())
    changes = db.execute(
        "SELECT * FROM (SELECT said.person NOT NULL AS is_labelled, is_confirmed, id, "
        "tracks.person AS was, coalesce(said.person, "
        f"iif(margin >= 0 AND id NOT IN {IGNORED} AND id NOT {AMONG}, nearest, NULL)) AS now "
        "FROM tracks LEFT JOIN (SELECT * FROM current_labels WHERE is_them) said ON track = id"
        ") WHERE now IS NOT was OR is_labelled != is_confirmed",
        (among(contested[decide_name.outbid(claimed, own, apart)]),),
    ).fetchall()
    update = "UPDATE tracks SET (person, is_confirmed) = (?, ?) WHERE id = ?"
    db.executemany(update, ((row["now"], row["is_labelled"], row["id"]) for row in changes))
    return sum(row["now"] != row["was"] for row in changes)


def relearn(db: Connection) -> int:
    """Refit every metric, as each may depend on erased data, and return the number of renames."""
    metric.unlearn(db)
    settings.new_generation(db)
    return update_guesses(db)
