"""The clips of known people, with which others are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pml_face.arrays import Features, Floats, Integers, spread, unit_rows
from pml_face.identity.template import Template
from pml_face.metric.neighbour_codes import Codes

_MOST_FRAMES = 32


@dataclass(frozen=True, eq=False)
class ClipFeatures:
    """A clip's main face. `digest` is of the whole file; `part` says which stretch and face.

    `qualities` and `portraits` go with the rows of `features`. `views` has the features of
    degraded copies, for a gallery. `others` counts the other people that the clip holds, and
    `strays` are the pictures of a folder that hold only such people.
    """

    name: str
    features: Features
    digest: str
    part: str = ""
    thumbnail: bytes = b""
    warnings: tuple[str, ...] = ()
    qualities: Floats | None = None
    portraits: tuple[Any, ...] = field(default=(), repr=False)
    views: Features | None = field(default=None, repr=False)
    others: int = 0
    strays: tuple[str, ...] = ()

    @property
    def sample_qualities(self) -> Floats:
        """Ready features count as perfect."""
        return np.ones(len(self.features)) if self.qualities is None else self.qualities

    @property
    def identity(self) -> tuple[str, str]:
        """Equal for two copies of one clip, whatever they are called."""
        return self.digest, self.part


@dataclass(frozen=True)
class Member:
    """One clip of the gallery. `is_fitted` is false for one enrolled since the last fit."""

    person: str
    clip: ClipFeatures
    session: str | None = None
    is_fitted: bool = True
    is_loose: bool = False

    @cached_property
    def quality(self) -> float:
        return round(Template.of(self.clip).quality, 3)

    @cached_property
    def total(self) -> Floats:
        """The sum of its unit frames."""
        return unit_rows(self.clip.features).sum(axis=0)

    @classmethod
    def of(cls, person: str, title: str, seen: Template, video: str = "") -> "Member":
        """Tracks of some footage, as a clip. `video` is its digest."""
        frames = (weighed := seen.weighed)[spread(len(weighed), _MOST_FRAMES)]
        qualities = np.full(len(frames), seen.quality)
        return cls(person, ClipFeatures(title, frames, video, title, qualities=qualities), video)


@dataclass(frozen=True)
class Gallery:
    """People are numbered in the order of their names."""

    members: Sequence[Member]
    #: A large gallery's neighbour index, if it comes from a file and is unchanged since.
    codes: Codes | None = field(default=None, repr=False, compare=False)

    def column(self, key: str) -> list[Any]:
        """Each member's `person`, `part` or `quality`, which a file can tell without the frames."""
        return [getattr(each.clip if key == "part" else each, key) for each in self.members]

    @cached_property
    def names(self) -> list[str]:
        return sorted(set(self.column("person")))

    @cached_property
    def people(self) -> Integers:
        numbers = {name: number for number, name in enumerate(self.names)}
        return np.array([numbers[owner] for owner in self.column("person")])

    @cached_property
    def qualities(self) -> Floats:
        """Of each person's faces. Their better clips count for more."""
        each = np.array(self.column("quality")).clip(1e-3)
        return np.bincount(self.people, each**3) / np.bincount(self.people, each**2)

    @cached_property
    def means(self) -> Floats:
        """Each person's mean face. It is shorter than 1 as far as their frames differ."""
        sums = np.zeros((len(self.names), self.dim))
        for person, member in zip(self.people.tolist(), self.members, strict=True):
            sums[person] += member.total
        return sums / np.bincount(self.people, [len(clip) for clip in self.clips])[:, None]

    @property
    def clips(self) -> list[Features]:
        return [member.clip.features for member in self.members]

    @property
    def views(self) -> list[Features | None]:
        return [member.clip.views for member in self.members]

    @property
    def can_measure_false_alarms(self) -> bool:
        """With less, people's distances to each other say too little about strangers."""
        return len(self.names) >= 20 and len(self.members) >= 50

    @property
    def dim(self) -> int:
        return self.members[0].clip.features.shape[1]
