"""The DINOv2 embedder."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.arrays import Features, Image
from pml_face.errors import WeightsError
from pml_face.faces.crops import ARCFACE_LAYOUT, Face, aligned_crop
from pml_face.faces.embedders.base import Embedder
from pml_face.files.digests import file_digest
from pml_face.identity import Calibration
from pml_face.networks.hub import DINOV2
from pml_face.networks.runtime import Blueprint, Network, load_network, loaded_once

SIDE = 112
#: ImageNet's channel statistics, on a scale of 0 to 255, shaped for a batch.
MEAN = np.array([123.675, 116.28, 103.53], np.float32)[:, None, None]
STD = np.array([58.395, 57.12, 57.375], np.float32)[:, None, None]


class Dinov2(Embedder):
    """An embedder that takes DINOv2's class token of the aligned face."""

    assumed = Calibration(0.88)
    mirror_below = 48
    has_weights = gains_from_a_gpu = True

    def crop(self, image: Image, face: Face | None) -> Image:
        return aligned_crop(image, face, SIDE, ARCFACE_LAYOUT)

    def embed(self, crops: list[Image]) -> Features:
        return self._network(crops)[0]

    def fingerprint(self) -> str:
        files = sorted(self._folder.glob("*.safetensors"))
        return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()

    def backbone(self) -> Any:
        """Load the transformers model, and check that the checkpoint has every weight."""
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        refusal = WeightsError(f"{self._folder}: not a DINOv2 checkpoint, or damaged")
        try:
            model, report = transformers.AutoModel.from_pretrained(
                self._folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
        except Exception as error:  # transformers raises many kinds for a bad folder
            raise refusal from error
        if not model.config.model_type.startswith("dinov2") or report["missing_keys"]:
            raise refusal
        return model

    @cached_property
    def _folder(self) -> Path:
        name = self.weights or DINOV2.usual
        if not (path := Path(name).expanduser()).is_file():
            return DINOV2.locate(name)
        if path.suffix not in (".safetensors", ".json"):
            raise DINOV2.refusal(name)
        return DINOV2.locate(str(path.parent))

    @loaded_once
    def _network(self) -> Network:
        name = f"dinov2-{self.fingerprint()[:24]}"
        blueprint = Blueprint(name, self._module, SIDE, mean=MEAN, std=STD)
        return load_network(blueprint, self.device)

    def _module(self) -> Any:
        return _class_token(self.backbone())


def _class_token(backbone: Any) -> Any:
    """Wrap the backbone in a module that returns only the class token."""
    import torch

    class ClassToken(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.backbone = backbone

        def forward(self, images: torch.Tensor) -> torch.Tensor:
            return self.backbone(images).last_hidden_state[:, 0]

    # The faces have one size, so the position table is resized once and not at every call.
    embeddings, patches = backbone.embeddings, (SIDE // backbone.config.patch_size) ** 2
    with torch.no_grad():
        tokens = torch.zeros(1, 1 + patches, backbone.config.hidden_size)
        table = torch.nn.Parameter(embeddings.interpolate_pos_encoding(tokens, SIDE, SIDE))
    embeddings.position_embeddings = table
    embeddings.interpolate_pos_encoding = lambda *_: embeddings.position_embeddings
    return ClassToken()
