"""Projection Metric Learning from a whitening start, with a cross-validated descent."""

from pml_face.errors import UsageError
from pml_face.learn.paper import PaperPML
from pml_face.metric.fit_w import COSTS, DescentSettings, fit_pml
from pml_face.metric.matcher import FitResult
from pml_face.metric.training_data import Labelled
from pml_face.settings import not_one_of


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
        if self.cost not in (None, *COSTS):
            raise UsageError(not_one_of("cost", str(self.cost), COSTS))
        return fit_pml(
            data,
            DescentSettings(self.alpha, self.rounds, self.steps),
            rank=self.rank,
            dim=self.dim,
            pooled=self.pooled,
            cost=self.cost,
            seed=self.random_state,
        )
