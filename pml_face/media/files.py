"""Which files in a folder are media."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from natsort import natsorted, ns

from pml_face.names import counted

log = logging.getLogger(__name__)

ANNOTATED = ".annotated.mp4"
# HEIC is listed so that it is refused by name, and not passed over.
_PICTURES = ".avif .bmp .heic .heif .jfif .jp2 .jpe .jpeg .jpg .pgm .png .pnm .ppm .tif .tiff .webp"
_VIDEOS = """
    .264 .3g2 .3gp .asf .avi .dif .divx .dv .f4v .flv .gif .h264 .h265 .hevc .ivf .m1v .m2t .m2ts
    .m2v .m4v .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mts .mxf .nut .ogm .ogv .qt .rm .rmvb .tod .ts
    .vob .vro .webm .wmv .wtv .y4m
"""
PICTURE_SUFFIXES, VIDEO_SUFFIXES = frozenset(_PICTURES.split()), frozenset(_VIDEOS.split())
_SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}
)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.is_dir()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def is_features(path: Path) -> bool:
    return path.suffix.lower() == ".npy" and not path.is_dir()


def visible(folder: Path) -> list[Path]:
    """A folder's entries in natural order (2 before 10), without what systems leave there."""
    entries = [
        entry
        for entry in sorted(folder.iterdir())
        if not entry.name.startswith(".") and entry.name not in _SYSTEM_FOLDERS
    ]
    return natsorted(entries, key=lambda entry: entry.name, alg=ns.IGNORECASE)


def pictures_in(folder: Path) -> list[Path]:
    return [entry for entry in visible(folder) if is_picture(entry)]


def folders_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The folder and all below it. Links are followed, but never in a circle."""
    if not os.access(folder, os.R_OK | os.X_OK):
        log.warning("Passed over %s: permission denied", folder)
    elif folder.resolve() not in above:
        yield folder
        for entry in visible(folder):
            if entry.is_dir():
                yield from folders_under(entry, above | {folder.resolve()})


def videos_under(folder: Path) -> list[Path]:
    """Every video but our own annotated copies. Says what else was there, in case it is video."""
    files = [e for below in folders_under(folder) for e in visible(below) if not e.is_dir()]
    others = [file for file in files if not is_video(file)]
    if others and len(others) < len(files):
        kinds = ", ".join(sorted({file.suffix.lower() or "no suffix" for file in others})[:10])
        log.info("Passed over %s in %s (%s)", counted(len(others), "other file"), folder, kinds)
    return [file for file in files if is_video(file) and not file.name.endswith(ANNOTATED)]
