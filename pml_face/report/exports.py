"""A scan as CSV, as WebVTT subtitles and as annotated video."""

import html
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.data.table import table_kind, write_table
from pml_face.errors import UnreadableClipError
from pml_face.faces import boxes
from pml_face.media import Clip
from pml_face.media.annotate import write_annotated, write_part
from pml_face.outputs import OutputKind
from pml_face.report.formats import UNKNOWN
from pml_face.storage import distinct_names, write_text
from pml_face.timeline import Interval, Timeline

if TYPE_CHECKING:
    from pml_face.report.labels import Labeller

_SUBTITLES_HEADER = "WEBVTT - Who appears when, by pml-face\n"
_GLIDING_REACH = 1.0  # face sizes
_COLUMNS = ["video", "person", "start", "end", "distance", "nearest"]
INTERVALS = table_kind("a table of intervals", _COLUMNS, _COLUMNS[:-1], [*_COLUMNS, "confirmed"])
SUBTITLES = OutputKind.starting_with("holds other subtitles", _SUBTITLES_HEADER)


def output_stems(videos: Sequence[PurePath]) -> list[str]:
    """What to call each video's own files. Videos of one name are told apart by their paths.

    The paths must be absolute. They may be on different drives, and so have nothing in common.
    """
    namesakes = defaultdict(list)
    for video in videos:
        namesakes[video.stem.casefold()].append(video.parts)

    def stem(video: PurePath) -> str:
        if len(own := namesakes[video.stem.casefold()]) == 1:
            return video.stem
        shared = takewhile(lambda level: len(set(level)) == 1, zip(*own, strict=False))
        return "-".join(part.strip(":\\/") for part in video.parts[len(list(shared)) :])

    return distinct_names(map(stem, videos))


def interval_row(interval: Interval) -> dict[str, Any]:
    """Its fields in JSON and CSV. Only an archive's intervals have `confirmed`."""
    row = {column: getattr(interval, column) for column in _COLUMNS}
    row["distance"] = interval.distance if math.isfinite(interval.distance) else None
    return row if interval.confirmed is None else row | {"confirmed": interval.confirmed}


def caption(interval: Interval) -> str:
    """In an archive's exports, a question mark tells a guess from the user's own label."""
    return f"{interval.person}?" if is_guess(interval) else interval.person or UNKNOWN


def is_guess(interval: Interval) -> bool:
    return interval.person is not None and interval.confirmed is False


def write_intervals(timelines: Iterable[Timeline], path: str | Path) -> None:
    """A stranger's `person` is empty."""
    rows = [interval_row(each) for timeline in timelines for each in timeline.intervals]
    for row in rows:
        row["distance"] = row["distance"] and round(row["distance"], 4)
    write_table(path, list(rows[0]) if rows else _COLUMNS, (list(row.values()) for row in rows))


def write_subtitles(timeline: Timeline, path: str | Path) -> None:
    cues = [
        f"{_stamp(each.start)} --> {_stamp(each.end)}\n{html.escape(caption(each), quote=False)}\n"
        for each in timeline.intervals
    ]
    write_text(path, "\n".join([_SUBTITLES_HEADER, *cues]))


def write_annotated_video(timeline: Timeline, path: str | Path, labeller: "Labeller") -> None:
    """A copy with a name on each face. The timeline must have been made with `keep_boxes`."""
    faces = [(each, each.sightings) for each in timeline.intervals if each.sightings is not None]

    def draw(image: Image, time: float) -> None:
        for interval, seen in faces:
            if interval.start - 1e-3 <= time < interval.end:
                for box in _boxes_at(seen, time):
                    labeller.draw(image, box, interval.person, caption(interval))

    write_annotated(_source_of(timeline), Path(path), draw)


def write_cut(timeline: Timeline, interval: Interval, path: str | Path) -> None:
    write_part(_source_of(timeline), Path(path), interval.start, interval.end)


def _source_of(timeline: Timeline) -> Path:
    """Another camera card may have taken the place of the one that was indexed."""
    if timeline.digest and Clip(timeline.video).digest() != timeline.digest:
        raise UnreadableClipError(timeline.video, "it is no longer the video that was indexed")
    return Path(timeline.video)


def _boxes_at(seen: Floats, time: float) -> Iterator[Floats]:
    """The boxes on screen. Each glides toward its next sighting, if that is the same face."""
    for start, until, *edges in seen[(seen[:, 0] <= time + 1e-6) & (time < seen[:, 1] - 1e-6)]:
        box, following = np.array(edges), seen[np.abs(seen[:, 0] - until) < 1e-6, 2:]
        if len(following) and (apart := boxes.separation(box, following)).min() < _GLIDING_REACH:
            box += (following[apart.argmin()] - box) * (time - start) / (until - start)
        yield box


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
