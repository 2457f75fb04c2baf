"""The table of tracks that grouping, naming and erasure work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pml_face.arrays import Floats, Integers
from pml_face.identity.template import Template

#: The key of the cue that holds the colours below each face.
CLOTHES = "clothes"


@dataclass(frozen=True, eq=False)
class Cue:
    """Evidence of identity besides the face: a unit vector and a weight for each track.

    A weight of 0 says that the track lacks it. The last tracks may be left out if they all do.
    """

    vectors: Floats
    weights: Floats

    @classmethod
    def of(cls, vectors: Sequence[Floats]) -> Self:
        """Make a cue in which each vector has the weight 1, unless it is zero or empty."""
        rows = np.zeros((len(vectors), max(map(len, vectors), default=0)), np.float32)
        for row, vector in zip(rows, vectors, strict=True):
            row[: len(vector)] = vector
        return cls(rows, np.array(rows.any(axis=1), np.float32))


@dataclass(frozen=True, eq=False)
class TrackTable:
    """A table of tracks, stored by column. A row may also represent a whole group or a photo.

    Attributes
    ----------
    faces : sequence of Template
        Each track's embeddings and their weights.
    apart : array of shape (n_pairs, 2)
        The pairs of rows that are two people, as they share a frame or the user has said so.
    ids : sequence of int
        An archive's ids of the tracks, if they are stored.
    groups : sequence of int
        A number that the tracks of one person share, once they have been grouped.
    scenes : sequence of int
        A number that tracks share only if nobody can have changed clothes between them.
    cues : mapping
        Further evidence, by name.
    """

    faces: Sequence[Template]
    apart: Integers = field(default_factory=lambda: np.empty((0, 2), int))
    ids: Sequence[int] = ()
    groups: Sequence[int] = ()
    scenes: Sequence[int] = ()
    cues: Mapping[str, Cue] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.faces)

    @property
    def evidence(self) -> float:
        """How many perfect tracks they are all worth."""
        return sum(face.evidence for face in self.faces)

    def grouped(self, groups: Sequence[int] | Integers) -> Self:
        """Return the same tracks with these group numbers."""
        return replace(self, groups=np.asarray(groups, int).tolist())
