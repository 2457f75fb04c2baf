"""A scan as CSV, as WebVTT subtitles and as annotated video."""

import html
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pml_face.arrays import Image
from pml_face.data.table import write_table
from pml_face.errors import DataError
from pml_face.media.annotate import write_annotated
from pml_face.report.formats import UNKNOWN
from pml_face.storage import distinct_names, write_text
from pml_face.timeline import Timeline

if TYPE_CHECKING:
    from pml_face.report.labels import Labeller

_SUBTITLES_HEADER = "WEBVTT - Who appears when, by pml-face\n"


def output_stems(videos: Sequence[str]) -> list[str]:
    """What to call each video's own files. Videos of one name are told apart by their paths."""
    paths = [Path(video).absolute() for video in videos]
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[path.stem.casefold()].append(path)
    shared = {stem: os.path.commonpath(own) for stem, own in namesakes.items() if own[1:]}
    return distinct_names(
        "-".join(path.relative_to(root).parts)
        if (root := shared.get(path.stem.casefold()))
        else path.stem
        for path in paths
    )


def write_intervals(timelines: Iterable[Timeline], path: str | Path) -> None:
    """A stranger's `person` is empty."""
    rows = (
        [each.video, each.person, each.start, each.end, round(each.distance, 4)]
        for timeline in timelines
        for each in timeline.intervals
    )
    write_table(path, ["video", "person", "start", "end", "distance"], rows)


def write_subtitles(timeline: Timeline, path: str | Path) -> None:
    if Path(path).exists() and not Path(path).read_bytes().startswith(_SUBTITLES_HEADER.encode()):
        raise DataError(f"{path} holds other subtitles, and was left as it is")
    cues = [
        f"{_stamp(each.start)} --> {_stamp(each.end)}\n"
        f"{html.escape(each.person or UNKNOWN, quote=False)}\n"
        for each in timeline.intervals
    ]
    write_text(path, "\n".join([_SUBTITLES_HEADER, *cues]))


def write_annotated_video(timeline: Timeline, path: str | Path, labeller: "Labeller") -> None:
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
                labeller.draw(image, box, interval.person)

    write_annotated(Path(timeline.video), Path(path), draw)


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
