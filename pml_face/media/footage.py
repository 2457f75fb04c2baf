"""Finding the videos in folders, without what only looks like footage."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

from pml_face.errors import NoPictureError, UnreadableClipError
from pml_face.media.files import ANNOTATED, folders_under, is_video, visible
from pml_face.media.video import Video, open_container
from pml_face.media.writing import MARK
from pml_face.names import counted, listing

log = logging.getLogger(__name__)

_CUT_NAME = re.compile(r"(?s).*_(\d+\.){3}\d+-(\d+\.){3}\d+(_guess)?\.mp4")


def find_videos(
    sources: Iterable[str | os.PathLike[str]],
    exclude: Sequence[str] = (),
    is_known: Callable[[Path], bool] = lambda path: False,
) -> list[Path]:
    """The given files, and the footage in or below the given folders, each once.

    A file that `is_known` for a video is not opened.
    """
    found: dict[Path, Path] = {}
    for source in map(Path, sources):
        # A folder with no video is taken for a clip of frames, and fails as one if it is not.
        listed = videos_under(source) if source.is_dir() else []
        wanted = [each for each in listed or [source] if not is_excluded(each, source, exclude)]
        for video in footage_among(wanted, is_known) if listed else wanted:
            found.setdefault(video.resolve(), video)
    return list(found.values())


def videos_under(folder: Path) -> list[Path]:
    """Every file with a video's suffix. Says what else was there, in case it is video."""
    files = [e for below in folders_under(folder) for e in visible(below) if not e.is_dir()]
    others = [file for file in files if not (is_video(file) or file.suffix.startswith(".pmla"))]
    if others and len(others) < len(files):
        kinds = ", ".join(sorted({file.suffix.lower() or "no suffix" for file in others})[:10])
        log.info("Passed over %s in %s (%s)", counted(len(others), "other file"), folder, kinds)
    return list(filter(is_video, files))


def footage_among(
    videos: Sequence[Path], is_known: Callable[[Path], bool] = lambda path: False
) -> list[Path]:
    """Without our own annotated copies and cuts, and without files that hold only sound."""
    ours = {each for each in videos if each.name.endswith(ANNOTATED) or _is_our_cut(each)}
    if ours:
        log.info("Passed over %s that pml-face wrote", counted(len(ours), "video"))
    sounds = [v for v in videos if v not in ours and not is_known(v) and _has_no_picture(v)]
    if sounds:
        log.info("Passed over %s: sound with no picture", listing(list(map(str, sounds))))
    unwanted = ours.union(sounds)
    return [each for each in videos if each not in unwanted]


def is_excluded(video: Path, source: Path, patterns: Sequence[str]) -> bool:
    """Whether a pattern fits, in any case, the file or a folder between it and `source`.

    It may fit a name, the end of a path as it was given, or an absolute path.
    """
    if not patterns:
        return False
    places = [video, *(each for each in video.parents if each.is_relative_to(source))]
    spellings = {
        f"/{form.as_posix()}".casefold() for place in places for form in (place, place.absolute())
    }
    for pattern in (Path(each.replace("\\", "/")).as_posix().casefold() for each in patterns):
        if "/" not in pattern:
            if any(fnmatchcase(place.name.casefold(), pattern) for place in places):
                return True
        elif any(fnmatchcase(each, f"*/{pattern.removeprefix('**/')}") for each in spellings):
            return True
    return False


def _is_our_cut(path: Path) -> bool:
    if not _CUT_NAME.fullmatch(path.name):
        return False
    try:
        with closing(open_container(path)) as container:
            return container.metadata.get("comment") == MARK
    except UnreadableClipError:
        return False


def _has_no_picture(path: Path) -> bool:
    try:
        with Video(path):
            return False
    except Exception as error:  # any other fault is reported when the video is read
        return isinstance(error, NoPictureError)
