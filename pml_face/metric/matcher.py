"""The interface of matchers, and the gallery index. People are numbered from 0, with no gaps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from pml_face.arrays import Clips, Features, Floats, Integers, spread
from pml_face.geometry import ground_distances

_PROBES_AT_ONCE = 128

#: From probes to their distances to a fixed list of gallery entries. It must pickle.
Comparison: TypeAlias = Callable[[Clips], Floats]


@dataclass(frozen=True)
class Index:
    """A gallery that is ready to search. `people` has each entry's person, in ascending order."""

    compare: Comparison
    people: Integers

    def distances(self, probes: Clips) -> Floats:
        """Return each probe's distance to each person's nearest entry, as (n_probes, n_people)."""
        firsts = np.flatnonzero(np.diff(self.people, prepend=-1))
        nearest = np.empty((len(probes), len(firsts)))
        for top in range(0, len(probes), _PROBES_AT_ONCE):
            block = slice(top, top + _PROBES_AT_ONCE)
            nearest[block] = np.minimum.reduceat(self.compare(probes[block]), firsts, axis=1)
        return nearest


class Matcher(ABC):
    """A fitted distance between clips."""

    @abstractmethod
    def transform(self, clips: Clips) -> list[Features]:
        """Return each clip's frames in the learned space."""

    @abstractmethod
    def against(self, clips: Clips) -> Comparison:
        """Return a function from probes to their distances to each of these clips."""

    def index(self, clips: Clips, people: Integers) -> Index:
        """Build a searchable gallery from clips and the person of each."""
        order = np.argsort(people, kind="stable")
        return Index(self.against([clips[i] for i in order]), people[order])

    def index_with_views(
        self, clips: Clips, people: Integers, views: Sequence[Features | None]
    ) -> Index:
        """Build a gallery in which each person's views are an entry beside their own frames.

        A sharp probe is then compared with sharp faces, and a poor one with poor faces. A quarter
        of the second entry is sharp too, or all dark-haired men would look alike in it.
        """
        viewed = [number for number, own in enumerate(views) if own is not None]
        if not viewed:
            return self.index(clips, people)
        sides, entries = np.unique([*2 * people, *2 * people[viewed] + 1], return_inverse=True)
        mixed = [
            np.vstack([own, clip[np.linspace(0, len(clip) - 1, len(own) // 3).astype(int)]])
            for clip, own in zip(clips, views, strict=True)
            if own is not None
        ]
        index = self.index([*clips, *mixed], entries)
        return Index(index.compare, sides[index.people] // 2)


class CoordinateMatcher(Matcher):
    """A matcher that turns each clip into one point, and takes the Euclidean distance."""

    @abstractmethod
    def coordinates(self, clips: Clips) -> Floats:
        """Return the clips' points, of shape (n_clips, n_coordinates)."""

    def transform(self, clips: Clips) -> list[Features]:
        """Return each clip's coordinates, as one row."""
        return list(self.coordinates(clips)[:, None])

    def against(self, clips: Clips) -> Comparison:
        return partial(self._compare, self.coordinates(clips))

    def _compare(self, entries: Floats, probes: Clips) -> Floats:
        return ground_distances(self.coordinates(probes), entries)


@dataclass(frozen=True)
class FitResult:
    """A fitted matcher, with the parameters that were selected for it and its descent's costs.

    `chosen` holds the parameters that the data decided, as `set_params` takes them, and `costs`
    PML's cost at each step of each round.
    """

    matcher: Matcher
    chosen: dict[str, Any] = field(default_factory=dict)
    costs: tuple[tuple[float, ...], ...] = ()


def frames_by_person(clips: Clips, people: Integers, most: int = 512) -> list[Features]:
    """Return each person's frames as one clip, subsampled evenly to at most `most`."""
    own: list[list[Features]] = [[] for _ in range(people.max() + 1)]
    for clip, person in zip(clips, people, strict=True):
        own[person].append(clip)
    return [frames[spread(len(frames), most)] for frames in map(np.vstack, own)]
