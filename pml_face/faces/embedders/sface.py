"""SFace (Zhong and others, 2021), as OpenCV's model zoo publishes it."""

from functools import cached_property
from pathlib import Path

import numpy as np

from pml_face.arrays import Features, Image
from pml_face.errors import WeightsError
from pml_face.faces.crops import ARCFACE_LAYOUT, Face, aligned_crop, brightened
from pml_face.faces.embedders.base import Embedder
from pml_face.files.digests import file_digest
from pml_face.identity import Calibration
from pml_face.networks import published
from pml_face.networks.runtime import Network, as_batch, load_prepared, loaded_once

_SIDE = 112


class SFace(Embedder):
    """An embedder that runs SFace on the aligned face."""

    assumed = Calibration(0.55, knows_faces=True)
    has_weights = True

    def crop(self, image: Image, face: Face | None) -> Image:
        return brightened(aligned_crop(image, face, _SIDE, ARCFACE_LAYOUT))

    def embed(self, crops: list[Image]) -> Features:
        return self._network(as_batch(crops, mean=0, std=1))[0]

    def fingerprint(self) -> str:
        return file_digest(self._file)

    def prepared(self) -> bytes:
        """Return the ONNX model rewritten with float32 weights, for batches of any size."""
        from pml_face.networks.onnx_rewrite import for_inference

        try:
            return for_inference(self._file, np.zeros((2, 3, _SIDE, _SIDE), np.float32))
        except Exception as error:  # the errors of ONNX and its runtime share no narrower base
            raise WeightsError(
                f"{self._file}: not an ONNX file of SFace. If it holds another network, "
                "name that too, as in --embedder facenet"
            ) from error

    @cached_property
    def _file(self) -> Path:
        return published.SFACE.locate(self.weights)

    @loaded_once
    def _network(self) -> Network:
        return load_prepared(f"sface-{self.fingerprint()[:24]}-2", self.prepared, self.device)
