"""The gallery: the enrolled clips of known people, with which probes are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pml_face.arrays import Features, Floats, Integers, spread, unit_rows
from pml_face.identity.calibration import Calibration
from pml_face.identity.template import Template
from pml_face.metric.neighbour_codes import Codes

_MOST_FRAMES = 32


@dataclass(frozen=True, eq=False)
class ClipFeatures:
    """The embeddings of a clip's main face, with their origin.

    `digest` is the whole file's hash, and `part` identifies the time range and face. `qualities`
    and `portraits` correspond to the rows of `features`. `views` has the embeddings of degraded
    copies, for a gallery. `others` counts the other people in the clip, and `strays` lists the
    pictures of a folder that show only those people.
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
    is_stills: bool = False

    @property
    def sample_qualities(self) -> Floats:
        """The quality of each frame, which is 1 for precomputed features."""
        return np.ones(len(self.features)) if self.qualities is None else self.qualities

    @property
    def identity(self) -> tuple[str, str]:
        """A key that is equal for two copies of one clip, whatever their file names."""
        return self.digest, self.part


@dataclass(frozen=True)
class Member:
    """One enrolled clip and its person. `is_fitted` is false if enrolled since the last fit."""

    person: str
    clip: ClipFeatures
    session: str | None = None
    is_fitted: bool = True
    is_loose: bool = False

    @cached_property
    def quality(self) -> float:
        return round(Template.of(self.clip).quality, 3)

    @property
    def is_track(self) -> bool:
        """Whether it is tracks of some footage, which `of` marks by their title as the part."""
        return self.clip.part == self.clip.name != ""

    @cached_property
    def total(self) -> Floats:
        """The sum of the clip's unit-length embeddings."""
        return unit_rows(self.clip.features).sum(axis=0)

    def template(self, known: Calibration) -> Template:
        """Return its template, which is kept, as an archive asks for it after every label.

        Each frame of an enrolled clip counts as an occasion, as it may be a folder of photos. That
        overrates a video, which is the safe side, as more evidence asks for more likeness.
        """
        if (found := self._templates.get(known.unrecognisable)) is None:
            whole = known.template(self.clip)
            found = whole if self.is_track else whole.as_occasions()
            self._templates[known.unrecognisable] = found
        return found

    @cached_property
    def _templates(self) -> dict[tuple[float, ...], Template]:
        return {}

    @classmethod
    def of(cls, person: str, title: str, seen: Template, video: str = "") -> "Member":
        """Make a gallery member from some tracks' template. `video` is their video's digest."""
        frames = (weighed := seen.weighed)[spread(len(weighed), _MOST_FRAMES)]
        qualities = np.full(len(frames), seen.quality)
        return cls(person, ClipFeatures(title, frames, video, title, qualities=qualities), video)


@dataclass(frozen=True)
class Gallery:
    """The enrolled clips of all known people, who are numbered in the order of their names."""

    members: Sequence[Member]
    #: A large gallery's neighbour index, if it comes from a file and is unchanged since.
    codes: Codes | None = field(default=None, repr=False, compare=False)

    def column(self, key: str) -> list[Any]:
        """Return each member's `person`, `part` or `quality`. A stored gallery reads no frames."""
        return [getattr(each.clip if key == "part" else each, key) for each in self.members]

    @cached_property
    def names(self) -> list[str]:
        return sorted(set(self.column("person")))

    @cached_property
    def people(self) -> Integers:
        """The person number of each member, as an index into `names`."""
        numbers = {name: number for number, name in enumerate(self.names)}
        return np.array([numbers[owner] for owner in self.column("person")])

    @cached_property
    def qualities(self) -> Floats:
        """Each person's average face quality, weighted towards their better clips."""
        each = np.array(self.column("quality")).clip(1e-3)
        return np.bincount(self.people, each**3) / np.bincount(self.people, each**2)

    @cached_property
    def means(self) -> Floats:
        """Each person's mean embedding. The more their frames differ, the shorter than 1 it is."""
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
        """Whether the gallery has enough people and clips to estimate impostor distances."""
        return len(self.names) >= 20 and len(self.members) >= 50

    @property
    def dim(self) -> int:
        return self.members[0].clip.features.shape[1]
