"""Choosing settings by cross-validation inside the training clips."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from scipy.special import expit

from pml_face.arrays import Clips, Floats, Integers
from pml_face.learn.base import Labelled
from pml_face.metric.significance import beats_chance

Choice = TypeVar("Choice", bound=Hashable)

_FOLDS = 3
_MOST_PEOPLE, _MOST_CLIPS_EACH = 100, 12
_SOFTNESS = 0.3  # of a margin, in standard deviations of the distances to other people
_WORTHWHILE = 0.002
_FEWEST_PROBES = 30


def clip_folds(data: Labelled, seed: int) -> Iterator[tuple[Integers, Integers]]:
    """Indices to train on and to hold out. Groups stay whole, and nobody is held out entirely."""
    random = np.random.default_rng(seed)
    fold_of = np.full(len(data.clips), -1)
    for person in range(data.n_people):
        own = np.flatnonzero(data.people == person)
        groups, group_of = np.unique(data.groups[own], return_inverse=True)
        if len(groups) > 1:
            fold_of[own] = (random.permutation(len(groups))[group_of] + person) % _FOLDS
    for fold in np.unique(fold_of[fold_of >= 0]):
        yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)


def choose(
    data: Labelled,
    trial: Callable[[Labelled, Clips], Iterable[tuple[Choice, Floats]]],
    default: Choice,
    seed: int,
    is_wary: bool = True,
) -> Choice:
    """The best choice. If it `is_wary`, that must beat the default by more than chance would.

    `trial(training, probes)` yields each choice with its distances from the probes to the people.
    """
    data = affordable(data, seed)
    folds = list(clip_folds(data, seed))
    if sum(len(held_out) for _, held_out in folds) < _FEWEST_PROBES:
        return default
    losses = defaultdict(list)
    for training, held_out in folds:
        for choice, distances in trial(data.subset(training), data.clips_at(held_out)):
            losses[choice].append(_soft_errors(distances, data.people[held_out]))
    best, best_gain = default, _WORTHWHILE
    for choice, loss in losses.items():
        gains = np.concatenate(losses[default]) - np.concatenate(loss)
        if gains.mean() > best_gain and (beats_chance(gains) or not is_wary):
            best, best_gain = choice, gains.mean()
    return best


def _soft_errors(distances: Floats, truth: Integers) -> Floats:
    """Near 1 for a clear mistake and near 0 for a clear success, so it ranks where errors tie."""
    is_own = np.arange(distances.shape[1]) == truth[:, None]
    margins = np.where(is_own, np.inf, distances).min(axis=1) - distances[is_own]
    return expit(-margins / (_SOFTNESS * distances[~is_own].std() + 1e-9))


def affordable(data: Labelled, seed: int) -> Labelled:
    """A sample that costs the same to search however large the data set is."""
    random = np.random.default_rng(seed)
    people = random.permutation(data.n_people)
    people = people[np.argsort(np.bincount(data.people)[people] < 2, kind="stable")]
    kept = [
        random.permutation(np.flatnonzero(data.people == person))[:_MOST_CLIPS_EACH]
        for person in people[:_MOST_PEOPLE]
    ]
    return data.subset(np.sort(np.concatenate(kept)))
