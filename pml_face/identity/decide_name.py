"""The rules that decide who each track is. Every name in footage is assigned here."""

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

# A share of the threshold. Higher lets more mirror images, and more look-alikes, share a name.
_CLEAR_MATCH = 0.7
# The share of a group that may lose its name before the rest does. That few may be wrongly grouped,
# or share a frame with a face that is.
_MOST_OUTBID = 0.25
_NEAR_MISS = 0.15  # of the distance. Wider asks the user more questions


@dataclass(frozen=True)
class Labels:
    """The user's labels of who each template is and is not, keyed by the template's index."""

    are: Mapping[int, str] = field(default_factory=dict)
    are_not: Collection[tuple[int, str]] = ()
    #: The tracks that were ignored or erased, and that no answer may list.
    left_out: Collection[int] = ()


@dataclass(frozen=True)
class Verdict:
    """The decision on one face's identity, in which `person` is None for an unknown face.

    The other fields come from the best evidence, which may be the group's. `margin` is the
    threshold minus the `distance` to the `nearest` person, and is infinite for a label.
    `is_certain` means that the name needs no support from other faces.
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
        """Whether the nearest person is just beyond the threshold."""
        return self.nearest is not None and -_NEAR_MISS * self.distance <= self.margin < 0


def name(identifier: Identifier, tracks: TrackTable, labels: Labels | None = None) -> list[Verdict]:
    """Return a verdict on each track's identity. The tracks must have been grouped."""
    groups = np.array(tracks.groups, int)
    claimed = claims(identifier, tracks.faces, groups, labels or Labels())
    lost = outbid(claimed, groups, tracks.apart)
    return [replace(each, person=None) if lost[at] else each for at, each in enumerate(claimed)]


def claims(
    identifier: Identifier, templates: Sequence[Template], groups: Integers, labels: Labels
) -> list[Verdict]:
    """Return each template's verdict, before conflicts between faces in one frame are resolved.

    A label overrides everything. A face keeps its own verdict if it clearly matches, or if it
    matches or nearly matches another person than its group does. The rest take the group's verdict.
    """
    if not templates:
        return []
    members = list(by_group(range(len(templates)), groups).values())
    pooled = [Template.pooled([templates[at] for at in own]) for own in members]
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    group_of, sizes = firsts.argsort().argsort()[numbers], np.array(list(map(len, members)))
    probes, rows = [*templates, *pooled], np.append(group_of, range(len(members)))
    # Each face of a group is one more chance of a false alarm, so they share the rate. A group's
    # mean gets a lower rate as its evidence grows: it can afford that, and an error affects all its
    # tracks.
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
    """Return a mask of the tracks that lose their name to a better match in the same frame.

    Two faces in one frame are two people, unless both are certain, as with a mirror. A group is one
    person, so if much of it loses the name, the rest does too.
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
    """Return a group's verdict: its best match, which a labelled person's majority overrides.

    The majority is counted over the group's labels and matches.
    """
    votes = Counter[str | None](each.person for each in voices if each.person)
    matches = [together, *(each for each in voices if not each.is_label)]
    for label in (each for each in voices if each.is_label):
        if 2 * votes[label.person] > votes.total():
            theirs = [each for each in matches if each.person == label.person]
            matches = theirs or [replace(label, margin=0.0)]
            break
    return replace(max(matches, key=lambda each: each.margin), is_certain=False)
