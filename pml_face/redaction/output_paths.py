"""The choice of files to redact, and of the path of each copy."""

import os
from collections.abc import Iterable
from pathlib import Path

from pml_face.errors import UsageError
from pml_face.files.outputs import OutputKind
from pml_face.media import Clip
from pml_face.media.file_search import files_under, is_media
from pml_face.media.pictures import can_write
from pml_face.media.video_writer import CONTAINERS

COPY = OutputKind("a redacted copy")


def places(sources: Iterable[str | os.PathLike[str]], out: Path) -> dict[Path, Path]:
    """Return the path of each source file's copy, searching any folders for videos and photos.

    A file whose format cannot be written becomes MP4 or JPEG.
    """
    given = list(map(Path, sources))
    if not given:
        raise UsageError("give at least one video, photo or folder")
    if len(given) == 1 and not given[0].is_dir() and out.suffix and not out.is_dir():
        if given[0].is_file() and not _suits(given[0], out.suffix):
            kinds = ".jpg, .png, .webp or .tif" if _is_photo(given[0]) else ".mp4, .mov or .mkv"
            raise UsageError(f"{out} must end in {kinds}")
        return _checked({given[0]: out})
    if out.is_file() or (is_media(out) and not out.exists()):
        raise UsageError(f"{out} must be a folder, as there may be several copies")
    names: dict[Path, Path] = {}
    for source in given:
        names |= _below(source, out) if source.is_dir() else {source: Path(source.name)}
    taken = {str(name).casefold() for name in names.values()}
    return _checked({s: out / _writable(s, name, taken) for s, name in names.items()})


def _below(folder: Path, out: Path) -> dict[Path, Path]:
    """Map each video and photo in a folder to its relative path, except for earlier copies."""
    if (real := out.resolve()) == folder.resolve():
        raise UsageError(f"the copies would replace their sources in {folder}; name another folder")
    is_within = real.is_relative_to(folder.resolve())
    found = files_under(folder, is_media)
    if not (found := [f for f in found if not (is_within and f.resolve().is_relative_to(real))]):
        raise UsageError(f"{folder} holds no videos or photos")
    return {each: each.relative_to(folder) for each in found}


def _writable(source: Path, name: Path, taken: set[str]) -> Path:
    """Return the copy's name, with another suffix if the source's format cannot be written."""
    if _suits(source, name.suffix):
        return name
    plain = name.with_suffix(suffix := ".jpg" if _is_photo(source) else ".mp4")
    chosen = name.with_name(name.name + suffix) if str(plain).casefold() in taken else plain
    taken.add(str(chosen).casefold())
    return chosen


def _checked(copies: dict[Path, Path]) -> dict[Path, Path]:
    """Return the copies, or refuse if one would replace a source or another copy.

    Not even `force` allows that.
    """
    sources = {_identity(each) for each in copies}
    owners: dict[str, Path] = {}
    for source, copy in copies.items():
        if _identity(copy) in sources:
            raise UsageError(f"{copy} is a source, which is never replaced; name another place")
        if (other := owners.setdefault(str(copy).casefold(), source)) != source:
            raise UsageError(f"{other} and {source} would both become {copy}; redact them apart")
    return copies


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def _is_photo(source: Path) -> bool:
    return Clip(source).is_stills


def _suits(source: Path, suffix: str) -> bool:
    return can_write(suffix) if _is_photo(source) else suffix.lower() in CONTAINERS
