"""Training: fit the metric, audit the labels and set the thresholds. This imports scikit-learn."""

import logging
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from pml_face import progress
from pml_face.arrays import Floats, Integers
from pml_face.errors import DataError
from pml_face.extraction.views import by_occasion
from pml_face.identity import Gallery, Rule, Strangers
from pml_face.identity.strangers import StrangerRule
from pml_face.identity.threshold import Thresholds
from pml_face.learn import AutoPML, ClipClassifier, NearestMean, make_estimator
from pml_face.learn.base import Labelled
from pml_face.learn.methods import check_used, with_estimator_as_settings
from pml_face.metric import Matcher
from pml_face.metric.cross_validation import clip_folds
from pml_face.people import gallery_thresholds, label_audit
from pml_face.people.gallery_thresholds import Fold
from pml_face.people.model import Fit, Provenance, calibration_of
from pml_face.people.results import Suspect
from pml_face.settings import Parameters, Training

log = logging.getLogger(__name__)

# These methods use cosine distance, or nearly so, so the embedder's calibration applies to them.
_WITH_ONE_PERSON = ("auto", "mean")
_CALIBRATED = {"mean_weight": 0.9, "centre_weight": 1.0}  # the form of `auto` that it describes
_PERSON_FOLDS = 5  # a fit on fewer people has different distances, so each fold holds out few
# On small matrices BLAS threads gain nothing, and on a busy machine they slow each other down.
_CLIPS_WORTH_THREADS = 1000


def labelled(gallery: Gallery, settings: Training | None = None) -> Labelled:
    """Return the gallery as training data, in which a clip's copies or session share a fold."""
    if not gallery.members:
        raise DataError("training needs at least one person, and nobody has a usable clip")
    groups = [member.session or repr(member.clip.identity) for member in gallery.members]
    views = gallery.views if settings and settings.views_used else ()
    return Labelled.of(gallery.clips, gallery.people, groups, views)


def estimator_for(settings: Training, source: Provenance | None, people: int) -> ClipClassifier:
    """Return the estimator for the chosen method, configured to suit its threshold rule."""
    estimator, is_known = make_estimator(settings), _strangers(settings, source) is not None
    if people == 1 and settings.method not in _WITH_ONE_PERSON:
        methods = " or ".join(_WITH_ONE_PERSON)
        raise DataError(f"{settings.method} needs at least two people; for one, use {methods}")
    if people == 1 and source is None:
        raise DataError("ready features need at least two people, as nothing else shows strangers")
    if people == 1 and not is_known:
        return NearestMean()
    if is_known and isinstance(estimator, AutoPML):
        estimator.set_params(**_CALIBRATED)
    return estimator


def for_refit(before: Training, options: dict[str, Any]) -> Training:
    """Return the settings for a refit, or raise `UsageError` for an option that has no effect.

    An estimator that is given as `method` brings all its parameters, so none of the old ones stay.
    """
    if not isinstance(options.get("method"), str | None):
        before = before.model_copy(update=dict.fromkeys(Parameters.model_fields))
    training = before.updated(options := with_estimator_as_settings(options))
    check_used([training], options)
    return training


def limits_met(asked: Parameters | ClipClassifier, chosen: dict[str, Any]) -> list[str]:
    """Return a phrase for each parameter that was set, and that the data made a fit change."""
    given = dict(asked) if isinstance(asked, Parameters) else asked.changed_parameters()
    return [
        f"{name} {given[name]} ran as {used}"
        for name, used in chosen.items()
        if given.get(name) not in (None, used)
    ]


def fit_gallery(
    settings: Training,
    gallery: Gallery,
    source: Provenance | None = None,
    estimator: ClipClassifier | None = None,
    advise: bool = True,
) -> tuple[Fit, list[Suspect]]:
    """Fit a metric and thresholds to the gallery, and return them with any suspect labels.

    `estimator` replaces the method that `settings` names. With `advise`, it warns if the threshold
    would reject most of the gallery's own clips.
    """
    data, known = labelled(gallery, settings), calibration_of(source)
    strangers = None if estimator else _strangers(settings, source)
    estimator = estimator or estimator_for(settings, source, data.n_people)
    threads = 1 if len(gallery.members) < _CLIPS_WORTH_THREADS else None
    with threadpool_limits(threads), progress.task(f"Fitting {settings.method}", 3) as update:
        learned_fit = estimator.learn(data)
        tuned = clone(estimator).set_params(**learned_fit.chosen)
        update(1)
        by_clip = _fitted(tuned, data, clip_folds(data, settings.seed))
        held_out = [
            data.subset(fold.training).index(fold.matcher).distances(data.clips_at(fold.held_out))
            for fold in by_clip
        ]
        suspects = label_audit.duplicates(gallery)
        for fold, distances in zip(by_clip, held_out, strict=True):
            suspects |= label_audit.mislabelled(gallery, fold.held_out, distances, besides=suspects)
        if source and known.knows_faces:
            suspects |= label_audit.twins(gallery, known.same_person, besides=suspects)
        update(2)
        rule: Rule
        if strangers:
            rule = StrangerRule.of(known, gallery, data.n_people if data.views else 0)
        elif data.n_people == 1:
            rule = Thresholds.assumed(known.same_person, settings.false_alarm)
        else:
            rule = _calibrated(
                settings, gallery, tuned, learned_fit.matcher, by_clip, list(suspects)
            )
    if advise:
        for phrase in limits_met(settings, learned_fit.chosen):
            log.warning("The %s, as the clips allow no more", phrase)
        _warn_if_strict(rule, data, by_clip, held_out, settings.false_alarm)
    fit = Fit(learned_fit.matcher, learned_fit.chosen, learned_fit.costs, rule)
    return fit, [suspects[index] for index in sorted(suspects)]


def _strangers(settings: Training, source: Provenance | None) -> Strangers | None:
    """Return the embedder's impostor statistics, if they apply to this method's distances."""
    is_usual = all(getattr(settings, name) in (None, value) for name, value in _CALIBRATED.items())
    applies = settings.method == "mean" or (settings.method == "auto" and is_usual)
    return calibration_of(source).strangers if applies else None


def _calibrated(
    settings: Training,
    gallery: Gallery,
    estimator: ClipClassifier,
    whole: Matcher,
    by_clip: list[Fold],
    suspects: list[int],
) -> Thresholds:
    occasions = list(map(by_occasion, gallery.members))
    trusted = np.repeat(~np.isin(range(len(occasions)), suspects), list(map(len, occasions)))
    spread_out = Gallery([each for own in occasions for each in own])
    data = labelled(spread_out, settings)

    def measured() -> Thresholds:
        by_person = _fitted(estimator, data, _person_folds(data, settings.seed))
        return gallery_thresholds.measured(data, by_person, trusted, settings.false_alarm)

    if spread_out.can_measure_false_alarms:
        return measured()
    if len(spread_out.members) > len(gallery.members):
        by_clip = _fitted(estimator, data, clip_folds(data, settings.seed))
    midway = gallery_thresholds.midway(data, by_clip, whole, settings.false_alarm)
    # Too few people to measure a rate can still show that midway is too loose.
    # Those with one clip do not count, as the audit cannot tell if two of them are one person.
    has_strangers = by_clip and (np.bincount(data.people) > 1).sum() >= 2 * _PERSON_FOLDS
    return gallery_thresholds.capped(midway, measured()) if has_strangers else midway


def _fitted(
    estimator: ClipClassifier, data: Labelled, splits: Iterable[tuple[Integers, Integers]]
) -> list[Fold]:
    if data.n_people == 1:  # a held-out clip has nobody else to be mistaken for
        return []
    return [Fold(estimator.learn(data.subset(split[0])).matcher, *split) for split in splits]


def _warn_if_strict(
    rule: Rule, data: Labelled, folds: list[Fold], distances: list[Floats], rate: float
) -> None:
    rejected: list[bool] = []
    for fold, rows in zip(folds, distances, strict=True):
        probes = data.clips_at(fold.held_out)
        to_own = rows[range(len(rows)), data.people[fold.held_out]]
        rejected += (to_own > rule.limits(rows, probes, np.ones(len(rows)), rate)).tolist()
    if rejected and fmean(rejected) > 0.6:
        log.warning(
            "The threshold would call %.0f%% of held-out training clips unknown; add clips, "
            "raise --false-alarm, or classify with --closed-set",
            100 * fmean(rejected),
        )


def _person_folds(data: Labelled, seed: int) -> Iterator[tuple[Integers, Integers]]:
    fold_of = np.random.default_rng(seed).permutation(data.n_people)[data.people] % _PERSON_FOLDS
    for fold in range(_PERSON_FOLDS):
        yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
