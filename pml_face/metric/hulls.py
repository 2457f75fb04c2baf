"""Compare clips by the distance between their affine or convex hulls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pml_face.arrays import Clips, Features, Floats, spread
from pml_face.geometry.hull_distances import affine_hull_distances, convex_hull_distances
from pml_face.metric.cross_validation import Choice, choices
from pml_face.metric.matcher import Comparison, FitResult, Matcher
from pml_face.metric.pca import PRINCIPAL_AXES, principal_space, usable_ranks
from pml_face.metric.pooled_matcher import fit_best_pooling
from pml_face.metric.space import Space
from pml_face.metric.training_data import Labelled

_MAX_VERTICES = 64  # each pair of convex hulls is a quadratic program over both clips' frames


@dataclass(frozen=True, eq=False)
class HullMatcher(Matcher):
    """Compares clips by the Euclidean distance between the nearest points of their hulls.

    The hulls are affine, with `rank` directions about the mean, or convex if `rank` is None.
    """

    space: Space
    rank: int | None

    def transform(self, clips: Clips) -> list[Features]:
        return self.space.apply(clips)

    def against(self, clips: Clips) -> Comparison:
        return partial(self._compare, self._points(clips))

    def _compare(self, entries: Clips, probes: Clips) -> Floats:
        if self.rank is None:
            return convex_hull_distances(self._points(probes), entries)
        return affine_hull_distances(self._points(probes), entries, self.rank)

    def _points(self, clips: Clips) -> list[Features]:
        if self.rank is None:
            clips = [frames[spread(len(frames), _MAX_VERTICES)] for frames in clips]
        return self.transform(clips)


def fit_affine_hulls(data: Labelled, rank: int | None, pooled: bool | None, seed: int) -> FitResult:
    """Fit the affine hull distance, which learns nothing but the parameters that are None."""

    def matchers(training: Labelled, candidates: Sequence[Choice]) -> Iterator[Matcher]:
        space = principal_space(training)
        return (HullMatcher(space, each["rank"]) for each in candidates)

    # Two hulls with half the dimension each would always meet.
    tried = usable_ranks(data, rank, min(PRINCIPAL_AXES, data.n_features) - 1)
    return fit_best_pooling(data, matchers, choices(rank=(None, tried)), pooled, seed)


def fit_convex_hulls(data: Labelled, pooled: bool | None, seed: int) -> FitResult:
    """Fit the convex hull distance, which learns nothing but `pooled`, if that is None."""

    def matchers(training: Labelled, _: Sequence[Choice]) -> Iterator[Matcher]:
        yield HullMatcher(principal_space(training), rank=None)

    return fit_best_pooling(data, matchers, [{}], pooled, seed)
