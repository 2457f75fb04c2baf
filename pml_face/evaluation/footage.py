"""Evaluation of naming in footage, against a ground-truth table of the faces in it."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.arrays import Floats
from pml_face.errors import DataError
from pml_face.evaluation.rates import UNSTATED, Rate, Subgroups, Tally
from pml_face.faces import boxes
from pml_face.files.table import Row, read_table
from pml_face.media import files
from pml_face.names import listing, spelling_among
from pml_face.people import People
from pml_face.timeline import Interval, scan_videos

log = logging.getLogger(__name__)

#: Values in place of a name: not a face, a face that is not scored, and any stranger.
OBJECT, UNCLEAR, STRANGER = "none", "skip", "other"
_EDGES = ("left", "top", "right", "bottom")
# An IoU, and the seconds by which a listed face may precede its detection.
_LEAST_OVERLAP, _EARLY = 0.3, 0.1
_FURTHEST_EDGE, _LATE = 2.0, 1.0
_LIKE_VIDEO = ("file", "filename", "path", "clip")


@dataclass(frozen=True)
class Listed:
    """A ground-truth face at one moment. Its box is in fractions of the frame."""

    video: Path
    time: float
    person: str
    box: Floats
    subgroup: str | None = None


@dataclass(frozen=True)
class FootageEvaluation:
    """Detection and naming rates of the ground-truth faces: overall, by person and by subgroup."""

    faces: int
    videos: int
    rates: dict[str, Rate]
    per_person: Subgroups
    subgroups: Subgroups

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def evaluate_footage(
    recognizer: People, truth: str | os.PathLike[str], *, by: str | None = None
) -> FootageEvaluation:
    """Scan the videos that a CSV file lists faces in, and score the names that those get.

    Parameters
    ----------
    truth : path
        It has the columns `video`, `time`, `person`, `left`, `top`, `right` and `bottom`.
    by : str, optional
        A further column, for each of whose values the rates are given too.
    """
    listed, scanned = read_truth(Path(truth), by), {}
    latest = {face.video: face.time for face in sorted(listed, key=lambda face: face.time)}
    for timeline in scan_videos(recognizer, sorted(latest), 0, keep_boxes=True):
        if timeline.error:
            raise DataError(f"{timeline.video}: {timeline.error}")
        scanned[video := Path(timeline.video).resolve()] = sightings_of(timeline.intervals)
        if latest[video] > timeline.duration + _LATE:
            raise DataError(
                f"{truth}: {video.name} lasts {timeline.duration:.0f} s, and has a face listed at "
                f"{latest[video]:g}; times are in seconds"
            )
    people = {face.person for face in listed} - {OBJECT, STRANGER}
    if unknown := [
        p for p in people if spelling_among(recognizer.people, p) not in recognizer.people
    ]:
        log.warning("Not enrolled, and so scored as strangers: %s", listing(sorted(unknown)))
    return score(listed, scanned, recognizer.people)


def read_truth(path: Path, by: str | None = None) -> list[Listed]:
    """Read a ground-truth CSV file. With no `video` column, it is of the only video beside it."""
    columns = ["time", "person", *_EDGES, *([by := by.strip().lower()] if by else [])]
    rows, listed = read_table(path, columns, ["video", *_LIKE_VIDEO]), []
    if "video" not in rows[0].cells and (meant := rows[0].cells.keys() & _LIKE_VIDEO):
        raise DataError(f"{path}: if the column {min(meant)} names the videos, call it video")
    only = None if "video" in rows[0].cells else _only_video(path)
    videos: dict[str, Path] = {}
    for row in rows:
        word = row.text("person").lower()
        if word == UNCLEAR:
            continue
        if (text := "" if only else row.text("video")) not in videos:
            videos[text] = (only or row.path("video")).resolve()
            if not videos[text].is_file():
                raise row.error(f"there is no video {text}; paths start at the table's folder")
        person = word if word in (OBJECT, STRANGER) else row.name("person")
        subgroup = row.name(by) if by and row.has(by) else by and UNSTATED
        listed.append(Listed(videos[text], row.seconds("time"), person, _box(row), subgroup))
    if not listed:
        raise DataError(f"{path}: every face is marked {UNCLEAR}")
    return listed


#: Rows of (time, until, left, top, right, bottom), and the name that each has.
Sightings = tuple[Floats, Sequence[str | None]]


def sightings_of(intervals: Iterable[Interval]) -> Sightings:
    """Return the boxes of all intervals in one array, with the name of each row."""
    boxed = [(own.rows, interval.person) for interval in intervals for own in interval.boxes]
    rows = np.vstack([np.empty((0, 6)), *(rows for rows, _ in boxed)])
    return rows, [name for rows, name in boxed for _ in rows]


def matches(listed: Iterable[Listed], rows: Floats) -> Iterator[int | None]:
    """Yield for each ground-truth face the index of the row with the best IoU then, or None."""
    order = np.argsort(rows[:, 0])
    starts, latest_ends = rows[order, 0] - _EARLY, np.maximum.accumulate(rows[order, 1])
    for face in listed:
        near = order[slice(*(e.searchsorted(face.time, "right") for e in (latest_ends, starts)))]
        near = near[face.time < rows[near, 1]]
        overlaps = boxes.iou(face.box, rows[near, 2:])
        yield int(near[overlaps.argmax()]) if (overlaps > _LEAST_OVERLAP).any() else None


def score(
    listed: Sequence[Listed], scanned: Mapping[Path, Sightings], enrolled: Collection[str]
) -> FootageEvaluation:
    """Compute detection and naming rates by matching the ground truth to the scanned boxes."""
    by_video, whole, subgroups = defaultdict(list), Tally(), Tally()
    people = Tally(ignores_case=False)
    for face in listed:
        by_video[face.video].append(face)
    spelled = {person: spelling_among(enrolled, person) for person in {f.person for f in listed}}
    for video, faces in by_video.items():
        rows, names = scanned[video]
        for face, row in zip(faces, matches(faces, rows), strict=True):
            person, name = spelled[face.person], None if row is None else names[row]
            outcomes = {"found": row is not None}
            if person in enrolled:
                outcomes |= {"named_rightly": name == person}
                outcomes |= {"named_wrongly": name not in (None, person)}
            elif person == OBJECT:
                outcomes = {"objects_found": row is not None, "objects_named": name is not None}
            else:
                outcomes |= {"strangers_named": name is not None}
            case = video, person, int(face.time)  # faces within one second are highly correlated
            for tally, key in ((whole, "all"), (people, person), (subgroups, face.subgroup)):
                for rate, outcome in outcomes.items() if key else ():
                    tally.add(str(key), rate, person, case, outcome)
    found = whole.rates(0)["all"], people.rates(0), subgroups.rates(0)
    return FootageEvaluation(len(listed), len(by_video), *found)


def _only_video(table: Path) -> Path:
    videos = list(filter(files.is_video, files.visible(table.parent)))
    if len(videos) != 1:
        raise DataError(f"{table}: add a column called video, with the file that each face is in")
    return videos[0]


def _box(row: Row) -> Floats:
    """Read and validate a row's box. An edge may lie a little outside the frame."""
    box = np.array([row.number(edge, is_signed=True) for edge in _EDGES])
    if np.abs(box).max() > _FURTHEST_EDGE:
        raise row.error("the box must be in fractions of the frame, from 0 to 1, not in pixels")
    if (box[2:] <= box[:2]).any():
        raise row.error("right must be more than left, and bottom more than top")
    return box
