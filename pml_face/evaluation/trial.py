"""The raw outcome of one split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pml_face.arrays import Floats, Integers, Mask
from pml_face.extraction import Example
from pml_face.identity import Calibration, Identifier
from pml_face.metric import Index


@dataclass(frozen=True, eq=False)
class Trial:
    """Distances of shape (n_probes, n_people), infinite for a probe with no face.

    `limits` has each probe's threshold, where one was set.
    """

    probes: Sequence[Example]
    people: Sequence[str]
    distances: Floats
    limits: Floats | None = None

    @classmethod
    def run(
        cls,
        probes: Sequence[Example],
        people: Sequence[str],
        index: Index,
        weighing: Calibration | None = None,
    ) -> "Trial":
        """With no threshold. A calibration weighs the probes' frames, as it does for a model."""
        has_face = np.array([probe.is_usable for probe in probes])
        clips = [probe.clip for probe in probes if probe.is_usable]
        distances = np.full((len(probes), len(people)), np.inf)
        frames = [weighing.template(c).weighed if weighing else c.features for c in clips]
        distances[has_face] = index.distances(frames)
        return cls(probes, people, distances)

    @classmethod
    def of_model(cls, probes: Sequence[Example], identifier: Identifier) -> "Trial":
        """Just as it would classify them, with any threshold or rate that it was loaded with."""
        has_face, people = np.array([probe.is_usable for probe in probes]), identifier.gallery.names
        distances, limits = np.full((len(probes), len(people)), np.inf), np.zeros(len(probes))
        if usable := [identifier.calibration.template(p.clip) for p in probes if p.is_usable]:
            found = identifier.distances(usable, top=None)
            distances[has_face], limits[has_face] = found.values, found.nearest_limits
        return cls(probes, people, distances, limits)

    @cached_property
    def truth(self) -> Integers:
        """Each probe's own column, or −1 for a stranger."""
        columns = {person: column for column, person in enumerate(self.people)}
        return np.array([columns.get(probe.entry.person, -1) for probe in self.probes])

    @cached_property
    def is_own(self) -> Mask:
        return self.truth[:, None] == np.arange(len(self.people))

    @cached_property
    def has_face(self) -> Mask:
        return np.isfinite(self.distances[:, 0])

    @cached_property
    def own(self) -> Floats:
        """Each probe's distance to its own person. Infinite for a stranger."""
        return self.distances.min(axis=1, where=self.is_own, initial=np.inf)

    @cached_property
    def nearest_other(self) -> Floats:
        return self.distances.min(axis=1, where=~self.is_own, initial=np.inf)

    @cached_property
    def ranks(self) -> Floats:
        """Where each probe's own person comes, from 1. A tie counts against it."""
        ahead = (self.distances <= self.own[:, None]).sum(axis=1)
        return np.where(np.isfinite(self.own), ahead, np.inf)

    @cached_property
    def is_scored(self) -> Mask:
        """The probes that should be named. One with no face fails, unless a stranger's."""
        return self.truth >= 0

    def wrongly_named(self, row: int) -> str | None:
        """The nearest person other than the probe's own, or None if it has no face."""
        others = np.where(self.is_own[row], np.inf, self.distances[row])
        return self.people[int(others.argmin())] if self.has_face[row] else None
