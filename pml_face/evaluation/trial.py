"""The raw result of one split: the distance from each probe to each enrolled person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pml_face.arrays import Floats, Integers, Mask
from pml_face.evaluation.metrics import false_accept_rates
from pml_face.extraction import Example
from pml_face.identity import Calibration, Identifier
from pml_face.metric import Index


@dataclass(frozen=True, eq=False)
class Trial:
    """The distances from one split's probes to its enrolled people.

    `distances` has shape (n_probes, n_people), and is infinite for a probe with no face. `limits`
    has each probe's threshold, where one was set.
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
        """Return the trial of these probes against an index, with no threshold.

        A calibration in `weighing` weighs the probes' frames, as it does for a model.
        """
        has_face = np.array([probe.is_usable for probe in probes])
        clips = [probe.clip for probe in probes if probe.is_usable]
        distances = np.full((len(probes), len(people)), np.inf)
        frames = [weighing.template(c).weighed if weighing else c.features for c in clips]
        distances[has_face] = index.distances(frames)
        return cls(probes, people, distances)

    @classmethod
    def of_model(cls, probes: Sequence[Example], identifier: Identifier) -> "Trial":
        """Return the trial of these probes just as a model would classify them.

        That includes any threshold or false-alarm rate that the model was loaded with.
        """
        has_face, people = np.array([probe.is_usable for probe in probes]), identifier.gallery.names
        distances, limits = np.full((len(probes), len(people)), np.inf), np.zeros(len(probes))
        if usable := [identifier.probe(p.clip) for p in probes if p.is_usable]:
            found = identifier.distances(usable, top=None)
            distances[has_face], limits[has_face] = found.values, found.nearest_limits
        return cls(probes, people, distances, limits)

    @cached_property
    def truth(self) -> Integers:
        """The column of each probe's own person, or −1 for an unenrolled person."""
        columns = {person: column for column, person in enumerate(self.people)}
        return np.array([columns.get(probe.entry.person, -1) for probe in self.probes])

    @cached_property
    def is_own(self) -> Mask:
        """The mask of genuine comparisons, of shape (n_probes, n_people)."""
        return self.truth[:, None] == np.arange(len(self.people))

    @cached_property
    def has_face(self) -> Mask:
        return np.isfinite(self.distances[:, 0])

    @cached_property
    def is_impostor(self) -> Mask:
        """The mask of impostor comparisons. A probe with no face makes none."""
        return ~self.is_own & self.has_face[:, None]

    @property
    def false_accept_rates(self) -> Floats:
        """The distances on a scale that all trials share, on which they can be pooled."""
        return false_accept_rates(self.distances, self.distances[self.is_impostor])

    @cached_property
    def own(self) -> Floats:
        """Each probe's distance to its own person, which is infinite if they are not enrolled."""
        return self.distances.min(axis=1, where=self.is_own, initial=np.inf)

    @cached_property
    def nearest_other(self) -> Floats:
        """Each probe's distance to the nearest person other than its own."""
        return self.distances.min(axis=1, where=~self.is_own, initial=np.inf)

    @cached_property
    def ranks(self) -> Floats:
        """The rank of each probe's own person, from 1. A tie counts against the probe."""
        ahead = (self.distances <= self.own[:, None]).sum(axis=1)
        return np.where(np.isfinite(self.own), ahead, np.inf)

    @cached_property
    def is_scored(self) -> Mask:
        """The mask of the probes of enrolled people, which should be named.

        Such a probe counts as an error if it has no face.
        """
        return self.truth >= 0

    def wrongly_named(self, row: int) -> str | None:
        """Return the nearest person other than the probe's own, or None if it has no face."""
        others = np.where(self.is_own[row], np.inf, self.distances[row])
        return self.people[int(others.argmin())] if self.has_face[row] else None
