"""Locating and downloading checkpoints from Hugging Face, each a folder of files."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from pml_face.errors import ResourceError, WeightsError
from pml_face.files.digests import file_digest
from pml_face.networks.published import copy_of, download_folder, weights_folder


@dataclass(frozen=True)
class HubModel:
    """A network with checkpoints on Hugging Face, of which `usual` is the default.

    `advice` says what to do if none can be fetched.
    """

    title: str
    usual: str
    terms: str
    extra: str
    advice: str
    #: The files that it has besides its weights, and the patterns of those and of any others.
    needs: Sequence[str] = ("config.json",)
    weights: Sequence[str] = ("*.safetensors",)
    also: Sequence[str] = ("*.safetensors.index.json",)

    def locate(self, name: str) -> Path:
        """Return the local folder of a checkpoint, given as a path or by its name on the hub.

        A name is looked up in `PML_FACE_MODELS` and the caches, and else downloaded.
        """
        self.require_extra()
        folder = Path(name).expanduser()
        if not folder.exists():
            models = os.environ.get("PML_FACE_MODELS")
            folder = Path(models or "", _folder_name(name)).expanduser()
            folder = folder if models and self.is_at(folder) else self._cached(name)
        if not self.is_at(folder):
            raise self.refusal(name)
        return folder

    def download(self, folder: Path | None = None, force: bool = False) -> Path:
        """Fetch the default checkpoint, and return its folder or its copy inside `folder`."""
        if folder is None:
            return self.locate(self.usual)
        self.require_extra()
        checkpoint, copy = self._cached(self.usual), folder / _folder_name(self.usual)
        for source in (file for pattern in self._files for file in checkpoint.glob(pattern)):
            with copy_of(file_digest(source)).writing(copy / source.name, force) as scratch:
                shutil.copyfile(source, scratch)
        return copy

    def is_at(self, folder: Path) -> bool:
        """Return whether a folder holds all the files of a checkpoint."""
        has_weights = any(any(folder.glob(pattern)) for pattern in self.weights)
        return has_weights and all((folder / name).is_file() for name in self.needs)

    def refusal(self, name: str) -> WeightsError:
        """Return the error for a path that is not a checkpoint."""
        files = ", ".join(self.needs)
        return WeightsError(f"{name}: a {self.title} checkpoint is {files} and model.safetensors")

    def require_extra(self) -> None:
        """Raise `ResourceError` if transformers is not installed."""
        if find_spec("transformers") is None:
            raise ResourceError(
                f"{self.title} needs the extra: in a clone, run pip install '.[{self.extra}]'"
            )

    @property
    def _files(self) -> list[str]:
        return [*self.needs, *self.weights, *self.also]

    def _cached(self, name: str) -> Path:
        """Return a checkpoint's folder in our cache or Hugging Face's, or download it to ours."""
        # Its transfer library would keep logs and pieces in a cache of its own.
        os.environ.setdefault("HF_XET_CACHE", str(weights_folder() / "xet"))
        from huggingface_hub import snapshot_download, try_to_load_from_cache

        try:
            for cache in (weights_folder(), None):
                config = try_to_load_from_cache(name, "config.json", cache)
                if isinstance(config, str) and self.is_at(Path(config).parent):
                    return Path(config).parent
            folder = download_folder()
            return Path(snapshot_download(name, cache_dir=folder, allow_patterns=self._files))
        except Exception as error:  # a bad name, a refusal and no network come as different kinds
            raise WeightsError(
                f"{name} is no folder here, and could not be fetched from Hugging Face. "
                + self.advice
            ) from error


DINOV2 = HubModel(
    "DINOv2",
    "facebook/dinov2-small",
    "Apache 2.0",
    "dino",
    "Pass --weights DIR, or use --embedder hog, which needs no download",
)
WHISPER = HubModel(
    "Whisper",
    "openai/whisper-base",
    "Apache 2.0",
    "speech",
    "Give --whisper a folder, or a size such as small",
    needs=("config.json", "tokenizer.json"),
    weights=("model.safetensors", "model-*.safetensors", "model.bin"),  # the last is CTranslate2's
    also=("model.safetensors.index.json", "*_config.json", "*tokens*.json", "vocab*", "merges.txt"),
)


def _folder_name(name: str) -> str:
    return name.rpartition("/")[2]
