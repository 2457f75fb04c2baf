"""Everything that a model holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from pml_face.arrays import Features, Integers
from pml_face.extraction import ClipFeatures, Example
from pml_face.extraction.views import sources
from pml_face.faces.embedders import EMBEDDERS, Embedder
from pml_face.faces.grouping import Grouper
from pml_face.matching import Index, Matcher
from pml_face.matching.neighbours import Codes
from pml_face.recognizer.deciding import Rule
from pml_face.recognizer.strangers import StrangerRule
from pml_face.settings import Extraction, Training

USUAL_SAME_PERSON = 0.4


@dataclass(frozen=True)
class Member:
    """One clip of the gallery. `is_fitted` is false for one enrolled since the last fit."""

    person: str
    clip: ClipFeatures
    session: str | None = None
    is_fitted: bool = True
    is_loose: bool = False

    @classmethod
    def of(cls, example: Example) -> "Member":
        entry = example.entry
        return cls(entry.person, example.clip, entry.session, is_loose=entry.is_loose)

    def by_occasion(self) -> list["Member"]:
        """Loose photos as one member each, with its own views."""
        if not self.is_loose:
            return [self]
        clip, views = self.clip, self.clip.views
        of_face = np.array([] if views is None else sources(len(clip.features), len(views)))

        def photo(row: int) -> ClipFeatures:
            own = views[of_face == row] if views is not None and row in of_face else None
            return ClipFeatures(clip.name, clip.features[[row]], clip.digest, str(row), views=own)

        return [Member(self.person, photo(row)) for row in range(len(clip.features))]


@dataclass(frozen=True)
class Gallery:
    """The enrolled clips. People are numbered in the order of their names."""

    members: Sequence[Member]
    #: A large gallery's neighbour index, if it comes from a file and is unchanged since.
    codes: Codes | None = field(default=None, repr=False, compare=False)

    @property
    def owners(self) -> list[str]:
        return [member.person for member in self.members]

    @property
    def stretches(self) -> Integers:
        """The positions of the clips that are a part of their file."""
        return np.flatnonzero([bool(member.clip.part) for member in self.members])

    @cached_property
    def names(self) -> list[str]:
        return sorted(set(self.owners))

    @cached_property
    def people(self) -> Integers:
        numbers = {name: number for number, name in enumerate(self.names)}
        return np.array([numbers[owner] for owner in self.owners])

    @property
    def clips(self) -> list[Features]:
        return [member.clip.features for member in self.members]

    def views(self, training: Training) -> list[Features | None]:
        """Each clip's views, if this way of training uses them."""
        return [member.clip.views if training.views_used else None for member in self.members]

    @property
    def can_measure_false_alarms(self) -> bool:
        """With less, people's distances to each other say too little about strangers."""
        return len(self.names) >= 20 and len(self.members) >= 50

    @property
    def dim(self) -> int:
        return self.members[0].clip.features.shape[1]


@dataclass(frozen=True)
class Provenance:
    """How a model's features are made: settings, where the weights were, and their hashes."""

    settings: Extraction
    weights: dict[str, str]
    fingerprints: dict[str, str]
    #: Whether the gallery was read as face crops. Format 1 does not say.
    cropped: bool = False

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Provenance":
        fields: dict[str, Any] = record | {"settings": Extraction(**record["settings"])}
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"settings": self.settings.model_dump()}

    @property
    def embedders(self) -> list[type[Embedder]]:
        """The built-in ones among its embedders."""
        return [EMBEDDERS[name] for name in self.settings.embedder.split("+") if name in EMBEDDERS]

    @property
    def grouper(self) -> Grouper:
        """What is known of its faces' likeness, without loading a network."""
        kinds = self.embedders
        return Grouper(
            fmean([kind.same_person for kind in kinds] or [USUAL_SAME_PERSON]),
            fmean([kind.poor_bias for kind in kinds] or [Embedder.poor_bias]),
        )


@dataclass(frozen=True)
class Fit:
    """What training learned. See `pml_face.learn.base.Lesson` for `chosen` and `costs`."""

    matcher: Matcher
    chosen: dict[str, Any]
    costs: tuple[tuple[float, ...], ...]
    thresholds: Rule

    @property
    def knows_strangers(self) -> bool:
        """From the embedder's record, or from a gallery that is large enough to measure them."""
        return isinstance(self.thresholds, StrangerRule) or self.thresholds.is_measured


@dataclass(frozen=True)
class Model:
    """`source` is None for a model trained on ready features."""

    source: Provenance | None
    training: Training
    gallery: Gallery
    fit: Fit
    #: The format of the file that it was loaded from, until it is saved again.
    loaded_format: int | None = None

    @cached_property
    def index(self) -> Index:
        return self.index_of(self.gallery)

    def index_of(self, gallery: Gallery) -> Index:
        return self.fit.matcher.index_with_views(
            gallery.clips, gallery.people, gallery.views(self.training)
        )
