"""Merging new groups into the archive's, and splitting a group that turns out to be two people."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pml_face import progress
from pml_face.archive import groups, metric, settings
from pml_face.archive.database import Database
from pml_face.archive.expressions import IGNORED
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.tracks import load_tracks, pair_positions, total_evidence, tracks_in
from pml_face.arrays import Floats, Integers
from pml_face.identity import Calibration, Template, TrackTable, by_group, link
from pml_face.identity.groups import CLEAR, split
from pml_face.identity.label_rules import groups_told_apart
from pml_face.identity.probability import Means
from pml_face.metric.neighbour_codes import nearest_codes

Pairs: TypeAlias = list[tuple[int, int]]

# A group may merge with so many of those whose codes are nearest, and with the largest.
_NEIGHBOURS, _LARGEST = 8, "SELECT id FROM groups ORDER BY scene_groups DESC, id LIMIT 300"
_GROUPS_AT_ONCE, _TRACKS_TESTED, _TRACKS_AT_ONCE = 250, 100, 4000
# These bound the time for which a step holds up a label. A merge counts as so many tracks.
_TRACKS_A_STEP, _WEIGHT_OF_A_MERGE = 20_000, 500

# The groups of which the user has said something as a whole.
_VOUCHED_FOR = """
SELECT "group" FROM group_labels WHERE is_by_group AND "group" IN (SELECT value FROM json_each(?1))
UNION SELECT "group" FROM splits CROSS JOIN tracks ON id = track"""


class Division(NamedTuple):
    """The tracks of some linked groups, with the group, the person and the evidence of each."""

    tracks: Integers
    groups: Integers
    people: Integers
    evidence: Floats


def merge(database: Database, numbers: Sequence[int], new_tracks: Collection[int]) -> None:
    """Merge these groups with each other and with stored groups that show the same person.

    Groups are linked with no transaction open, and merged in short ones. Each of the `new_tracks`
    that joins an ignored group is ignored.
    """
    firsts = range(0, len(numbers), _GROUPS_AT_ONCE)
    for first in progress.steps(firsts, "Grouping"):
        with database.reading() as db:
            known, footage = metric.calibration_with_w(db, for_good=True), total_evidence(db)
            batch = {groups.current_group(db, n) for n in numbers[first : first + _GROUPS_AT_ONCE]}
        near = candidates(database, batch)
        with database.reading() as db:
            means = groups.stored(db, near)
            sizes = _sizes(db, means)
            apart = _apart(db, list(means), _smallest(sizes))
        linked = [
            own for own in _linked(means, apart, known, footage) if own[1:] or own[0] in batch
        ]
        for step in _steps(linked, sizes):
            with database.reading() as db:
                tested = [_latest_clear(db, {n: means[n] for n in own}, known) for own in step]
            divisions = [
                _division(database, own, known) if _are_two_people(clear, known) else None
                for own, clear in zip(step, tested, strict=True)
            ]
            if any(divisions) or any(own[1:] for own in step):
                with database.writing() as db:
                    _apply(db, step, divisions, known)
                    _keep_ignored(db, new_tracks)
        with database.writing() as db:
            dequeue(db, numbers[first : first + _GROUPS_AT_ONCE])


def candidates(database: Database, numbers: Collection[int]) -> list[int]:
    """Return these groups, and the stored ones that they may merge with, in order."""
    with database.reading() as db:
        (everybody, codes), largest = groups.codes(db), column(db, _LARGEST)
    nearest = nearest_codes(codes, codes[np.isin(everybody, list(numbers))], 1 + _NEIGHBOURS)
    return sorted({*numbers, *largest, *everybody[nearest].ravel().tolist()})


def dequeue(db: Connection, numbers: Iterable[int]) -> None:
    """Note that these groups no longer wait to be merged."""
    done = (among(numbers),)
    db.execute(f"""DELETE FROM pending WHERE "group" {AMONG} AND step = 'merge'""", done)
    db.execute(f'DELETE FROM merging_queue WHERE "group" {AMONG}', done)


def _linked(
    means: Mapping[int, Template], apart: Pairs, known: Calibration, footage: float
) -> list[list[int]]:
    table = TrackTable(list(means.values()), pair_positions(apart, list(means)))
    return list(by_group(means, link(table, known, footage=footage)).values())


def _steps(linked: list[list[int]], sizes: Mapping[int, int]) -> Iterator[list[list[int]]]:
    """Yield as many sets of linked groups at a time as one short transaction can merge."""
    step, load = list[list[int]](), 0
    for own in linked:
        weight = _WEIGHT_OF_A_MERGE + sum(sizes[number] for number in own)
        if step and load + weight > _TRACKS_A_STEP:
            yield step
            step, load = [], 0
        step.append(own)
        load += weight
    yield step


def _apply(
    db: Connection, step: list[list[int]], divisions: list[Division | None], known: Calibration
) -> None:
    """Merge or divide each set of linked groups, and link it anew if some must stay apart.

    They may have been labelled meanwhile, and the frames that large groups share were not read.
    """
    sizes = _sizes(db, [number for own in step for number in own])
    step = [[number for number in own if number in sizes] for own in step]
    smaller = [number for own in step for number in sorted(own, key=sizes.__getitem__)[:-1]]
    apart = _apart(db, list(sizes), smaller)
    for linked, division in zip(step, divisions, strict=True):
        means = groups.stored(db, linked)
        inner = [(a, b) for a, b in apart if a != b and a in means and b in means]
        for own in _linked(means, inner, known, total_evidence(db)) if inner else [linked]:
            if own and division:
                divide(db, {number: means[number] for number in own}, division, known)
            elif own:
                groups.unite(db, {number: means[number] for number in own})
    settings.new_generation(db)


def _keep_ignored(db: Connection, new: Collection[int]) -> None:
    """Ignore the new tracks that have joined a mostly ignored group, as part of that same change.

    That is not done if the group's faces are those of a known person.
    """
    db.execute(
        f"""WITH new AS (SELECT id, "group" FROM tracks WHERE id {AMONG}), mostly AS (
            SELECT "group", max(made) AS made FROM tracks
            LEFT JOIN (SELECT * FROM ignored WHERE ended IS NULL) ON track = id
            WHERE "group" IN (
                SELECT "group" FROM new
                INTERSECT SELECT "group" FROM ignored CROSS JOIN tracks ON id = track
            ) AND id NOT IN (SELECT id FROM new)
            GROUP BY "group" HAVING 2 * count(made) > count(*) AND ifnull(max(margin), -1) < 0
        )
        INSERT INTO ignored SELECT id, made, NULL FROM new JOIN mostly USING ("group")
        WHERE id NOT IN {IGNORED} AND NOT EXISTS (SELECT 1 FROM current_labels WHERE track = id)""",
        (among(new),),
    )


def _latest_clear(db: Connection, linked: Mapping[int, Template], known: Calibration) -> TrackTable:
    """Load the tracks by which to test whether these groups are two people, if they can be."""
    if not known.weights.halves or sum(each.evidence for each in linked.values()) < 4 * CLEAR:
        return TrackTable([])
    query = 'SELECT id FROM tracks WHERE "group" = ? AND quality >= ? ORDER BY id DESC LIMIT ?'
    clear = [t for group in linked for t in column(db, query, group, CLEAR**0.5, _TRACKS_TESTED)]
    return load_tracks(db, "id", clear, known)


def _are_two_people(clear: TrackTable, known: Calibration) -> bool:
    return bool(clear and split(known.means(clear.faces), known).any())


def _division(database: Database, linked: list[int], known: Calibration) -> Division | None:
    """Find the people among these groups' tracks, which are read in short transactions."""
    with database.reading() as db:
        ids = tracks_in(db, linked)
    rows, means = list[tuple[int, int]](), []
    for first in range(0, len(ids), _TRACKS_AT_ONCE):
        with database.reading() as db:
            part = load_tracks(db, "id", ids[first : first + _TRACKS_AT_ONCE], known)
        rows += zip(part.ids, part.groups, strict=True)
        means += [known.means(part.faces)] if part else []
    if not rows:
        return None
    summary, (tracks, olds) = (
        Means(*map(np.concatenate, zip(*means, strict=True))),
        np.array(rows).T,
    )
    return Division(tracks, olds, split(summary, known), summary.evidence)


def divide(
    db: Connection, linked: Mapping[int, Template], found: Division, known: Calibration
) -> None:
    """Share these groups' tracks among their people. A group's id goes with most of its tracks."""
    now = tracks_in(db, linked)
    is_kept = np.isin(found.tracks, now) & np.isin(found.groups, list(linked))
    tracks, olds, people, evidence = (each[is_kept] for each in found)
    homes = {
        n: int(np.bincount(people[olds == n], evidence[olds == n], 1).argmax()) for n in linked
    }
    moves = people != [homes[number] for number in olds.tolist()]
    moves &= ~np.isin(olds, column(db, _VOUCHED_FOR, among(linked)))
    heirs = {
        person: groups.unite(db, {number: linked[number] for number in own})
        for person, own in by_group(linked, homes.values()).items()
    }
    for person, own in by_group(tracks[moves].tolist(), people[moves]).items():
        if person in heirs:
            db.execute(
                f'UPDATE tracks SET "group" = ? WHERE id {AMONG}', (heirs[person], among(own))
            )
        else:
            groups.add(db, [own], known, may_merge=False)
    groups.recompute(db, heirs.values(), tracks[moves].tolist())


def _sizes(db: Connection, numbers: Iterable[int]) -> dict[int, int]:
    query = f"SELECT id, scene_groups FROM groups WHERE id {AMONG}"
    return dict(map(tuple, db.execute(query, (among(numbers),))))


def _smallest(sizes: Mapping[int, int]) -> list[int]:
    """Return as many of the smallest groups as have about `_TRACKS_A_STEP` tracks together."""
    ranked = sorted(sizes, key=sizes.__getitem__)
    return ranked[: np.searchsorted(np.cumsum([sizes[each] for each in ranked]), _TRACKS_A_STEP)]


def _apart(db: Connection, numbers: Sequence[int], read: Collection[int]) -> Pairs:
    """Return the pairs of groups that the user has told apart, or that share a frame.

    Shared frames are looked for only among the tracks of the groups in `read`.
    """
    pairs: list[Any] = []
    for own, other in (("first", "second"), ("second", "first")):
        pairs += db.execute(
            f'SELECT DISTINCT a."group", b."group" FROM tracks a '
            f"CROSS JOIN meetings ON {own} = a.id "
            f'CROSS JOIN tracks b ON b.id = {other} WHERE a."group" {AMONG} AND +b."group" {AMONG}',
            (among(read), among(numbers)),
        )
    source = 'ifnull((SELECT "group" FROM merged WHERE id = source), source)'
    query = f'SELECT DISTINCT "group", {source} FROM splits CROSS JOIN tracks ON id = track'
    pairs += db.execute(f'{query} WHERE +"group" {AMONG}', (among(numbers),))
    query = f'SELECT DISTINCT "group", person, is_them FROM group_labels WHERE "group" {AMONG}'
    return [*map(tuple, pairs), *groups_told_apart(db.execute(query, (among(numbers),)))]
