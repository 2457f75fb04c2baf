"""The registry of methods by name. A new one takes a file here and a line in `METHODS`."""

from pml_face.errors import UsageError
from pml_face.learn.auto import AutoPML
from pml_face.learn.base import ClipClassifier
from pml_face.learn.gda import GDA, PMLGDA
from pml_face.learn.mean_baselines import LDAMean, NearestMean
from pml_face.learn.paper import NearestSubspace, PaperPML
from pml_face.learn.pml import PML
from pml_face.learn.rivals import AHISD, CDL, CHISD, DCC, MSM
from pml_face.learn.transport import NearestEMD, NearestSinkhorn
from pml_face.settings import Training, not_one_of

METHODS: dict[str, type[ClipClassifier]] = {
    "auto": AutoPML,
    "pml": PML,
    "pml-paper": PaperPML,
    "pm": NearestSubspace,
    "gda": GDA,
    "pml-gda": PMLGDA,
    "mean": NearestMean,
    "lda-mean": LDAMean,
    "emd": NearestEMD,
    "sinkhorn": NearestSinkhorn,
    "msm": MSM,
    "dcc": DCC,
    "ahisd": AHISD,
    "chisd": CHISD,
    "cdl": CDL,
}


def make_estimator(settings: Training) -> ClipClassifier:
    """Return the method's unfitted estimator, with those settings that are parameters of it."""
    if settings.method not in METHODS:
        raise UsageError(not_one_of("method", settings.method, list(METHODS)))
    estimator = METHODS[settings.method]()
    given = settings.model_dump(exclude_none=True) | {"random_state": settings.seed}
    estimator.set_params(**{key: given[key] for key in estimator.get_params() if key in given})
    return estimator
