"""Estimation of thresholds from held-out gallery clips, by cross-validation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pml_face.arrays import Clips, Floats, Integers, Mask, spread
from pml_face.identity.threshold import Level, Thresholds, probe_lengths
from pml_face.learn.base import Labelled
from pml_face.metric import Matcher

_MOST_PROBES = 400  # in each fold

#: A probe length, with the distances that it gave to people and to single clips.
Finding = tuple[int, Floats, Floats]


@dataclass(frozen=True)
class Fold:
    """A cross-validation fold: a matcher fitted on `training`, and the `held_out` clips."""

    matcher: Matcher
    training: Integers
    held_out: Integers


def measured(data: Labelled, folds: Sequence[Fold], trusted: Mask, rate: float) -> Thresholds:
    """Estimate thresholds for a false-alarm rate, using held-out people as impostors."""
    lengths = _lengths(data)
    strangers = [_sample(_trusted(fold.held_out, data, trusted)) for fold in folds]

    def findings(fold: Fold, probes: Integers) -> Iterator[Finding]:
        enrolled = data.subset(_trusted(fold.training, data, trusted))
        index = enrolled.index(fold.matcher)
        compare = fold.matcher.against(data.clips_at(probes))
        are_two_people = data.people[probes, None] != data.people[probes]
        for length, clips in _shortened(data.clips_at(probes), lengths):
            yield length, index.distances(clips).ravel(), compare(clips)[are_two_people]

    def level(length: int, impostors: Floats, entries: int) -> Level:
        return Level.from_strangers(length, impostors, entries, rate)

    count = sum(map(len, strangers))
    basis = f"estimated on {count} clips of people left out of the fit"
    if count * rate < 3:
        basis += ", and extrapolated, as so few cannot show so low a rate"
    levels = _levels(map(findings, folds, strangers), level, data.n_people)
    return Thresholds(*levels, is_measured=True, basis=basis, rate=rate)


def midway(data: Labelled, folds: Sequence[Fold], whole: Matcher, rate: float) -> Thresholds:
    """Set thresholds midway between the genuine and impostor distances of held-out clips.

    With no folds, the gallery is compared with itself, and genuine distances are taken as zero.
    """
    lengths, everything = _lengths(data), np.arange(len(data.clips))

    def findings(fold: Fold) -> Iterator[Finding]:
        enrolled, probes = data.subset(fold.training), _sample(fold.held_out)
        index = enrolled.index(fold.matcher)
        compare, truth = fold.matcher.against(enrolled.clips), data.people[probes, None]
        for length, clips in _shortened(data.clips_at(probes), lengths):
            to_people = _own_and_other(index.distances(clips), truth == np.arange(data.n_people))
            yield length, to_people, _own_and_other(compare(clips), truth == enrolled.people)

    def level(length: int, found: Floats, entries: int) -> Level:
        return Level.between(length, found[0] if folds else np.zeros(1), found[1], entries, rate)

    right = "right answers" if folds else "zero (nobody had a second clip or session)"
    basis = (
        f"not measured: the fit had only {data.n_people} people in {len(data.clips)} clips, "
        f"so the threshold lies midway from {right} to wrong answers"
    )
    found = map(findings, folds or [Fold(whole, everything, everything)])
    return Thresholds(
        *_levels(found, level, data.n_people), is_measured=False, basis=basis, rate=rate
    )


def capped(thresholds: Thresholds, limit: Thresholds) -> Thresholds:
    """Return the thresholds, with each level replaced by that of `limit` where that is stricter."""

    def stricter(*levels: Sequence[Level]) -> tuple[Level, ...]:
        return tuple(min(two, key=lambda each: each.threshold) for two in zip(*levels, strict=True))

    return replace(
        thresholds,
        naming=stricter(thresholds.naming, limit.naming),
        pairing=stricter(thresholds.pairing, limit.pairing),
        basis=thresholds.basis + ", or nearer if people left out of the fit ask for that",
    )


def _levels(
    folds: Iterable[Iterable[Finding]], level: Callable[[int, Floats, int], Level], people: int
) -> tuple[tuple[Level, ...], tuple[Level, ...]]:
    """Return the identification and verification levels, from the distances of all folds."""
    to_people, to_clips = defaultdict(list), defaultdict(list)
    for findings in folds:
        for length, named, paired in findings:
            to_people[length].append(named)
            to_clips[length].append(paired)
    return (
        tuple(level(length, np.hstack(found), people) for length, found in to_people.items()),
        tuple(level(length, np.hstack(found), 1) for length, found in to_clips.items()),
    )


def _own_and_other(distances: Floats, is_own: Mask) -> Floats:
    """Return each probe's mean genuine distance and least impostor distance, in shape (2, n)."""
    own = distances.mean(axis=1, where=is_own)
    return np.array([own, distances.min(axis=1, where=~is_own, initial=np.inf)])


def _trusted(indices: Integers, data: Labelled, trusted: Mask) -> Integers:
    """Drop clips with suspect labels, which may not be impostors, unless too few people remain."""
    kept = indices[trusted[indices]]
    return kept if len(np.unique(data.people[kept])) > 2 else indices


def _sample(indices: Integers) -> Integers:
    return indices[spread(len(indices), _MOST_PROBES)]


def _lengths(data: Labelled) -> list[int]:
    usual = int(np.median(probe_lengths(data.clips_at(_sample(np.arange(len(data.clips)))))))
    return [length for length in (1, 2, 4) if length < usual] + [max(usual, 1)]


def _shortened(clips: Clips, lengths: list[int]) -> Iterator[tuple[int, Clips]]:
    """Yield the clips subsampled to each length. For the last, the median, they stay whole."""
    for length in lengths[:-1]:
        yield length, [clip[spread(len(clip), length)] for clip in clips]
    yield lengths[-1], clips
