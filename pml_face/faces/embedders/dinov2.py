"""DINOv2's class token, on aligned faces."""

import hashlib
import os
import shutil
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.arrays import Features, Image
from pml_face.errors import ResourceError, WeightsError
from pml_face.faces.crops import ARCFACE_LAYOUT, Face, aligned_crop
from pml_face.faces.embedders.base import Embedder
from pml_face.files.digests import file_digest
from pml_face.identity import Calibration
from pml_face.networks.published import copy_of, download_folder, weights_folder
from pml_face.networks.runtime import Blueprint, Network, as_batch, load_network, loaded_once

DEFAULT_CHECKPOINT = "facebook/dinov2-small"
SIDE = 112
#: ImageNet's channel statistics, on a scale of 0 to 255, shaped for a batch.
MEAN = np.array([123.675, 116.28, 103.53], np.float32)[:, None, None]
STD = np.array([58.395, 57.12, 57.375], np.float32)[:, None, None]
_FILES = ["config.json", "*.safetensors", "*.safetensors.index.json"]


class Dinov2(Embedder):
    assumed = Calibration(0.88)
    mirror_below = 48
    has_weights = True

    def crop(self, image: Image, face: Face | None) -> Image:
        return aligned_crop(image, face, SIDE, ARCFACE_LAYOUT)

    def embed(self, crops: list[Image]) -> Features:
        return self._network(as_batch(crops, MEAN, STD))[0]

    def fingerprint(self) -> str:
        files = sorted(self._folder.glob("*.safetensors"))
        return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()

    def backbone(self) -> Any:
        """The transformers model, with every weight loaded from the checkpoint."""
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
        _require_extra()
        name = self.weights or DEFAULT_CHECKPOINT
        path = Path(name).expanduser()
        folder = _from_hub(name) if not path.exists() else path.parent if path.is_file() else path
        is_other_file = path.is_file() and path.suffix not in (".safetensors", ".json")
        if is_other_file or not _is_checkpoint(folder):
            raise WeightsError(f"{name}: a DINOv2 checkpoint is config.json and model.safetensors")
        return folder

    @loaded_once
    def _network(self) -> Network:
        name = f"dinov2-{self.fingerprint()[:24]}"
        return load_network(
            Blueprint(name, lambda: _class_token(self.backbone()), SIDE), self.device
        )


def _is_checkpoint(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


def download(folder: Path | None = None, force: bool = False) -> Path:
    """The default checkpoint's folder on this machine, or its copy inside `folder`."""
    _require_extra()
    if folder is None:
        return _from_hub(DEFAULT_CHECKPOINT)
    checkpoint, copy = _cached(DEFAULT_CHECKPOINT), folder / _folder_name(DEFAULT_CHECKPOINT)
    for source in (file for pattern in _FILES for file in checkpoint.glob(pattern)):
        with copy_of(file_digest(source)).writing(copy / source.name, force) as scratch:
            shutil.copyfile(source, scratch)
    return copy


def _require_extra() -> None:
    if find_spec("transformers") is None:
        raise ResourceError("DINOv2 needs the extra: in a clone, run pip install '.[dino]'")


def _folder_name(name: str) -> str:
    return name.rpartition("/")[2]


def _from_hub(name: str) -> Path:
    models = os.environ.get("PML_FACE_MODELS")
    if models and _is_checkpoint(folder := Path(models, _folder_name(name)).expanduser()):
        return folder
    return _cached(name)


def _cached(name: str) -> Path:
    """A copy in our cache or Hugging Face's, or else a download into ours."""
    # Its transfer library would keep logs and pieces in a cache of its own.
    os.environ.setdefault("HF_XET_CACHE", str(weights_folder() / "xet"))
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        for cache in (weights_folder(), None):
            config = try_to_load_from_cache(name, "config.json", cache)
            if isinstance(config, str) and _is_checkpoint(Path(config).parent):
                return Path(config).parent
        return Path(snapshot_download(name, cache_dir=download_folder(), allow_patterns=_FILES))
    except Exception as error:  # a bad name, a refusal and no network all come as different kinds
        raise WeightsError(
            f"{name} is no folder here, and could not be fetched from Hugging Face. "
            "Pass --weights DIR, or use --embedder hog, which needs no download"
        ) from error


def _class_token(backbone: Any) -> Any:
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
