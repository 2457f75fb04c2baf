"""The mutual subspace method, and discriminant canonical correlations (DCC)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pml_face.arrays import Bases, Clips, Features, Floats, Integers, Mask
from pml_face.geometry import canonical_correlations, projection_kernel, qr_normalise, ranks
from pml_face.metric.cross_validation import Choice, choices
from pml_face.metric.matcher import Comparison, FitResult, Matcher
from pml_face.metric.pca import PRINCIPAL_AXES, principal_space, usable_ranks
from pml_face.metric.pooled_matcher import fit_best_pooling
from pml_face.metric.space import Space
from pml_face.metric.subspace_matcher import SubspaceMatcher
from pml_face.metric.training_data import Labelled

_ANGLES = (1, 3)
_DCC_SHRINKAGES = (0.8, 0.3, 0.03)
_TIE_BREAK = 1e-3  # in favour of the leading principal axes, which hold the clips themselves
_NEIGHBOURS = 5  # of each kind for each clip, which keeps a round linear in the number of clips


@dataclass(frozen=True, eq=False)
class CanonicalMatcher(Matcher):
    """Compares clips by 1 minus the mean of their subspaces' largest canonical correlations.

    These are the cosines of the principal angles. It takes `angles` of them, or as many as the
    smaller subspace has.
    """

    subspace: SubspaceMatcher
    angles: int

    def transform(self, clips: Clips) -> list[Features]:
        return self.subspace.transform(clips)

    def against(self, clips: Clips) -> Comparison:
        return partial(self._compare, self.subspace.bases(clips))

    def _compare(self, entries: Bases, probes: Clips) -> Floats:
        bases = self.subspace.bases(probes)
        counts = np.minimum.outer(ranks(bases), ranks(entries)).clip(1, self.angles)
        cosines = canonical_correlations(bases, entries)[..., : self.angles]
        return (1 - cosines.sum(axis=2) / counts).clip(0)


def fit_msm(
    data: Labelled, rank: int | None, angles: int | None, pooled: bool | None, seed: int
) -> FitResult:
    """Fit the mutual subspace method, which learns nothing but the parameters that are None."""

    def matchers(training: Labelled, candidates: Sequence[Choice]) -> Iterator[Matcher]:
        space = principal_space(training)
        for each in candidates:
            yield CanonicalMatcher(_subspaces(space, each["rank"]), each["angles"])

    candidates = [
        {"rank": each, "angles": count}
        for each in usable_ranks(data, rank, PRINCIPAL_AXES)
        for count in dict.fromkeys(min(tried, each) for tried in ([angles] if angles else _ANGLES))
    ]
    return fit_best_pooling(data, matchers, candidates, pooled, seed)


def fit_dcc(
    data: Labelled,
    rank: int | None,
    dim: int,
    shrinkage: float | None,
    rounds: int,
    pooled: bool | None,
    seed: int,
) -> FitResult:
    """Fit discriminant canonical correlations. Parameters that are None are cross-validated."""

    def matchers(training: Labelled, candidates: Sequence[Choice]) -> Iterator[Matcher]:
        space = principal_space(training, max(PRINCIPAL_AXES, dim))
        sample = training.sample(seed)
        for each in candidates:
            plain = _subspaces(space, each["rank"])
            bases = plain.bases(sample.clips)
            w = discriminant_map(bases, sample.people, dim, each["shrinkage"], rounds)
            yield CanonicalMatcher(replace(plain, w=w), each["rank"])

    dim = min(dim, data.n_features)
    candidates = choices(
        rank=(None, usable_ranks(data, rank, dim)),
        dim=(dim, ()),
        shrinkage=(shrinkage, _DCC_SHRINKAGES),
    )
    return fit_best_pooling(data, matchers, candidates, pooled, seed)


def discriminant_map(
    bases: Bases, people: Integers, dim: int, shrinkage: float, rounds: int
) -> Floats:
    """Return DCC's map, under which one person's subspaces correlate more than two people's.

    Each round pairs the canonical vectors of neighbouring subspaces under the map so far, and takes
    the leading generalised eigenvectors of the between-person and within-person scatter of their
    differences. `shrinkage` draws the latter toward the identity.
    """
    from scipy.linalg import eigh  # here, as comparing clips needs no SciPy

    identity = np.eye(bases.shape[1], dtype=np.float32)
    is_same = people[:, None] == people
    kinds, w = (is_same & ~np.eye(len(people), dtype=bool), ~is_same), identity
    for _ in range(rounds):
        rows = qr_normalise(bases, w).swapaxes(1, 2)
        mapped = (rows @ w).swapaxes(1, 2)
        overlaps = projection_kernel(mapped, mapped)
        within, between = (_scatter(rows, mapped, *_nearest(overlaps, kind)) for kind in kinds)
        # Both are shrunk, so that directions which no pair shows are kept, and weigh alike.
        within, between = (_shrunk(each, shrinkage) for each in (within, between))
        between += np.diag(np.linspace(_TIE_BREAK, 0, len(between)))
        w = eigh(between, within)[1][:, ::-1].astype(np.float32)[:, :dim]
    return np.ascontiguousarray(w[:, :dim])


def _subspaces(space: Space, rank: int) -> SubspaceMatcher:
    """Return the reduction of clips to subspaces, which at rank 1 is their mean, as for `pml`."""
    return SubspaceMatcher(space, rank, mean_weight=float(rank == 1))


def _nearest(overlaps: Floats, allowed: Mask) -> tuple[Integers, Integers]:
    """Return the pairs of each subspace with its nearest among those that are allowed."""
    order = np.argsort(np.where(allowed, -overlaps, np.inf), axis=1, kind="stable")[:, :_NEIGHBOURS]
    first, place = np.nonzero(np.take_along_axis(allowed, order, axis=1))
    return first, order[first, place]


def _scatter(rows: Floats, mapped: Bases, first: Integers, second: Integers) -> Floats:
    """Return the scatter of the differences between each pair's canonical vectors."""
    left, _, right = np.linalg.svd(mapped[first].swapaxes(1, 2) @ mapped[second])
    gaps = (left.swapaxes(1, 2) @ rows[first] - right @ rows[second]).reshape(-1, rows.shape[2])
    return (gaps.T @ gaps).astype(np.float64)


def _shrunk(scatter: Floats, shrinkage: float) -> Floats:
    """Return the matrix scaled to a mean variance of 1, and blended with the identity."""
    usual = max(np.trace(scatter) / len(scatter), 1e-6)
    return (1 - shrinkage) * scatter / usual + shrinkage * np.eye(len(scatter))
