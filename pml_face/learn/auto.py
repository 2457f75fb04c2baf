"""The default method: PML from a whitening start, with settings chosen on the training clips."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pml_face.arrays import Clips, Floats
from pml_face.learn.base import ClipClassifier, FitResult, Labelled
from pml_face.learn.selection import choose
from pml_face.learn.statistics import (
    PRINCIPAL_AXES,
    degradation,
    principal_space,
    usable_rank,
    variation,
)
from pml_face.metric import Space, SubspaceMatcher
from pml_face.metric.paper_cost import Descent, learn_projection, training_subspaces

# The first of each is the default, which stands unless the training clips clearly prefer another.
_SHRINKAGES = (0.7, 0.3, 0.1)
_MEAN_WEIGHTS = (0.8, 0.5, 0.25, 0.0)
_POOLED_CLIPS = 3  # a person's subspace has room for this many clips' directions
# How many directions of poor video are damped, and what is left of them. With fewer, two poor
# faces seem alike; with more, a few people's own features are lost.
_DEGRADATIONS, _DEGRADATION_GAIN = 5, 0.4
_FULL_STRIDE_PEOPLE, _FULL_STRIDE_RANK = 60, 4


class AutoPML(ClipClassifier):
    """PML that keeps every direction, pools each person's clips and weighs in the mean.

    Parameters
    ----------
    rank : int
        The most directions kept of a probe. It is held to what the median training clip has.
    dim : int
        How many principal axes W acts on. It is the identity on all other directions.
    alpha : float
        The weight of different-person scatter against same-person scatter.
    shrinkage : float, optional
        How near the identity W starts: 1 is the identity, and 0 whitens each person's variation.
    mean_weight : float, optional
        The share of the distance that the signed cosine between mean directions has.
    random_state : int
        Seeds the cross-validation that chooses `shrinkage`, `mean_weight` and `rounds` if None.
    rounds : int, optional
        Rounds of PML's descent from that start. With 0, W is the start itself.

    Attributes
    ----------
    components_ : array of shape (D, D)
        W, which applies to centred unit-length frames.
    """

    def __init__(
        self,
        rank: int = 10,
        dim: int = PRINCIPAL_AXES,
        alpha: float = 0.2,
        shrinkage: float | None = None,
        mean_weight: float | None = None,
        random_state: int = 0,
        rounds: int | None = None,
    ) -> None:
        self.rank = rank
        self.dim = dim
        self.alpha = alpha
        self.shrinkage = shrinkage
        self.mean_weight = mean_weight
        self.random_state = random_state
        self.rounds = rounds

    @property
    def components_(self) -> Floats:
        check_is_fitted(self, "matcher_")
        assert isinstance(self.matcher_, SubspaceMatcher)
        return self.matcher_.space.matrix()

    def learn(self, data: Labelled) -> FitResult:
        dim = data.clips[0].shape[1]
        rank = usable_rank(data.clips, self.rank, min(self.dim, dim), quantile=0.5)
        pooled_rank = max(rank, min(_POOLED_CLIPS * rank, dim // 2))
        shrinkage, mean_weight = self._choose(data, rank, pooled_rank)
        shape = SubspaceMatcher(Space(np.zeros(dim)), rank, mean_weight, pooled_rank)

        def trial(training: Labelled, probes: Clips) -> Iterator[tuple[int, Floats]]:
            for rounds, lesson in enumerate(self._lessons(training, shape, shrinkage, [0, 1])):
                yield rounds, training.index(lesson.matcher).distances(probes)

        rounds = self.rounds if data.n_people > 1 else 0  # nobody to be told apart from
        rounds = choose(data, trial, 0, self.random_state) if rounds is None else rounds
        chosen = dict(rank=rank, shrinkage=shrinkage, mean_weight=mean_weight, rounds=rounds)
        return replace(next(self._lessons(data, shape, shrinkage, [rounds])), chosen=chosen)

    def _lessons(
        self, data: Labelled, shape: SubspaceMatcher, shrinkage: float, rounds: list[int]
    ) -> Iterator[FitResult]:
        """The matcher of that shape after each number of rounds."""
        space, everything = principal_space(data, self.dim), data.with_views_as_clips()
        mapped = space.apply(everything.clips)
        start = _starts(data, space, mapped)(shrinkage).astype(np.float32)
        # What tells a few people apart says little about those enrolled later, and on subspaces
        # of one or two directions a full step ruins good features.
        few = min(data.n_people / _FULL_STRIDE_PEOPLE, len(start) / PRINCIPAL_AXES, 1.0)
        stride = few * min(shape.rank / _FULL_STRIDE_RANK, 1.0)
        for count in rounds:
            descent = Descent(np.eye(len(start)), ())
            if count:
                whitened = [frames @ start for frames in mapped]
                bases, people = training_subspaces(whitened, everything.people, shape.rank)
                descent = learn_projection(
                    bases, people, descent.w, alpha=self.alpha, rounds=count, steps=3, stride=stride
                )
            learned = replace(space, core=start @ descent.w)
            yield FitResult(replace(shape, space=learned), costs=descent.costs)

    def _choose(self, data: Labelled, rank: int, pooled_rank: int) -> tuple[float, float]:
        """Candidates are tried at their starting W, which the descent moves only a little."""
        shrinkages = _SHRINKAGES if self.shrinkage is None else (self.shrinkage,)
        weights = _MEAN_WEIGHTS if self.mean_weight is None else (self.mean_weight,)

        def trial(
            training: Labelled, probes: Clips
        ) -> Iterator[tuple[tuple[float, float], Floats]]:
            space = principal_space(training, self.dim)
            start = _starts(training, space, space.apply(training.with_views_as_clips().clips))
            for shrinkage in shrinkages:
                whitened = replace(space, core=start(shrinkage))
                by_subspace, by_mean = (
                    training.index(SubspaceMatcher(whitened, rank, weight, pooled_rank)).distances(
                        probes
                    )
                    for weight in (0.0, 1.0)
                )
                for weight in weights:
                    yield (shrinkage, weight), (1 - weight) * by_subspace + weight * by_mean

        default = (shrinkages[0], weights[0])
        is_fixed = len(shrinkages) == len(weights) == 1 or data.n_people == 1
        return default if is_fixed else choose(data, trial, default, self.random_state)


def _starts(data: Labelled, space: Space, mapped: Clips) -> Callable[[float], Floats]:
    """W's start for each shrinkage. `mapped` has the clips and then their views, in `space`."""
    everything = data.with_views_as_clips()
    if not data.views:
        return variation(mapped, everything).whitening
    poor = degradation(data, space, _DEGRADATIONS)
    damping = (np.eye(len(poor)) - (1 - _DEGRADATION_GAIN) * poor @ poor.T).astype("f4")
    within = variation([frames @ damping for frames in mapped], everything, has_views=True)
    return lambda shrinkage: damping @ within.whitening(shrinkage)
