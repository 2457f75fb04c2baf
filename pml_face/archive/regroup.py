"""Merging new groups into the archive's, and splitting a group that turns out to be two people."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from pml_face.archive import groups
from pml_face.archive.schema import IGNORED
from pml_face.archive.sql import AMONG, Connection, among, column, decoding
from pml_face.archive.tracks import load_tracks, pair_positions, total_evidence
from pml_face.arrays import Integers
from pml_face.identity import Calibration, Template, TrackTable, by_group, link
from pml_face.identity.groups import CLEAR, split
from pml_face.identity.label_rules import groups_told_apart
from pml_face.metric.neighbour_codes import GRAPH_BYTES, nearest_codes

# A group may merge with so many of those whose codes are nearest, and of the largest.
_NEIGHBOURS, _LARGEST = 8, 300
_GROUPS_AT_ONCE, _TRACKS_TESTED = 250, 100

# The groups of which the user has said something as a whole.
_VOUCHED_FOR = f"""
SELECT DISTINCT "group" FROM tracks WHERE "group" {AMONG} AND id IN (
    SELECT track FROM current_labels WHERE is_by_group UNION SELECT track FROM splits
)"""


def merge(db: Connection, numbers: Sequence[int], calibration: Calibration) -> None:
    """Merge these groups with each other and with stored groups that show the same person."""
    footage = total_evidence(db)
    for first in range(0, len(numbers), _GROUPS_AT_ONCE):
        batch = {groups.current_group(db, n) for n in numbers[first : first + _GROUPS_AT_ONCE]}
        means = {
            n: each for part in groups.stored(db, _near(db, batch)) for n, each in part.items()
        }
        table = TrackTable(list(means.values()), _apart(db, list(means)))
        for linked in by_group(means, link(table, calibration, footage=footage)).values():
            if not (linked[1:] or linked[0] in batch):
                continue
            if _are_two_people(db, {number: means[number] for number in linked}, calibration):
                _divide(db, linked, means, calibration)
            else:
                groups.unite(db, {number: means[number] for number in linked})


def keep_ignored(db: Connection, new: Collection[int]) -> None:
    """Ignore the new tracks that have joined an ignored group, as part of that same change.

    That is not done if the group's faces are those of a known person.
    """
    db.execute(
        f"""WITH new AS (SELECT id, "group" FROM tracks WHERE id {AMONG}), wholly AS (
            SELECT "group", max(made) AS made FROM tracks
            LEFT JOIN (SELECT * FROM ignored WHERE ended IS NULL) ON track = id
            WHERE "group" IN (SELECT "group" FROM new) AND id NOT IN (SELECT id FROM new)
            GROUP BY "group" HAVING count(made) = count(*) AND ifnull(max(margin), -1) < 0
        )
        INSERT INTO ignored SELECT id, made, NULL FROM new JOIN wholly USING ("group")
        WHERE id NOT IN {IGNORED} AND id NOT IN (SELECT track FROM current_labels)""",
        (among(new),),
    )


def _are_two_people(db: Connection, linked: Mapping[int, Template], known: Calibration) -> bool:
    """Test the latest clear tracks of each of these groups together."""
    if not known.weights.halves or sum(each.evidence for each in linked.values()) < 4 * CLEAR:
        return False
    query = 'SELECT id FROM tracks WHERE "group" = ? AND quality >= ? ORDER BY id DESC LIMIT ?'
    clear = [t for group in linked for t in column(db, query, group, CLEAR**0.5, _TRACKS_TESTED)]
    tracks = load_tracks(db, "id", clear, known)
    return bool(tracks and split(known.means(tracks.faces), known).any())


def _divide(
    db: Connection, linked: list[int], means: Mapping[int, Template], known: Calibration
) -> None:
    """Share these groups' tracks among their people. A group's id goes with most of its tracks."""
    tracks = load_tracks(db, "group", linked, known)
    summary, olds = known.means(tracks.faces), np.array(tracks.groups)
    people = split(summary, known)
    homes = [np.bincount(people[olds == n], summary.evidence[olds == n]).argmax() for n in linked]
    for number in column(db, _VOUCHED_FOR, among(linked)):
        people[olds == number] = homes[linked.index(number)]
    heirs = {
        person: groups.unite(db, {number: means[number] for number in own})
        for person, own in by_group(linked, map(int, homes)).items()
    }
    for person, own in by_group(tracks.ids, people).items():
        if person in heirs:
            db.execute(
                f'UPDATE tracks SET "group" = ? WHERE id {AMONG}', (heirs[person], among(own))
            )
        else:
            groups.add(db, [own], known, may_merge=False)
    groups.recompute(db, heirs.values())


@decoding()
def _near(db: Connection, numbers: set[int]) -> set[int]:
    listed = db.execute("SELECT id, code FROM groups").fetchall()
    everybody = np.array([number for number, _ in listed], int)
    codes = np.frombuffer(b"".join(code for _, code in listed), np.uint8).reshape(-1, GRAPH_BYTES)
    nearest = nearest_codes(codes, codes[np.isin(everybody, list(numbers))], 1 + _NEIGHBOURS)
    largest = column(db, "SELECT id FROM groups ORDER BY scene_groups DESC, id LIMIT ?", _LARGEST)
    return {*numbers, *everybody[nearest].ravel().tolist(), *largest}


def _apart(db: Connection, numbers: Sequence[int]) -> Integers:
    """Return the pairs of groups that share a frame, or that the user has told apart."""
    own = f'JOIN tracks a ON a.id = {{}} AND a."group" {AMONG}'
    query = f'SELECT DISTINCT a."group", b."group" FROM meetings {own.format("first")}'
    pairs = db.execute(f"{query} JOIN tracks b ON b.id = second", (among(numbers),)).fetchall()
    source = 'ifnull((SELECT "group" FROM merged WHERE id = source), source)'
    query = f'SELECT DISTINCT "group", {source} FROM splits {own.format("track")}'
    pairs += db.execute(query, (among(numbers),))
    query = f'SELECT DISTINCT "group", said.person, is_them FROM current_labels said {own}'
    pairs += groups_told_apart(db.execute(query.format("track"), (among(numbers),)))
    return pair_positions(pairs, numbers)
