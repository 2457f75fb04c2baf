"""Comparing stored tracks with a gallery whose own faces may be poor."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pml_face.archive import faces
from pml_face.archive.faces import StoredTrack
from pml_face.arrays import Floats, spread, unit_rows
from pml_face.faces.grouping import shared_poorness
from pml_face.recognizer.deciding import Decisions, Faces, Probe, decide
from pml_face.recognizer.evidence import Verdict, weigh_groups
from pml_face.recognizer.model import Member, Model

_MOST_DIRECTIONS = 4
_JUST_SHORT = 0.9  # of the distance: no name, but near enough to be worth a question


@dataclass(frozen=True, eq=False)
class Judge:
    """Decides at a false-alarm `rate` for each scene group, or else at a fixed `threshold`."""

    model: Model
    rate: float
    threshold: float | None = None
    #: For names that nobody has asked for, where a wrong one costs more than a missing one.
    is_cautious: bool = False

    def weigh(self, tracks: Iterable[StoredTrack]) -> dict[StoredTrack, Verdict]:
        """The tracks must be whole scene groups."""
        return weigh_groups(self._decide, faces.by_scene_group(tracks))

    def alone(self, tracks: Sequence[StoredTrack]) -> Decisions:
        """Each track by its own face, whatever its group."""
        return self._decide([[track] for track in tracks], 1)

    def quality_of(self, name: str) -> float:
        return float(self._qualities[self.model.gallery.names.index(name)])

    def directions(self, name: str) -> list[Floats]:
        """Where in the index to look for a person: their mean, and a few of their clips."""
        means = self._appearances(name)
        others = [means[at] for at in spread(len(means), _MOST_DIRECTIONS - 1)] if means[1:] else []
        return [np.sum(means, axis=0), *others]

    def _decide(self, probes: Sequence[Sequence[Faces]], chances: int) -> Decisions:
        model = self.model
        pooled = [Probe.of(parts, model.training.weighs_frames) for parts in probes]
        rate = self.rate / chances
        found = decide(model.index, model.fit.thresholds, pooled, rate, self.threshold)
        if self.threshold is not None or model.source is None:
            return found
        qualities = np.array([probe.quality for probe in pooled])
        grouper, theirs = model.source.grouper, self._qualities[found.nearest]
        limits = found.limits * (1 - shared_poorness(qualities, theirs, grouper.poor_bias))
        if self.is_cautious and not model.fit.knows_strangers:
            # Such a threshold is too rough to go by alone, so the test of grouping must agree.
            means = unit_rows(np.array([probe.features.mean(axis=0) for probe in pooled]))
            cosines = (means * self._means[found.nearest]).sum(axis=1)
            is_unlike = grouper.across(cosines, qualities, theirs) < grouper.same_person
            just_missed = np.minimum(limits, _JUST_SHORT * found.distances.min(axis=1))
            limits = np.where(is_unlike, just_missed, limits)
        return Decisions(found.distances, limits)

    @cached_property
    def _means(self) -> Floats:
        """For each person. A dot product with it is the average cosine to their clips."""
        names = self.model.gallery.names
        return np.array([np.mean(self._appearances(name), axis=0) for name in names])

    @cached_property
    def _qualities(self) -> Floats:
        """Of each person's faces in the gallery."""
        own = (self._own(name) for name in self.model.gallery.names)
        return np.array([Probe.of([m.clip for m in members], False).quality for members in own])

    def _appearances(self, name: str) -> list[Floats]:
        clips = (member.clip for member in self._own(name))
        return [unit_rows(clip.sample_qualities.clip(1e-3) @ clip.features) for clip in clips]

    def _own(self, name: str) -> list[Member]:
        return [member for member in self.model.gallery.members if member.person == name]
