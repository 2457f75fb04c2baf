"""Grassmann discriminant analysis: kernel discriminant analysis with the projection kernel."""

from pml_face.learn.paper import NearestSubspace, PaperPML
from pml_face.metric.discriminants import with_kernel_discriminants
from pml_face.metric.matcher import FitResult
from pml_face.metric.training_data import Labelled


class GDA(NearestSubspace):
    """Discriminant analysis of the unlearned subspaces (method `gda`)."""

    def learn(self, data: Labelled) -> FitResult:
        return with_kernel_discriminants(super().learn(data), data)


class PMLGDA(PaperPML):
    """Discriminant analysis of the subspaces under the paper's W (method `pml-gda`)."""

    def learn(self, data: Labelled) -> FitResult:
        return with_kernel_discriminants(super().learn(data), data)
