"""Fit W, the linear map under which clips are compared. docs/method.md gives the mathematics.

A fit takes an initial W, and descends from there by Riemannian conjugate gradient.

==================  =====================  ======================
Function            Initial W              Cost, by default
==================  =====================  ======================
`fit_auto`          whitening, with views  the penalised distance
`fit_pml`           whitening              the penalised distance
`fit_to_tracks`     whitening              the penalised distance
`fit_paper`         principal axes         the paper's
==================  =====================  ======================
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pml_face.arrays import Clips, Floats, Integers, Mask, spread
from pml_face.geometry import subspaces
from pml_face.metric.cross_validation import (
    MIN_PROBES,
    Choice,
    choices,
    cross_validate,
    errors_of_averaging,
    fit_best,
)
from pml_face.metric.distance_cost import minimise_distance_cost
from pml_face.metric.matcher import FitResult
from pml_face.metric.paper_cost import Descent, DescentSettings, minimise_paper_cost
from pml_face.metric.pca import (
    PRINCIPAL_AXES,
    USUAL_RANK,
    cautious_centre_weight,
    principal_space,
    usable_rank,
)
from pml_face.metric.space import Space
from pml_face.metric.subspace_matcher import SubspaceMatcher
from pml_face.metric.training_data import GroupedTracks, Labelled
from pml_face.metric.whitening import WithinCovariance, whitening_with_views

# The first of each is the default, which stands unless the training clips clearly prefer another.
_SHRINKAGES = [0.7, 0.3, 0.1]
_MEAN_WEIGHTS = (0.8, 0.5, 0.25, 0.0)
_MEANS_DECIDE = 0.2  # from this weight on, as their cosine varies far more than the subspaces do
_POOLED_CLIPS = 3  # a person's subspace has room for this many clips' directions
_MAX_DIRECTIONS = 2000  # of all the subspaces in the distance cost, which takes every pair of them

# For `fit_to_tracks`. pipelines/ablation.py shows what the whitening and the descent are worth.
#: Toward the identity. Less trusts a few groups' variation further.
TRACK_SHRINKAGE = 0.35
TRACK_DESCENT = DescentSettings(rounds=1, cg_steps=10)
# These bound the time that the descent takes.
_TRACK_AXES, _TRACK_RANK, _MAX_TRACKS = 64, 2, 300


def fit_auto(
    data: Labelled,
    settings: DescentSettings,
    *,
    rank: int,
    dim: int,
    shrinkage: float | None,
    mean_weight: float | None,
    centre_weight: float | None,
    seed: int,
) -> FitResult:
    """Fit a square W that acts on `dim` principal axes and keeps all other directions.

    The training clips decide what is None. `pml_face.learn.AutoPML` describes all the parameters.
    """
    dim = min(dim, data.n_features)
    rank = usable_rank(data.clips, rank, dim, quantile=0.5)
    pooled_rank = _pooled_rank(rank, data.n_features)
    candidates = choices(
        shrinkage=(shrinkage, _SHRINKAGES), mean_weight=(mean_weight, _MEAN_WEIGHTS)
    )
    if centre_weight is None:
        centre_weight, errors = 1.0, errors_of_averaging(data, seed)
        if len(errors) >= MIN_PROBES and not any(errors):
            centre_weight, candidates = cautious_centre_weight(data), candidates[:1]

    def trial(training: Labelled, probes: Clips) -> Iterator[Floats]:
        """Try the candidates at their initial W, which the penalised descent moves little."""
        space = principal_space(training, dim)
        mapped = space.apply(training.with_views_as_clips().clips)
        whitening, measured = whitening_with_views(training, space, mapped), {}
        for each in candidates:
            if (amount := each["shrinkage"]) not in measured:
                start = replace(space, core=whitening(amount))
                terms = (SubspaceMatcher(start, rank, weight, pooled_rank) for weight in (0.0, 1.0))
                measured[amount] = [training.index(term).distances(probes) for term in terms]
            by_subspace, by_mean = measured[amount]
            yield by_subspace + each["mean_weight"] * (by_mean - by_subspace)

    best = cross_validate(data, trial, candidates, seed)
    space, everything = principal_space(data, dim), data.with_views_as_clips()
    mapped = space.apply(everything.clips)
    start = whitening_with_views(data, space, mapped)(best["shrinkage"]).astype(np.float32)
    whitened = replace(everything, clips=[frames @ start for frames in mapped])
    # The descent works on the term that decides: the subspaces, or the lines through the means.
    deciding_rank = 1 if best["mean_weight"] >= _MEANS_DECIDE else rank
    descent = _descent(whitened, deciding_rank, settings, seed)
    learned = Space(centre_weight * space.centre, space.axes, start @ descent.w)
    matcher = SubspaceMatcher(learned, rank, best["mean_weight"], pooled_rank)
    chosen = {"rank": rank, "dim": dim, **best, "centre_weight": centre_weight}
    return _result(matcher, chosen, descent)


def fit_pml(
    data: Labelled,
    settings: DescentSettings,
    *,
    rank: int | None,
    dim: int,
    shrinkage: float | None,
    pooled: bool | None,
    seed: int,
) -> FitResult:
    """Fit a W that whitens the frames, reduces them to `dim` dimensions, and then descends.

    The training clips decide what is None, at the initial W. `pml_face.learn.PML` describes all the
    parameters.
    """
    dim = min(dim, data.n_features)
    most = usable_rank(data.clips, rank or USUAL_RANK, dim)

    def starts(training: Labelled, candidates: Sequence[Choice]) -> Iterator[SubspaceMatcher]:
        axes = principal_space(training, max(PRINCIPAL_AXES, dim))
        within = WithinCovariance.of_clips(axes.apply(training.clips), training.people)
        for each in candidates:
            space = Space(axes.centre, axes.matrix() @ within.whitening(each["shrinkage"])[:, :dim])
            pooled_rank = _pooled_rank(each["rank"], dim) if each["pooled"] else None
            yield SubspaceMatcher(space, each["rank"], float(each["rank"] == 1), pooled_rank)

    ranks, shrinkages, poolings = [most, 1], _SHRINKAGES, [True, False]
    if not any(errors := errors_of_averaging(data, seed)):  # then stay near it
        ranks, shrinkages, poolings = [1 if errors else most], _SHRINKAGES[:1], [False]
    candidates = choices(
        rank=(rank and most, ranks), shrinkage=(shrinkage, shrinkages), pooled=(pooled, poolings)
    )
    best = fit_best(data, starts, candidates, seed, needs_significance=True)
    start = best.matcher
    assert isinstance(start, SubspaceMatcher)
    whitened = Labelled(start.space.apply(data.clips), data.people, data.groups)
    descent = _descent(whitened, start.rank, settings, seed)
    learned = Space(start.space.centre, start.space.matrix() @ descent.w)
    return _result(replace(start, space=learned), best.chosen | {"dim": dim}, descent)


def fit_paper(data: Labelled, settings: DescentSettings, *, rank: int, dim: int) -> FitResult:
    """Fit W as the paper does: from the leading principal axes, with no whitening or validation."""
    space = principal_space(data, max(PRINCIPAL_AXES, dim))
    dim = min(dim, data.n_features)
    rank = usable_rank(data.clips, rank, dim)
    paired = Labelled(space.apply(data.clips), data.people, data.groups).with_lone_clips_halved()
    bases = subspaces(paired.clips, rank)
    descent = minimise_paper_cost(bases, paired.people, np.eye(bases.shape[1], dim), settings)
    matcher = SubspaceMatcher(space, rank, w=np.ascontiguousarray(descent.w, np.float32))
    return _result(matcher, {"rank": rank, "dim": dim}, descent)


def fit_to_tracks(data: GroupedTracks) -> Floats:
    """Fit a W of shape (dim, dim) to groups of tracks, of which only some are known to differ.

    It whitens the covariance within the groups. The descent then moves it within the leading axes
    of the whitened frames, and keeps all others.
    """
    start = WithinCovariance.of_tracks(data).whitening(TRACK_SHRINKAGE)
    data = data.subset(spread(len(data.groups), _MAX_TRACKS))
    frames = np.vstack(data.tracks) @ start
    axes = np.linalg.eigh(frames.T @ frames)[1][:, -_TRACK_AXES:]
    into_axes = start @ axes
    tracks, pairs = [own @ into_axes for own in data.tracks], _pairs(data.groups, data.is_different)
    core = minimise_distance_cost(tracks, _TRACK_RANK, *pairs, TRACK_DESCENT).w
    return start @ Space(0 * start[0], axes, core).matrix()


def _descent(data: Labelled, rank: int, settings: DescentSettings, seed: int) -> Descent:
    """Minimise the chosen cost over a square W, from the identity.

    At rank 1 a clip is the line through its mean, which is less noisy than its leading direction.
    """
    identity = np.eye(data.n_features)
    if settings.cost == "none" or data.n_people == 1:
        return Descent(identity, ())
    data = data.with_lone_clips_halved()
    data = data.averaged() if rank == 1 else data
    if settings.cost == "paper":
        return minimise_paper_cost(subspaces(data.clips, rank), data.people, identity, settings)
    data = data.sample(seed, _MAX_DIRECTIONS // rank)
    return minimise_distance_cost(data.clips, rank, *_pairs(data.people), settings)


def _pairs(people: Integers, is_different: Mask | bool = True) -> tuple[Mask, Mask]:
    """Return the masks of same-person and different-person pairs. A shared label overrules."""
    is_same = people[:, None] == people
    return is_same & ~np.eye(len(people), dtype=bool), is_different & ~is_same


def _pooled_rank(rank: int, dim: int) -> int:
    return max(rank, min(_POOLED_CLIPS * rank, dim // 2))


def _result(matcher: SubspaceMatcher, chosen: Choice, descent: Descent) -> FitResult:
    """Return the fit, which says so if the descent took no round."""
    return FitResult(matcher, chosen | ({} if descent.costs else {"rounds": 0}), descent.costs)
