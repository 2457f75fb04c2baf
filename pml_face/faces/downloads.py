"""Fetching weights ahead of time, for a machine that will be offline."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from pml_face.errors import UsageError
from pml_face.files.storage import replacing
from pml_face.networks.hub import DINOV2, WHISPER
from pml_face.networks.published import LR_ASD, PUBLISHED, copy_of, download_folder, weights_folder
from pml_face.settings import not_one_of

_FOLDERS = {"dinov2": DINOV2, "whisper": WHISPER}
NAMES = [*PUBLISHED, LR_ASD.name, *_FOLDERS]


@dataclass(frozen=True)
class Download:
    """The local path of a network's weights, and their licence terms."""

    name: str
    path: str
    terms: str


def check_names(names: list[str]) -> None:
    """Raise `UsageError` if a name is not that of a network that can be downloaded."""
    for name in names:
        if name not in NAMES:
            raise UsageError(not_one_of("network", name, NAMES))


def download(name: str, folder: Path | None = None, force: bool = False) -> Download:
    """Make sure that a network's weights are on this machine, or in `folder` if one is given."""
    if family := _FOLDERS.get(name):
        return Download(name, str(family.download(folder, force)), family.terms)
    published = LR_ASD if name == LR_ASD.name else PUBLISHED[name]
    if folder is None:
        path = published.local_copy() or published.download(weights_folder())
    elif not published.is_at(path := folder / published.file_name):
        copy_of(published.sha256).check(path, force)
        source = published.local_copy(besides=path) or published.download(download_folder())
        with replacing(path) as scratch:
            shutil.copyfile(source, scratch)
    return Download(name, str(path), published.terms)
