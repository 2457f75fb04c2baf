"""A user's own ArcFace-style ONNX network: 112×112 input, aligned on five landmarks."""

import logging
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pml_face.arrays import Features, Floats, Image
from pml_face.errors import UsageError, WeightsError
from pml_face.faces.crops import ARCFACE_LAYOUT, Face, aligned_crop, brightened
from pml_face.faces.embedders.base import Embedder
from pml_face.files.digests import file_digest
from pml_face.identity import Calibration
from pml_face.limits import MAX_FEATURE_DIMENSION
from pml_face.networks.published import weights_file
from pml_face.networks.runtime import as_batch, loaded_once, onnx_function, onnx_session

log = logging.getLogger(__name__)

_Function: TypeAlias = Callable[[Floats], list[Floats]]

_SIDE = 112
_TRIAL = np.sin(np.arange(2 * 3 * _SIDE**2, dtype=np.float32)).reshape(2, 3, _SIDE, _SIDE)


class UserOnnx(Embedder):
    """An embedder that runs a user's ArcFace-style ONNX file."""

    assumed = Calibration(0.4, knows_faces=True)
    mirror_below = 48
    has_weights = True

    def crop(self, image: Image, face: Face | None) -> Image:
        return brightened(aligned_crop(image, face, _SIDE, ARCFACE_LAYOUT))

    def embed(self, crops: list[Image]) -> Features:
        if self.settings.onnx_bgr:
            crops = [crop[..., ::-1] for crop in crops]
        batch = as_batch(crops, self.settings.onnx_mean, self.settings.onnx_std)
        features = self._network(batch)[0].reshape(len(batch), -1)
        if not np.isfinite(features).all():
            raise WeightsError(f"{self._file}: the network gives NaN or infinity")
        return features

    def fingerprint(self) -> str:
        return file_digest(self._file)

    @cached_property
    def _file(self) -> Path:
        if not self.weights:
            raise UsageError("the onnx embedder needs --weights FILE")
        path = weights_file(self.weights)
        if (self.settings.onnx_mean, self.settings.onnx_std) != (0, 1) and _scales_its_input(path):
            log.warning(
                "%s seems to scale its own input, which would then be scaled twice; "
                "if so, train with --onnx-mean 0 --onnx-std 1",
                path,
            )
        return path

    @loaded_once
    def _network(self) -> _Function:
        try:
            session = onnx_session(self._file, self.device)
            if session.get_inputs()[1:]:  # its weights, as files from MXNet list them
                from pml_face.networks.onnx_rewrite import for_cpu

                session = onnx_session(for_cpu(self._file, _TRIAL[:1]), self.device)
            network = onnx_function(session)
            size = network(_TRIAL[:1])[0].size
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            wanted = f"an ONNX network with one float32 input of shape (n, 3, {_SIDE}, {_SIDE})"
            raise WeightsError(f"{self._file}: not {wanted}") from error
        if size > MAX_FEATURE_DIMENSION:
            limit = f"the limit of {MAX_FEATURE_DIMENSION}"
            raise WeightsError(f"{self._file}: {size} features a face is beyond {limit}")
        if _takes_batches(network):
            return network
        return lambda batch: [np.array([network(face[None])[0].ravel() for face in batch])]


def _scales_its_input(path: Path) -> bool:
    """Return whether the graph normalises its own input, as those from MXNet do."""
    import onnx

    try:
        nodes = onnx.load(path, load_external_data=False).graph.node
    except Exception:  # running it will say what is wrong
        return False
    steps = [node.op_type for node in nodes if node.op_type not in ("Constant", "Identity")]
    return steps[:2] in (["Sub", "Mul"], ["Sub", "Div"])


def _takes_batches(network: _Function) -> bool:
    """Return whether the network gives the same result in a batch as for single faces.

    Many files fix their batch size at 1, and some claim not to but mix the faces up.
    """
    try:
        together = network(_TRIAL)[0].reshape(len(_TRIAL), -1)
        alone = np.array([network(face[None])[0].ravel() for face in _TRIAL])
        return bool(np.abs(together - alone).max() <= 1e-3 * np.abs(alone).max())
    except Exception:  # ONNX Runtime's errors share no narrower base
        return False
