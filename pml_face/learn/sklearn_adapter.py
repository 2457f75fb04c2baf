"""An adapter for evaluating any scikit-learn classifier of clips, such as a `Pipeline`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from pml_face.arrays import Clips, Features, Floats, Integers
from pml_face.errors import UsageError
from pml_face.learn.base import ClipClassifier
from pml_face.metric import Index, Matcher
from pml_face.metric.matcher import Comparison, FitResult
from pml_face.metric.training_data import Labelled


class SklearnAdapter(ClipClassifier):
    """Wraps a scikit-learn classifier as a method, with its negated scores as distances.

    It can only name the people that it was fitted on.
    """

    def __init__(self, classifier: Any = None) -> None:
        self.classifier = classifier

    def learn(self, data: Labelled) -> FitResult:
        return FitResult(_Scores(clone(self.classifier).fit(list(data.clips), data.people)))


@dataclass(frozen=True)
class _Scores(Matcher):
    fitted: Any

    def transform(self, clips: Clips) -> list[Features]:
        return list(clips)

    def against(self, clips: Clips) -> Comparison:
        name = type(self.fitted).__name__
        raise UsageError(f"a {name} cannot compare two clips, as pairs and strangers need")

    def index(self, clips: Clips, people: Integers) -> Index:
        return Index(self._distances, np.arange(len(self.fitted.classes_)))

    def _distances(self, probes: Clips) -> Floats:
        score = getattr(self.fitted, "decision_function", None) or self.fitted.predict_proba
        scores = np.asarray(score(list(probes)))
        return -scores if scores.ndim == 2 else np.column_stack([scores, -scores])
