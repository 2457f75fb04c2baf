"""Training: learn, look for wrong labels, and set the thresholds. This imports scikit-learn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from pml_face import progress
from pml_face.arrays import Clips, Floats, Integers, Mask, spread
from pml_face.errors import DataError
from pml_face.learn import ClipClassifier, make_estimator
from pml_face.learn.base import Labelled
from pml_face.learn.selection import clip_folds
from pml_face.matching import Matcher
from pml_face.names import counted
from pml_face.recognizer import audit
from pml_face.recognizer.answers import Suspect
from pml_face.recognizer.model import Fit, Gallery
from pml_face.recognizer.threshold import Level, Thresholds, probe_lengths
from pml_face.settings import Training

#: With fewer people, their distances to each other say too little about strangers.
PEOPLE_TO_MEASURE = 20
_PERSON_FOLDS = 5  # a fit on fewer people has other distances, so each leaves out few
_MOST_PROBES = 400  # in each fold


@dataclass(frozen=True)
class _Fold:
    """A matcher that learned from `training`, and clips that it has never seen."""

    matcher: Matcher
    training: Integers
    held_out: Integers


def labelled(gallery: Gallery) -> Labelled:
    """The gallery as training input. Copies of a clip, and clips of one session, stay together."""
    if len(gallery.names) < 2:
        found = f"only {gallery.names[0]!r} has" if gallery.names else "nobody has"
        raise DataError(f"training needs at least two people, and {found} a usable clip")
    groups = [member.session or repr(member.clip.identity) for member in gallery.members]
    return Labelled.of(gallery.clips, gallery.people, groups)


def fit_gallery(settings: Training, gallery: Gallery) -> tuple[Fit, list[Suspect]]:
    data, estimator = labelled(gallery), make_estimator(settings)
    with progress.task(f"Fitting {settings.method}", 3) as update:
        lesson = estimator.learn(data)
        settled = clone(estimator).set_params(**lesson.chosen)
        update(1)

        by_clip = [_fold(settled, data, *fold) for fold in clip_folds(data, settings.seed)]
        suspects = audit.duplicates(gallery)
        for fold in by_clip:
            index = fold.matcher.index(data.clips_at(fold.training), data.people[fold.training])
            distances = index.distances(data.clips_at(fold.held_out))
            suspects |= audit.mislabelled(gallery, fold.held_out, distances, besides=suspects)
        trusted = ~np.isin(np.arange(len(data.clips)), list(suspects))
        update(2)

        if data.n_people >= PEOPLE_TO_MEASURE:
            folds = [_fold(settled, data, *fold) for fold in _person_folds(data, settings.seed)]
            thresholds = _measured(data, folds, trusted, settings.false_alarm)
        else:
            everything = np.arange(len(data.clips))
            folds = by_clip or [_Fold(lesson.matcher, everything, everything)]
            thresholds = _midway(data, folds, settings.false_alarm, has_genuine=bool(by_clip))
    fit = Fit(lesson.matcher, lesson.chosen, lesson.costs, thresholds)
    return fit, [suspects[index] for index in sorted(suspects)]


def _fold(estimator: ClipClassifier, data: Labelled, train: Integers, held_out: Integers) -> _Fold:
    return _Fold(estimator.learn(data.subset(train)).matcher, train, held_out)


def _person_folds(data: Labelled, seed: int) -> Iterator[tuple[Integers, Integers]]:
    fold_of = np.random.default_rng(seed).permutation(data.n_people)[data.people] % _PERSON_FOLDS
    for fold in range(_PERSON_FOLDS):
        yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)


def _measured(data: Labelled, folds: list[_Fold], trusted: Mask, rate: float) -> Thresholds:
    """People left out of a fit stand in for strangers."""
    lengths = _lengths(data)
    to_people: dict[int, list[Floats]] = {length: [] for length in lengths}
    to_clips: dict[int, list[Floats]] = {length: [] for length in lengths}
    probes = 0
    for fold in folds:
        enrolled = data.subset(_trusted(fold.training, data, trusted))
        index = fold.matcher.index(enrolled.clips, enrolled.people)
        strangers = _sample(_trusted(fold.held_out, data, trusted))
        compare = fold.matcher.against(data.clips_at(strangers))
        are_two_people = data.people[strangers, None] != data.people[strangers]
        probes += len(strangers)
        for length, clips in _shortened(data.clips_at(strangers), lengths):
            to_people[length].append(index.distances(clips).ravel())
            to_clips[length].append(compare(clips)[are_two_people])

    def levels(found: dict[int, list[Floats]], entries: int) -> tuple[Level, ...]:
        return tuple(Level.from_strangers(n, np.hstack(found[n]), entries, rate) for n in lengths)

    basis = f"estimated on {probes} clips of people left out of the fit"
    if probes * rate < 3:
        basis += ", and extrapolated, as so few cannot show so low a rate"
    return Thresholds(levels(to_people, data.n_people), levels(to_clips, 1), True, basis)


def _midway(data: Labelled, folds: list[_Fold], rate: float, has_genuine: bool) -> Thresholds:
    """Held-out clips of the enrolled people show where right and wrong answers lie."""
    lengths = _lengths(data)
    to_people: dict[int, list[Floats]] = {length: [] for length in lengths}
    to_clips: dict[int, list[Floats]] = {length: [] for length in lengths}
    for fold in folds:
        enrolled, probes = data.subset(fold.training), _sample(fold.held_out)
        index = fold.matcher.index(enrolled.clips, enrolled.people)
        compare = fold.matcher.against(enrolled.clips)
        truth = data.people[probes, None]
        for length, clips in _shortened(data.clips_at(probes), lengths):
            is_own = truth == np.arange(data.n_people)
            to_people[length].append(_own_and_other(index.distances(clips), is_own))
            to_clips[length].append(_own_and_other(compare(clips), truth == enrolled.people))

    def levels(found: dict[int, list[Floats]], entries: int) -> tuple[Level, ...]:
        pairs = {length: np.hstack(found[length]) for length in lengths}
        return tuple(
            Level.between(length, own if has_genuine else own[:0], other, entries, rate)
            for length, (own, other) in pairs.items()
        )

    basis = (
        f"not measured: {counted(data.n_people, 'person', 'people')} are too few (it takes "
        f"{PEOPLE_TO_MEASURE}), so the threshold lies midway between right and wrong answers"
    )
    return Thresholds(levels(to_people, data.n_people), levels(to_clips, 1), False, basis)


def _own_and_other(distances: Floats, is_own: Mask) -> Floats:
    """Each probe's mean distance to its own person, and its least to another. Shape (2, n)."""
    own = distances.mean(axis=1, where=is_own)
    return np.array([own, distances.min(axis=1, where=~is_own, initial=np.inf)])


def _trusted(indices: Integers, data: Labelled, trusted: Mask) -> Integers:
    """Without the suspects, who may be no strangers at all, unless that leaves too little."""
    kept = indices[trusted[indices]]
    return kept if len(np.unique(data.people[kept])) > 2 else indices


def _sample(indices: Integers) -> Integers:
    return indices[spread(len(indices), _MOST_PROBES)]


def _lengths(data: Labelled) -> list[int]:
    usual = int(np.median(probe_lengths(data.clips_at(_sample(np.arange(len(data.clips)))))))
    return [length for length in (1, 2, 4) if length < usual] + [max(usual, 1)]


def _shortened(clips: Clips, lengths: list[int]) -> Iterator[tuple[int, Clips]]:
    """The clips cut to each length. For the last, which is the usual one, they stay whole."""
    for length in lengths[:-1]:
        yield length, [clip[spread(len(clip), length)] for clip in clips]
    yield lengths[-1], clips
