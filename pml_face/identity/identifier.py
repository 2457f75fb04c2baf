"""Distances from templates to the known people, and the thresholds for a match."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import TypeAlias

import numpy as np

from pml_face.arrays import Clips, Floats, Integers, Mask
from pml_face.identity import shortlist
from pml_face.identity.calibration import TOO_POOR, Calibration
from pml_face.identity.gallery import Gallery
from pml_face.identity.policy import Policy
from pml_face.identity.strangers import StrangerRule
from pml_face.identity.template import Template
from pml_face.identity.threshold import Thresholds, pair_distance
from pml_face.metric import Index, Matcher, SubspaceMatcher
from pml_face.settings import Overrides

Rule: TypeAlias = Thresholds | StrangerRule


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
class Verification:
    """The answer to whether two clips show one person, with any caveat in `message`."""

    same: bool
    distance: float
    threshold: float
    message: str | None = None


@dataclass(frozen=True, eq=False)
class Identifier:
    """A gallery, with the matcher, thresholds and policy that compare faces with it.

    `learned` is a second matcher that uses a W fitted to footage, and the smaller of the two
    distances counts. That W brings poor faces nearer to their person, but does not model how photos
    differ from video.
    """

    gallery: Gallery
    matcher: Matcher
    rule: Rule
    calibration: Calibration
    policy: Policy
    learned: Matcher | None = None

    def distances(
        self, templates: Sequence[Template], chances: Integers | None = None, top: int | None = 1
    ) -> Distances:
        """Return the distance and the threshold from each template to each person.

        `chances` gives for each template how many comparisons share its false-alarm rate. In a
        large gallery only a shortlist is measured, with at least the `top` nearest people, and the
        other distances are infinite. With `top=None`, everybody is measured.
        """
        probes = [each.weighed if self.policy.uses_views else each.features for each in templates]
        values, usual = self._measure(probes, top)
        if self.policy.threshold is not None:
            return Distances(values, np.full(values.shape, self.policy.threshold))
        qualities, limits = np.array([each.quality for each in templates]), np.empty(values.shape)
        rates = self.policy.rate / (np.ones(len(probes)) if chances is None else chances)
        for rate in np.unique(rates).tolist():
            rows = np.flatnonzero(rates == rate)
            limits[rows] = self._limits(
                [probes[r] for r in rows], usual[rows], qualities[rows], rate
            )
        return Distances(values, limits * self._for_poor_faces(qualities[:, None]))

    def resembles(self, templates: Sequence[Template], slack: float = 0.0) -> Mask:
        """Return whether each template has the policy's minimum similarity to each person."""
        if self.policy.least_likeness == -math.inf:
            return np.ones((len(templates), len(self.gallery.names)), bool)
        alike = self.calibration.similarity(templates, self.people)
        return alike >= self.policy.least_likeness - slack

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
        return self if policy is self.policy else replace(self, policy=policy)

    def among(self, is_wanted: Mask) -> "Identifier":
        """Return a faster identifier for just these people, or this one if results would differ."""
        if not (self.policy.tests_each_alone and is_wanted.any()):
            return self
        kept = Gallery(list(compress(self.gallery.members, is_wanted[self.gallery.people])))
        rate = self.policy.rate * rounded_up(len(kept.names)) / rounded_up(len(is_wanted))
        return replace(self, gallery=kept, policy=replace(self.policy, rate=rate))

    def in_footage(self, calibration: Calibration) -> "Identifier":
        """Return an identifier that uses this footage's calibration, if its rule is valid there."""
        is_cosine = isinstance(self.rule, StrangerRule) and self.policy.uses_views
        if self.calibration.learned or not (calibration.space and is_cosine):
            return self
        assert isinstance(self.matcher, SubspaceMatcher)
        own = self.matcher
        plain, learned = (
            replace(own, space=own.space.then(space)) if space else None
            for space in (calibration.plain_space, calibration.learned)
        )
        return replace(self, matcher=plain or own, calibration=calibration, learned=learned)

    @cached_property
    def people(self) -> list[Template]:
        """One template for each person, holding their mean embedding."""
        means, qualities = self.gallery.means.astype(np.float32), self.gallery.qualities
        evidence = (np.bincount(self.gallery.people) * qualities**2).astype(np.float32)
        return list(map(Template, means[:, None], evidence[:, None], qualities.tolist()))

    @cached_property
    def index(self) -> Index:
        return self._index_of(np.arange(len(self.gallery.members)))

    def _index_of(self, positions: Integers) -> Index:
        part = Gallery([self.gallery.members[at] for at in positions.tolist()])
        views = part.views if self.policy.uses_views else ()
        index = self.matcher.index_with_views(part.clips, part.people, views)
        if self.learned is None:
            return index
        other = self.learned.index_with_views(part.clips, part.people, views)
        return replace(index, compare=lambda at: np.minimum(index.compare(at), other.compare(at)))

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
        if isinstance(self.rule, StrangerRule) and self.policy.tests_each_alone:
            lengths = np.linalg.norm(self.gallery.means, axis=1)
            shortest = self.calibration.same_person**0.5
            return self.rule.by_prior(lengths.clip(shortest), qualities, rate / rounded_up(people))
        return self.rule.limits(usual, probes, qualities, rate * usual.shape[1] / people)[:, None]

    def _for_poor_faces(self, qualities: Floats) -> Floats:
        """Return threshold factors for poor faces, less what the rule learned from the gallery."""
        bias, theirs = self.calibration.shared_poorness, self.gallery.qualities
        seen = 0.0 if self.policy.tests_each_alone else self.rule.share_from_gallery(len(theirs))
        usual = np.quantile(theirs, [0.5], method="higher")
        return np.minimum((1 - bias(qualities, theirs)) / (1 - seen * bias(qualities, usual)), 1)


def rounded_up(people: int) -> int:
    """Round a number of people up to a power of two, so that thresholds seldom change."""
    return 1 << (people - 1).bit_length()
