"""SFace (Zhong and others, 2021), as OpenCV's model zoo publishes it."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np

from pml_face.arrays import Features, Image
from pml_face.errors import WeightsError
from pml_face.faces.crops import ARCFACE_LAYOUT, Face, aligned_crop, brightened
from pml_face.faces.embedders.base import Embedder
from pml_face.files.digests import file_digest
from pml_face.identity import Calibration
from pml_face.networks import published
from pml_face.networks.runtime import Blueprint, Network, load_network, loaded_once, onnx_module

_SIDE = 112


class SFace(Embedder):
    """An embedder that runs SFace on the aligned face."""

    assumed = Calibration(0.55, knows_faces=True)
    has_weights = gains_from_a_gpu = True

    def crop(self, image: Image, face: Face | None) -> Image:
        return brightened(aligned_crop(image, face, _SIDE, ARCFACE_LAYOUT))

    def embed(self, crops: list[Image]) -> Features:
        # In int8, a batch shares one scale, and a face's embedding must not depend on others.
        size = self.device.batch_size(on_cpu=1)
        parts = (crops[first : first + size] for first in range(0, len(crops), size))
        return np.vstack([self._network(part)[0] for part in parts])

    def fingerprint(self) -> str:
        return file_digest(self._file)

    def blueprint(self) -> Blueprint:
        """Return how to build the network: in float32 for torch, and partly in int8 for a CPU."""
        name = f"sface-{self.fingerprint()[:24]}"
        build = partial(onnx_module, f"{name}-float32", partial(_rewritten, self._file, False))
        in_int8 = partial(_rewritten, self._file, True)
        return Blueprint(f"{name}-int8", build, _SIDE, mean=0, std=1, for_cpu=in_int8)

    @cached_property
    def _file(self) -> Path:
        return published.SFACE.locate(self.weights)

    @loaded_once
    def _network(self) -> Network:
        return load_network(self.blueprint(), self.device)


def _rewritten(path: Path, is_for_cpu: bool) -> bytes:
    from pml_face.networks.onnx_rewrite import for_cpu, simplified

    trial = np.zeros((2, 3, _SIDE, _SIDE), np.float32)
    try:
        if is_for_cpu:
            return for_cpu(path, trial, in_int8=True)
        return simplified(path, trial).SerializeToString()
    except Exception as error:  # the errors of ONNX and its runtime share no narrower base
        raise WeightsError(
            f"{path}: not an ONNX file of SFace. If it holds another network, "
            "name that too, as in --embedder facenet"
        ) from error
