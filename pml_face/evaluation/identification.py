"""The evaluation of identification, on gallery and probe splits or of a trained model."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pml_face import progress
from pml_face.datasets import DataSetLike, load_dataset
from pml_face.datasets.dataset import dataset_folder
from pml_face.errors import DataError, UsageError
from pml_face.evaluation import splits as splitting
from pml_face.evaluation.results import Evaluation, summarise
from pml_face.evaluation.study import ModelLike, Study
from pml_face.evaluation.trial import Trial
from pml_face.extraction import Example
from pml_face.identity import Gallery
from pml_face.learn.base import FitResult
from pml_face.names import listing
from pml_face.people import Recognizer
from pml_face.people.fit import fit_gallery
from pml_face.people.model import Fit, Model, calibration_of
from pml_face.settings import Overrides, Protocol


def evaluate(
    dataset: DataSetLike,
    *,
    model: ModelLike | None = None,
    load_splits: str | Path | None = None,
    save_splits: str | Path | None = None,
    config: str | os.PathLike[str] | None = None,
    by: str | None = None,
    force: bool = False,
    **options: Any,
) -> Evaluation:
    """Measure identification accuracy and error rates on a labelled data set.

    Every fit, centring and threshold sees its split's gallery alone.

    Parameters
    ----------
    model : Recognizer or path, optional
        Test this model, with every clip as a probe, instead of fitting on splits.
    load_splits, save_splits : path, optional
        CSV files with the columns `split`, `role`, `person` and `clip`.
    by : str, optional
        A column of the data set's CSV file, for each of whose values error rates are given.
    force : bool
        Let `save_splits` replace a file that pml-face did not write, or that was changed.
    options
        The fields of `Settings`, which override the TOML file `config`. `methods` may also be a
        list of names and estimators, or a mapping from titles to them.
    """
    if model and (load_splits or save_splits):
        raise UsageError("a model is tested on the whole data set, so there are no splits")
    if save_splits:
        splitting.SPLITS.check(save_splits, force)
    study = Study.plan(model, config, options)
    examples = study.read(load_dataset(dataset, by))
    if study.model:
        return _test_model(study, study.model, examples)

    root = dataset_folder(dataset)
    if load_splits:
        splits = splitting.load_splits(load_splits, examples, root)
        study.protocol |= {"kind": "loaded splits", "splits": len(splits)}
    else:
        splits = draw_splits(study, examples)
    evaluation = run_splits(study, examples, splits)
    if save_splits:
        splitting.save_splits(save_splits, splits, examples, root, force)
    return evaluation


def draw_splits(study: Study, examples: list[Example]) -> list[splitting.Split]:
    """Return random splits by the study's settings, and record those in its protocol."""
    protocol = study.settings.part(Protocol)
    study.protocol |= {"kind": "random splits"} | protocol.model_dump(exclude={"methods"})
    return splitting.random_splits(examples, protocol, study.settings.seed)


def run_splits(study: Study, examples: list[Example], splits: list[splitting.Split]) -> Evaluation:
    """Fit and test each of the study's methods on each split."""
    rounds = [
        (Gallery([examples[i].member for i in s.gallery]), [examples[i] for i in s.probes])
        for s in splits
    ]
    _describe(study, rounds)
    with_face = {example.entry.person for example in examples if example.is_usable}
    if failed := sorted({example.entry.person for example in examples} - with_face):
        study.note(
            f"Failed to enrol, having no usable clip, and so in no figure: {listing(failed)}"
        )
    study.protocol["failed_to_enrol"] = failed

    trials, fits = defaultdict(list), dict[str, FitResult]()
    # A threshold costs several more fits, so it is set only if there are strangers to try it on.
    has_strangers = study.protocol["stranger_probes"] > 0
    work = [(name, *each) for each in rounds for name in study.methods]
    for name, gallery, probes in progress.steps(work, "Evaluating"):
        trial, fitted = _fit_and_test(study, name, gallery, probes, has_strangers)
        trials[name].append(trial)
        fits.setdefault(name, fitted)
    results = {name: summarise(trials[name], study.settings.seed) for name in trials}
    return Evaluation(study.protocol, results, dict(trials), fits, rounds[0][0])


def _test_model(study: Study, recognizer: Recognizer, examples: list[Example]) -> Evaluation:
    model, probes = recognizer.model, list(filter(splitting.is_probe, examples))
    study.protocol |= {"kind": "model", "splits": 1}
    _describe(study, [(model.gallery, probes)])
    trials = [Trial.of_model(probes, recognizer.identifier)]
    results = {"model": summarise(trials, study.settings.seed)}
    return Evaluation(
        study.protocol, results, {"model": trials}, {"model": _fit_result(model.fit)}, model.gallery
    )


def _fit_and_test(
    study: Study, method: str, gallery: Gallery, probes: list[Example], with_threshold: bool
) -> tuple[Trial, FitResult]:
    training = study.methods[method]
    if not with_threshold:
        fitted, data = study.learn(method, gallery)
        weighing = calibration_of(study.source) if training.views_used else None
        return Trial.run(probes, gallery.names, data.index(fitted.matcher), weighing), fitted
    fit, _ = fit_gallery(training, gallery, study.source, study.estimators.get(method))
    model = Model(study.source, training, gallery, fit)
    return Trial.of_model(probes, model.identifier(Overrides())), _fit_result(fit)


def _fit_result(fit: Fit) -> FitResult:
    return FitResult(fit.matcher, fit.chosen, fit.costs)


def _describe(study: Study, rounds: Sequence[tuple[Gallery, list[Example]]]) -> None:
    """Record the splits' sizes in the protocol, and warn of leaks that inflate the figures."""
    copies, shared_sessions, probed = set(), set(), set()
    for gallery, probes in rounds:
        if not {probe.entry.person for probe in probes} & set(gallery.names):
            raise DataError(
                f"no enrolled person has a clip to test with; {_advice(study, gallery)}"
            )
        identities = {member.clip.identity for member in gallery.members}
        sessions = {(member.person, member.session) for member in gallery.members if member.session}
        for probe in probes:
            probed.add(probe.entry.person)
            if probe.is_usable and probe.clip.identity in identities:
                copies.add(probe.clip.name)
            if (probe.entry.person, probe.entry.session) in sessions:
                shared_sessions.add(probe.entry.clip.name)

    gallery, probes = rounds[0]
    unprobed = sorted({name for gallery, _ in rounds for name in gallery.names} - probed)
    strangers = [sum(p.entry.person not in g.names for p in tested) for g, tested in rounds]
    study.protocol |= {
        "gallery_size": len(gallery.members),
        "probes": len(probes) - strangers[0],
        "stranger_probes": strangers[0] or max(strangers),
        "no_face_probes": sum(not probe.is_usable for probe in probes),
        "gallery_only": unprobed,
        "duplicate_probes": sorted(copies),
    }
    if unprobed and not study.model:
        study.note(f"In the gallery only, having no clips to spare: {listing(unprobed)}")
    if faceless := study.protocol["no_face_probes"]:
        study.note(f"Probes with no face count as wrong ({faceless})")
    for names, fault in ((copies, "duplicate"), (shared_sessions, "share a session with")):
        if names:
            which = f"({len(names)}): {listing(sorted(names))}"
            study.note(f"Probes that {fault} a gallery clip flatter the figures {which}")


def _advice(study: Study, gallery: Gallery) -> str:
    """Return the hint for the error that no enrolled person has a probe."""
    if study.protocol["kind"] != "random splits":
        return "no probe is of a person in the gallery"
    if any(member.session for member in gallery.members):
        return "that takes a second session, or else leave out the session column"
    return "lower --gallery-clips, or add clips"
