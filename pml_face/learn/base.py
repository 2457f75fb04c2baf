"""The base class of the estimators: input checks, and classifying by the nearest person."""

import inspect
import logging
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pml_face.arrays import Features, Floats
from pml_face.errors import DataError
from pml_face.metric.matcher import FitResult
from pml_face.metric.training_data import Labelled
from pml_face.settings import Parameters

log = logging.getLogger(__name__)

#: The names in `Settings` of the parameters that have another one there.
SETTING_NAMES = {"steps": "cg_steps", "random_state": "seed"}


class ClipClassifier(ClassifierMixin, TransformerMixin, BaseEstimator, ABC):
    """A classifier that assigns a clip to the nearest person among the training clips.

    `X` is a sequence of arrays of shape (n_frames, dim), which may differ in length. A 2-D array
    is taken as clips of one frame each.

    Attributes
    ----------
    classes_ : array of shape (n_people,)
    matcher_ : Matcher
    chosen_ : dict
        The parameters that the training clips decided or limited.
    costs_ : tuple of tuples
        PML's cost at each step of each round, for methods that run it.
    """

    @abstractmethod
    def learn(self, data: Labelled) -> FitResult:
        """Fit and return a matcher from checked input, leaving the estimator unchanged."""

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from clips `X` of people `y`. `groups` may give each clip's session."""
        changed = self.changed_parameters().keys() & Parameters.model_fields.keys()
        if idle := sorted(changed - self.parameters().keys()):
            log.warning("%r makes no use of %s", self, ", ".join(idle))
        if y is None:
            raise DataError("fit requires y to be passed, but the target y is None")
        clips, labels = checked_clips(self, X, reset=True), column_or_1d(y, warn=True)
        check_classification_targets(labels)
        for name, values in (("labels", labels), ("groups", labels if groups is None else groups)):
            if np.size(values) != len(clips):
                raise DataError(f"there are {len(clips)} clips but {np.size(values)} {name}")
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise DataError("training needs at least two people, and got only one class")
        data = Labelled.of(clips, labels, groups)
        result = self.learn(data)
        self.matcher_, self.chosen_, self.costs_ = result.matcher, result.chosen, result.costs
        self._index = self.matcher_.index(clips, data.people)
        return self

    def parameters(self) -> dict[str, Any]:
        """Return, as settings, the parameters that are set and have an effect."""
        own = {
            name: value
            for name, value in _as_settings(self.get_params()).items()
            if value is not None
        }
        idle = {"penalty"} if own.get("cost") == "paper" else set()
        if own.get("cost") == "none":
            idle = {"alpha", "rounds", "cg_steps", "penalty"}
        elif own.get("rounds") == 0:
            idle = {"alpha", "cost", "cg_steps", "penalty"}
        return {name: own[name] for name in Parameters.model_fields if name in own.keys() - idle}

    def distances(self, X: Any) -> Floats:
        """Return each clip's distance to each of `classes_`, of shape (n_clips, n_people)."""
        check_is_fitted(self)
        return self._index.distances(checked_clips(self, X))

    def decision_function(self, X: Any) -> Floats:
        """Return the negated distances, or for two people, by how much the second is nearer."""
        scores = -self.distances(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the label of the nearest person for each clip."""
        nearest = self.distances(X).argmin(axis=1)
        return self.classes_[nearest]

    def transform(self, X: Any) -> list[Features] | Floats:
        """Return each clip's frames in the learned space."""
        check_is_fitted(self)
        mapped = self.matcher_.transform(checked_clips(self, X))
        return mapped if _holds_clips(X) else np.vstack(mapped)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = True  # on points in a plane, which have no subspaces
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def changed_parameters(self) -> dict[str, Any]:
        """Return, as settings, the parameters that are not at their defaults. It checks all."""
        Parameters.check(own := _as_settings(self.get_params(deep=False)))
        declared = inspect.signature(type(self)).parameters.values()
        defaults = _as_settings({each.name: each.default for each in declared})
        return {name: value for name, value in own.items() if value != defaults[name]}


def _as_settings(params: dict[str, Any]) -> dict[str, Any]:
    """Return parameters under their settings' names, with Python's numbers for NumPy's."""
    return {
        SETTING_NAMES.get(name, name): value.item() if isinstance(value, np.generic) else value
        for name, value in params.items()
    }


def checked_clips(estimator: BaseEstimator, X: Any, reset: bool = False) -> list[Features]:
    """Validate `X` and return it as a list of clips.

    With `reset`, the estimator notes the number of features. Otherwise `X` must have that number.
    """
    if not _holds_clips(X):
        return list(validate_data(estimator, X, reset=reset, dtype=[np.float32, float])[:, None])
    clips = [np.asarray(clip) for clip in X]
    if reset:
        estimator.n_features_in_ = clips[0].shape[1]
    for number, clip in enumerate(clips):
        if clip.ndim != 2 or not clip.size or clip.shape[1] != estimator.n_features_in_:
            wanted = f"(n_frames, {estimator.n_features_in_})"
            raise DataError(f"clip {number} has shape {clip.shape}, not {wanted}")
        if clip.dtype.kind not in "fiub" or not np.isfinite(clip).all():
            raise DataError(f"clip {number} holds NaN, infinity or other than real numbers")
    return clips


def _holds_clips(X: Any) -> bool:
    is_sequence = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim > 0)
    return is_sequence and len(X) > 0 and np.ndim(X[0]) == 2
