"""The default method: PML from a whitening start, with settings chosen on the training clips."""

from sklearn.utils.validation import check_is_fitted

from pml_face.arrays import Floats
from pml_face.learn.base import ClipClassifier
from pml_face.metric import SubspaceMatcher
from pml_face.metric.fit_w import fit_auto
from pml_face.metric.matcher import FitResult
from pml_face.metric.paper_cost import DescentSettings
from pml_face.metric.pca import PRINCIPAL_AXES
from pml_face.metric.training_data import Labelled


class AutoPML(ClipClassifier):
    """Full-rank PML that pools each person's clips and adds the cosine of means (method `auto`).

    Parameters
    ----------
    rank : int
        The most directions kept of a probe. It is held to what the median training clip has.
    dim : int
        How many principal axes W acts on. It is the identity on all other directions.
    alpha, rounds, steps, cost, penalty
        The descent's settings, as for `PML`.
    shrinkage : float, optional
        How near the identity W starts: 1 is the identity, and 0 whitens each person's variation.
    mean_weight : float, optional
        The share of the distance that the signed cosine between mean directions has.
    random_state : int
        Seeds the cross-validation that chooses `shrinkage` and `mean_weight` if None.
    centre_weight : float, optional
        The share of the training frames' centre that is subtracted before clips are compared. By
        default it is 1, unless plain averaging names all of 30 or more held-out clips rightly. Then
        it may be as low as 0.5, and nothing is cross-validated.

    Attributes
    ----------
    components_ : array of shape (D, D)
        W, which applies to centred unit-length frames.
    """

    def __init__(
        self,
        rank: int = 10,
        dim: int = PRINCIPAL_AXES,
        alpha: float = DescentSettings.alpha,
        shrinkage: float | None = None,
        mean_weight: float | None = None,
        random_state: int = 0,
        rounds: int = DescentSettings.rounds,
        steps: int = DescentSettings.cg_steps,
        cost: str = DescentSettings.cost,
        penalty: float = DescentSettings.penalty,
        centre_weight: float | None = None,
    ) -> None:
        self.rank = rank
        self.dim = dim
        self.alpha = alpha
        self.shrinkage = shrinkage
        self.mean_weight = mean_weight
        self.random_state = random_state
        self.rounds = rounds
        self.steps = steps
        self.cost = cost
        self.penalty = penalty
        self.centre_weight = centre_weight

    @property
    def components_(self) -> Floats:
        check_is_fitted(self, "matcher_")
        assert isinstance(self.matcher_, SubspaceMatcher)
        return self.matcher_.space.matrix()

    def learn(self, data: Labelled) -> FitResult:
        return fit_auto(
            data,
            DescentSettings(self.alpha, self.rounds, self.steps, self.cost, self.penalty),
            rank=self.rank,
            dim=self.dim,
            shrinkage=self.shrinkage,
            mean_weight=self.mean_weight,
            centre_weight=self.centre_weight,
            seed=self.random_state,
        )
