"""Projection Metric Learning from a whitening start, with only those steps that help."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product

import numpy as np

from pml_face.arrays import Clips, Floats
from pml_face.errors import UsageError
from pml_face.learn.base import FitResult, Labelled
from pml_face.learn.paper import PaperPML
from pml_face.learn.selection import affordable, choose
from pml_face.learn.statistics import PRINCIPAL_AXES, principal_space, usable_rank, variation
from pml_face.metric import Space, SubspaceMatcher
from pml_face.metric.distance_cost import learn_by_distance
from pml_face.metric.paper_cost import Descent, training_subspaces
from pml_face.settings import not_one_of

_COSTS = ["none", "paper", "distance"]
_SHRINKAGE = 0.3
_LEADING = 2  # directions. In a few poor frames, the rest are noise


@dataclass(frozen=True)
class _Recipe:
    rank: int
    pooled: bool
    cost: str


class PML(PaperPML):
    """Projection Metric Learning, with settings that held-out clips choose (method `pml`).

    Parameters
    ----------
    rank, dim, alpha, rounds, steps
        As for `PaperPML`. With `pooled` left open, a rank of 2 is tried too.
    pooled : bool, optional
        Whether a person is one subspace, or one for each clip.
    cost : {"none", "paper", "distance"}, optional
        What the descent lowers: the paper's surrogate, or a loss on the true projection distance.
        With "none", W stays at its start.
    random_state : int
        Seeds the cross-validation that chooses the two where they are None.
    """

    def __init__(
        self,
        rank: int = 10,
        dim: int = 200,
        alpha: float = 0.2,
        rounds: int = 3,
        steps: int = 3,
        pooled: bool | None = None,
        cost: str | None = None,
        random_state: int = 0,
    ) -> None:
        super().__init__(rank, dim, alpha, rounds, steps)
        self.pooled = pooled
        self.cost = cost
        self.random_state = random_state

    def learn(self, data: Labelled) -> FitResult:
        if self.cost not in (None, *_COSTS):
            raise UsageError(not_one_of("cost", str(self.cost), _COSTS))
        dim = min(self.dim, data.clips[0].shape[1])
        rank = usable_rank(data.clips, self.rank, dim)
        best = _Recipe(rank, bool(self.pooled), self.cost or "none")
        if self.pooled is None:
            shapes = product(dict.fromkeys([rank, min(rank, _LEADING)]), [False, True])
            best = self._best(data, [_Recipe(*shape, best.cost) for shape in shapes], is_wary=False)
        if self.cost is None:
            best = self._best(data, [replace(best, cost=cost) for cost in _COSTS], is_wary=True)
        return replace(next(self._lessons(data, [best])), chosen=asdict(best) | {"dim": dim})

    def _best(self, data: Labelled, recipes: Sequence[_Recipe], is_wary: bool) -> _Recipe:
        def trial(training: Labelled, probes: Clips) -> Iterator[tuple[_Recipe, Floats]]:
            for recipe, lesson in zip(recipes, self._lessons(training, recipes), strict=True):
                yield recipe, training.index(lesson.matcher).distances(probes)

        return choose(data, trial, recipes[0], self.random_state, is_wary)

    def _lessons(self, data: Labelled, recipes: Sequence[_Recipe]) -> Iterator[FitResult]:
        axes = principal_space(data, max(PRINCIPAL_AXES, self.dim))
        whitening = variation(axes.apply(data.clips), data).whitening(_SHRINKAGE)
        start = Space(axes.centre, axes.matrix() @ whitening[:, : self.dim])
        for recipe in recipes:
            descent = self._descend(data, start, recipe)
            space = Space(start.centre, start.matrix() @ descent.w)
            pooled_rank = recipe.rank if recipe.pooled else None
            yield FitResult(
                SubspaceMatcher(space, recipe.rank, 0.0, pooled_rank), {}, descent.costs
            )

    def _descend(self, data: Labelled, start: Space, recipe: _Recipe) -> Descent:
        same = np.eye(start.matrix().shape[1])
        if recipe.cost == "none" or not self.rounds:
            return Descent(same, ())
        if recipe.cost == "distance":  # which goes through every pair
            data = affordable(data, self.random_state)
        bases, people = training_subspaces(start.apply(data.clips), data.people, recipe.rank)
        if recipe.cost == "paper":
            return self._by_the_paper(bases, people, same)
        are_two = people[:, None] != people
        are_one = ~are_two & ~np.eye(len(people), dtype=bool)
        return learn_by_distance(bases.astype(np.float32), are_one, are_two, same, self.steps)
