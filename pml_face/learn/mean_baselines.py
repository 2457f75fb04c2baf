"""The baselines that average a clip's frames."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from pml_face.arrays import Clips, Floats
from pml_face.learn.base import ClipClassifier, FitResult, Labelled
from pml_face.learn.selection import choose
from pml_face.learn.statistics import principal_space, variation
from pml_face.metric import Space, SubspaceMatcher, frames_by_person

_SHRINKAGES = (0.3, 0.1, 0.7)
_FEWEST_DIRECTIONS = 32


class NearestMean(ClipClassifier):
    """Nearest clip by the cosine of mean unit-length features (method `mean`)."""

    def learn(self, data: Labelled) -> FitResult:
        return FitResult(
            SubspaceMatcher(Space(np.zeros(data.clips[0].shape[1])), 1, mean_weight=1.0)
        )


class LDAMean(ClipClassifier):
    """Frame-level linear discriminant analysis, then the cosine of means (method `lda-mean`).

    Parameters
    ----------
    shrinkage : float, optional
        Of the within-person covariance toward the identity.
    pooled : bool, optional
        Whether a person is one mean, or one for each clip.
    random_state : int
        Seeds the cross-validation that chooses the two where they are None.
    """

    def __init__(
        self, shrinkage: float | None = None, pooled: bool | None = None, random_state: int = 0
    ) -> None:
        self.shrinkage = shrinkage
        self.pooled = pooled
        self.random_state = random_state

    def learn(self, data: Labelled) -> FitResult:
        shrinkages = _SHRINKAGES if self.shrinkage is None else [self.shrinkage]
        choices = list(product(shrinkages, [True, False] if self.pooled is None else [self.pooled]))

        def trial(training: Labelled, probes: Clips) -> Iterator[tuple[tuple[float, bool], Floats]]:
            for choice, matcher in zip(choices, _matchers(training, choices), strict=True):
                yield choice, matcher.index(training.clips, training.people).distances(probes)

        best = choose(data, trial, choices[0], self.random_state) if choices[1:] else choices[0]
        return FitResult(next(_matchers(data, [best])), {"shrinkage": best[0], "pooled": best[1]})


def _matchers(data: Labelled, choices: Sequence[tuple[float, bool]]) -> Iterator[SubspaceMatcher]:
    space = principal_space(data)
    within = variation(mapped := space.apply(data.clips), data)
    centres = np.array([frames.mean(axis=0) for frames in frames_by_person(mapped, data.people)])
    for shrinkage, pooled in choices:
        whitening = within.whitening(shrinkage)
        means = (centres - centres.mean(axis=0)) @ whitening
        # A few people give few discriminants. The leading principal axes complete them.
        discriminants = np.linalg.svd(means, full_matrices=False)[2][: data.n_people - 1].T
        filling = np.eye(len(whitening))[:, : max(0, _FEWEST_DIRECTIONS - discriminants.shape[1])]
        directions = np.linalg.qr(np.hstack([discriminants, filling]))[0]
        learned = Space(space.centre, space.matrix() @ whitening @ directions)
        yield SubspaceMatcher(learned, 1, mean_weight=1.0, pooled_rank=1 if pooled else None)
