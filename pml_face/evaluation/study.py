"""The set-up that all evaluations share: settings, examples, and either methods or a model."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pml_face.datasets import Entry
from pml_face.errors import UsageError
from pml_face.extraction import Example, Extractor, read_examples
from pml_face.extraction.examples import failures, with_views
from pml_face.identity import Gallery
from pml_face.learn import AutoPML, ClipClassifier, make_estimator
from pml_face.learn.base import FitResult, Labelled
from pml_face.learn.sklearn_adapter import SklearnAdapter
from pml_face.people import Recognizer
from pml_face.people.fit import estimator_for, labelled
from pml_face.people.model import Provenance
from pml_face.settings import Reading, Settings, Training

log = logging.getLogger(__name__)

ModelLike: TypeAlias = Recognizer | str | os.PathLike[str]


@dataclass
class Study:
    """One evaluation's settings, what it tests, and the record of its protocol.

    `methods` is empty when a trained `model` is under test.
    """

    settings: Settings
    model: Recognizer | None
    methods: dict[str, Training]
    #: The user's own estimators, for those of the `methods` that are such.
    estimators: dict[str, ClipClassifier] = field(default_factory=dict)
    #: How the features were made, once they have been read.
    source: Provenance | None = None
    protocol: dict[str, Any] = field(default_factory=lambda: {"notes": []})

    @classmethod
    def plan(
        cls, model: ModelLike | None, config: str | os.PathLike[str] | None, options: dict[str, Any]
    ) -> "Study":
        """Return the study for these options, after checking them and loading any model."""
        if options.get("method") and options.get("methods"):
            raise UsageError("give --method or --methods, not both")
        own = _own_estimators(options.get("methods"))
        options = options | {"methods": list(own)} if own else options
        estimators = {name: each for name, each in own.items() if not isinstance(each, str)}
        settings = Settings.resolve(config, **options)
        if model is not None and not isinstance(model, Recognizer):
            rate = settings.false_alarm if "false_alarm" in settings.model_fields_set else None
            model = Recognizer.load(model, false_alarm=rate, **dict(settings.part(Reading)))
        elif model is not None and options.get("false_alarm") is not None:
            raise UsageError("give false_alarm to Recognizer.load, or pass the model's path")
        typed = {key for key in ("method", "methods") if options.get(key)}
        is_single = (typed or settings.model_fields_set & {"method", "methods"}) == {"method"}
        names = [settings.method] if is_single else settings.methods
        base = settings.part(Training)
        methods = {
            name: base.model_copy(update={"method": own.get(name, name)})
            for name in names
            if name not in estimators
        }
        for training in methods.values():
            make_estimator(training)  # so that a wrong method fails before the long work
        for name, estimator in estimators.items():  # like `auto`, an AutoPML learns from views
            method = "auto" if isinstance(estimator, AutoPML) else "own"
            methods[name] = base.model_copy(update={"method": method})
        return cls(settings, model, {} if model else {n: methods[n] for n in names}, estimators)

    def learn(self, method: str, gallery: Gallery) -> tuple[FitResult, Labelled]:
        """Fit one of the methods without a threshold, and return the fit and its training data."""
        training = self.methods[method]
        data = labelled(gallery, training)
        estimator = self.estimators.get(method) or estimator_for(
            training, self.source, data.n_people
        )
        return estimator.learn(data), data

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
