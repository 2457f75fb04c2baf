"""Distances from templates to the known people, and the thresholds for a match."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pml_face.arrays import Clips, Floats, Integers, Mask, unit_rows
from pml_face.errors import UsageError
from pml_face.identity import shortlist
from pml_face.identity.calibration import TOO_POOR, Calibration
from pml_face.identity.gallery import ClipFeatures, Gallery
from pml_face.identity.groups import by_group, in_footage
from pml_face.identity.policy import CERTAIN, MERGING, NAMING, QUESTION, Policy
from pml_face.identity.probability import (
    BY_COSINE,
    Means,
    Terms,
    amount,
    log_share,
    probability,
    rounded_confidence,
    sureness,
)
from pml_face.identity.strangers import StrangerRule
from pml_face.identity.template import Template
from pml_face.identity.threshold import Thresholds, pair_distance
from pml_face.metric import Index, Matcher
from pml_face.settings import Overrides

Rule: TypeAlias = Thresholds | StrangerRule

#: The least margins of a face that the user is asked about, and of one that is beyond doubt.
NEAR_MISS, BEYOND_DOUBT = (use.log_odds - NAMING.log_odds for use in (QUESTION, CERTAIN))
# Changes of a cosine, in room units: none, and a grid on which the one that gives a name is sought.
_AS_SEEN, _SHIFTS = np.zeros(1, np.float32), np.arange(-80, 81, dtype=np.float32) / 20
_ODDS_PER_THRESHOLD = 12  # turns a distance within a threshold into a margin


@dataclass(frozen=True, eq=False)
class Distances:
    """The distance from each probe to each person (`values`), and its threshold (`limits`)."""

    values: Floats
    limits: Floats

    @property
    def nearest(self) -> Integers:
        return self.values.argmin(axis=1)

    @property
    def nearest_limits(self) -> Floats:
        return self.limits[range(len(self.limits)), self.nearest]

    @property
    def is_named(self) -> Mask:
        """Whether each probe is within the threshold of its nearest person."""
        return self.values.min(axis=1) <= self.nearest_limits


@dataclass(frozen=True)
class Matches:
    """Tracks or groups against each person, in arrays of shape (n_probes, n_people).

    `margins` are the log odds beyond those that a name needs.
    `log_odds` is None for features that have no probability.
    """

    distances: Floats
    margins: Floats
    log_odds: Floats | None


@dataclass(frozen=True)
class Verification:
    """The answer to whether two clips show one person, with any caveat in `message`."""

    same: bool
    distance: float
    threshold: float
    message: str | None = None


@dataclass(frozen=True, eq=False)
class Identifier:
    """A gallery, with all that it takes to decide whether a face is one of its people.

    `footage` is the evidence of all the tracks among which the probes are, as `rounded_up` has it.
    """

    gallery: Gallery
    matcher: Matcher
    rule: Rule
    calibration: Calibration
    policy: Policy
    footage: float = 0.0

    @property
    def has_probability(self) -> bool:
        """Whether names rest on the fitted probability, and not on a threshold from the gallery."""
        known, is_calibrated = self.calibration, isinstance(self.rule, StrangerRule)
        return is_calibrated and bool(known.unrecognisable and known.weights.enrolled)

    @property
    def goes_by_probability(self) -> bool:
        """Whether it has that probability, and the user has not given a distance in its place."""
        return self.has_probability and self.policy.threshold is None

    def matches(self, templates: Sequence[Template], chances: Integers | None = None) -> Matches:
        """Compare tracks or groups with each person. `chances` is as for `distances`."""
        if not self.has_probability:
            found = self.distances(templates, chances)
            return Matches(found.values, _margins_within(found.limits, found.values), None)
        known, probes = self.calibration, self.calibration.means(templates)
        faces = known.terms(probes, self._means, is_known=True)
        distances = (1 - known.same_person - known.room * (faces.learned + faces.plain) / 2).clip(0)
        log_odds = self._log_odds(probes, len(self.gallery.names))[0]
        if (limit := self.policy.threshold) is None:
            return Matches(distances, log_odds - self.policy.log_odds, log_odds)
        return Matches(distances, _margins_within(np.array(limit), distances), log_odds)

    def terms(self, templates: Sequence[Template]) -> Terms:
        """Return the terms of the log odds that each template is each person, as enrolled."""
        probes = self.calibration.means(templates)
        return self._as_enrolled(probes, self._means, len(self.gallery.names))

    def probe(self, clip: ClipFeatures) -> Template:
        """Return the template by which a clip is classified."""
        whole = self.calibration.template(clip)
        return whole.as_occasions() if clip.is_stills else whole

    def confidence(self, clip: Template, person: int) -> float | None:
        """Return the probability that a clip is this person, without preparing the others."""
        if not self.has_probability:
            return None
        return rounded_confidence(probability(self._log_odds_of(person, [clip])).item())

    def _log_odds_of(self, person: int, clips: list[Template], shifts: Floats = _AS_SEEN) -> Floats:
        own = np.flatnonzero(self.gallery.people == person).tolist()
        alone = replace(self, gallery=Gallery([self.gallery.members[at] for at in own]))
        probes = self.calibration.means(clips)
        return alone._log_odds(probes, len(self.gallery.names), shifts)[..., 0]

    def _log_odds(self, probes: Means, people: int, shifts: Floats = _AS_SEEN) -> Floats:
        """Return the odds of each person, by their enrolled clips or by their labelled tracks.

        The shape is (n_shifts, n_probes, n_people), for cosines that are higher by each shift.
        """
        shape = len(shifts), len(probes.evidence), len(self.gallery.names)
        found, weights = np.full(shape, -np.inf, np.float32), self.calibration.weights
        for are_tracks, (columns, means) in self._sources.items():
            if are_tracks:
                # These share the probe's light, so naming by them is as risky as a merge. They
                # count as sure, as a gallery does not say how many tracks each stands for.
                terms = in_footage(probes, means, self.calibration, self.footage, is_known=True)
                terms = terms._replace(weaker=sureness(probes.evidence[:, None]))
                own = weights.tracks.log_odds(terms.shifted(shifts[:, None, None]))
                own -= MERGING.log_odds - NAMING.log_odds
            else:
                assert weights.enrolled
                terms = self._as_enrolled(probes, means, people)
                own = weights.enrolled.log_odds(terms.shifted(shifts[:, None, None]))
            found[..., columns] = np.maximum(found[..., columns], own)
        return found

    def _as_enrolled(self, probes: Means, means: Means, people: int) -> Terms:
        sizes = probes.evidence[:, None]
        prior = log_share(sizes, self.footage, rounded_up(people))
        terms = self.calibration.terms(probes, means, is_known=True)
        return terms._replace(prior=prior, amount=amount(sizes))

    def _slack(self, clips: Sequence[Template], people: Integers) -> Floats:
        """Return how far each clip's cosine with its person could fall and still give their name.

        It is negative if the probability is too low for a name.
        """
        slack = np.full(len(clips), -np.inf)
        for person, rows in by_group(range(len(clips)), people).items():
            curves = self._log_odds_of(person, [clips[row] for row in rows], _SHIFTS).T
            slack[rows] = [-np.interp(self.policy.log_odds, curve, _SHIFTS) for curve in curves]
        is_recognisable = [clip.is_recognisable for clip in clips]
        return np.where(is_recognisable, slack * self.calibration.room, -np.inf)

    def distances(
        self, templates: Sequence[Template], chances: Integers | None = None, top: int | None = 1
    ) -> Distances:
        """Return the distance and the threshold from each template to each person.

        With a probability, the threshold lies where that would just allow the nearest person's
        name. Without one, `chances` gives for each template how many comparisons share its
        false-alarm rate. In a large gallery only a shortlist is measured, with at least the `top`
        nearest people, and the other distances are infinite. With `top=None`, all are measured.
        """
        probes = [each.weighed if self.policy.uses_views else each.features for each in templates]
        values, usual = self._measure(probes, top)
        if self.policy.threshold is not None:
            return Distances(values, np.full(values.shape, self.policy.threshold))
        if self.has_probability:
            limits = values.min(axis=1) + self._slack(templates, values.argmin(axis=1))
            return Distances(values, np.broadcast_to(limits.clip(0)[:, None], values.shape))
        qualities, limits = np.array([each.quality for each in templates]), np.empty(values.shape)
        rates = self.policy.rate / (np.ones(len(probes)) if chances is None else chances)
        for rate in np.unique(rates).tolist():
            rows = np.flatnonzero(rates == rate)
            limits[rows] = self._limits(
                [probes[r] for r in rows], usual[rows], qualities[rows], rate
            )
        return Distances(values, limits * self._for_poor_faces(qualities[:, None]))

    def resembles(self, groups: Sequence[Template], slack: float = 0.0) -> Mask:
        """Return whether each group is enough like each person for its tracks to be named so.

        `slack` is in log odds.
        """
        if self.goes_by_probability:
            log_odds = self._log_odds(self.calibration.means(groups), len(self.gallery.names))[0]
            return log_odds - self.policy.log_odds >= NEAR_MISS - slack
        if self.policy.needs_likeness:
            return BY_COSINE.log_odds(self.terms(groups)) >= -slack
        return np.ones((len(groups), len(self.gallery.names)), bool)

    def verify(self, first: Template, second: Template) -> Verification:
        """Decide whether two templates show the same person, who need not be enrolled."""
        distance, length = pair_distance(self.matcher, first.features, second.features)
        if (limit := self.policy.threshold) is None:
            worse, better = np.sort([[first.quality], [second.quality]], axis=0)
            if better < TOO_POOR:
                return Verification(False, distance, 0.0, "both faces are too poor to tell")
            limits = self.rule.pair_limits(np.array([length]), worse, self.policy.rate)
            limit = (limits * (1 - self.calibration.shared_poorness(worse, better))).item()
        return Verification(distance <= limit, distance, limit)

    def overridden(self, overrides: Overrides) -> "Identifier":
        """Return the identifier with the false-alarm rate or threshold of one run, if any."""
        policy = self.policy.overridden(overrides.false_alarm, overrides.threshold)
        if overrides.min_confidence:
            if not self.has_probability:
                raise UsageError(
                    "min_confidence needs a face network other than facenet, and auto or mean"
                )
            policy = replace(policy, min_confidence=overrides.min_confidence)
        return self if policy is self.policy else replace(self, policy=policy)

    def in_footage(self, calibration: Calibration, evidence: float) -> "Identifier":
        """Return the identifier for footage with this much evidence, and this W if it has none."""
        known = self.calibration if self.calibration.learned else calibration
        found = replace(self, calibration=known, footage=rounded_up(evidence))
        vars(found).update(
            {key: vars(self)[key] for key in vars(self).keys() & {"index", "people"}}
        )
        return found

    @cached_property
    def people(self) -> list[Template]:
        """One template for each person, with their mean embedding and all their evidence."""
        templates = (member.template(self.calibration) for member in self.gallery.members)
        by_person = by_group(templates, self.gallery.people)
        return [Template.summed(by_person[number]) for number in range(len(by_person))]

    @property
    def directions(self) -> Floats:
        """Each person's mean as a unit vector, without W."""
        return self._means.plain

    @cached_property
    def _means(self) -> Means:
        """Each person's mean. Under W, half of it is their views, which are more like video."""
        by_person, seen = by_group(self.gallery.views, self.gallery.people), []
        for number, person in enumerate(self.people):
            views = [unit_rows(own.mean(axis=0)) for own in by_person[number] if own is not None]
            mixed = person.mean + np.sum(views, axis=0) / len(by_person[number])
            seen.append(replace(person, features=mixed[None].astype(np.float32)))
        return self.calibration.means(self.people)._replace(
            learned=self.calibration.directions(seen)
        )

    @cached_property
    def _sources(self) -> dict[bool, tuple[Integers, Means]]:
        """For labelled tracks and for enrolled clips: who has any, and the means of just those."""
        found: dict[bool, tuple[Integers, Means]] = {}
        members = self.gallery.members
        for are_tracks, own in by_group(members, (each.is_track for each in members)).items():
            part = self if len(own) == len(members) else replace(self, gallery=Gallery(own))
            found[bool(are_tracks)] = (
                np.searchsorted(self.gallery.names, part.gallery.names),
                part._means,
            )
        return found

    @cached_property
    def index(self) -> Index:
        return self._index_of(np.arange(len(self.gallery.members)))

    def _index_of(self, positions: Integers) -> Index:
        part = Gallery([self.gallery.members[at] for at in positions.tolist()])
        views = part.views if self.policy.uses_views else ()
        return self.matcher.index_with_views(part.clips, part.people, views)

    def _measure(self, probes: Clips, top: int | None) -> tuple[Floats, Floats]:
        """Return distances to all people, and to the sample that estimates impostor distances."""
        if top is None or self.gallery.codes is None:
            return (values := self.index.distances(probes)), values
        values = np.full((len(probes), len(self.gallery.names)), np.inf, np.float32)
        chosen = shortlist.candidates(self.matcher, self.gallery, probes, top)
        for row, probe, own in zip(values, probes, chosen, strict=True):
            row[np.unique(self.gallery.people[own])] = self._index_of(own).distances([probe])[0]
        return values, self._index_of(shortlist.sample(self.gallery)).distances(probes)

    def _limits(self, probes: Clips, usual: Floats, qualities: Floats, rate: float) -> Floats:
        people = len(self.gallery.names)
        return self.rule.limits(usual, probes, qualities, rate * usual.shape[1] / people)[:, None]

    def _for_poor_faces(self, qualities: Floats) -> Floats:
        """Return threshold factors for poor faces, less what the rule learned from the gallery."""
        bias, theirs = self.calibration.shared_poorness, self.gallery.qualities
        seen = self.rule.share_from_gallery(len(theirs))
        usual = np.quantile(theirs, [0.5], method="higher")
        return np.minimum((1 - bias(qualities, theirs)) / (1 - seen * bias(qualities, usual)), 1)


def _margins_within(limits: Floats, distances: Floats) -> Floats:
    return _ODDS_PER_THRESHOLD * (limits - distances) / limits.clip(1e-9)


def rounded_up(amount: float) -> int:
    """Round up to a power of two, so that an archive's stored names seldom need deciding again."""
    return 1 << (max(math.ceil(amount), 1) - 1).bit_length()
