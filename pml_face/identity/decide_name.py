"""Who each face of a scene is. Every name that footage gets is decided in this file."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pml_face.arrays import Floats, Integers, Mask
from pml_face.identity.groups import by_group
from pml_face.identity.identifier import Distances, Identifier
from pml_face.identity.template import Template
from pml_face.identity.track_table import TrackTable

_CLEAR_MATCH = 0.7  # of the limit. Higher lets more mirrors, and more look-alikes, share a name
_MOST_OUTBID = 0.25  # of a group. Fewer of its faces may be strays, or share a frame with one
_NEAR_MISS = 0.15  # of the distance. Wider asks the user more questions


@dataclass(frozen=True)
class Labels:
    """Who the user has said that templates are, and are not, by their positions."""

    are: Mapping[int, str] = field(default_factory=dict)
    are_not: Collection[tuple[int, str]] = ()
    #: The tracks that were ignored or erased, and that no answer may list.
    left_out: Collection[int] = ()


@dataclass(frozen=True)
class Verdict:
    """`person` is None for a stranger. The rest is by the best evidence, which may be the group's.

    `margin` is how far the `distance` to the `nearest` person is within its limit, and infinite
    for a label. `is_certain` says that the face needs no other's support.
    """

    person: str | None = None
    nearest: str | None = None
    distance: float = math.inf
    margin: float = -math.inf
    is_certain: bool = False

    @property
    def is_label(self) -> bool:
        return self.margin == math.inf

    @property
    def is_near_miss(self) -> bool:
        return self.nearest is not None and -_NEAR_MISS * self.distance <= self.margin < 0


def name(identifier: Identifier, tracks: TrackTable, labels: Labels | None = None) -> list[Verdict]:
    """Decide who each track is. The tracks must have been grouped."""
    groups = np.array(tracks.groups, int)
    claimed = claims(identifier, tracks.faces, groups, labels or Labels())
    lost = outbid(claimed, groups, tracks.apart)
    return [replace(each, person=None) if lost[at] else each for at, each in enumerate(claimed)]


def claims(
    identifier: Identifier, templates: Sequence[Template], groups: Integers, labels: Labels
) -> list[Verdict]:
    """The verdicts that each group would get if no other were on screen with it.

    A label stands over all. A face that clearly matches, or that all but matches somebody else than
    its group does, keeps its own verdict. The rest follow the group.
    """
    if not templates:
        return []
    members = list(by_group(range(len(templates)), groups).values())
    pooled = [Template.pooled([templates[at] for at in own]) for own in members]
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    group_of, sizes = firsts.argsort().argsort()[numbers], np.array(list(map(len, members)))
    probes, rows = [*templates, *pooled], np.append(group_of, range(len(members)))
    # Each face of a group is one more chance of a false alarm, so together they share the rate.
    # A sure mean can spare some of its own, and a mistake would cost all its tracks.
    sureness = np.ceil([each.evidence for each in pooled]).astype(int)
    found = identifier.distances(probes, np.append(sizes[group_of], sureness))
    columns = {person: column for column, person in enumerate(identifier.gallery.names)}
    is_possible = identifier.resembles(pooled)
    for at, person in labels.are.items():
        if person in columns and templates[at].is_telling:
            is_possible[group_of[at], columns[person]] = True
    is_allowed = is_possible[rows] & np.array([each.is_recognisable for each in probes])[:, None]
    for at, person in labels.are_not:
        if person in columns:
            found.values[at, columns[person]] = np.inf
    alone = _nearest(identifier.gallery.names, found, is_allowed)
    for at, person in labels.are.items():
        distance = found.values[at, columns[person]] if person in columns else alone[at].distance
        alone[at] = Verdict(person, person, float(distance), math.inf, is_certain=True)
    verdicts, denied = alone[: len(templates)], set(labels.are_not)
    for own, together in zip(members, alone[len(templates) :], strict=True):
        voices = [alone[at] for at in own if _has_a_say(templates[at], at in labels.are)]
        shared = _of_group(voices, together)
        for at in own:
            is_close = alone[at].person or alone[at].is_near_miss
            dissents = is_close and alone[at].nearest != shared.person
            if not (alone[at].is_certain or dissents or (at, shared.nearest) in denied):
                verdicts[at] = shared
    return verdicts


def outbid(claimed: Sequence[Verdict], groups: Integers, apart: Integers) -> Mask:
    """Two faces in one frame are two people, unless each is beyond doubt, as in a mirror.

    A group is one person too, so what rules out much of it rules out the rest.
    """
    lost = np.zeros(len(claimed), bool)
    for pair in apart.tolist():
        if claimed[pair[0]].person == claimed[pair[1]].person is not None:
            lost[min(pair, key=lambda at: (claimed[at].margin, -at))] = True
    _, own = np.unique(groups, return_inverse=True)
    lost |= (np.bincount(own, lost) / np.bincount(own))[own] > _MOST_OUTBID
    return lost & np.array([not each.is_certain for each in claimed], bool)


def _nearest(names: Sequence[str], found: Distances, is_allowed: Mask) -> list[Verdict]:
    def verdict(distances: Floats, limits: Floats, allowed: Mask) -> Verdict:
        among = np.where(allowed, distances, np.inf)
        column = int((among if among.min() < np.inf else distances).argmin())
        if (distance := float(distances[column])) == math.inf:
            return Verdict()
        limit = float(limits[column]) if allowed[column] else -math.inf
        person, is_clear = names[column] if distance <= limit else None, _CLEAR_MATCH * limit
        return Verdict(person, names[column], distance, limit - distance, distance <= is_clear)

    return list(map(verdict, found.values, found.limits, is_allowed))


def _has_a_say(template: Template, is_labelled: bool) -> bool:
    return template.is_telling if is_labelled else template.is_recognisable


def _of_group(voices: Sequence[Verdict], together: Verdict) -> Verdict:
    """The labelled person who has most of its labels and matches, or else its best match."""
    votes = Counter[str | None](each.person for each in voices if each.person)
    matches = [together, *(each for each in voices if not each.is_label)]
    for label in (each for each in voices if each.is_label):
        if 2 * votes[label.person] > votes.total():
            theirs = [each for each in matches if each.person == label.person]
            matches = theirs or [replace(label, margin=0.0)]
            break
    return replace(max(matches, key=lambda each: each.margin), is_certain=False)
