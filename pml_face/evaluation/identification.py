"""The evaluation of identification, on gallery and probe splits or of a trained model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pml_face import progress
from pml_face.datasets import DataSetLike, load_dataset
from pml_face.datasets.dataset import dataset_folder
from pml_face.errors import DataError, UsageError
from pml_face.evaluation import splits as splitting
from pml_face.evaluation.grid import Grid, checked_grid, combined, in_order, sweep
from pml_face.evaluation.metrics import wilson_interval
from pml_face.evaluation.results import Evaluation, MethodResult, summarise
from pml_face.evaluation.run_record import record_run
from pml_face.evaluation.study import ModelLike, Study, refuse
from pml_face.evaluation.trial import Trial
from pml_face.extraction import Example
from pml_face.identity import Gallery
from pml_face.learn.base import FitResult
from pml_face.names import listing
from pml_face.people import Recognizer
from pml_face.people.fit import fit_gallery
from pml_face.people.model import Model, calibration_of
from pml_face.settings import Config, Overrides, Protocol

#: The settings by which splits are drawn.
DRAWING = [name for name in Protocol.model_fields if name != "methods"]
_FAR_OFF = 2  # times the false-alarm rate


def evaluate(
    dataset: DataSetLike,
    *,
    model: ModelLike | None = None,
    load_splits: str | Path | None = None,
    save_splits: str | Path | None = None,
    config: Config = None,
    by: str | None = None,
    grid: Grid | None = None,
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
    grid : mapping, optional
        Lists of values by the name of their setting. Each combination is one entry of `methods`.
    force : bool
        Let `save_splits` replace a file that pml-face did not write, or that was changed.
    options
        The fields of `Settings`, which override the TOML file `config`. `methods` may also be a
        list of names and estimators, or a mapping from titles to them.
    """
    if model and (load_splits or save_splits):
        raise UsageError("a model is tested on the whole data set, so there are no splits")
    base = Study.plan(model, config, options)
    grid = checked_grid(base, grid)
    if load_splits:
        refuse(options | grid, DRAWING, "on loaded splits")
    elif not (model or base.settings.strangers):
        refuse(options | grid, ["false_alarm"], "without --strangers")
    if save_splits:
        if grid.keys() & DRAWING:
            raise UsageError("the cells of this grid have different splits, so none can be saved")
        splitting.SPLITS.check(save_splits, force)
    base.check_used(studies := sweep(base, grid))
    entries, root = load_dataset(dataset, by), dataset_folder(dataset)
    read = [(study, study.read(entries)) for study in studies]
    common, parts = common_examples([examples for _, examples in read]), []
    for study, examples in read:
        if study.model:
            parts.append(_test_model(study, study.model, examples))
            continue
        if load_splits:
            splits = splitting.load_splits(load_splits, common, root)
            study.protocol |= {"kind": "loaded splits", "splits": len(splits)}
        else:
            splits = draw_splits(study, common)
        parts.append(run_splits(study, examples, splits))
    files = {"model": model, "load_splits": load_splits}
    run = record_run(base, read, dataset, files, grid, by=by, grid=grid)
    if save_splits:
        splitting.save_splits(save_splits, splits, common, root, force)
    protocol = combined(studies, grid)
    merged: dict[str, Any] = {
        field: in_order({k: v for part in parts for k, v in getattr(part, field).items()}, protocol)
        for field in ("methods", "trials", "fits", "timing")
    }
    return replace(parts[0], protocol=protocol, run=run, **merged)


def common_examples(readings: Sequence[Sequence[Example]]) -> list[Example]:
    """Return an example for each clip that is usable only if it is so in all the readings."""
    return [min(each, key=lambda e: e.is_usable) for each in zip(*readings, strict=True)]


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

    trials = defaultdict(list)
    # A threshold costs several more fits, so it is set only if there are strangers to try it on.
    has_strangers = study.protocol["stranger_probes"] > 0
    work = [(name, *each) for each in rounds for name in study.methods]
    for name, gallery, probes in progress.steps(work, "Evaluating"):
        trials[name].append(_fit_and_test(study, name, gallery, probes, has_strangers))
    rates = {name: training.false_alarm for name, training in study.methods.items()}
    return _evaluation(study, dict(trials), rounds[0][0], rates)


def _test_model(study: Study, recognizer: Recognizer, examples: list[Example]) -> Evaluation:
    model, probes = recognizer.model, list(filter(splitting.is_probe, examples))
    study.protocol |= {"kind": "model", "splits": 1}
    _describe(study, [(model.gallery, probes)])
    with study.log_model(model).timed(len(probes)):
        trial = Trial.of_model(probes, recognizer.identifier)
    policy = recognizer.identifier.policy
    rates = {"model": policy.rate} if policy.threshold is None else {}
    return _evaluation(study, {"model": [trial]}, model.gallery, rates)


def _fit_and_test(
    study: Study, method: str, gallery: Gallery, probes: list[Example], with_threshold: bool
) -> Trial:
    training, log = study.methods[method], study.logs[method]
    if not with_threshold:
        with log.timed():
            fitted, data = study.learn(method, gallery)
            index = data.index(fitted.matcher)
        weighing = calibration_of(study.source) if training.views_used else None
        with log.timed(len(probes)):
            return Trial.run(probes, gallery.names, index, weighing)
    with log.timed():
        own = study.estimators.get(method)
        fit, _ = fit_gallery(training, gallery, study.source, own, advise=False)
    study.log_fit(method, FitResult(fit.matcher, fit.chosen, fit.costs), len(gallery.names))
    identifier = Model(study.source, training, gallery, fit).identifier(Overrides())
    with log.timed(len(probes)):
        return Trial.of_model(probes, identifier)


def _evaluation(
    study: Study, trials: dict[str, list[Trial]], gallery: Gallery, rates: dict[str, float]
) -> Evaluation:
    """Summarise each method's trials. `rates` has the false-alarm rates of their thresholds."""
    results = {
        name: replace(
            summarise(trials[name], study.settings.seed),
            settings=log.usual_settings,
            settings_by_split=tuple(log.settings),
        )
        for name, log in study.logs.items()
    }
    for name, rate in rates.items():
        _note_loose_threshold(study, name, results[name], rate)
    fits = {name: log.first for name, log in study.logs.items() if log.first}
    timing = {name: log.timing for name, log in study.logs.items()}
    return Evaluation(study.protocol, results, trials, fits, gallery, timing)


def _note_loose_threshold(study: Study, method: str, result: MethodResult, rate: float) -> None:
    """Say so if a threshold names far more strangers than its rate, and more than chance would."""
    if not (named := result.at_threshold and result.at_threshold.strangers_named):
        return
    least = wilson_interval(named, study.protocol["stranger_probes"])[0]
    if named > _FAR_OFF * rate and least > rate:
        study.note(
            f"The threshold of {method} is set for {100 * rate:g}% false alarms, but names "
            f"{100 * named:.1f}% of strangers; enrol more people, or lower --false-alarm"
        )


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
