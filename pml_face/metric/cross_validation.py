"""Select a method's settings by cross-validation within the training data."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from pml_face.arrays import Clips, Floats, Integers
from pml_face.metric.matcher import FitResult, Matcher
from pml_face.metric.subspace_matcher import SubspaceMatcher
from pml_face.metric.training_data import Labelled

#: A value for each of some settings, by name.
Choice: TypeAlias = dict[str, Any]

_FOLDS = 3
_TEMPERATURE = 0.3  # of a margin, in standard deviations of the distances to other people
_MIN_GAIN = 0.002
#: Fewer held-out clips than this decide nothing.
MIN_PROBES = 30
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


def choices(**settings: tuple[Any, Sequence[Any]]) -> list[Choice]:
    """Return every combination of the settings, each given as (its value or None, what to try)."""
    values = [
        dict.fromkeys(tried) if given is None else [given] for given, tried in settings.values()
    ]
    return [dict(zip(settings, each, strict=True)) for each in product(*values)]


def fit_best(
    data: Labelled,
    matchers: Callable[[Labelled, Sequence[Choice]], Iterable[Matcher]],
    candidates: Sequence[Choice],
    seed: int,
    needs_significance: bool = False,
) -> FitResult:
    """Fit the candidate that cross-validates best. The first is the default.

    `matchers(training, candidates)` yields a matcher for each in turn, so that they can share work.
    """

    def trial(training: Labelled, probes: Clips) -> Iterator[Floats]:
        for matcher in matchers(training, candidates):
            yield training.index(matcher).distances(probes)

    best = cross_validate(data, trial, candidates, seed, needs_significance)
    return FitResult(next(iter(matchers(data, [best]))), best)


def cross_validate(
    data: Labelled,
    trial: Callable[[Labelled, Clips], Iterable[Floats]],
    candidates: Sequence[Choice],
    seed: int,
    needs_significance: bool = True,
) -> Choice:
    """Return the candidate with the least loss on held-out clips, or the first if too few are.

    `trial(training, probes)` yields each candidate's distances from the probes to the people.
    With `needs_significance`, a candidate must beat the first by more than chance would.
    """
    if len(candidates) == 1 or data.n_people == 1:
        return candidates[0]
    data = data.sample(seed)
    folds = list(clip_folds(data, seed))
    if sum(len(held_out) for _, held_out in folds) < MIN_PROBES:
        return candidates[0]
    losses = defaultdict(list)
    for training, held_out in folds:
        for number, distances in enumerate(trial(data.subset(training), data.clips_at(held_out))):
            losses[number].append(_clip_losses(distances, data.people[held_out]))
    best, best_gain = 0, _MIN_GAIN
    for number, loss in losses.items():
        gains = np.concatenate(losses[0]) - np.concatenate(loss)
        if gains.mean() > best_gain and (_is_significant(gains) or not needs_significance):
            best, best_gain = number, gains.mean()
    return candidates[best]


def errors_of_averaging(data: Labelled, seed: int) -> list[bool]:
    """Return for each clip that can be held out whether plain averaging misnames it.

    Clips that it never confuses, as those of one session, cannot show what would beat it on
    another day. So they should choose no settings.
    """
    data, errors = Labelled.of(data.clips, data.people).sample(seed), []
    averaging = SubspaceMatcher.averaging(data.n_features)
    for training, held_out in clip_folds(data, seed) if data.n_people > 1 else ():
        distances = data.subset(training).index(averaging).distances(data.clips_at(held_out))
        errors += (distances.argmin(axis=1) != data.people[held_out]).tolist()
    return errors


def _is_significant(gains: Floats) -> bool:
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
