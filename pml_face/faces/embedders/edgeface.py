"""The EdgeFace embedder (George and others, Idiap, 2024)."""

from functools import cached_property
from pathlib import Path
from typing import Any

from pml_face.arrays import Features, Image
from pml_face.faces.crops import ARCFACE_LAYOUT, Face, aligned_crop, brightened
from pml_face.faces.embedders.base import Embedder
from pml_face.files.digests import file_digest
from pml_face.identity import Calibration, Strangers
from pml_face.networks import published
from pml_face.networks.runtime import Blueprint, Network, load_network, loaded_once

_SIDE = 112


class EdgeFace(Embedder):
    """An embedder that runs EdgeFace's extra-small network on the aligned face."""

    assumed = Calibration(0.4, True, 0.35, strangers=Strangers(0.03, 0.075, 0.02, 0.07))
    has_weights = gains_from_a_gpu = True

    def crop(self, image: Image, face: Face | None) -> Image:
        return brightened(aligned_crop(image, face, _SIDE, ARCFACE_LAYOUT))

    def embed(self, crops: list[Image]) -> Features:
        return self._network(crops)[0]

    def fingerprint(self) -> str:
        return file_digest(self._file)

    def module(self) -> Any:
        """Return the torch module in float32, with every weight loaded from the checkpoint."""
        import timm

        from pml_face.networks.checkpoint import load_weights

        module = timm.create_model("edgenext_x_small", num_classes=512)
        return load_weights(module, self._file, "EdgeFace XS", prefix="model.")

    def blueprint(self) -> Blueprint:
        """Return how to build the module and export it to ONNX."""
        name = f"edgeface-{self.fingerprint()[:24]}"
        return Blueprint(name, self.module, _SIDE, std=127.5)

    @cached_property
    def _file(self) -> Path:
        return published.EDGEFACE.locate(self.weights)

    @loaded_once
    def _network(self) -> Network:
        return load_network(self.blueprint(), self.device)
