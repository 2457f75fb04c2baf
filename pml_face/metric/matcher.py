"""What every matcher provides. People are numbered from 0, with none missing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from pml_face.arrays import Clips, Features, Floats, Integers, spread

_PROBES_AT_ONCE = 128

#: From probes to their distances to a fixed list of gallery entries. It must pickle.
Comparison: TypeAlias = Callable[[Clips], Floats]


@dataclass(frozen=True)
class Index:
    """A gallery, ready to search. `people` says whose each entry is, in ascending order."""

    compare: Comparison
    people: Integers

    def distances(self, probes: Clips) -> Floats:
        """From each probe to each person's nearest entry, of shape (n_probes, n_people)."""
        firsts = np.flatnonzero(np.diff(self.people, prepend=-1))
        nearest = np.empty((len(probes), len(firsts)))
        for top in range(0, len(probes), _PROBES_AT_ONCE):
            block = slice(top, top + _PROBES_AT_ONCE)
            nearest[block] = np.minimum.reduceat(self.compare(probes[block]), firsts, axis=1)
        return nearest


class Matcher(ABC):
    """A fitted way to measure how far apart clips are."""

    @abstractmethod
    def transform(self, clips: Clips) -> list[Features]:
        """The clips' frames in the learned space."""

    @abstractmethod
    def against(self, clips: Clips) -> Comparison:
        """Prepare clips as gallery entries, one each."""

    def index(self, clips: Clips, people: Integers) -> Index:
        """Prepare a gallery."""
        order = np.argsort(people, kind="stable")
        return Index(self.against([clips[i] for i in order]), people[order])

    def index_with_views(
        self, clips: Clips, people: Integers, views: Sequence[Features | None]
    ) -> Index:
        """Prepare a gallery in which each person's views are an entry beside their own frames.

        A sharp probe then meets sharp faces, and a poor one meets poor faces. A quarter of the
        second entry is sharp too, or all dark-haired men would look alike in it.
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
    """Each person's frames as one clip, thinned evenly to at most `most`."""
    own: list[list[Features]] = [[] for _ in range(people.max() + 1)]
    for clip, person in zip(clips, people, strict=True):
        own[person].append(clip)
    return [frames[spread(len(frames), most)] for frames in map(np.vstack, own)]
