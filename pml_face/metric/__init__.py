"""Fit W (`fit_w`) and compare clips under it (the matchers), with no need for scikit-learn."""

from pml_face.metric.canonical_correlations import CanonicalMatcher
from pml_face.metric.covariances import CovarianceMatcher
from pml_face.metric.hulls import HullMatcher
from pml_face.metric.kernel_matcher import KernelMatcher
from pml_face.metric.matcher import Index, Matcher, frames_by_person
from pml_face.metric.pooled_matcher import PooledMatcher
from pml_face.metric.space import Space
from pml_face.metric.subspace_matcher import SubspaceMatcher
from pml_face.metric.transport_matcher import TransportMatcher

#: What a model file may hold. These names, and the classes' fields, are part of its format.
PARTS: dict[str, type] = {
    "space": Space,
    "subspace": SubspaceMatcher,
    "kernel": KernelMatcher,
    "transport": TransportMatcher,
    "canonical": CanonicalMatcher,
    "hull": HullMatcher,
    "covariance": CovarianceMatcher,
    "pooled": PooledMatcher,
}

__all__ = [
    "PARTS",
    "Index",
    "KernelMatcher",
    "Matcher",
    "Space",
    "SubspaceMatcher",
    "TransportMatcher",
    "frames_by_person",
]
