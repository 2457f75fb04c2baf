"""The published weights files, and downloading them with a checksum."""

import atexit
import errno
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pml_face import progress
from pml_face.errors import WeightsError
from pml_face.files.digests import file_digest
from pml_face.files.outputs import OutputKind
from pml_face.files.storage import cache_folder, cache_subfolder, warn_of_cache

log = logging.getLogger(__name__)

_RETRIES = 2
_TIMEOUT = (5, 30)  # seconds to connect, and between two reads
_ROOM_NEEDED = 120_000_000  # bytes: the largest download
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Published:
    """A published weights file, with its URL, checksum and licence terms.

    `name` is what `download` and `--weights NAME=FILE` call it.
    """

    name: str
    url: str
    sha256: str
    terms: str
    #: Whether it is for faces, and so `--weights` can name other weights.
    is_for_faces: bool = True
    #: The makers' other addresses for the same file, which are tried if `url` fails.
    mirrors: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]

    def locate(self, given: str | None = None) -> Path:
        """Return the `given` file, or else a verified copy, which is downloaded if need be."""
        if given:
            return weights_file(given)
        return self.local_copy() or self.download(download_folder())

    def local_copy(self, besides: Path | None = None) -> Path | None:
        """Return a verified copy in `PML_FACE_MODELS` or in a cache, or None.

        A wrong checksum in `PML_FACE_MODELS` is an error, unless that file is `besides`. In a
        cache, such a file is ignored.
        """
        if folder := os.environ.get("PML_FACE_MODELS"):
            path = Path(folder, self.file_name).expanduser()
            if self.is_at(path):
                return path
            if path.exists() and not (besides and besides.exists() and besides.samefile(path)):
                raise WeightsError(
                    f"{path} is not the published file, as its checksum differs; replace it"
                    + self.is_for_faces
                    * f", or use it all the same with --weights {self.name}={path}"
                )
        return next(filter(self.is_at, (each / self.file_name for each in _caches())), None)

    def is_at(self, path: Path) -> bool:
        """Return whether `path` is a readable file with the published checksum."""
        return os.access(path, os.R_OK) and path.is_file() and file_digest(path) == self.sha256

    def download(self, folder: Path) -> Path:
        """Fetch the file from the first address that works. It must have the right checksum."""
        *earlier, last = self.url, *self.mirrors
        for url in earlier:
            try:
                return self._fetch(url, folder)
            except WeightsError:
                log.info("That failed, so the makers' other host is tried")
        return self._fetch(last, folder)

    def _fetch(self, url: str, folder: Path) -> Path:
        import pooch
        import requests

        log.info("Downloading %s's weights from %s (%s)", self.name, url, self.terms)
        pooch.get_logger().setLevel(logging.WARNING)
        folder.mkdir(parents=True, exist_ok=True)
        source = pooch.create(
            folder,
            base_url="",
            registry={self.file_name: self.sha256},
            urls={self.file_name: url},
            retry_if_failed=_RETRIES,
        )
        try:
            with closing(_Bar(f"Downloading {self.file_name}")) as bar:
                options: dict[str, Any] = dict(progressbar=bar, chunk_size=_CHUNK, timeout=_TIMEOUT)
                fetch = pooch.HTTPDownloader(**options)
                return Path(source.fetch(self.file_name, downloader=fetch))
        except requests.RequestException as error:
            refusal = error.response is not None and f"HTTP status {error.response.status_code}"
            raise self._failure(refusal or "the connection failed") from error
        except ValueError as error:
            raise self._failure("what came has another checksum, as a login page would") from error

    def _failure(self, reason: str) -> WeightsError:
        return WeightsError(
            f"{self.name}'s weights could not be downloaded: {reason}. Put a copy of {self.url} "
            "in the folder that PML_FACE_MODELS names"
            + self.is_for_faces
            * ", pass --weights FILE, or use --embedder hog, which needs no download"
        )


FACENET = Published(
    "facenet",
    "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/"
    "20180402-114759-vggface2.pt",
    "281cebca8662831adb987a874bdcb36e73f5b1c6dc5ee5878f305e985625d99b",
    "trained on VGGFace2, which was released for research",
)
YUNET = Published(
    "yunet",
    "https://github.com/ShiqiYu/libfacedetection.train/raw/"
    "0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_n_dynamic.onnx",
    "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12",
    "Apache 2.0",
)
EDGEFACE = Published(
    "edgeface",
    "https://github.com/otroshi/edgeface/raw/"
    "ce86851cfc37979a9cd2558598d0e9bc592cbba3/checkpoints/edgeface_xs_q.pt",
    "a31314377876ab9fa2a75e5638bc528efe79fd17d5c9c0a228fb7f846d7581a6",
    "CC BY-NC-SA 4.0: not for commercial use",
)
SFACE = Published(
    "sface",
    "https://huggingface.co/opencv/face_recognition_sface/resolve/main/"
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    "Apache 2.0",
    # Git LFS serves this one, and stops when the repository's monthly quota is used up.
    mirrors=(
        "https://github.com/opencv/opencv_zoo/raw/966be4cb6eefc2a4f586ed0581bf4bbaa2533070/"
        "models/face_recognition_sface/face_recognition_sface_2021dec_int8bq.onnx",
    ),
)
LR_ASD = Published(
    "lr-asd",
    "https://github.com/Junhua-Liao/LR-ASD/raw/1b6dcd2d8fc2895683de6508ec6294ec47d388ca/"
    "weight/finetuning_TalkSet.model",
    "6b4ef53694e874e96cf630198dc479c78aebb3993bbf166aee3d926dfe7d9342",
    "MIT; trained on AVA and TalkSet, which are for research",
    is_for_faces=False,
)
PUBLISHED = {each.name: each for each in (SFACE, YUNET, EDGEFACE, FACENET)}


def copy_of(sha256: str) -> OutputKind:
    """Return the output kind for a weights file, which may replace only an identical file."""
    other = "exists and is not the published file"
    return OutputKind("weights", lambda path: None if file_digest(path) == sha256 else other)


def weights_file(name: str) -> Path:
    """Return the path of a user's weights file, or raise `WeightsError` if it is missing."""
    path = Path(name).expanduser()
    if not path.is_file():
        raise WeightsError(f"{name}: no such weights file")
    return path


def weights_folder() -> Path:
    return cache_folder() / "pml-weights"


def download_folder() -> Path:
    """Return the weights cache, or a temporary folder if the cache is read-only or full.

    The temporary folder is deleted when this process exits.
    """
    try:
        cache_subfolder(weights_folder().name)
        tempfile.TemporaryFile(dir=weights_folder()).close()
        if shutil.disk_usage(weights_folder()).free < _ROOM_NEEDED:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    except OSError as error:
        warn_of_cache(cache_folder(), error.strerror)
        return _scratch_folder()
    return weights_folder()


def _caches() -> Iterator[Path]:
    yield weights_folder()
    # facenet-pytorch keeps its download here, so its users need no second copy.
    caches = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"))
    yield Path(os.environ.get("TORCH_HOME", caches / "torch")).expanduser() / "checkpoints"


@cache
def _scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="pml-face-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


class _Bar:
    """Adapts our progress display to pooch's interface. pooch sets `total` at each attempt."""

    def __init__(self, title: str) -> None:
        self._title, self._shown = title, ExitStack()

    def _start(self, total: int) -> None:
        self.close()
        self._done = 0
        self._report = self._shown.enter_context(progress.task(self._title, total or None))

    total = property(fset=_start)

    def update(self, amount: int) -> None:
        self._done += amount
        self._report(self._done)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        self._shown.close()
