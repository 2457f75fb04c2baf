"""Covariance discriminant learning: discriminant analysis of clips' log-covariance matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Clips, Features, Floats
from pml_face.metric.cross_validation import Choice, choices, fit_best
from pml_face.metric.discriminants import kernel_discriminants
from pml_face.metric.matcher import CoordinateMatcher, FitResult, Matcher
from pml_face.metric.pca import principal_space
from pml_face.metric.space import Space
from pml_face.metric.training_data import Labelled

_DIMS = (100, 40)
_RIDGE = 1e-3  # of a matrix's trace, as a clip has fewer frames than dimensions
_CLIPS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class CovarianceMatcher(CoordinateMatcher):
    """Compares clips by the Euclidean distance between `log_covariances` times `directions`."""

    space: Space
    with_mean: bool
    directions: Floats

    def coordinates(self, clips: Clips) -> Floats:
        return log_covariances(self.space.apply(clips), self.with_mean) @ self.directions


def log_covariances(clips: Clips, with_mean: bool) -> Floats:
    """Return a vector for each clip, such that distances are the covariances' log-Euclidean ones.

    `with_mean` takes the second moments about the origin, which add the mean's outer product.
    """
    from pyriemann.geometry.base import logm  # here, as it imports torch
    from pyriemann.geometry.tangentspace import upper

    def regularised(frames: Features) -> Floats:
        frames = frames.astype(np.float64) - (0 if with_mean else frames.mean(axis=0))
        moments = frames.T @ frames / len(frames)
        return moments + _RIDGE * max(np.trace(moments), _RIDGE) * np.eye(len(moments))

    blocks = (clips[at : at + _CLIPS_AT_ONCE] for at in range(0, len(clips), _CLIPS_AT_ONCE))
    return np.vstack([upper(logm(np.array(list(map(regularised, own))))) for own in blocks])


def fit_cdl(data: Labelled, dim: int | None, with_mean: bool | None, seed: int) -> FitResult:
    """Fit covariance discriminant learning. Parameters that are None are cross-validated."""

    def matchers(training: Labelled, candidates: Sequence[Choice]) -> Iterator[Matcher]:
        widest = principal_space(training, max(dims))
        for each in candidates:
            space = Space(widest.centre, widest.matrix()[:, : each["dim"]])
            vectors = log_covariances(space.apply(training.clips), each["with_mean"])
            vectors -= vectors.mean(axis=0)
            scale = max(float(np.sum(vectors**2)) / len(vectors), 1e-12)
            coefficients = kernel_discriminants(vectors @ vectors.T / scale, training)
            yield CovarianceMatcher(space, each["with_mean"], vectors.T @ coefficients / scale)

    dims = [min(each, data.n_features) for each in ([dim] if dim else _DIMS)]
    candidates = choices(dim=(None, dims), with_mean=(with_mean, [True, False]))
    return fit_best(data, matchers, candidates, seed)
