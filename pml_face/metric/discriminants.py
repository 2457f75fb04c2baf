"""Discriminant analysis for the baselines: LDA of frames, and kernel LDA of subspaces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pml_face.arrays import Floats
from pml_face.metric.cross_validation import Choice, choices, fit_best
from pml_face.metric.kernel_matcher import KernelMatcher, unit_kernel
from pml_face.metric.matcher import FitResult, frames_by_person
from pml_face.metric.pca import principal_space
from pml_face.metric.space import Space
from pml_face.metric.subspace_matcher import SubspaceMatcher
from pml_face.metric.training_data import Labelled
from pml_face.metric.whitening import WithinCovariance

_SHRINKAGES = (0.3, 0.1, 0.7)
_MIN_DIRECTIONS = 32
_RIDGE = 0.1  # the kernel's diagonal is 1


def fit_lda(data: Labelled, shrinkage: float | None, pooled: bool | None, seed: int) -> FitResult:
    """Fit LDA to the frames, for comparing clips by the cosine of their means.

    Parameters that are None are cross-validated.
    """
    candidates = choices(shrinkage=(shrinkage, _SHRINKAGES), pooled=(pooled, [True, False]))
    return fit_best(data, _lda_matchers, candidates, seed, needs_significance=True)


def _lda_matchers(data: Labelled, candidates: Sequence[Choice]) -> Iterator[SubspaceMatcher]:
    """Yield a matcher for each choice of shrinkage and of pooling a person's clips."""
    space = principal_space(data)
    within = WithinCovariance.of_clips(mapped := space.apply(data.clips), data.people)
    centres = np.array([frames.mean(axis=0) for frames in frames_by_person(mapped, data.people)])
    for each in candidates:
        whitening = within.whitening(each["shrinkage"])
        means = (centres - centres.mean(axis=0)) @ whitening
        # A few people give few discriminants. The leading principal axes complete them.
        discriminants = np.linalg.svd(means, full_matrices=False)[2][: data.n_people - 1].T
        filling = np.eye(len(whitening))[:, : max(0, _MIN_DIRECTIONS - discriminants.shape[1])]
        directions = np.linalg.qr(np.hstack([discriminants, filling]))[0]
        learned = Space(space.centre, space.matrix() @ whitening @ directions)
        yield SubspaceMatcher(
            learned, 1, mean_weight=1.0, pooled_rank=1 if each["pooled"] else None
        )


def with_kernel_discriminants(fit: FitResult, data: Labelled) -> FitResult:
    """Extend a fitted subspace matcher by kernel discriminant analysis of the training clips."""
    assert isinstance(fit.matcher, SubspaceMatcher)
    anchors = fit.matcher.bases(data.clips)
    coefficients = kernel_discriminants(unit_kernel(anchors, anchors), data)
    return replace(fit, matcher=KernelMatcher(fit.matcher, anchors, coefficients))


def kernel_discriminants(kernel: Floats, data: Labelled) -> Floats:
    """Return the coefficients of the discriminants, for a kernel whose diagonal is about 1.

    Regularised kernel discriminants span the kernel ridge regression of the class indicators.
    """
    kernel = kernel.astype(np.float64)
    centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    indicators = np.eye(data.n_people)[data.people]
    targets = (indicators - indicators.mean(axis=0)) / np.sqrt(2)  # people end up 1 apart
    return np.linalg.solve(centred + _RIDGE * np.eye(len(kernel)), targets)
