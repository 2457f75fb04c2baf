"""Recognising media files by suffix, and walking folders safely."""

import logging
import os
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from natsort import natsorted, ns

from pml_face.errors import UnreadableClipError

log = logging.getLogger(__name__)

ANNOTATED = ".annotated.mp4"
#: It ends the first line of the subtitles that we write, which are no video's own.
OUR_SUBTITLES = ", by pml-face"
_PICTURES = """
    .avif .bmp .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .mpo .pgm .png .pnm .ppm .tif .tiff .webp
"""
_VIDEOS = """
    .264 .265 .3g2 .3gp .3gp2 .3gpp .3gpp2 .asf .avi .dif .divx .dv .dvr-ms .f4v .flv .gif .h264
    .h265 .hevc .ivf .m1v .m2p .m2t .m2ts .m2v .m4v .mk3d .mkv .mod .mov .mp4 .mp4v .mpe .mpeg
    .mpeg4 .mpg .mpg2 .mpv .mqv .mts .mxf .nut .ogm .ogv .qt .rm .rmvb .tod .tp .trp .ts .vob .vro
    .webm .wm .wmv .wtv .xvid .y4m
"""
PICTURE_SUFFIXES, VIDEO_SUFFIXES = frozenset(_PICTURES.split()), frozenset(_VIDEOS.split())
# Bins, snapshots and thumbnails of Windows, macOS, Linux and NAS boxes. Most others are hidden.
_SYSTEM_FOLDERS = re.compile(
    r"""
    [#@$](recycle([._]?bin)?|snapshots?|recently-snapshot|sharesnap|eadir|transcode|__thumb|tmp)
    | @gmt-[\d.-]+ | ~snapshot | recycler | recycled | recycle\ ?bin | network\ recycle\ bin(\ \d+)?
    | network\ trash\ folder | temporary\ items | trashbox | __macosx | lost\+found | lost\.dir
    | found\.\d{3} | system\ volume\ information
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A path has already lost the second slash.
_URL = re.compile(r"[a-z][a-z\d+]+:[/\\]", re.IGNORECASE)
_SAVE_IT = "save its content to a file first"
_DEEPEST = 100


def check_readable(path: Path, name: str | None = None) -> None:
    """Raise `UnreadableClipError` if a path is missing, or is a pipe, device or socket.

    Reading one of those might block for ever.
    """
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise UnreadableClipError(name or str(path), why_missing(path, error.strerror)) from error
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        kind = "a pipe" if stat.S_ISFIFO(mode) else "a device or a socket"
        raise UnreadableClipError(name or str(path), f"{kind} is not supported; {_SAVE_IT}")


def why_missing(path: Path, usually: str | None) -> str:
    """Return the reason to report for a missing path, which may really be a URL or `-`."""
    if _URL.match(str(path)):
        return "a URL is not supported; download the file first"
    if str(path) == "-":
        return f"standard input is not supported; {_SAVE_IT}"
    return usually or "it cannot be read"


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.is_dir()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def is_features(path: Path) -> bool:
    return path.suffix.lower() == ".npy" and not path.is_dir()


def visible(folder: Path) -> list[Path]:
    """Return a folder's entries in natural order (2 before 10), without hidden or system ones."""
    entries = [entry for entry in sorted(folder.iterdir()) if not _is_clutter(entry.name)]
    return natsorted(entries, key=lambda entry: entry.name, alg=ns.IGNORECASE)


def pictures_in(folder: Path) -> list[Path]:
    return [entry for entry in visible(folder) if is_picture(entry)]


def folders_under(
    top: Path, root: Path | None = None, beside: Collection[Path] = ()
) -> Iterator[Path]:
    """Yield `top` and every folder below it, each once.

    Links are followed out of `root`, which is `top` or else its parent. A link to another part of
    `root`, or to a folder above it, would list the clips there under a second name. So would one
    into `beside`, which has the places outside `root` that its own entries link to.
    """
    is_within_root, root = root is not None, (root or top).resolve()
    waiting, seen = [(top, 0, root)], set[Path]()
    while waiting:
        folder, depth, parent = waiting.pop()
        real = folder.resolve()
        is_link = real != parent / folder.name and (depth > 0 or is_within_root)
        is_anothers = depth > 0 and any(
            _overlap(real, other) for other in beside if other != top.resolve()
        )
        if is_link and any(map(_SYSTEM_FOLDERS.fullmatch, set(real.parts) - set(root.parts))):
            log.warning("Passed over %s: it is a link into a bin or a snapshot", folder)
        elif is_link and (is_anothers or _leads_back(real, parent, root)):
            log.warning("Passed over %s: it is a link to a folder beside or above it", folder)
        elif depth > _DEEPEST:
            log.warning("Passed over the folders more than %d levels below %s", _DEEPEST, top)
        elif not os.access(folder, os.R_OK | os.X_OK):
            log.warning("Passed over %s: permission denied", folder)
        elif real not in seen:
            seen.add(real)
            yield folder
            waiting += [(e, depth + 1, real) for e in reversed(visible(folder)) if e.is_dir()]


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or _SYSTEM_FOLDERS.fullmatch(name) is not None


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _leads_back(target: Path, parent: Path, root: Path) -> bool:
    if parent.is_relative_to(target) or root.is_relative_to(target):
        return True
    return target.is_relative_to(root) and not any(map(_is_clutter, target.relative_to(root).parts))
