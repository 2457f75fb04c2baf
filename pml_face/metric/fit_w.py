"""Fit W, the linear map under which clips are compared. docs/method.md gives the mathematics.

A fit whitens the within-person covariance to get an initial W, descends from there by conjugate
gradient, and keeps the descent only if it beats the initial W on held-out data.

==================  =====================  ===============  ===================
Function            Initial W              Cost             Held out
==================  =====================  ===============  ===================
`fit_auto`          whitening, with views  the paper's      folds of clips
`fit_pml`           whitening              either           folds of clips
`fit_paper`         principal axes         the paper's      nothing
`fit_to_tracks`     whitening              the distance     a third of tracks
==================  =====================  ===============  ===================
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product

import numpy as np

from pml_face.arrays import Bases, Clips, Floats, Integers, Mask, spread
from pml_face.geometry import ranks, subspaces
from pml_face.metric.cross_validation import (
    cross_validate,
    is_significant,
    select_matcher,
    track_losses,
)
from pml_face.metric.distance_cost import minimise_distance_cost
from pml_face.metric.matcher import FitResult
from pml_face.metric.paper_cost import Descent, minimise_paper_cost, training_subspaces
from pml_face.metric.pca import PRINCIPAL_AXES, principal_space
from pml_face.metric.space import Space
from pml_face.metric.subspace_matcher import SubspaceMatcher
from pml_face.metric.training_data import GroupedTracks, Labelled
from pml_face.metric.whitening import WithinCovariance, whitening_with_views

#: What `fit_pml` can minimise. With "none", it keeps the initial W.
COSTS = ["none", "paper", "distance"]

# For `fit_auto`. The first of each is the default, which stands unless the training clips clearly
# prefer another.
_AUTO_SHRINKAGES = (0.7, 0.3, 0.1)
_AUTO_MEAN_WEIGHTS = (0.8, 0.5, 0.25, 0.0)
_AUTO_STEPS = 3
_POOLED_CLIPS = 3  # a person's subspace has room for this many clips' directions
_FULL_STEP_PEOPLE, _FULL_STEP_RANK = 60, 4

# For `fit_pml` and `fit_paper`.
_PML_SHRINKAGE = 0.3
_LOW_RANK = 2  # in a few poor frames, the other directions are noise
_FULL_STEP_DIM = 200

# For `fit_to_tracks`. pipelines/ablation.py shows what the whitening and the descent are worth.
#: Toward the identity. Less trusts a few groups' variation further.
TRACK_SHRINKAGE = 0.35
#: With fewer held-out tracks, even a clear gain of the descent is too often luck.
MIN_HELD_OUT_TRACKS = 50
# These bound the time that the descent takes.
_TRACK_AXES, _TRACK_RANK, _MAX_TRACKS, _TRACK_STEPS = 64, 2, 300, 10


@dataclass(frozen=True)
class DescentSettings:
    """The weight α of between-person scatter, the number of rounds, and the steps in each."""

    alpha: float
    rounds: int
    steps: int


def usable_rank(clips: Clips, rank: int, dim: int, quantile: float = 1.0) -> int:
    """Return `rank`, capped at this quantile of the clips' own ranks and at half of `dim`."""
    sample = [clips[i] for i in spread(len(clips), 200)]
    own = np.quantile(ranks(subspaces(sample, rank)), quantile, method="higher")
    return max(1, min(int(own), dim // 2))


def fit_auto(
    data: Labelled,
    *,
    rank: int,
    dim: int,
    alpha: float,
    shrinkage: float | None,
    mean_weight: float | None,
    rounds: int | None,
    seed: int,
) -> FitResult:
    """Fit a square W that acts on `dim` principal axes and keeps all other directions.

    Parameters that are None are cross-validated. `pml_face.learn.AutoPML` describes them all.
    """
    n_features = data.clips[0].shape[1]
    rank = usable_rank(data.clips, rank, min(dim, n_features), quantile=0.5)
    pooled_rank = max(rank, min(_POOLED_CLIPS * rank, n_features // 2))
    unfitted = SubspaceMatcher(Space(np.zeros(n_features)), rank, pooled_rank=pooled_rank)
    shrinkage, mean_weight = _select_whitening(data, unfitted, dim, shrinkage, mean_weight, seed)

    def fits(training: Labelled, candidates: Sequence[int]) -> Iterator[FitResult]:
        space, everything = principal_space(training, dim), training.with_views_as_clips()
        mapped = space.apply(everything.clips)
        start = whitening_with_views(training, space, mapped)(shrinkage).astype(np.float32)
        # What tells a few people apart says little about those enrolled later, and on subspaces
        # of one or two directions a full step ruins good features.
        few = min(training.n_people / _FULL_STEP_PEOPLE, len(start) / PRINCIPAL_AXES, 1.0)
        step_size = few * min(rank / _FULL_STEP_RANK, 1.0)
        for count in candidates:
            descent = Descent(np.eye(len(start)), ())
            if count:
                whitened = [frames @ start for frames in mapped]
                settings = DescentSettings(alpha, count, _AUTO_STEPS)
                descent = _paper_descent(
                    whitened, everything.people, rank, len(start), settings, step_size
                )
            learned = replace(space, core=start @ descent.w)
            yield FitResult(
                replace(unfitted, space=learned, mean_weight=mean_weight), costs=descent.costs
            )

    if data.n_people == 1:  # nobody to be told apart from
        rounds = 0
    elif rounds is None:
        rounds = select_matcher(data, fits, [0, 1], seed)
    chosen = dict(rank=rank, shrinkage=shrinkage, mean_weight=mean_weight, rounds=rounds)
    return replace(next(fits(data, [rounds])), chosen=chosen)


def _select_whitening(
    data: Labelled,
    unfitted: SubspaceMatcher,
    dim: int,
    shrinkage: float | None,
    mean_weight: float | None,
    seed: int,
) -> tuple[float, float]:
    """Return the shrinkage and the mean's weight, cross-validating whichever is None.

    Candidates are tried at their initial W, which the descent moves only a little.
    """
    shrinkages = _AUTO_SHRINKAGES if shrinkage is None else (shrinkage,)
    weights = _AUTO_MEAN_WEIGHTS if mean_weight is None else (mean_weight,)

    def trial(training: Labelled, probes: Clips) -> Iterator[tuple[tuple[float, float], Floats]]:
        space = principal_space(training, dim)
        mapped = space.apply(training.with_views_as_clips().clips)
        whitening = whitening_with_views(training, space, mapped)
        for candidate in shrinkages:
            matcher = replace(unfitted, space=replace(space, core=whitening(candidate)))
            by_subspace, by_mean = (
                training.index(replace(matcher, mean_weight=weight)).distances(probes)
                for weight in (0.0, 1.0)
            )
            for weight in weights:
                yield (candidate, weight), (1 - weight) * by_subspace + weight * by_mean

    default = (shrinkages[0], weights[0])
    is_fixed = len(shrinkages) == len(weights) == 1 or data.n_people == 1
    return default if is_fixed else cross_validate(data, trial, default, seed)


@dataclass(frozen=True)
class _PMLCandidate:
    rank: int
    pooled: bool
    cost: str


def fit_pml(
    data: Labelled,
    settings: DescentSettings,
    *,
    rank: int,
    dim: int,
    pooled: bool | None,
    cost: str | None,
    seed: int,
) -> FitResult:
    """Fit a W that whitens the frames and reduces them to `dim` dimensions.

    Parameters that are None are cross-validated. `pml_face.learn.PML` describes them all.
    """
    mapped_dim = min(dim, data.clips[0].shape[1])
    rank = usable_rank(data.clips, rank, mapped_dim)

    def fits(training: Labelled, candidates: Sequence[_PMLCandidate]) -> Iterator[FitResult]:
        axes = principal_space(training, max(PRINCIPAL_AXES, dim))
        within = WithinCovariance.of_clips(axes.apply(training.clips), training.people)
        start = Space(axes.centre, axes.matrix() @ within.whitening(_PML_SHRINKAGE)[:, :dim])
        for each in candidates:
            descent = _pml_descent(training, start, each, settings, seed)
            space = Space(start.centre, start.matrix() @ descent.w)
            matcher = SubspaceMatcher(space, each.rank, 0.0, each.rank if each.pooled else None)
            yield FitResult(matcher, costs=descent.costs)

    best = _PMLCandidate(rank, bool(pooled), cost or "none")
    if pooled is None:
        shapes = product(dict.fromkeys([rank, min(rank, _LOW_RANK)]), [False, True])
        candidates = [_PMLCandidate(*shape, best.cost) for shape in shapes]
        best = select_matcher(data, fits, candidates, seed, needs_significance=False)
    if cost is None:
        best = select_matcher(data, fits, [replace(best, cost=each) for each in COSTS], seed)
    return replace(next(fits(data, [best])), chosen=asdict(best) | {"dim": mapped_dim})


def _pml_descent(
    data: Labelled, start: Space, candidate: _PMLCandidate, settings: DescentSettings, seed: int
) -> Descent:
    """Minimise the candidate's cost over a square map that follows `start`."""
    dim = start.matrix().shape[1]
    if candidate.cost == "none" or not settings.rounds:
        return Descent(np.eye(dim), ())
    if candidate.cost == "paper":
        return _paper_descent(start.apply(data.clips), data.people, candidate.rank, dim, settings)
    data = data.sample(seed)  # as this cost goes through every pair
    bases, people = training_subspaces(start.apply(data.clips), data.people, candidate.rank)
    return _distance_descent(bases, people, people[:, None] != people, settings.steps)


def fit_paper(data: Labelled, settings: DescentSettings, *, rank: int, dim: int) -> FitResult:
    """Fit W as the paper does: from the leading principal axes, with no whitening or validation."""
    space = principal_space(data, max(PRINCIPAL_AXES, dim))
    dim = min(dim, data.clips[0].shape[1])
    rank = usable_rank(data.clips, rank, dim)
    descent = _paper_descent(space.apply(data.clips), data.people, rank, dim, settings)
    matcher = SubspaceMatcher(space, rank, w=np.ascontiguousarray(descent.w, np.float32))
    return FitResult(matcher, {"rank": rank, "dim": dim}, descent.costs)


def fit_to_tracks(data: GroupedTracks) -> Floats:
    """Fit a W of shape (dim, dim) to groups of tracks, of which only some are known to differ.

    It is the whitening, or the descent from it if that significantly helps held-out tracks.
    """
    start = whiten_tracks(data)
    training, held_out = data.split()
    if len(held_out) < MIN_HELD_OUT_TRACKS:
        return start
    before = whiten_tracks(part := data.subset(training))
    after = descend_on_tracks(part, before)
    gains = track_losses(data, before, held_out) - track_losses(data, after, held_out)
    return descend_on_tracks(data, start) if is_significant(gains) else start


def whiten_tracks(data: GroupedTracks) -> Floats:
    """Return the initial W for tracks, which whitens the covariance within their groups."""
    return WithinCovariance.of_tracks(data).whitening(TRACK_SHRINKAGE)


def descend_on_tracks(data: GroupedTracks, start: Floats) -> Floats:
    """Return W after the descent on the distance cost from `start`, whether or not that helps.

    W moves within the leading axes of the whitened frames, and keeps all others.
    """
    data = data.subset(spread(len(data.groups), _MAX_TRACKS))
    frames = np.vstack(data.tracks) @ start
    axes = np.linalg.eigh(frames.T @ frames)[1][:, -_TRACK_AXES:]
    into_axes = start @ axes
    bases = subspaces([own @ into_axes for own in data.tracks], _TRACK_RANK, np.float32)
    core = _distance_descent(bases, data.groups, data.is_different, _TRACK_STEPS).w
    return start @ Space(0 * start[0], axes, core).matrix()


def _paper_descent(
    clips: Clips,
    people: Integers,
    rank: int,
    dim: int,
    settings: DescentSettings,
    step_size: float | None = None,
) -> Descent:
    """Minimise the paper's cost on the clips' subspaces, from the map to their first `dim` axes."""
    bases, people = training_subspaces(clips, people, rank)
    if step_size is None:
        step_size = min(1.0, math.sqrt(dim / _FULL_STEP_DIM))
    start = np.eye(bases.shape[1], dim)
    return minimise_paper_cost(bases, people, start, step_size=step_size, **asdict(settings))


def _distance_descent(bases: Bases, people: Integers, is_different: Mask, steps: int) -> Descent:
    """Minimise the distance cost from the identity. A shared label overrules `is_different`."""
    is_same = people[:, None] == people
    pairs = is_same & ~np.eye(len(people), dtype=bool), is_different & ~is_same
    start = np.eye(bases.shape[1])
    return minimise_distance_cost(bases.astype(np.float32, copy=False), *pairs, start, steps)
