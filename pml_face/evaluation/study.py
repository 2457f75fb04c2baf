"""What every evaluation starts with: settings, examples, and either methods or a model."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pml_face.data import Entry, Example, Extractor, read_examples
from pml_face.data.examples import failures
from pml_face.errors import UsageError
from pml_face.learn import make_estimator
from pml_face.recognizer import Recognizer
from pml_face.settings import Extraction, Reading, Settings, Training

log = logging.getLogger(__name__)

ModelLike: TypeAlias = Recognizer | str | os.PathLike[str]


@dataclass
class Study:
    """`methods` is empty when a trained `model` is under test."""

    settings: Settings
    model: Recognizer | None
    methods: dict[str, Training]
    protocol: dict[str, Any] = field(default_factory=lambda: {"notes": []})

    @classmethod
    def plan(
        cls, model: ModelLike | None, config: str | os.PathLike[str] | None, options: dict[str, Any]
    ) -> "Study":
        if options.get("method") and options.get("methods"):
            raise UsageError("give --method or --methods, not both")
        settings = Settings.resolve(config, **options)
        if model is not None and not isinstance(model, Recognizer):
            model = Recognizer.load(model, **dict(settings.part(Reading)))
        typed = {key for key in ("method", "methods") if options.get(key)}
        is_single = (typed or settings.model_fields_set & {"method", "methods"}) == {"method"}
        names = [settings.method] if is_single else settings.methods
        base = settings.part(Training)
        methods = {name: base.model_copy(update={"method": name}) for name in names}
        for training in methods.values():
            make_estimator(training)  # so that a wrong method fails before the long work
        return cls(settings, model, {} if model else methods)

    def read(self, entries: Sequence[Entry]) -> list[Example]:
        if self.model:
            self.model.check_reads(entry.clip for entry in entries)
            extractor, dim = self.model.extractor, self.model.model.gallery.dim
        else:
            extractor = Extractor(self.settings.part(Extraction), self.settings.part(Reading))
            dim = None
        examples = read_examples(entries, extractor, dim)
        is_ready = all(entry.clip.is_features for entry in entries)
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
        """Something that a reader of the figures has to know."""
        if message not in self.protocol["notes"]:
            log.warning("%s", message)
            self.protocol["notes"].append(message)
