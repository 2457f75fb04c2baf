"""The FaceNet embedder."""

from functools import cached_property
from pathlib import Path
from typing import Any

from pml_face.arrays import Features, Image
from pml_face.faces.crops import Face, box_crop, brightened
from pml_face.faces.embedders.base import Embedder
from pml_face.files.digests import file_digest
from pml_face.identity import Calibration, Strangers
from pml_face.networks import published
from pml_face.networks.runtime import Blueprint, Network, load_network, loaded_once

_SIDE = 160


class FaceNet(Embedder):
    """An embedder that runs facenet-pytorch's InceptionResnetV1 on the unaligned face."""

    assumed = Calibration(0.65, knows_faces=True, strangers=Strangers(0.17, 0.15, 0.05, 0.115))
    mirror_below = 48
    has_weights = gains_from_a_gpu = True
    weights_variable = "PML_FACE_WEIGHTS"

    def crop(self, image: Image, face: Face | None) -> Image:
        return brightened(box_crop(image, face, _SIDE))

    def embed(self, crops: list[Image]) -> Features:
        return self._network(crops)[0]

    def fingerprint(self) -> str:
        return file_digest(self._file)

    def module(self) -> Any:
        """Return the torch module, with every weight loaded from the checkpoint."""
        from facenet_pytorch import InceptionResnetV1

        from pml_face.networks.checkpoint import load_weights

        return load_weights(InceptionResnetV1(), self._file, "FaceNet (InceptionResnetV1)")

    def blueprint(self) -> Blueprint:
        """Return how to build the module and export it to ONNX."""
        return Blueprint(f"facenet-{self.fingerprint()[:24]}", self.module, _SIDE)

    @cached_property
    def _file(self) -> Path:
        return published.FACENET.locate(self.weights)

    @loaded_once
    def _network(self) -> Network:
        return load_network(self.blueprint(), self.device)
