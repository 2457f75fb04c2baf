"""Grassmann discriminant analysis: kernel discriminant analysis with the projection kernel."""

from dataclasses import replace

import numpy as np

from pml_face.learn.base import FitResult, Labelled
from pml_face.learn.paper import NearestSubspace, PaperPML
from pml_face.metric import KernelMatcher, SubspaceMatcher
from pml_face.metric.kernel_matcher import unit_kernel

_RIDGE = 0.1  # the kernel's diagonal is 1


class GDA(NearestSubspace):
    """Discriminant analysis of the unlearned subspaces (method `gda`)."""

    def learn(self, data: Labelled) -> FitResult:
        return _with_discriminants(super().learn(data), data)


class PMLGDA(PaperPML):
    """Discriminant analysis of the subspaces under the paper's W (method `pml-gda`)."""

    def learn(self, data: Labelled) -> FitResult:
        return _with_discriminants(super().learn(data), data)


def _with_discriminants(lesson: FitResult, data: Labelled) -> FitResult:
    """Regularised kernel discriminants span the kernel ridge regression of who is who."""
    assert isinstance(lesson.matcher, SubspaceMatcher)
    anchors = lesson.matcher.bases(data.clips)
    kernel = unit_kernel(anchors, anchors).astype(np.float64)
    centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    indicators = np.eye(data.n_people)[data.people]
    targets = (indicators - indicators.mean(axis=0)) / np.sqrt(2)  # people end up 1 apart
    coefficients = np.linalg.solve(centred + _RIDGE * np.eye(len(kernel)), targets)
    return replace(lesson, matcher=KernelMatcher(lesson.matcher, anchors, coefficients))
