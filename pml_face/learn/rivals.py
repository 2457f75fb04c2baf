"""The image-set methods that papers compare PML with.

They see the frames as `pm` does, centred and on their principal axes. Cross-validation on the
training clips, seeded by `random_state`, chooses each parameter that is None. With `pooled`, all
of a person's frames are one gallery clip, where the originals take the nearest of their clips.
"""

from pml_face.learn.base import ClipClassifier
from pml_face.metric.canonical_correlations import fit_dcc, fit_msm
from pml_face.metric.covariances import fit_cdl
from pml_face.metric.hulls import fit_affine_hulls, fit_convex_hulls
from pml_face.metric.matcher import FitResult
from pml_face.metric.training_data import Labelled


class MSM(ClipClassifier):
    """The mutual subspace method of Yamaguchi, Fukui and Maeda, 1998 (method `msm`).

    Parameters
    ----------
    rank : int, optional
        The most directions kept of a clip. At 1, a clip is the line through its mean.
    angles : int, optional
        How many of the largest canonical correlations are averaged. The original takes one.
    """

    def __init__(
        self,
        rank: int | None = None,
        angles: int | None = None,
        pooled: bool | None = None,
        random_state: int = 0,
    ) -> None:
        self.rank = rank
        self.angles = angles
        self.pooled = pooled
        self.random_state = random_state

    def learn(self, data: Labelled) -> FitResult:
        return fit_msm(data, self.rank, self.angles, self.pooled, self.random_state)


class DCC(ClipClassifier):
    """Discriminant canonical correlations, by Kim, Kittler and Cipolla, 2007 (method `dcc`).

    Parameters
    ----------
    rank : int, optional
        As for `MSM`.
    dim : int
        The dimension that subspaces are mapped to.
    shrinkage : float, optional
        Of the scatter matrices toward the identity.
    rounds : int
        How often the canonical vectors and the map are found in turn.
    """

    def __init__(
        self,
        rank: int | None = None,
        dim: int = 150,
        shrinkage: float | None = None,
        rounds: int = 3,
        pooled: bool | None = None,
        random_state: int = 0,
    ) -> None:
        self.rank = rank
        self.dim = dim
        self.shrinkage = shrinkage
        self.rounds = rounds
        self.pooled = pooled
        self.random_state = random_state

    def learn(self, data: Labelled) -> FitResult:
        return fit_dcc(
            data, self.rank, self.dim, self.shrinkage, self.rounds, self.pooled, self.random_state
        )


class AHISD(ClipClassifier):
    """The distance between affine hulls, by Cevikalp and Triggs, 2010 (method `ahisd`).

    Parameters
    ----------
    rank : int, optional
        The most directions of a hull about its clip's mean.
    """

    def __init__(
        self, rank: int | None = None, pooled: bool | None = None, random_state: int = 0
    ) -> None:
        self.rank = rank
        self.pooled = pooled
        self.random_state = random_state

    def learn(self, data: Labelled) -> FitResult:
        return fit_affine_hulls(data, self.rank, self.pooled, self.random_state)


class CHISD(ClipClassifier):
    """The distance between convex hulls, by Cevikalp and Triggs, 2010 (method `chisd`)."""

    def __init__(self, pooled: bool | None = None, random_state: int = 0) -> None:
        self.pooled = pooled
        self.random_state = random_state

    def learn(self, data: Labelled) -> FitResult:
        return fit_convex_hulls(data, self.pooled, self.random_state)


class CDL(ClipClassifier):
    """Covariance discriminant learning with LDA, by Wang, Guo, Davis and Dai, 2012 (method `cdl`).

    Parameters
    ----------
    dim : int, optional
        How many principal axes the covariance matrices span.
    with_mean : bool, optional
        Whether a clip's matrix includes its mean's outer product. The original leaves it out.
    """

    def __init__(
        self, dim: int | None = None, with_mean: bool | None = None, random_state: int = 0
    ) -> None:
        self.dim = dim
        self.with_mean = with_mean
        self.random_state = random_state

    def learn(self, data: Labelled) -> FitResult:
        return fit_cdl(data, self.dim, self.with_mean, self.random_state)
