"""Projection Metric Learning from a whitening start, with a penalty against overfitting."""

from pml_face.learn.paper import PaperPML
from pml_face.metric.fit_w import fit_pml
from pml_face.metric.matcher import FitResult
from pml_face.metric.paper_cost import DescentSettings
from pml_face.metric.training_data import Labelled


class PML(PaperPML):
    """Projection Metric Learning on the true distance, from a whitening start (method `pml`).

    Parameters
    ----------
    rank : int, optional
        q: the most directions kept of a clip. At 1, a clip is the line through its mean.
    dim, alpha, rounds, steps
        As for `PaperPML`.
    pooled : bool, optional
        Whether a person is one subspace of rank 3q, or one of rank q for each clip.
    cost : {"distance", "paper", "none"}
        What the descent lowers: a contrastive loss on the true projection distance, or the paper's
        surrogate. With "none", W stays at its start.
    random_state : int
        Seeds the cross-validation that chooses `rank`, `pooled` and `shrinkage` if None.
    shrinkage : float, optional
        How little W's start whitens: 1 is the principal axes, and 0 whitens a person's variation.
    penalty : float
        How strongly the distance cost holds W near its start.
    """

    def __init__(
        self,
        rank: int | None = None,
        dim: int = 200,
        alpha: float = DescentSettings.alpha,
        rounds: int = DescentSettings.rounds,
        steps: int = DescentSettings.cg_steps,
        pooled: bool | None = None,
        cost: str = DescentSettings.cost,
        random_state: int = 0,
        shrinkage: float | None = None,
        penalty: float = DescentSettings.penalty,
    ) -> None:
        self.rank = rank  # type: ignore[assignment]
        self.dim = dim
        self.alpha = alpha
        self.rounds = rounds
        self.steps = steps
        self.pooled = pooled
        self.cost = cost
        self.random_state = random_state
        self.shrinkage = shrinkage
        self.penalty = penalty

    def learn(self, data: Labelled) -> FitResult:
        return fit_pml(
            data,
            DescentSettings(self.alpha, self.rounds, self.steps, self.cost, self.penalty),
            rank=self.rank,
            dim=self.dim,
            shrinkage=self.shrinkage,
            pooled=self.pooled,
            seed=self.random_state,
        )
