"""The baselines that average a clip's frames."""

from pml_face.learn.base import ClipClassifier
from pml_face.metric import SubspaceMatcher
from pml_face.metric.discriminants import fit_lda
from pml_face.metric.matcher import FitResult
from pml_face.metric.training_data import Labelled


class NearestMean(ClipClassifier):
    """Nearest clip by the cosine of mean unit-length features (method `mean`)."""

    def learn(self, data: Labelled) -> FitResult:
        return FitResult(SubspaceMatcher.averaging(data.n_features))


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
        return fit_lda(data, self.shrinkage, self.pooled, self.random_state)
