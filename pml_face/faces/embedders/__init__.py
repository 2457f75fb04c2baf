"""The registry of face embedders. A new one takes a file here and a line in `EMBEDDERS`."""

from pml_face.faces.embedders.arcface import UserOnnx
from pml_face.faces.embedders.base import Embedder
from pml_face.faces.embedders.dinov2 import Dinov2
from pml_face.faces.embedders.edgeface import EdgeFace
from pml_face.faces.embedders.facenet import FaceNet
from pml_face.faces.embedders.hog import Hog
from pml_face.faces.embedders.pixels import Pixels
from pml_face.faces.embedders.sface import SFace

EMBEDDERS: dict[str, type[Embedder]] = {
    "sface": SFace,
    "facenet": FaceNet,
    "edgeface": EdgeFace,
    "hog": Hog,
    "pixels": Pixels,
    "onnx": UserOnnx,
    "dinov2": Dinov2,
}

__all__ = ["EMBEDDERS", "Embedder"]
