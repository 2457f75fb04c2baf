"""Intervals for editing software, in each source's own frames: OpenTimelineIO and CMX 3600."""

import re
from collections.abc import Sequence
from pathlib import Path

from pml_face.media.timebase import Timebase
from pml_face.names import printable
from pml_face.outputs import OutputKind, opening
from pml_face.report.exports import caption, interval_row, is_guess
from pml_face.storage import write_text
from pml_face.timeline import Interval, Timeline

_TITLE = "Who appears when, by pml-face"
_OTIO_MARK = '"written_by": "pml-face"'
OTIO = OutputKind("exists and is not a timeline from pml-face", lambda p: _OTIO_MARK in opening(p))
EDL = OutputKind.starting_with("holds another edit list", f"TITLE: {_TITLE}\n")


def write_otio(timelines: Sequence[Timeline], path: str | Path) -> None:
    """The videos end to end on one track. Each interval is a marker, in its source's time."""
    from opentimelineio import adapters, opentime, schema

    def span(timebase: Timebase, first: int, after: int) -> opentime.TimeRange:
        times = (opentime.RationalTime(n, float(timebase.rate)) for n in (first, after - first))
        return opentime.TimeRange(*times)

    track = schema.Track("Videos")
    for timeline in (each for each in timelines if not each.error):
        timebase, video = timeline.timebase, Path(timeline.video)
        whole = span(timebase, timebase.first_frame, timebase.frame_at(timeline.duration))
        source = schema.ExternalReference(video.absolute().as_uri(), whole)
        clip = schema.Clip(printable(video.name), source, whole)
        for each in timeline.intervals:
            details = {key: cell for key, cell in interval_row(each).items() if key != "video"}
            colour = "YELLOW" if is_guess(each) else "GREEN" if each.person else "BLUE"
            frames = span(timebase, *_frames(each, timebase))
            clip.markers.append(schema.Marker(caption(each), frames, colour, {"pml_face": details}))
        track.append(clip)
    start = track[0].source_range.start_time if len(track) else None
    whole_timeline = schema.Timeline(_TITLE, [track], start, {"written_by": "pml-face"})
    write_text(path, adapters.otio_json.write_to_string(whole_timeline))


def write_edl(timeline: Timeline, path: str | Path) -> None:
    """One event for each interval. On the record side they follow one another from the start."""
    timebase = timeline.timebase
    lines = [f"TITLE: {_TITLE}", f"FCM: {'' if timebase.is_drop_frame else 'NON-'}DROP FRAME"]
    recorded = timebase.first_frame
    for number, interval in enumerate(timeline.intervals, start=1):
        first, after = _frames(interval, timebase)
        frames = first, after, recorded, recorded + after - first
        recorded = frames[-1]
        lines += [
            "",
            f"{number:03}  AX       V     C        {' '.join(map(timebase.label, frames))}",
            f"* FROM CLIP NAME: {_one_line(Path(timeline.video).name)}",
            f"* COMMENT: {_one_line(caption(interval))}",
        ]
    write_text(path, "\n".join(lines) + "\n")


def _frames(interval: Interval, timebase: Timebase) -> tuple[int, int]:
    """Its first frame, and the one after its last."""
    first = timebase.frame_at(interval.start)
    return first, max(first + 1, timebase.frame_at(interval.end))


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text)
