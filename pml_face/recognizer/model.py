"""Everything that a model holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pml_face.arrays import Clips, Features, Floats, Integers
from pml_face.data import ClipFeatures, Example
from pml_face.matching import Index, Matcher
from pml_face.recognizer.threshold import Thresholds, probe_lengths
from pml_face.settings import Extraction, Training


@dataclass(frozen=True)
class Member:
    """One clip of the gallery. `is_fitted` is false for one enrolled since the last fit."""

    person: str
    clip: ClipFeatures
    session: str | None = None
    is_fitted: bool = True

    @classmethod
    def of(cls, example: Example) -> "Member":
        return cls(example.entry.person, example.clip, example.entry.session)


@dataclass(frozen=True)
class Gallery:
    """The enrolled clips. People are numbered in the order of their names."""

    members: Sequence[Member]

    @cached_property
    def names(self) -> list[str]:
        return sorted({member.person for member in self.members})

    @cached_property
    def people(self) -> Integers:
        numbers = {name: number for number, name in enumerate(self.names)}
        return np.array([numbers[member.person] for member in self.members])

    @property
    def clips(self) -> list[Features]:
        return [member.clip.features for member in self.members]

    @property
    def can_measure_false_alarms(self) -> bool:
        """With less, people's distances to each other say too little about strangers."""
        return len(self.names) >= 20 and len(self.members) >= 50

    @property
    def dim(self) -> int:
        return self.members[0].clip.features.shape[1]


@dataclass(frozen=True)
class Source:
    """How a model's features are made: settings, where the weights were, and their hashes."""

    settings: Extraction
    weights: dict[str, str]
    fingerprints: dict[str, str]
    #: Whether the gallery was read as face crops. Format 1 does not say.
    cropped: bool = False


@dataclass(frozen=True)
class Fit:
    """What training learned. See `pml_face.learn.base.Lesson` for `chosen` and `costs`."""

    matcher: Matcher
    chosen: dict[str, Any]
    costs: tuple[tuple[float, ...], ...]
    thresholds: Thresholds


@dataclass(frozen=True)
class Model:
    """`source` is None for a model trained on ready features."""

    source: Source | None
    training: Training
    gallery: Gallery
    fit: Fit
    #: The format of the file that it was loaded from, until it is saved again.
    loaded_format: int | None = None

    @cached_property
    def index(self) -> Index:
        return self.fit.matcher.index(self.gallery.clips, self.gallery.people)

    def thresholds_for(self, probes: Clips) -> Floats:
        return self.fit.thresholds.to_name(probe_lengths(probes), len(self.gallery.names))
