"""Incremental updates that keep the stored names equal to what `identity.name` would give.

A group's verdicts depend only on its own tracks and labels, and on the people whom it resembles. So
only the affected groups are queued, and the order of the changes does not matter. A change names
the first batch in its own transaction, and `name_queued` names the rest in short ones.
"""

import json
import math
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pml_face import progress
from pml_face.archive import (
    conflicts,
    groups,
    history,
    metric,
    naming_queue,
    people,
    settings,
    write_log,
)
from pml_face.archive.database import Database
from pml_face.archive.gallery import GalleryCache
from pml_face.archive.naming_queue import BACKLOG, INDEX, Part, own_job
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.archive.tracks import is_large, load_tracks, total_evidence
from pml_face.identity import Gallery, Identifier, Labels, TrackTable, Verdict, decide_name
from pml_face.identity.identifier import rounded_up

_SLACK = 1.5  # log odds. A stored mean is not quite that of the tracks that are named together
_SHARED = "all"  # the key in the setting `named` of what everybody's names rest on
# The groups that a label rejects as a whole for a person, and no label confirms.
_DENIED = """
SELECT "group", person FROM group_labels WHERE "group" IN (SELECT value FROM json_each(?))
GROUP BY 1, 2 HAVING max(is_by_group AND NOT is_them) AND NOT max(is_them)"""


class IdentifierCache:
    """A cache of the archive's identifier, which is rebuilt when the archive changes."""

    def __init__(self) -> None:
        self.members = GalleryCache()
        self._held: tuple[object, Identifier | None] = None, None

    def __call__(self, db: Connection) -> Identifier | None:
        """Return the identifier, or None if nobody is known. All labels must be committed."""
        state = (
            history.last_change(db),
            settings.read_setting(db, "era"),
            settings.read_setting(db, "named"),
        )
        if (held := self._held)[0] != state:
            held = self._held = state, metric.identifier(db, self.members.gallery(db))
        return held[1]

    def clear(self) -> None:
        """Drop every embedding from memory, as after an erasure."""
        self.members, self._held = GalleryCache(), (None, None)


@dataclass(frozen=True)
class _Batch:
    """The next parts that a job has queued, with all that it takes to name them."""

    job: int
    parts: list[Part]
    identifier: Identifier | None
    tracks: TrackTable
    labels: Labels

    @classmethod
    def of(cls, db: Connection, job: int, identifier: Identifier | None) -> "_Batch":
        parts = naming_queue.next_parts(db, job)
        known = identifier.calibration if identifier else settings.base_calibration(db)
        tracks = load_tracks(db, "id", (track for part in parts for track in part.tracks), known)
        return cls(job, parts, identifier, tracks, labels_on(db, tracks))

    @cached_property
    def claims(self) -> dict[int, Verdict]:
        """The verdict of each track that has a name or a near miss."""
        if not self.identifier:
            return {}
        faces, own = self.tracks.faces, np.array(self.tracks.groups)
        found = decide_name.claims(self.identifier, faces, own, self.labels)
        pairs = zip(self.tracks.ids, found, strict=True)
        return {track: each for track, each in pairs if each.person or each.is_near_miss}


def update_guesses(db: Connection, remembered: GalleryCache | None = None) -> int:
    """Queue the guesses that recent changes can affect, and recompute the first batch.

    Return how many tracks changed. Call `name_queued` once the transaction has ended.
    """
    identifier, unsettled = _queue_affected(db, remembered or GalleryCache(), own_job())
    return _store(db, _Batch.of(db, own_job(), identifier), unsettled)


def queue_for_index(db: Connection, remembered: GalleryCache) -> None:
    """Queue the guesses that new footage can affect, and recompute none yet."""
    conflicts.settle(db, _queue_affected(db, remembered, INDEX)[1])


def name_queued(
    database: Database, known: IdentifierCache, job: int, most: float = math.inf
) -> int:
    """Name the queued tracks, or about `most` of them, and return how many tracks changed.

    Each batch is computed with no transaction open, unless another change gets in between.
    """
    with database.reading() as db:
        if not (total := naming_queue.length(db, job)):
            return 0
    renamed = ended = 0
    with progress.task("Naming", total if most == math.inf else None) as update:
        while most > 0:
            known.members.prepare(database)
            with database.reading() as db:
                if not naming_queue.has_entries(db, job):
                    break
                batch, stamp = _Batch.of(db, job, known(db)), write_log.stamp_of(db)
            _ = batch.claims
            with database.writing() as db:
                if write_log.stamp_of(db) != stamp:
                    batch = _Batch.of(db, job, known(db))
                renamed += _store(db, batch)
            most -= len(batch.tracks)
            update(ended := ended + sum(part.is_last for part in batch.parts))
    return renamed


def finish_naming(database: Database, known: IdentifierCache, person: str) -> None:
    """Name every queued track. Of the backlog, that is only the groups that show this person."""
    with database.reading() as db:
        if not value(db, "SELECT 1 FROM naming_queue"):
            return
    with database.writing() as db:
        theirs = 'SELECT DISTINCT "group" FROM tracks WHERE person = ?'
        naming_queue.take_over(db, own_job(), column(db, theirs, people.number_of(db, person)))
    name_queued(database, known, own_job())


def labels_on(db: Connection, tracks: TrackTable) -> Labels:
    """Return the user's labels for these tracks.

    A negative label on a whole group also covers its later tracks, until one of them is confirmed.
    """
    names = {number: name for name, number in people.numbers_by_name(db).items()}
    places = {track: at for at, track in enumerate(tracks.ids)}
    query = f"SELECT track, person, is_them FROM labels WHERE track {AMONG} AND +ended IS NULL"
    rows = db.execute(query, (among(places),)).fetchall()
    are = {places[track]: names[person] for track, person, yes in rows if yes}
    are_not = {(places[track], names[person]) for track, person, yes in rows if not yes}
    for group, person in db.execute(_DENIED, (among(set(tracks.groups)),)):
        are_not |= {(at, names[person]) for at, own in enumerate(tracks.groups) if own == group}
    return Labels(are, are_not)


def relearn(db: Connection) -> int:
    """Refit every metric, as each may depend on erased data, and return the number of renames."""
    metric.unlearn(db)
    metric.learn_again(db)
    settings.new_generation(db)
    return update_guesses(db)


def _queue_affected(
    db: Connection, remembered: GalleryCache, job: int
) -> tuple[Identifier | None, set[int]]:
    """Queue the groups that recent changes can affect.

    Return the identifier, and the groups whose stored names must not outlast this transaction.
    """
    naming_queue.adopt(db, job)
    gallery, numbers = remembered.gallery(db), people.numbers_by_name(db)
    faces_of = _signs_of_faces(gallery, numbers)
    metric.follow_labels(db, gallery, _sign(sorted(faces_of.items())))
    shared = (
        metric.metric_version(db),
        rounded_up(len(gallery.names) or 1),
        rounded_up(total_evidence(db)),
        settings.base_calibration(db),
    )
    before = settings.read_setting(db, "named") or {}
    now = {str(person): faces_of.get(person, 0) for person in numbers.values()}
    settings.write_setting(db, "named", now | {_SHARED: _sign(shared)})
    is_all_stale = before.pop(_SHARED, None) != _sign(shared)
    if is_all_stale and is_large(db):
        naming_queue.add_groups(db, BACKLOG, None)
        is_all_stale = False
    everybody = now.keys() | before.keys()
    changed = [int(p) for p in everybody if is_all_stale or now.get(p) != before.get(p)]
    identifier = metric.identifier(db, gallery)
    wanted = {*groups.take_pending(db, "name"), *_concerning(db, identifier, changed)}
    naming_queue.add_groups(db, job, wanted)
    gone = [int(person) for person in before.keys() - now.keys()]
    return identifier, _queue_touched(db, job) | _withdraw_claims(db, gone)


def _signs_of_faces(gallery: Gallery, numbers: dict[str, int]) -> dict[int, int]:
    signs: dict[int, int] = {}
    for member in gallery.members:
        person = numbers[member.person]
        signs[person] = zlib.crc32(member.clip.features.tobytes(), signs.get(person, 0))
    return signs


def _sign(state: object) -> int:
    return zlib.crc32(repr(state).encode())


def _concerning(db: Connection, identifier: Identifier | None, changed: list[int]) -> Iterator[int]:
    """Yield the groups whose names a change to these people's faces can affect."""
    yield from column(
        db,
        f'SELECT "group" FROM tracks WHERE nearest {AMONG} '
        f'UNION SELECT "group" FROM group_labels WHERE person {AMONG}',
        *[among(changed)] * 2,
    )
    if not (identifier and changed):
        return
    numbers = people.numbers_by_name(db)
    columns = np.flatnonzero(np.isin([numbers[name] for name in identifier.gallery.names], changed))
    for means in groups.nearest(db, identifier.directions[columns]) if len(columns) else ():
        is_alike = identifier.resembles(list(means.values()), _SLACK)[:, columns]
        yield from np.array(list(means))[is_alike.any(axis=1)].tolist()
        if not is_alike[len(is_alike) // 2 :].any():
            return


def _queue_touched(db: Connection, job: int) -> set[int]:
    """Queue the tracks whose labels or neighbours have changed, and return their groups."""
    has_denial = 'SELECT 1 FROM group_labels WHERE "group" = ? AND is_by_group AND NOT is_them'
    rows = db.execute(
        'SELECT "group", json_group_array(id), max(is_denial) '
        "FROM touched CROSS JOIN tracks ON id = track GROUP BY 1"
    ).fetchall()
    for group, tracks, is_denial in rows:
        if is_denial or value(db, has_denial, group):
            naming_queue.add_groups(db, job, [group])
        else:
            naming_queue.add_tracks(db, job, group, json.loads(tracks))
    db.execute("DELETE FROM touched")
    return {row[0] for row in rows}


def _withdraw_claims(db: Connection, gone: list[int]) -> set[int]:
    """Clear the claims to people who no longer exist, and return the groups that had any."""
    theirs = f"SELECT id FROM tracks WHERE nearest {AMONG}"
    db.execute(f"DELETE FROM confidences WHERE track IN ({theirs})", (among(gone),))
    clear = "UPDATE tracks SET (nearest, margin, is_certain) = (NULL, NULL, 0)"
    return set(column(db, f'{clear} WHERE nearest {AMONG} RETURNING "group"', among(gone)))


def _store(db: Connection, batch: _Batch, unsettled: Collection[int] = ()) -> int:
    """Store a batch's claims and the names that follow, and return how many tracks changed."""
    numbers, tracks, claims = people.numbers_by_name(db), batch.tracks.ids, batch.claims
    rivals = conflicts.rival_groups(db, tracks)
    db.execute(f"DELETE FROM confidences WHERE track {AMONG}", (among(tracks),))
    db.execute(
        f"UPDATE tracks SET (nearest, margin, is_certain) = (NULL, NULL, 0) WHERE id {AMONG} "
        "AND +nearest NOT NULL",
        (among(track for track in tracks if track not in claims),),
    )
    db.executemany(
        "UPDATE tracks SET (nearest, margin, is_certain) = (?, ?, ?) WHERE id = ?",
        ((numbers[v.nearest or ""], v.margin, v.is_certain, t) for t, v in claims.items()),
    )
    rows = ((track, v.confidence) for track, v in claims.items() if v.confidence is not None)
    db.executemany("INSERT INTO confidences VALUES (?, ?)", rows)
    # A large group is settled once, after its last queued part.
    finished = naming_queue.remove(db, batch.job, batch.parts)
    rivals |= conflicts.rival_groups(db, tracks)
    return conflicts.settle(db, {*unsettled, *rivals, *finished})
