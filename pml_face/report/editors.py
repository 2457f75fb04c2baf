"""Exports for video editing software: OpenTimelineIO, and CMX 3600 edit decision lists (EDL).

Times are counted in each source's own frames.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pml_face.media.timebase import Timebase
from pml_face.names import printable
from pml_face.report.exports import caption, interval_row, is_guess
from pml_face.report.reel import Moment, Reel
from pml_face.timeline import Interval, Timeline

_TITLE = "Who appears when, by pml-face"
_MOST_EVENTS = 999  # an event's number has three digits


def otio_text(timelines: Sequence[Timeline]) -> str:
    """Return an OpenTimelineIO timeline of the videos end to end, with their sound.

    Each interval is a marker, in its source's time. The format is plain JSON, and is written here
    because its own library would have to be compiled on new Pythons.
    """
    read = [each for each in timelines if not each.error]
    pictures = [_clip(each) | {"markers": _markers(each)} for each in read]
    return _otio(read, pictures, _whole(read[0])["start_time"] if read else None)


def reel_otio_text(reel: Reel) -> str:
    """Return a reel as OpenTimelineIO, with each moment as a clip in its source's own frames."""
    pictures = [
        _clip(m.timeline)
        | {
            "name": m.caption,
            "source_range": _span(m.timeline.timebase, *_frames(m, m.timeline.timebase)),
        }
        for m in reel.moments
    ]
    return _otio(
        [m.timeline for m in reel.moments], pictures, _span(Timebase(reel.rate), 0, 0)["start_time"]
    )


def _otio(sources: Sequence[Timeline], pictures: list[dict[str, Any]], start: object) -> str:
    tracks = [_item("Track.1", "Videos", kind="Video", children=pictures)]
    if any(each.timebase.has_sound for each in sources):
        sounds = [
            clip | {"markers": []}
            if source.timebase.has_sound
            else _item("Gap.1", source_range=clip["source_range"])
            for source, clip in zip(sources, pictures, strict=True)
        ]
        tracks.append(_item("Track.1", "Sound", kind="Audio", children=sounds))
    whole = _object(
        "Timeline.1",
        name=_TITLE,
        metadata={"written_by": "pml-face"},
        global_start_time=start,
        tracks=_item("Stack.1", "tracks", children=tracks),
    )
    return json.dumps(whole, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def edl_texts(timeline: Timeline) -> Iterator[str]:
    """Yield the EDLs of a timeline's intervals, with up to 999 events in each.

    On the record side the intervals follow one another.
    """
    events = [(timeline, *_frames(i, timeline.timebase), caption(i)) for i in timeline.intervals]
    return _edls(events, timeline.timebase)


def reel_edl_texts(reel: Reel) -> Iterator[str]:
    """Yield the EDLs of a reel, with up to 999 events in each.

    An EDL has one frame rate, so a source with another has its timecodes counted at the reel's.
    """
    alike = (m.timeline.timebase for m in reel.moments if m.timeline.timebase.rate == reel.rate)
    is_drop_frame, events = next(alike).is_drop_frame, []
    for moment in reel.moments:
        own = replace(moment.timeline.timebase, rate=reel.rate)
        first = own.frame_at(moment.start)
        events.append((moment.timeline, first, first + reel.frames(moment), moment.caption))
    return _edls(events, Timebase(reel.rate, "00:00:00;00" if is_drop_frame else None))


def _edls(events: Sequence[tuple[Timeline, int, int, str]], record: Timebase) -> Iterator[str]:
    """Yield the text of as many EDLs as the events need.

    An event is a source, its first frame, the frame after its last, and a comment.
    """
    recorded = record.first_frame
    for offset in range(0, len(events) or 1, _MOST_EVENTS):
        lines = [f"TITLE: {_TITLE}", f"FCM: {'' if record.is_drop_frame else 'NON-'}DROP FRAME"]
        for number, event in enumerate(events[offset : offset + _MOST_EVENTS], start=1):
            source, first, after, comment = event
            own, began = replace(source.timebase, rate=record.rate), recorded
            recorded += after - first
            times = [*map(own.label, (first, after)), *map(record.label, (began, recorded))]
            channels = "B" if own.has_sound else "V"
            lines += [
                "",
                f"{number:03}  AX       {channels}     C        {' '.join(times)}",
                f"* FROM CLIP NAME: {_one_line(Path(source.video).name)}",
                f"* COMMENT: {_one_line(comment)}",
            ]
        yield "\n".join(lines) + "\n"


def _object(schema: str, **fields: Any) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, **fields}


def _item(schema: str, name: str = "", **fields: Any) -> dict[str, Any]:
    usual: dict[str, Any] = {"metadata": {}, "source_range": None, "effects": [], "markers": []}
    return _object(schema, name=name, enabled=True, **usual | fields)


def _clip(timeline: Timeline) -> dict[str, Any]:
    video, whole = Path(timeline.video), _whole(timeline)
    source = _object(
        "ExternalReference.1",
        name="",
        metadata={},
        available_range=whole,
        target_url=video.absolute().as_uri(),
    )
    return _item(
        "Clip.2",
        printable(video.name),
        source_range=whole,
        media_references={"DEFAULT_MEDIA": source},
        active_media_reference_key="DEFAULT_MEDIA",
    )


def _markers(timeline: Timeline) -> list[dict[str, Any]]:
    return [
        _object(
            "Marker.2",
            name=caption(each),
            metadata={"pml_face": {k: v for k, v in interval_row(each).items() if k != "video"}},
            color="YELLOW" if is_guess(each) else "GREEN" if each.person else "BLUE",
            marked_range=_span(timeline.timebase, *_frames(each, timeline.timebase)),
        )
        for each in timeline.intervals
    ]


def _whole(timeline: Timeline) -> dict[str, Any]:
    timebase = timeline.timebase
    return _span(timebase, timebase.first_frame, timebase.frame_at(timeline.duration))


def _span(timebase: Timebase, first: int, after: int) -> dict[str, Any]:
    start, duration = (
        _object("RationalTime.1", rate=float(timebase.rate), value=float(frames))
        for frames in (first, after - first)
    )
    return _object("TimeRange.1", start_time=start, duration=duration)


def _frames(interval: Interval | Moment, timebase: Timebase) -> tuple[int, int]:
    """Return an interval's first frame, and the frame after its last."""
    first = timebase.frame_at(interval.start)
    return first, max(first + 1, timebase.frame_at(interval.end))


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text)
