"""Finding the videos and photos in folders, without audio files and our own outputs."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path

import av

from pml_face.errors import NoPictureError, UnreadableClipError
from pml_face.media.containers import open_container
from pml_face.media.files import ANNOTATED, folders_under, is_picture, is_video, visible
from pml_face.media.video import Video
from pml_face.media.video_writer import MARK, REEL_MARK
from pml_face.names import counted, listing
from pml_face.threads import threaded_map

log = logging.getLogger(__name__)

_CUT_NAME = re.compile(r"(?s).*_(\d+\.){3}\d+-(\d+\.){3}\d+(_guess)?\.mp4")
_COMPANION = re.compile(r"(?i)\.(pmla|(xmp|json|srt|vtt|ass|ssa)$)")
_LONGEST_LIVE_PHOTO = 4.0  # seconds, for a copy that has lost Apple's tag


def find_videos(sources: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return the given files and the videos in or below the given folders, each once."""
    found: dict[Path, Path] = {}
    for source in map(Path, sources):
        # A folder with no video is taken for a clip of frames, and fails as one if it is not.
        listed = files_under(source, is_video) if source.is_dir() else []
        for video in footage_among(listed) if listed else [source]:
            found.setdefault(video.resolve(), video)
    return list(found.values())


def find_items(
    sources: Iterable[Path],
    is_left_out: Callable[[Path, Path], bool] = lambda path, source: False,
    is_known: Callable[[Path], bool] = lambda path: False,
    holds_frames: Callable[[Path], bool] = lambda folder: False,
) -> dict[Path, Path]:
    """Return the videos and photos in `sources`, as a map from resolved path to given path.

    A folder that `holds_frames` is one item. A file that `is_known` to be a video is not opened.
    """
    found: dict[Path, Path] = {}
    for source in sources:
        listed = files_under(source, is_media) if source.is_dir() else []
        wanted = [each for each in listed or [source] if not is_left_out(each, source)]
        if listed:
            pictures, videos = list(filter(is_picture, wanted)), list(filter(is_video, wanted))
            frames = set(filter(holds_frames, {each.parent for each in pictures}))
            photos = {each.with_suffix("") for each in pictures if each.parent not in frames}
            twins = {v for v in videos if v.with_suffix("") in photos and not is_known(v)}
            if live := set(filter(_is_of_a_live_photo, twins)):
                log.info("Passed over the motion of %s", counted(len(live), "Live Photo"))
            wanted = footage_among([each for each in videos if each not in live], is_known)
            wanted += dict.fromkeys(p.parent if p.parent in frames else p for p in pictures)
        for item in wanted:
            found.setdefault(item.resolve(), item)
    return found


def files_under(folder: Path, is_wanted: Callable[[Path], bool]) -> list[Path]:
    """Return the wanted files in or below a folder.

    The other kinds of file are logged, in case the user expects them to be read.
    """
    files = [e for below in folders_under(folder) for e in visible(below) if not e.is_dir()]
    wanted = list(filter(is_wanted, files))
    others = [f for f in set(files).difference(wanted) if not _COMPANION.match(f.suffix)]
    if others and wanted:
        kinds = ", ".join(sorted({file.suffix.lower() or "no suffix" for file in others})[:10])
        log.info("Passed over %s in %s (%s)", counted(len(others), "other file"), folder, kinds)
    return wanted


def is_media(path: Path) -> bool:
    return is_video(path) or is_picture(path)


def footage_among(
    videos: Sequence[Path], is_known: Callable[[Path], bool] = lambda path: False
) -> list[Path]:
    """Return the videos without our annotated copies, cuts and reels, and audio-only files."""
    known = set(filter(is_known, videos))

    def is_ours(video: Path) -> bool:
        return video.name.endswith(ANNOTATED) or _is_our_edit(video, video in known)

    ours = set(compress(videos, threaded_map(is_ours, videos)))
    if ours:
        log.info("Passed over %s that pml-face wrote", counted(len(ours), "video"))
    new = [video for video in videos if video not in ours and video not in known]
    sounds = list(compress(new, threaded_map(_has_no_picture, new)))
    if sounds:
        log.info("Passed over %s: sound with no picture", listing(list(map(str, sounds))))
    unwanted = ours.union(sounds)
    return [each for each in videos if each not in unwanted]


def is_excluded(video: Path, source: Path, patterns: Sequence[str]) -> bool:
    """Return whether a glob pattern matches the file, or a folder between it and `source`.

    Case is ignored. A pattern may match a name, the end of a path as it was given, or an absolute
    path.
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


def _is_of_a_live_photo(video: Path) -> bool:
    """Return whether a video that shares a photo's name is the motion of a Live Photo.

    The pair may also be a film and its poster.
    """
    try:
        with closing(open_container(video)) as container:
            is_brief = 0 < (container.duration or 0) <= _LONGEST_LIVE_PHOTO * av.time_base
            is_tagged = "com.apple.quicktime.content.identifier" in container.metadata
    except UnreadableClipError:
        return False
    return video.suffix.lower() in (".mov", ".mp4") and (is_tagged or is_brief)


def _is_our_edit(path: Path, is_known: bool) -> bool:
    """Return whether a file is a cut or reel that we wrote. A renamed cut is the user's."""
    is_cut = _CUT_NAME.fullmatch(path.name)
    if not is_cut and (is_known or path.suffix.lower() != ".mp4"):
        return False
    try:
        with closing(open_container(path)) as container:
            return container.metadata.get("comment") == (MARK if is_cut else REEL_MARK)
    except UnreadableClipError:
        return False


def _has_no_picture(path: Path) -> bool:
    try:
        with Video(path):
            return False
    except Exception as error:  # any other fault is reported when the video is read
        return isinstance(error, NoPictureError)
