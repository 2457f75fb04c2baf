"""A scan as CSV, as WebVTT subtitles and as annotated video."""

import html
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pml_face.arrays import Image
from pml_face.data.table import write_table
from pml_face.media.annotate import draw_label, write_annotated
from pml_face.report.formats import UNKNOWN
from pml_face.storage import write_text
from pml_face.timeline import Timeline

_COLOURS = (
    (0, 114, 178),
    (213, 94, 0),
    (0, 140, 100),
    (170, 70, 140),
    (150, 110, 0),
    (90, 70, 190),
)
_GREY = (100, 100, 100)


def write_intervals(timelines: Iterable[Timeline], path: str | Path) -> None:
    """A stranger's `person` is empty."""
    rows = (
        [each.video, each.person, each.start, each.end, round(each.distance, 4)]
        for timeline in timelines
        for each in timeline.intervals
    )
    write_table(path, ["video", "person", "start", "end", "distance"], rows)


def write_subtitles(timeline: Timeline, path: str | Path) -> None:
    cues = [
        f"{_stamp(each.start)} --> {_stamp(each.end)}\n"
        f"{html.escape(each.person or UNKNOWN, quote=False)}\n"
        for each in timeline.intervals
    ]
    write_text(path, "\n".join(["WEBVTT\n", *cues]))


def write_annotated_video(timeline: Timeline, path: str | Path) -> None:
    """A copy with a name on each face. The timeline must have been made with `keep_boxes`."""
    faces = [
        (each, each.sightings[np.argsort(each.sightings[:, 0])])
        for each in timeline.intervals
        if each.sightings is not None
    ]

    def draw(image: Image, time: float) -> None:
        for interval, seen in faces:
            if not interval.start - 1e-3 <= time < interval.end:
                continue
            at = max(0, int(np.searchsorted(seen[:, 0], time + 1e-6)) - 1)
            if time < seen[at, 1] - 1e-6:
                near = seen[at : at + 2]
                near = near[
                    near[:, 0] <= seen[at, 1] + 1e-6
                ]  # glide only to the very next sighting
                box = np.array([np.interp(time, near[:, 0], edge) for edge in near[:, 2:].T])
                draw_label(image, box, interval.person or UNKNOWN, _colour(interval.person))

    write_annotated(Path(timeline.video), Path(path), draw)


def _colour(person: str | None) -> tuple[int, int, int]:
    return _COLOURS[zlib.crc32(person.encode()) % len(_COLOURS)] if person else _GREY


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
