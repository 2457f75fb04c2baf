"""What every matcher provides. People are numbered from 0, with none missing."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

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


def frames_by_person(clips: Clips, people: Integers, most: int = 512) -> list[Features]:
    """Each person's frames as one clip, thinned evenly to at most `most`."""
    own: list[list[Features]] = [[] for _ in range(people.max() + 1)]
    for clip, person in zip(clips, people, strict=True):
        own[person].append(clip)
    return [frames[spread(len(frames), most)] for frames in map(np.vstack, own)]
