"""Nearest neighbour under optimal transport between signatures."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pml_face.arrays import Clips, Features, Floats, Integers, unit_rows
from pml_face.geometry import Signature, emd, signature, sinkhorn_distance
from pml_face.geometry.earth_mover import with_slack
from pml_face.metric.matcher import Comparison, Index, Matcher, frames_by_person
from pml_face.metric.subspace_matcher import SubspaceMatcher


@dataclass(frozen=True, eq=False)
class TransportMatcher(Matcher):
    """Compares clips by optimal transport between their k-means centres, at the cost 1 − cos.

    The distance is the least mean cost at which a probe's centres can supply an entry's.

    Attributes
    ----------
    subspace : SubspaceMatcher
        Gives the learned space, and picks the candidates.
    centres, entry_centres : int
        The most centres in a probe's signature, and in a gallery entry's.
    matched : float
        The share of a probe that has to be moved. The rest may be somebody else.
    sharpness : float, optional
        λ of the Sinkhorn distance. None gives the exact Earth Mover's Distance.
    shortlist : int
        How many of the projection metric's nearest people are compared by transport. The others
        follow them, in the projection metric's order.
    """

    subspace: SubspaceMatcher
    centres: int
    entry_centres: int
    matched: float
    sharpness: float | None
    shortlist: int

    def transform(self, clips: Clips) -> list[Features]:
        return self.subspace.transform(clips)

    def against(self, clips: Clips) -> Comparison:
        return partial(
            self._rerank, self.subspace.against(clips), self._signatures(clips, self.centres)
        )

    def index(self, clips: Clips, people: Integers) -> Index:
        rough = self.subspace.index(clips, people).distances
        entries = self._signatures(frames_by_person(clips, people), self.entry_centres)
        return Index(partial(self._rerank, rough, entries), np.arange(len(entries)))

    def _rerank(self, rough: Comparison, entries: list[Signature], probes: Clips) -> Floats:
        """Return transport distances for the shortlist, and rank the rest behind it by `rough`."""
        distances = rough(probes).astype(np.float64)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.shortlist]
        pairs = [
            (probe, entries[entry])
            for probe, row in zip(self._signatures(probes, self.centres), nearest, strict=True)
            for entry in row
        ]
        exact = self._transport(pairs).reshape(nearest.shape)
        last = np.take_along_axis(distances, nearest[:, -1:], axis=1)
        distances += exact.max(axis=1, keepdims=True) - last
        np.put_along_axis(distances, nearest, exact, axis=1)
        return distances

    def _signatures(self, clips: Clips, size: int) -> list[Signature]:
        found = (signature(unit_rows(frames), size) for frames in self.transform(clips))
        return [Signature(unit_rows(each.centres), each.weights) for each in found]

    def _transport(self, pairs: list[tuple[Signature, Signature]]) -> Floats:
        problems = [
            (np.maximum(1 - a.centres @ b.centres.T, 0), a.weights, b.weights * self.matched)
            for a, b in pairs
        ]
        if self.sharpness is None:
            return np.array([emd(*problem).distance for problem in problems])
        # Padded with zero weights to one shape, all the problems are solved at once.
        side = max(self.centres, self.entry_centres) + 1
        costs = np.zeros((len(problems), side, side))
        sources, sinks = np.zeros((2, len(problems), side))
        for i, problem in enumerate(problems):
            supply, demand, cost = with_slack(*problem)
            costs[i, : len(supply), : len(demand)] = cost
            sources[i, : len(supply)], sinks[i, : len(demand)] = supply, demand
        # A fixed number of rounds keeps a distance the same whatever else is in the batch.
        found = sinkhorn_distance(costs, sources, sinks, self.sharpness, rounds=40, tolerance=0)
        return found.distance / self.matched
