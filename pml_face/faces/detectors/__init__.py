"""The registry of face detectors. A new one takes a file here and a line in `DETECTORS`."""

from pml_face.faces.detectors.base import Detector
from pml_face.faces.detectors.mtcnn import Mtcnn
from pml_face.faces.detectors.yunet import YuNet

DETECTORS: dict[str, type[Detector]] = {"mtcnn": Mtcnn, "yunet": YuNet}

__all__ = ["DETECTORS", "Detector"]
