"""The rules that decide who each track is. Every name in footage is assigned here."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pml_face.arrays import Integers, Mask
from pml_face.identity.groups import by_group, membership
from pml_face.identity.identifier import BEYOND_DOUBT, NEAR_MISS, Identifier, Matches
from pml_face.identity.policy import JOINING
from pml_face.identity.probability import probability, rounded_confidence
from pml_face.identity.template import Template
from pml_face.identity.track_table import TrackTable

# The share of a group that may lose its name before the rest does. That few may be wrongly grouped,
# or share a frame with a face that is.
_MOST_OUTBID = 0.25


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

    The other fields come from the best evidence, which may be the group's. `margin` is the log
    odds of the `nearest` person beyond those that a name needs, and is infinite for a label.
    `is_certain` means that the name needs no support from other faces. `confidence` is the
    probability that the face is the nearest person, if the features have one.
    """

    person: str | None = None
    nearest: str | None = None
    distance: float = math.inf
    margin: float = -math.inf
    is_certain: bool = False
    confidence: float | None = None

    @property
    def reported_confidence(self) -> float | None:
        """The probability that the name is right, or None if there is none. Only a label has 1."""
        if self.person is None or self.confidence is None:
            return None
        return 1.0 if self.is_label else rounded_confidence(self.confidence)

    def at_least(self, confidence: float) -> "Verdict":
        """Return the verdict without its name, if that is known to be less certain than this."""
        own = self.reported_confidence
        return replace(self, person=None) if own is not None and own < confidence else self

    @property
    def is_label(self) -> bool:
        return self.margin == math.inf

    @property
    def is_near_miss(self) -> bool:
        """Whether the nearest person is just beyond the threshold."""
        return self.nearest is not None and NEAR_MISS <= self.margin < 0


def name(identifier: Identifier, tracks: TrackTable, labels: Labels | None = None) -> list[Verdict]:
    """Return a verdict on each track's identity. The tracks must have been grouped."""
    groups = np.array(tracks.groups, int)
    claimed = claims(identifier, tracks.faces, groups, labels or Labels())
    lost = outbid(claimed, groups, tracks.apart)
    kept = (replace(each, person=None) if lost[at] else each for at, each in enumerate(claimed))
    return [each.at_least(identifier.policy.min_confidence) for each in kept]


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
    # Under a gallery's threshold, each face of a group is one more chance of a false alarm, and a
    # sure mean can afford a lower rate. The probability allows for both by itself.
    sureness = np.ceil([each.evidence for each in pooled]).astype(int)
    found = identifier.matches(probes, np.append(sizes[group_of], sureness))
    names, is_possible = identifier.gallery.names, identifier.resembles(pooled)
    columns = {person: column for column, person in enumerate(names)}
    for at, person in labels.are.items():
        if person in columns and templates[at].is_telling:
            is_possible[group_of[at], columns[person]] = True
    is_allowed = is_possible[rows] & np.array([each.is_recognisable for each in probes])[:, None]
    if identifier.goes_by_probability:
        # A group's mean says more than one track, unless that is sure.
        is_allowed[: len(templates)] &= found.margins[: len(templates)] >= BEYOND_DOUBT
    for at, person in labels.are_not:
        if person in columns:
            found.distances[at, columns[person]], is_allowed[at, columns[person]] = np.inf, False
    alone = _nearest(names, found, is_allowed)
    for at, person in labels.are.items():
        distance = found.distances[at, columns[person]] if person in columns else alone[at].distance
        alone[at] = Verdict(person, person, float(distance), math.inf, True, 1.0)
    verdicts, denied = alone[: len(templates)], set(labels.are_not)
    belongs = _belonging(identifier, templates, group_of)
    for own, together in zip(members, alone[len(templates) :], strict=True):
        voices = [alone[at] for at in own if _has_a_say(templates[at], at in labels.are)]
        shared = _of_group(voices, together, by_any=not identifier.goes_by_probability)
        for at in own:
            is_close = alone[at].person or alone[at].is_near_miss
            dissents = is_close and alone[at].nearest != shared.person
            if not (alone[at].is_certain or dissents or (at, shared.nearest) in denied):
                verdicts[at] = shared
            if verdicts[at].nearest == shared.nearest and not verdicts[at].is_label:
                confidence = _confidence(alone[at], shared, belongs[at])
                verdicts[at] = replace(verdicts[at], confidence=confidence)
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


def _nearest(names: Sequence[str], found: Matches, is_allowed: Mask) -> list[Verdict]:
    """Return each probe's verdict by its own face, among the people whom it is allowed to be."""
    margins = np.where(is_allowed, found.margins, -np.inf)
    columns = np.where(margins.max(1) > -np.inf, margins.argmax(1), found.distances.argmin(1))
    at, chances = (np.arange(len(columns)), columns), np.full(len(columns), None)
    if found.log_odds is not None:  # two likely people share the probability
        rivals = np.logaddexp.reduce(np.where(is_allowed, found.log_odds, -np.inf), axis=1)
        chances = np.exp(
            found.log_odds[at] - np.logaddexp(0, np.maximum(rivals, found.log_odds[at]))
        )

    def verdict(column: int, distance: float, margin: float, chance: float | None) -> Verdict:
        if distance == math.inf:
            return Verdict()
        person = names[column] if margin >= 0 else None
        return Verdict(person, names[column], distance, margin, margin >= BEYOND_DOUBT, chance)

    own = columns, found.distances[at], margins[at], chances
    return list(map(verdict, *(each.tolist() for each in own)))


def _belonging(
    identifier: Identifier, templates: Sequence[Template], groups: Integers
) -> Sequence[float | None]:
    """Return the probability that each track is the person of its group, if there is one."""
    if not identifier.has_probability:
        return [None] * len(templates)
    by_face = membership(templates, groups, identifier.calibration, identifier.footage)
    # It joined with these odds at least, though perhaps by its clothes.
    return list(probability(by_face.clip(JOINING.log_odds)).tolist())


def _confidence(own: Verdict, group: Verdict, belongs: float | None) -> float | None:
    """Return the probability of a group's person for one track, by the group or by its own face."""
    if belongs is None or group.confidence is None:
        return None
    return max(belongs * group.confidence, (own.nearest == group.nearest and own.confidence) or 0)


def _has_a_say(template: Template, is_labelled: bool) -> bool:
    return template.is_telling if is_labelled else template.is_recognisable


def _of_group(voices: Sequence[Verdict], together: Verdict, by_any: bool) -> Verdict:
    """Return a group's verdict: its best match, which a labelled person's majority overrides.

    The majority is counted over the group's labels and matches. The match is that of all its
    faces `together`, or with `by_any` that of any one of them too.
    """
    votes = Counter[str | None](each.person for each in voices if each.person)
    matches = [together, *(each for each in voices if by_any and not each.is_label)]
    for label in (each for each in voices if each.is_label):
        if 2 * votes[label.person] > votes.total():
            theirs = (each for each in matches if each.person == label.person)
            by_label = replace(label, distance=together.distance, margin=0.0)
            best = max(theirs, key=lambda each: each.margin, default=by_label)
            return replace(best, is_certain=False, confidence=1.0)
    return replace(max(matches, key=lambda each: each.margin), is_certain=False)
