"""Classifiers by optimal transport between signatures, in the space that `AutoPML` learns."""

from dataclasses import replace

from pml_face.learn.auto import AutoPML
from pml_face.learn.base import ClipClassifier
from pml_face.metric import SubspaceMatcher, TransportMatcher
from pml_face.metric.matcher import FitResult
from pml_face.metric.paper_cost import DescentSettings
from pml_face.metric.pca import PRINCIPAL_AXES
from pml_face.metric.training_data import Labelled


class NearestEMD(ClipClassifier):
    """Nearest person by the Earth Mover's Distance (method `emd`).

    Parameters
    ----------
    centres, entry_centres : int
        The most cluster centres in a probe's signature, and in a person's.
    matched : float
        The share of a probe that must be matched. The rest may be somebody else.
    shortlist : int
        How many of the projection metric's nearest people are compared by transport.
    rank, dim, alpha, and the rest
        As for `AutoPML`.
    """

    def __init__(
        self,
        centres: int = 3,
        entry_centres: int = 2,
        matched: float = 0.7,
        shortlist: int = 20,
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
        self.centres = centres
        self.entry_centres = entry_centres
        self.matched = matched
        self.shortlist = shortlist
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

    #: λ of the Sinkhorn distance, for costs between 0 and 2. None is the exact solver.
    _sharpness: float | None = None

    def learn(self, data: Labelled) -> FitResult:
        names = AutoPML().get_params().keys() & self.get_params().keys()
        shared = {name: getattr(self, name) for name in names}
        result = AutoPML(**shared).learn(data)
        assert isinstance(result.matcher, SubspaceMatcher)
        matcher = TransportMatcher(
            result.matcher,
            self.centres,
            self.entry_centres,
            self.matched,
            self._sharpness,
            self.shortlist,
        )
        return replace(result, matcher=matcher)


class NearestSinkhorn(NearestEMD):
    """Nearest person by the Sinkhorn distance at λ = 20 (method `sinkhorn`)."""

    _sharpness = 20.0
