"""Nearest neighbour under the projection metric, with the mean direction weighed in."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pml_face.arrays import Bases, Clips, Features, Floats, Integers, unit_rows
from pml_face.geometry import direction_overlaps, map_bases, ranks, subspaces
from pml_face.metric.matcher import Comparison, Index, Matcher, frames_by_person
from pml_face.metric.space import Space

_CLIPS_AT_ONCE = 1024
_COSINES_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class SubspaceMatcher(Matcher):
    """Compares clips as subspaces and as means, by the distance (1 − m)·d²/q + m·(1 − cos).

    d is the projection metric, q the probe's rank, cos the signed cosine between mean directions,
    and m is `mean_weight`.

    Attributes
    ----------
    space : Space
        Where frames go before their SVD.
    w : array of shape (k, d), optional
        A map of the subspaces after their SVD, to orth(WᵀY).
    pooled_rank : int, optional
        If given, each person is one subspace of this rank, from the frames of all their clips.
    """

    space: Space
    rank: int
    mean_weight: float = 0.0
    pooled_rank: int | None = None
    w: Floats | None = None

    @classmethod
    def averaging(cls, n_features: int) -> "SubspaceMatcher":
        """Return the matcher that learns nothing: the cosine of means, to the nearest clip."""
        return cls(Space(np.zeros(n_features)), rank=1, mean_weight=1.0)

    def transform(self, clips: Clips) -> list[Features]:
        mapped = self.space.apply(clips)
        return mapped if self.w is None else [frames @ self.w for frames in mapped]

    def bases(self, clips: Clips) -> Bases:
        """Return orthonormal bases of the clips' subspaces in the learned space.

        If only means count, each is the line through its clip's mean.
        """
        mapped = self.space.apply(clips)
        if self.mean_weight == 1:
            mapped = [frames.mean(axis=0, keepdims=True) for frames in mapped]
        return self._bases(mapped, self.rank)

    def against(self, clips: Clips) -> Comparison:
        return self._entries(clips, self.rank)

    def index(self, clips: Clips, people: Integers) -> Index:
        if self.pooled_rank is None:
            return super().index(clips, people)
        pooled = frames_by_person(clips, people)
        return Index(self._entries(pooled, self.pooled_rank), np.arange(len(pooled)))

    def _entries(self, clips: Clips, rank: int) -> Comparison:
        parts = [
            self._means_and_bases(clips[first : first + _CLIPS_AT_ONCE], rank)
            for first in range(0, len(clips), _CLIPS_AT_ONCE)
        ]
        means = np.vstack([means for means, _ in parts])
        gallery = SubspaceGallery([bases for _, bases in parts]) if self.mean_weight < 1 else None
        return partial(self._compare, means, gallery)

    def _compare(self, means: Floats, gallery: "SubspaceGallery | None", probes: Clips) -> Floats:
        probe_means, probe_bases = self._means_and_bases(probes, self.rank)
        distances = np.zeros((len(probes), len(means)), np.float32)
        if gallery is not None:
            distances += (1 - self.mean_weight) * gallery.distances(probe_bases)
        if self.mean_weight > 0:
            distances += self.mean_weight * (1 - probe_means @ means.T)
        return np.maximum(distances, 0)

    def _means_and_bases(self, clips: Clips, rank: int) -> tuple[Floats, Bases]:
        """Return the clips' unit means and their bases, which are empty if only means count."""
        mapped = self.space.apply(clips)
        means = np.array([frames.mean(axis=0) for frames in mapped])
        bases = self._bases(mapped, rank) if self.mean_weight < 1 else np.empty((len(clips), 0, 0))
        return unit_rows(means if self.w is None else means @ self.w), bases

    def _bases(self, mapped: Clips, rank: int) -> Bases:
        bases = subspaces(mapped, rank, np.float32)
        return bases if self.w is None else map_bases(bases, self.w)


class SubspaceGallery:
    """Subspaces of any ranks, held in blocks and searched by one matrix product for each."""

    def __init__(self, blocks: list[Bases]) -> None:
        self._blocks = blocks
        self._ranks = np.concatenate([ranks(block) for block in blocks])
        self._direction_counts = (self._ranks[:, None] > np.arange(self._ranks.max())).sum(axis=0)

    def distances(self, probes: Bases) -> Floats:
        """Return the distance from each probe P to each entry G, of shape (n_probes, n_entries).

        It is 1 − ‖PᵀG‖²_F / rank(P), which at equal rank is d²/q.

        An entry with fewer directions would be far from everyone. So for each direction that it
        lacks, it is credited with what the entries that have one overlap there on average. That
        makes a short entry neither attract nor repel.
        """
        is_ragged = self._ranks.min() < len(self._direction_counts)
        by_direction = np.zeros((len(probes), len(self._direction_counts)), np.float32)
        sums = []
        for block in self._blocks:
            step = max(1, _COSINES_AT_ONCE // (len(probes) * probes.shape[2] * block.shape[2]))
            for first in range(0, len(block), step):
                overlaps = direction_overlaps(probes, block[first : first + step])
                sums.append(np.einsum("pgk->pg", overlaps))
                if is_ragged:
                    held = overlaps.sum(axis=1)[:, : len(self._direction_counts)]
                    by_direction[:, : held.shape[1]] += held
        shared = np.hstack(sums)
        if is_ragged:
            typical = np.pad(by_direction / self._direction_counts, [(0, 0), (0, 1)])
            shared += np.cumsum(typical[:, ::-1], axis=1)[:, ::-1][:, self._ranks]
        return 1 - np.minimum(shared / np.maximum(ranks(probes), 1)[:, None], 1)
