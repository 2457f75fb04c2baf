"""The pairs that may be one person: two named people, or one and an unnamed group."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pml_face.archive import groups, ids, people
from pml_face.archive.listing import Lister
from pml_face.archive.results import Person
from pml_face.archive.sql import Connection, value
from pml_face.identity import Identifier

_MOST_GROUPS, _FACES = 500, 6  # the largest groups are compared, and so many faces stand for each
# In room units below the same-person cosine. Lower finds more profiles, and asks of more strangers.
_LEAST_LIKENESS = -0.35
_OWN = {"p": "person = ?1 AND is_confirmed", "g": '"group" = ?1 AND person IS NULL'}
# Faces that share a frame with the person's, or that the user has rejected, are somebody else.
_TOLD_APART = """
SELECT 1 FROM tracks own WHERE {} AND (
    EXISTS (SELECT 1 FROM current_labels WHERE track = own.id AND person = ?2 AND NOT is_them)
    OR EXISTS (
        SELECT 1 FROM tracks WHERE +person = ?2 AND is_confirmed AND id IN (
            SELECT second FROM meetings WHERE first = own.id
            UNION ALL SELECT first FROM meetings WHERE second = own.id
        )
    )
)"""

# This counts guesses too, so one brief mistake must not be enough.
_SEEN_TOGETHER = "SELECT total(seconds) > 5 FROM shared_times WHERE person = ? AND other = ?"


@dataclass(frozen=True)
class LookAlike:
    """A named `person`, and an `other` person or group who may be the same, with its `tracks`."""

    person: Person
    other: Person
    tracks: list[str]


def likeliest(
    db: Connection,
    lister: Lister,
    known: Identifier,
    count: int,
    of: str | None,
    skipped: Collection[str],
) -> list[LookAlike]:
    """Return the most alike pairs that are not told apart, or only those `of` one person's id.

    Of two people, `other` has the less screen time. No pair has a track in `skipped`.
    """

    def pairs() -> Iterator[LookAlike]:
        for keys in _by_likeness(db, lister, known, of):
            person, other = map(lister.people.one, keys)
            if other.person and _rank(other) > _rank(person):
                person, other = other, person
            if not (_are_told_apart(db, person, other) or _are_told_apart(db, other, person)):
                own = lister.tracks.of(other.id, other.person is not None, _FACES, 0)
                tracks = [each.track for each in own]
                if tracks and set(tracks).isdisjoint(skipped):
                    yield LookAlike(person, other, tracks)

    return list(islice(pairs(), count))


def _rank(person: Person) -> tuple[bool, float]:
    """Order people so that one who is known only from enrolled clips is never asked about."""
    return not person.confirmed_tracks, person.seconds + person.photos


def _by_likeness(
    db: Connection, lister: Lister, known: Identifier, of: str | None
) -> Iterator[tuple[str, str]]:
    """Yield the ids of a person and of another person or a group, the most alike first."""
    numbers = people.numbers_by_name(db)
    largest = (ids.number(each.id, "g") for each in lister.people.largest(False, _MOST_GROUPS, 0))
    means = {n: each for n, each in groups.stored(db, largest).items() if each.is_recognisable}
    named = [f"p{numbers[name]}" for name in known.gallery.names]
    keys = [*named, *(f"g{number}" for number in means)]
    directions = known.calibration.directions([*known.people, *means.values()])
    likeness = known.calibration.in_room_units(directions[: len(named)] @ directions.T)
    rows, columns = np.nonzero(np.triu(likeness >= _LEAST_LIKENESS, 1))
    for at in np.argsort(-likeness[rows, columns]):
        if of in (None, *(pair := (keys[rows[at]], keys[columns[at]]))):
            yield pair


def _are_told_apart(db: Connection, person: Person, other: Person) -> bool:
    kind, number = ids.parse(other.id, "pg")
    if person.person is None:
        return False
    given = number, ids.number(person.id, "p")
    if kind == "p" and value(db, _SEEN_TOGETHER, *given):
        return True
    return bool(value(db, _TOLD_APART.format(_OWN[kind]), *given))
