"""Projection Metric Learning as the paper has it, and the projection metric without learning."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from pml_face.arrays import Floats
from pml_face.learn.base import ClipClassifier
from pml_face.metric import SubspaceMatcher
from pml_face.metric.fit_w import fit_paper
from pml_face.metric.matcher import FitResult
from pml_face.metric.paper_cost import DescentSettings
from pml_face.metric.pca import PRINCIPAL_AXES, principal_space, usable_rank
from pml_face.metric.training_data import Labelled


class NearestSubspace(ClipClassifier):
    """Nearest clip under the projection metric, on centred features (method `pm`).

    Parameters
    ----------
    rank : int
        q: the most directions kept of a clip.
    """

    def __init__(self, rank: int = 10) -> None:
        self.rank = rank

    def learn(self, data: Labelled) -> FitResult:
        rank = usable_rank(data.clips, self.rank, min(PRINCIPAL_AXES, data.n_features))
        return FitResult(SubspaceMatcher(principal_space(data), rank), {"rank": rank})


class PaperPML(ClipClassifier):
    """Projection Metric Learning by the paper's recipe, with fixed settings (method `pml-paper`).

    Parameters
    ----------
    rank : int
        q: the most directions kept of a clip. It is held to half of `dim`.
    dim : int
        d: W maps G(q, D) to G(q, d). It is held to D.
    alpha : float
        The weight of different-person pairs against same-person pairs.
    rounds, steps : int
        Rounds of QR normalisation, and conjugate gradient steps in each (`--cg-steps`).

    Attributes
    ----------
    components_ : array of shape (D, d)
        W, which applies to centred unit-length frames.
    """

    def __init__(
        self, rank: int = 10, dim: int = 200, alpha: float = 0.2, rounds: int = 3, steps: int = 3
    ) -> None:
        self.rank = rank
        self.dim = dim
        self.alpha = alpha
        self.rounds = rounds
        self.steps = steps

    @property
    def components_(self) -> Floats:
        check_is_fitted(self, "matcher_")
        matcher: Any = getattr(self.matcher_, "subspace", self.matcher_)
        return matcher.space.axes if matcher.w is None else matcher.space.axes @ matcher.w

    def learn(self, data: Labelled) -> FitResult:
        settings = DescentSettings(self.alpha, self.rounds, self.steps, "paper")
        return fit_paper(data, settings, rank=self.rank, dim=self.dim)
