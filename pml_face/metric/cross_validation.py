"""Held-out tests: select parameters within the training data, and test gains for significance."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from pml_face.arrays import Clips, Floats, Integers, unit_rows
from pml_face.metric.matcher import FitResult
from pml_face.metric.training_data import GroupedTracks, Labelled

Choice = TypeVar("Choice", bound=Hashable)

_FOLDS = 3
_TEMPERATURE = 0.3  # of a margin, in standard deviations of the distances to other people
_MIN_GAIN = 0.002
_MIN_PROBES = 30
_STANDARD_ERRORS = 2.0


def clip_folds(data: Labelled, seed: int) -> Iterator[tuple[Integers, Integers]]:
    """Yield the indices of the clips to train on and to hold out, for each fold.

    Groups stay whole, and nobody is held out entirely.
    """
    random = np.random.default_rng(seed)
    fold_of = np.full(len(data.clips), -1)
    for person in range(data.n_people):
        own = np.flatnonzero(data.people == person)
        groups, group_of = np.unique(data.groups[own], return_inverse=True)
        if len(groups) > 1:
            fold_of[own] = (random.permutation(len(groups))[group_of] + person) % _FOLDS
    for fold in np.unique(fold_of[fold_of >= 0]):
        yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)


def select_matcher(
    data: Labelled,
    fits: Callable[[Labelled, Sequence[Choice]], Iterable[FitResult]],
    candidates: Sequence[Choice],
    seed: int,
    needs_significance: bool = True,
) -> Choice:
    """Return the candidate whose matcher cross-validates best. The first is the default.

    `fits(training, candidates)` yields a fit for each in turn, so that they can share work.
    """

    def trial(training: Labelled, probes: Clips) -> Iterator[tuple[Choice, Floats]]:
        for candidate, fit in zip(candidates, fits(training, candidates), strict=True):
            yield candidate, training.index(fit.matcher).distances(probes)

    return cross_validate(data, trial, candidates[0], seed, needs_significance)


def cross_validate(
    data: Labelled,
    trial: Callable[[Labelled, Clips], Iterable[tuple[Choice, Floats]]],
    default: Choice,
    seed: int,
    needs_significance: bool = True,
) -> Choice:
    """Return the choice with the least loss on held-out clips, or `default` if too few are.

    `trial(training, probes)` yields each choice with its distances from the probes to the people.
    With `needs_significance`, a choice must beat the default by more than chance would.
    """
    data = data.sample(seed)
    folds = list(clip_folds(data, seed))
    if sum(len(held_out) for _, held_out in folds) < _MIN_PROBES:
        return default
    losses = defaultdict(list)
    for training, held_out in folds:
        for choice, distances in trial(data.subset(training), data.clips_at(held_out)):
            losses[choice].append(_clip_losses(distances, data.people[held_out]))
    best, best_gain = default, _MIN_GAIN
    for choice, loss in losses.items():
        gains = np.concatenate(losses[default]) - np.concatenate(loss)
        if gains.mean() > best_gain and (is_significant(gains) or not needs_significance):
            best, best_gain = choice, gains.mean()
    return best


def is_significant(gains: Floats) -> bool:
    """Return whether the mean of paired gains is more than two standard errors above zero."""
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)))


def _clip_losses(distances: Floats, truth: Integers) -> Floats:
    """Return each probe's sigmoid loss: near 1 for a clear mistake, and near 0 for a clear success.

    So it still ranks choices whose error rates tie.
    """
    is_own = np.arange(distances.shape[1]) == truth[:, None]
    margins = np.where(is_own, np.inf, distances).min(axis=1) - distances[is_own]
    with np.errstate(over="ignore"):  # an infinite exponential gives the right loss, 0
        return 1 / (1 + np.exp(margins / (_TEMPERATURE * distances[~is_own].std() + 1e-9)))


def track_losses(data: GroupedTracks, w: Floats, held_out: Integers) -> Floats:
    """Return each held-out track's logistic loss under W, which grows as another group nears it."""
    means = unit_rows(np.array([frames.mean(axis=0) for frames in data.tracks]) @ w)
    members = np.unique(data.groups)[:, None] == data.groups
    members[:, held_out] = False
    cosines = means[held_out] @ unit_rows(members.astype(np.float32) @ means).T
    is_own = data.groups[held_out, None] == np.unique(data.groups)
    if not (others := cosines[~is_own]).size:
        return np.zeros(len(held_out))
    rivals = data.is_different[held_out] @ members.T & ~is_own
    nearest = np.where(rivals, cosines, others.mean()).max(axis=1)
    return np.logaddexp(0, 2 + (nearest - cosines[is_own]) / (others.std() + 1e-6))
