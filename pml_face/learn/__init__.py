"""scikit-learn estimators over lists of clips, each an array of shape (n_frames, dim)."""

from pml_face.learn.auto import AutoPML
from pml_face.learn.base import ClipClassifier
from pml_face.learn.gda import GDA, PMLGDA
from pml_face.learn.mean_baselines import LDAMean, NearestMean
from pml_face.learn.methods import METHODS, make_estimator
from pml_face.learn.paper import NearestSubspace, PaperPML
from pml_face.learn.pml import PML
from pml_face.learn.projection_kernel import ProjectionKernel
from pml_face.learn.rivals import AHISD, CDL, CHISD, DCC, MSM
from pml_face.learn.transport import NearestEMD, NearestSinkhorn

__all__ = [
    "AHISD",
    "CDL",
    "CHISD",
    "DCC",
    "GDA",
    "METHODS",
    "MSM",
    "PML",
    "PMLGDA",
    "AutoPML",
    "ClipClassifier",
    "LDAMean",
    "NearestEMD",
    "NearestMean",
    "NearestSinkhorn",
    "NearestSubspace",
    "PaperPML",
    "ProjectionKernel",
    "make_estimator",
]
