"""Training: learn, look for wrong labels, and set the thresholds. This imports scikit-learn."""

import logging
from collections.abc import Iterator

import numpy as np
from sklearn.base import clone

from pml_face import progress
from pml_face.arrays import Integers
from pml_face.errors import DataError
from pml_face.learn import make_estimator
from pml_face.learn.base import Labelled
from pml_face.learn.selection import clip_folds
from pml_face.recognizer import audit, calibration
from pml_face.recognizer.answers import Suspect
from pml_face.recognizer.calibration import Fold
from pml_face.recognizer.model import Fit, Gallery
from pml_face.recognizer.threshold import probe_lengths
from pml_face.settings import Training

log = logging.getLogger(__name__)

_PERSON_FOLDS = 5  # a fit on fewer people has other distances, so each leaves out few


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

        def fitted(split: tuple[Integers, Integers]) -> Fold:
            return Fold(settled.learn(data.subset(split[0])).matcher, *split)

        by_clip = list(map(fitted, clip_folds(data, settings.seed)))
        suspects, to_own = audit.duplicates(gallery), np.full(len(data.clips), np.nan)
        for fold in by_clip:
            index = fold.matcher.index(data.clips_at(fold.training), data.people[fold.training])
            distances = index.distances(data.clips_at(fold.held_out))
            suspects |= audit.mislabelled(gallery, fold.held_out, distances, besides=suspects)
            to_own[fold.held_out] = distances[range(len(distances)), data.people[fold.held_out]]
        update(2)

        if gallery.can_measure_false_alarms:
            by_person = list(map(fitted, _person_folds(data, settings.seed)))
            trusted = ~np.isin(np.arange(len(data.clips)), list(suspects))
            thresholds = calibration.measured(data, by_person, trusted, settings.false_alarm)
        else:
            thresholds = calibration.midway(data, by_clip, lesson.matcher, settings.false_alarm)

    is_rejected = to_own > thresholds.to_name(probe_lengths(data.clips), data.n_people)
    if by_clip and (share := is_rejected[np.isfinite(to_own)].mean()) > 0.6:
        log.warning(
            "The threshold would call %.0f%% of held-out training clips unknown; add clips, "
            "raise --false-alarm, or classify with --closed-set",
            100 * share,
        )
    fit = Fit(lesson.matcher, lesson.chosen, lesson.costs, thresholds)
    return fit, [suspects[index] for index in sorted(suspects)]


def _person_folds(data: Labelled, seed: int) -> Iterator[tuple[Integers, Integers]]:
    fold_of = np.random.default_rng(seed).permutation(data.n_people)[data.people] % _PERSON_FOLDS
    for fold in range(_PERSON_FOLDS):
        yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
