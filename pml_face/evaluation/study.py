"""The set-up that all evaluations share: settings, examples, and either methods or a model."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sklearn.base import clone

from pml_face.datasets import Entry
from pml_face.errors import UsageError
from pml_face.evaluation.fit_log import FitLog
from pml_face.extraction import Example, Extractor, read_examples
from pml_face.extraction.examples import failures, with_views
from pml_face.identity import Gallery
from pml_face.learn import AutoPML, ClipClassifier, make_estimator
from pml_face.learn.base import FitResult, Labelled
from pml_face.learn.methods import OWN, check_used, settings_of
from pml_face.learn.sklearn_adapter import SklearnAdapter
from pml_face.people import Recognizer
from pml_face.people.fit import estimator_for, labelled, limits_met
from pml_face.people.model import Model, Provenance
from pml_face.settings import (
    STAGES,
    Config,
    Extraction,
    Parameters,
    Protocol,
    Reading,
    Settings,
    Training,
)

log = logging.getLogger(__name__)

ModelLike: TypeAlias = Recognizer | str | os.PathLike[str]


@dataclass
class Study:
    """One evaluation's settings, what it tests, and the record of its protocol.

    `methods` is empty when a trained `model` is under test. `config` and `options` are as given.
    """

    config: Config
    options: dict[str, Any]
    settings: Settings
    model: Recognizer | None
    methods: dict[str, Training]
    #: The user's own estimators, for those of the `methods` that are such.
    estimators: dict[str, ClipClassifier] = field(default_factory=dict)
    #: For the `methods` that are cells of a grid: the method's name and the swept settings.
    cells: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: How the features were made, once they have been read.
    source: Provenance | None = None
    protocol: dict[str, Any] = field(default_factory=lambda: {"notes": []})
    logs: dict[str, FitLog] = field(default_factory=lambda: defaultdict(FitLog))

    @classmethod
    def plan(cls, model: ModelLike | None, config: Config, options: dict[str, Any]) -> "Study":
        """Return the study for these options, after checking them and loading any model."""
        if options.get("method") and options.get("methods"):
            raise UsageError("give --method or --methods, not both")
        if not isinstance(options.get("method"), str | None):
            options = options | {"method": None, "methods": [options["method"]]}
        own = _own_estimators(options.get("methods"))
        options = options | {"methods": list(own)} if own else options
        estimators = {name: each for name, each in own.items() if not isinstance(each, str)}
        settings = Settings.resolve(config, (Extraction, Reading, Training, Protocol), **options)
        if model is not None:
            return cls(config, options, settings, _opened(model, settings, options), {})
        typed = {key for key in ("method", "methods") if options.get(key)}
        is_single = (typed or settings.model_fields_set & {"method", "methods"}) == {"method"}
        kinds = {
            name: name for name in ([settings.method] if is_single else settings.methods)
        } | own
        for name, estimator in estimators.items():  # like `auto`, an AutoPML learns from views
            estimator.changed_parameters()  # so that a bad value fails before the long work
            kinds[name] = "auto" if isinstance(estimator, AutoPML) else OWN
        base = settings.part(Training)
        methods = {name: base.model_copy(update={"method": kind}) for name, kind in kinds.items()}
        return cls(config, options, settings, None, methods, estimators)

    def varied(self, changes: dict[str, Any]) -> "Study":
        """Return a study with other settings. Another embedder gets only its own weights."""
        options = self.options | changes
        settings = Settings.resolve(self.config, **options)
        if changes.keys() & set(STAGES):
            if bare := [entry for entry in settings.weights if "=" not in entry]:
                raise UsageError(f"say whose weights {bare[0]} are: --weights NAME=FILE")
            networks = [*settings.embedder.split("+"), settings.detector]
            own = tuple(entry for entry in settings.weights if entry.partition("=")[0] in networks)
            settings = settings.model_copy(update={"weights": own})
        methods, estimators = dict(self.methods), dict(self.estimators)
        return Study(self.config, options, settings, self.model, methods, estimators)

    def check_used(self, studies: Sequence["Study"]) -> None:
        """Raise `UsageError` for a learning setting that has no effect in any of these studies."""
        named = [t for s in studies for name, t in s.methods.items() if name not in s.estimators]
        typed = {name: self.options.get(name) for name in Parameters.model_fields}
        if not self.estimators:
            typed["views"] = self.options.get("views")
        from_file = () if self.model else self.settings.model_dump(exclude_none=True)
        check_used(named, typed, from_file)

    def estimator(self, method: str, people: int) -> ClipClassifier:
        """Return the unfitted estimator of one of the methods."""
        own = self.estimators.get(method)
        return own or estimator_for(self.methods[method], self.source, people)

    def learn(self, method: str, gallery: Gallery) -> tuple[FitResult, Labelled]:
        """Fit one of the methods without a threshold, and return the fit and its training data."""
        data = labelled(gallery, self.methods[method])
        self.log_fit(
            method, fit := self.estimator(method, data.n_people).learn(data), data.n_people
        )
        return fit, data

    def log_fit(self, method: str, fit: FitResult, people: int) -> None:
        """Record the settings that a fit really had, and note any that are not as asked."""
        training, estimator = self.methods[method], self.estimator(method, people)
        for phrase in limits_met(self.estimators.get(method, training), fit.chosen):
            self.note(f"For {method}, {phrase}, as the data allow no more")
        swept = self.cells.get(method, {}).items()
        used = {name: value for name, value in swept if name not in Training.model_fields}
        if training.views_used and self.source:
            used["views"] = training.views_used
        fitted = clone(estimator).set_params(**fit.chosen)
        name = (settings_of(estimator) or {"method": OWN})["method"]
        self.logs[method].add(fit, {"method": name} | fitted.parameters() | used)

    def log_model(self, model: Model) -> FitLog:
        """Record the settings of the trained model that is under test."""
        fit, training = model.fit, model.training
        used = make_estimator(training).set_params(**fit.chosen).parameters()
        log = self.logs["model"]
        log.add(FitResult(fit.matcher, fit.chosen, fit.costs), {"method": training.method} | used)
        return log

    @property
    def weights(self) -> dict[str, str]:
        """The SHA-256 of each network's weights, once the features have been read."""
        source = self.model.source if self.model else self.source
        return source.fingerprints if source else {}

    def read(self, entries: Sequence[Entry]) -> list[Example]:
        """Extract the entries' features, and record the data and the embedder in the protocol."""
        if self.model:
            self.model.check_reads(entry.clip for entry in entries)
            extractor, dim = self.model.extractor, self.model.model.gallery.dim
        else:
            extractor, dim = Extractor.of(self.settings), None
        examples = read_examples(entries, extractor, dim)
        is_ready = all(entry.clip.is_features for entry in entries)
        if not self.model and not is_ready:
            self.source = Provenance.of(extractor)
            views = max(training.views_used for training in self.methods.values())
            examples = with_views(examples, extractor, views)
        self.protocol |= {
            "embedder": None if is_ready else extractor.settings.embedder,
            "device": extractor.device,
            "clips": len(entries),
            "people": len({entry.person for entry in entries}),
            "seed": self.settings.seed,
            "skipped": [error.to_json() for error in failures(examples)],
        }
        return examples

    def note(self, message: str) -> None:
        """Log a warning that a reader of the figures needs, and add it to the protocol once."""
        if message not in self.protocol["notes"]:
            log.warning("%s", message)
            self.protocol["notes"].append(message)


def refuse(options: Mapping[str, Any], names: Iterable[str], case: str) -> None:
    """Raise `UsageError` if any of these settings is given, as it has no effect in this case."""
    for name in names:
        if options.get(name) is not None:
            raise UsageError(f"{name} has no effect {case}")


def _opened(model: ModelLike, settings: Settings, options: dict[str, Any]) -> Recognizer:
    fixed = [*Extraction.model_fields, *Protocol.model_fields, "method", "views"]
    refuse(
        options,
        [name for name in fixed if name not in STAGES or isinstance(options.get(name), str)],
        "on a trained model",
    )
    if not isinstance(model, Recognizer):
        rate = settings.false_alarm if "false_alarm" in settings.model_fields_set else None
        return Recognizer.load(model, false_alarm=rate, **dict(settings.part(Reading)))
    if options.get("false_alarm") is not None:
        raise UsageError("give false_alarm to Recognizer.load, or pass the model's path")
    return model


def _own_estimators(methods: Any) -> dict[str, Any]:
    """Return the methods by name, if they are a mapping or a list with estimators in it.

    For anything else the result is empty.
    """
    if isinstance(methods, ClipClassifier):
        methods = [methods]
    if isinstance(methods, list | tuple) and not all(isinstance(each, str) for each in methods):
        methods = {each if isinstance(each, str) else repr(each): each for each in methods}
    if not isinstance(methods, Mapping):
        return {}
    for name, each in methods.items():
        if not (isinstance(each, str) or hasattr(each, "fit")):
            raise UsageError(f"method {name} is neither a method's name nor an estimator")
    return {
        name: each if isinstance(each, str | ClipClassifier) else SklearnAdapter(each)
        for name, each in methods.items()
    }
