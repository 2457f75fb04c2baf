"""Exports of timelines as CSV, WebVTT subtitles, plain text, annotated video and cut-out clips."""

import html
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, takewhile
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.errors import ClipError, UnreadableClipError
from pml_face.faces import boxes
from pml_face.files.storage import distinct_names
from pml_face.files.table import table_text
from pml_face.media import Clip
from pml_face.media.files import OUR_SUBTITLES
from pml_face.media.video_copy import CopyOptions, write_copy, write_part
from pml_face.media.video_writer import Target
from pml_face.report.formats import UNKNOWN, clock
from pml_face.timeline import Interval, Line, Timeline

if TYPE_CHECKING:
    from pml_face.report.box_annotator import BoxAnnotator

_INTERPOLATION_REACH = 1.0  # face sizes
_COLUMNS = ["video", "person", "start", "end", "distance", "nearest"]
_BOX_COLUMNS = [
    "video",
    "track",
    "person",
    "confirmed",
    "start",
    "end",
    "left",
    "top",
    "right",
    "bottom",
    "confidence",
]


def output_stems(videos: Sequence[PurePath]) -> list[str]:
    """Return a distinct file name stem for each video's exports.

    Videos of one name are told apart by their paths, which must be absolute. They may be on
    different drives, and so have nothing in common.
    """
    namesakes = defaultdict(list)
    for video in videos:
        namesakes[video.stem.casefold()].append(video.parts)

    @cache
    def shared_levels(name: str) -> int:
        levels = zip(*namesakes[name], strict=False)
        return len(list(takewhile(lambda level: len(set(level)) == 1, levels)))

    def stem(video: PurePath) -> str:
        if len(namesakes[name := video.stem.casefold()]) == 1:
            return video.stem
        return "-".join(part.strip(":\\/") for part in video.parts[shared_levels(name) :])

    return distinct_names(map(stem, videos))


def interval_row(interval: Interval) -> dict[str, Any]:
    """Return an interval's fields as they appear in JSON and CSV.

    Only an archive's intervals have `confirmed`, `date` and `is_photo`.
    """
    row = {column: getattr(interval, column) for column in _COLUMNS}
    row["distance"] = interval.distance if math.isfinite(interval.distance) else None
    row |= {} if interval.confirmed is None else {"confirmed": interval.confirmed}
    row["seconds"] = interval.seconds
    if interval.confirmed is not None:
        row |= {"date": interval.date, "is_photo": interval.is_photo}
    return row | {"confidence": interval.confidence}


def caption(interval: Interval | Line) -> str:
    """Return the name to show for an interval or a line of speech, or "unknown".

    In an archive's exports, a question mark tells a guess from the user's own label.
    """
    return f"{interval.person}?" if is_guess(interval) else interval.person or UNKNOWN


def is_guess(interval: Interval | Line) -> bool:
    """Return whether the name is an archive's guess, which the user has not confirmed."""
    return interval.person is not None and interval.confirmed is False


def intervals_text(timelines: Iterable[Timeline]) -> str:
    """Return the intervals as CSV. `person` is empty for somebody who has no name."""
    rows = [interval_row(each) for timeline in timelines for each in timeline.intervals]
    for row in rows:
        row["distance"] = row["distance"] and round(row["distance"], 4)
    header = list(rows[0]) if rows else [*_COLUMNS, "seconds", "confidence"]
    return table_text(header, (list(row.values()) for row in rows))


def boxes_text(timelines: Iterable[Timeline]) -> str:
    """Return the face boxes as CSV, with a row for each detection, by video and time.

    The timelines must have been made with `keep_boxes`.
    """

    def rows(timeline: Timeline) -> list[list[Any]]:
        found = [
            [timeline.video, own.track, each.person, own.confirmed, *row, own.confidence]
            for each in timeline.intervals
            for own in each.boxes
            for row in own.rows.round(4).tolist()
        ]
        return sorted(found, key=lambda row: row[_BOX_COLUMNS.index("start")])

    return table_text(_BOX_COLUMNS, (row for each in timelines for row in rows(each)))


def subtitles_text(timeline: Timeline) -> str:
    """Return who appears when as WebVTT subtitles.

    Times are by a player's clock, which may start before the first frame.
    """
    lead = timeline.timebase.lead
    cues = [
        f"{_stamp(lead + each.start)} --> {_stamp(lead + each.end)}\n"
        f"{html.escape(caption(each), quote=False)}\n"
        for each in timeline.intervals
    ]
    return "\n".join([f"WEBVTT - Who appears when{OUR_SUBTITLES}\n", *cues])


def transcript_text(timeline: Timeline) -> str:
    """Return the transcript as WebVTT subtitles, with a voice tag for each named speaker."""
    lead = timeline.timebase.lead
    cues = [
        f"{_stamp(lead + each.start)} --> {_stamp(lead + max(each.end, each.start + 0.001))}\n"
        + (f"<v {html.escape(caption(each), quote=False)}>" if each.person else "")
        + f"{html.escape(each.text, quote=False)}\n"
        for each in timeline.lines
    ]
    return "\n".join([f"WEBVTT - Who says what{OUR_SUBTITLES}\n", *cues])


def plain_transcript(timelines: Iterable[Timeline]) -> str:
    """Return the transcripts as plain text: each video's path, and a paragraph for each turn."""
    blocks = []
    for timeline in (each for each in timelines if each.lines):
        blocks.append(timeline.video)
        for (speaker, owner), turn in groupby(timeline.lines, lambda e: (caption(e), e.owner)):
            # Lines that have no speaker may be those of several people.
            for own in [list(turn)] if owner else ([line] for line in turn):
                words = " ".join(line.text for line in own)
                blocks.append(f"[{clock(own[0].start)}] {speaker}: {words}")
    return "".join(f"{block}\n\n" for block in blocks).removesuffix("\n")


def write_annotated(timeline: Timeline, annotator: "BoxAnnotator", target: Target) -> None:
    """Write a copy of the video with a box and a name on each face.

    The timeline must have been made with `keep_boxes`.
    """
    faces = [(each, each.sightings) for each in timeline.intervals if each.sightings is not None]

    def draw(image: Image, time: float) -> None:
        for interval, seen in faces:
            if interval.start - 1e-3 <= time < interval.end:
                for box in _boxes_at(seen, time):
                    annotator.draw(image, box, interval.person, caption(interval))

    write_copy(source_of(timeline), target, draw, CopyOptions())


def write_cut(timeline: Timeline, interval: Interval, target: Target) -> None:
    """Write one interval of the video as a clip of its own."""
    write_part(source_of(timeline), target, interval.start, interval.end)


def cut_name(stem: str, timeline: Timeline, interval: Interval) -> str:
    """Return the file name of a cut-out clip, made of its video's stem and its timecodes.

    `media.file_search` recognises our own clips by this pattern.
    """
    timebase = timeline.timebase
    frames = (round(time * timebase.rate) for time in (interval.start, interval.end))
    span = "-".join(map(timebase.timecode_of, frames)).replace(":", ".").replace(";", ".")
    return f"{stem}_{span}{'_guess' * is_guess(interval)}.mp4"


def source_of(timeline: Timeline) -> Clip:
    """Return a timeline's video as a clip, after checking that its checksum still matches.

    Another camera card may have taken the place of the one that was indexed.
    """
    clip = Clip(timeline.video, stream=timeline.stream)
    if timeline.digests and clip.digest() not in timeline.digests:
        reason = "it is no longer the video that was indexed; if only its tags changed, index it"
        raise UnreadableClipError(timeline.video, reason)
    return clip


def is_available(timeline: Timeline) -> bool:
    """Return whether a timeline's file is at hand, and still holds what was indexed."""
    try:
        return timeline.is_photo or Path(source_of(timeline).name).exists()
    except ClipError:
        return False


def _boxes_at(seen: Floats, time: float) -> Iterator[Floats]:
    """Yield the boxes on screen at a time.

    Each is interpolated toward the next detection, if that is of the same face.
    """
    for start, until, *edges in seen[(seen[:, 0] <= time + 1e-6) & (time < seen[:, 1] - 1e-6)]:
        box, following = np.array(edges), seen[np.abs(seen[:, 0] - until) < 1e-6, 2:]
        if (
            len(following)
            and (apart := boxes.separation(box, following)).min() < _INTERPOLATION_REACH
        ):
            box += (following[apart.argmin()] - box) * (time - start) / (until - start)
        yield box


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
