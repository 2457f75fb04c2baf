"""Loading a data set's labelled clips from a folder, a CSV file or a mapping."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from pml_face.errors import DataError
from pml_face.files.cells import Cells
from pml_face.files.table import Row, read_table
from pml_face.media import Clip, ClipLike, files
from pml_face.names import counted, new_name

log = logging.getLogger(__name__)

_CLUSTER_LABEL = re.compile(r"cluster-\d+", re.IGNORECASE)
_COPY_NUMBER = re.compile(r"\s*\(\d+\)$")
_CAMERA_NAME = re.compile(r"(?i)_?(img|dsc.?|pxl|vid|mvi|clip|frame|photo|image)?[\d\W_]*")
_OPTIONAL_COLUMNS = ("session", "start", "end", "x", "y")


@dataclass(frozen=True)
class Entry:
    """One clip of a data set, with the person whom it shows.

    Clips of one person and `session` were recorded on the same occasion.

    `is_loose` marks a person's loose photos, each of which is from an occasion of its own.
    `subgroup` is what an evaluation may give separate figures for.
    """

    clip: Clip
    person: str
    session: str | None = None
    is_loose: bool = False
    subgroup: str | None = None


DataSetLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Iterable[ClipLike]] | Iterable[Entry]


def load_dataset(source: DataSetLike, by: str | None = None) -> list[Entry]:
    """Return the labelled clips of a folder, a CSV file, or a mapping of people to clips.

    A folder holds `PERSON/CLIP` or `PERSON.jpg`.

    `by` names the column of a CSV file that has each clip's subgroup.
    """
    if by is not None and (not isinstance(source, str | os.PathLike) or Path(source).is_dir()):
        raise DataError(f"for figures by {by}, list the data set in a CSV file with that column")
    if isinstance(source, Mapping):
        return [
            Entry(Clip.of(clip), new_name(person))
            for person, clips in source.items()
            for clip in ([clips] if isinstance(clips, str | os.PathLike | bytes | Clip) else clips)
        ]
    if not isinstance(source, str | os.PathLike):
        return list(source)
    path = Path(source)
    if path.is_dir():
        if entries := list(_from_folder(path)) or list(_from_flat_folder(path)):
            return entries
        raise DataError(f"{path}: no clips found; a data set holds one folder for each person")
    if not path.exists():
        raise DataError(f"{path}: {files.why_missing(path, 'no such folder or CSV file')}")
    if _is_clip(path):
        raise DataError(f"{path}: this is one clip; a data set is a folder or a CSV file")
    listed = read_listing(path, by)
    if not (named := [each for each in listed if not _CLUSTER_LABEL.fullmatch(each.person)]):
        raise DataError(f"{path}: nobody has a name yet; type names over the cluster labels")
    if unnamed := len(listed) - len(named):
        log.warning(
            "Left out %s of %s with a cluster label for a name", counted(unnamed, "row"), path
        )
    return named


def read_listing(path: Path, by: str | None = None) -> list[Entry]:
    """Return an entry for each row of a data set CSV file, even those with a cluster label."""
    required = ["path", "person", *([] if by is None else [by := by.strip().lower()])]
    return [_from_row(row, by) for row in read_table(path, required, _OPTIONAL_COLUMNS)]


def cluster_label(number: int, clusters: int) -> str:
    """Return the placeholder name that `cluster` gives a person, such as `cluster-07`."""
    return f"cluster-{number:0{max(2, len(str(clusters)))}}"


def dataset_folder(source: DataSetLike) -> Path:
    """Return the folder that a data set's paths are relative to."""
    path = Path(source) if isinstance(source, str | os.PathLike) else Path()
    return path if path.is_dir() else path.parent


def clips_under(top: Path, root: Path | None = None, beside: Collection[Path] = ()) -> list[Path]:
    """Return every video, `.npy` file and folder of pictures in or below `top`."""
    clips = []
    for folder in files.folders_under(top, root, beside):
        items = files.visible(folder)
        clips += [item for item in items if files.is_video(item) or files.is_features(item)]
        if any(map(files.is_picture, items)):
            clips.append(folder)
    return clips


def _is_clip(path: Path) -> bool:
    return files.is_video(path) or files.is_picture(path) or files.is_features(path)


def _from_folder(root: Path) -> Iterator[Entry]:
    items = files.visible(root)
    has_folders = any(map(Path.is_dir, items))
    linked = [item.resolve() for item in items if item.is_symlink() and item.is_dir()]
    elsewhere = [each for each in linked if not root.resolve().is_relative_to(each)]
    for item in items:
        if files.is_video(item) and has_folders:
            log.warning("Passed over %s: it is in no person's folder", item)
        elif item.is_dir():
            clips = clips_under(item, root, elsewhere)
            if not clips:
                log.warning("Passed over %s: it holds no clips", item)
            person = new_name(item.name)
            yield from (Entry(Clip(clip), person, is_loose=clip == item) for clip in clips)


def _from_flat_folder(root: Path) -> Iterator[Entry]:
    """Yield an entry for each file of a folder whose files are named after people."""
    for item in filter(_is_clip, files.visible(root)):
        if _CAMERA_NAME.fullmatch(name := _COPY_NUMBER.sub("", item.stem)):
            raise DataError(
                f"{root}: {item.name} is not named after a person; a data set holds one folder "
                "for each person, or files such as 'Ada Lovelace.jpg'"
            )
        yield Entry(Clip(item), new_name(name))


def _from_row(row: Row, by: str | None) -> Entry:
    clip, session = pointed_clip(row.path("path"), row), row.has("session") and row.name("session")
    subgroup = row.name(by) if by and row.has(by) else None
    return Entry(clip, row.name("person"), session or None, subgroup=subgroup)


def pointed_clip(path: str | Path, row: Cells) -> Clip:
    """Return a clip with the time range and face position in a row's start, end, x and y."""
    start, end = (row.seconds(column) if row.has(column) else None for column in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise row.error(f"end ({end:g} s) is not after start ({start or 0:g} s)")
    at = (row.number("x"), row.number("y")) if row.has("x") or row.has("y") else None
    if at and max(at) > 1:
        raise row.error("x and y are fractions of the frame, from 0 to 1")
    return Clip(path, start, end, at)


def read_counts(path: str | Path) -> dict[str, int]:
    """Return each person's count from a CSV file with the columns `person` and `count`."""
    counts: dict[str, int] = {}
    for row in read_table(Path(path), ("person", "count")):
        person, count = row.name("person"), row.number("count")
        if person in counts:
            raise row.error(f"{person} is listed twice")
        if not count.is_integer():
            raise row.error(f"count is {count:g}, which is not a whole number")
        counts[person] = int(count)
    return counts
