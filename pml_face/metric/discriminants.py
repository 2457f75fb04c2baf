"""Discriminant analysis for the baselines: LDA of frames, and kernel LDA of subspaces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from pml_face.arrays import Clips, Floats
from pml_face.metric.cross_validation import cross_validate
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
    shrinkages = _SHRINKAGES if shrinkage is None else [shrinkage]
    choices = list(product(shrinkages, [True, False] if pooled is None else [pooled]))

    def trial(training: Labelled, probes: Clips) -> Iterator[tuple[tuple[float, bool], Floats]]:
        for choice, matcher in zip(choices, _lda_matchers(training, choices), strict=True):
            yield choice, matcher.index(training.clips, training.people).distances(probes)

    best = cross_validate(data, trial, choices[0], seed) if choices[1:] else choices[0]
    return FitResult(next(_lda_matchers(data, [best])), {"shrinkage": best[0], "pooled": best[1]})


def _lda_matchers(
    data: Labelled, choices: Sequence[tuple[float, bool]]
) -> Iterator[SubspaceMatcher]:
    """Yield a matcher for each choice of shrinkage and of pooling a person's clips."""
    space = principal_space(data)
    within = WithinCovariance.of_clips(mapped := space.apply(data.clips), data.people)
    centres = np.array([frames.mean(axis=0) for frames in frames_by_person(mapped, data.people)])
    for shrinkage, pooled in choices:
        whitening = within.whitening(shrinkage)
        means = (centres - centres.mean(axis=0)) @ whitening
        # A few people give few discriminants. The leading principal axes complete them.
        discriminants = np.linalg.svd(means, full_matrices=False)[2][: data.n_people - 1].T
        filling = np.eye(len(whitening))[:, : max(0, _MIN_DIRECTIONS - discriminants.shape[1])]
        directions = np.linalg.qr(np.hstack([discriminants, filling]))[0]
        learned = Space(space.centre, space.matrix() @ whitening @ directions)
        yield SubspaceMatcher(learned, 1, mean_weight=1.0, pooled_rank=1 if pooled else None)


def with_kernel_discriminants(fit: FitResult, data: Labelled) -> FitResult:
    """Extend a fitted subspace matcher by kernel discriminant analysis of the training clips.

    Regularised kernel discriminants span the kernel ridge regression of the class indicators.
    """
    assert isinstance(fit.matcher, SubspaceMatcher)
    anchors = fit.matcher.bases(data.clips)
    kernel = unit_kernel(anchors, anchors).astype(np.float64)
    centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    indicators = np.eye(data.n_people)[data.people]
    targets = (indicators - indicators.mean(axis=0)) / np.sqrt(2)  # people end up 1 apart
    coefficients = np.linalg.solve(centred + _RIDGE * np.eye(len(kernel)), targets)
    return replace(fit, matcher=KernelMatcher(fit.matcher, anchors, coefficients))
