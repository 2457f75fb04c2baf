"""FaceNet: facenet-pytorch's InceptionResnetV1."""

import os
import shutil
import urllib.request
from functools import cached_property
from http.client import HTTPException
from pathlib import Path
from typing import Any

from pml_face import progress
from pml_face.arrays import Features, Image
from pml_face.errors import WeightsError
from pml_face.faces.crops import Face, box_crop
from pml_face.faces.embedders.base import Embedder, weights_file
from pml_face.faces.runtime import Blueprint, Network, as_batch, load_network
from pml_face.storage import file_digest, replacing

VGGFACE2_URL = (
    "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/"
    "20180402-114759-vggface2.pt"
)
_SIDE = 160
_TIMEOUT = 5  # seconds


class FaceNet(Embedder):
    same_person = 0.65
    knows_faces = True
    mirror_below = 48
    has_weights = True
    weights_variable = "PML_FACE_WEIGHTS"

    def crop(self, image: Image, face: Face | None) -> Image:
        return box_crop(image, face, _SIDE)

    def embed(self, crops: list[Image]) -> Features:
        return self._network(as_batch(crops))[0]

    def fingerprint(self) -> str:
        return file_digest(self._file)

    def module(self) -> Any:
        """The torch module, with every weight loaded from the checkpoint."""
        import torch
        from facenet_pytorch import InceptionResnetV1

        module = InceptionResnetV1()
        try:
            state = torch.load(self._file, map_location="cpu", weights_only=True)
            module.load_state_dict({k: v for k, v in state.items() if not k.startswith("logits.")})
        except Exception as error:  # torch raises many kinds for a bad file
            reason = "not a FaceNet (InceptionResnetV1) checkpoint, or damaged"
            raise WeightsError(f"{self._file}: {reason}") from error
        if not all(weight.isfinite().all() for weight in module.state_dict().values()):
            raise WeightsError(f"{self._file}: the weights hold NaN or infinity")
        return module

    @cached_property
    def _file(self) -> Path:
        return weights_file(self.weights) if self.weights else _published_checkpoint()

    @cached_property
    def _network(self) -> Network:
        name = f"facenet-{self.fingerprint()[:24]}"
        return load_network(Blueprint(name, self.module, _SIDE), self.device)


def _published_checkpoint() -> Path:
    """The VGGFace2 weights, kept where facenet-pytorch keeps them so that one copy serves both."""
    caches = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"))
    home = Path(os.environ.get("TORCH_HOME", caches / "torch")).expanduser()
    path = home / "checkpoints" / VGGFACE2_URL.rpartition("/")[2]
    if not path.exists():
        try:
            download(VGGFACE2_URL, path)
        except (OSError, HTTPException) as error:
            raise WeightsError(
                f"FaceNet's weights could not be downloaded ({getattr(error, 'reason', error)}). "
                f"Pass --weights FILE with a copy of {VGGFACE2_URL}, "
                "or use --embedder hog, which needs no download"
            ) from error
    return path


def download(url: str, path: Path) -> None:
    with (
        progress.task("Downloading FaceNet's weights (107 MB)"),
        urllib.request.urlopen(url, timeout=_TIMEOUT) as response,
        replacing(path) as scratch,
        scratch.open("wb") as file,
    ):
        shutil.copyfileobj(response, file)
        if response.length:
            raise HTTPException("the connection closed early")
