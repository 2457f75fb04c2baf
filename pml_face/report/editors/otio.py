"""OpenTimelineIO, for Resolve and Kdenlive.

It is plain JSON, and is written here because its own library must be compiled on new Pythons.
"""

import json
from fractions import Fraction
from typing import Any, cast

from pml_face.names import printable
from pml_face.report.editors.edit import TITLE, Edit, Event
from pml_face.report.editors.source import Marker, Source
from pml_face.report.exports import interval_row, is_guess
from pml_face.timeline import Interval


def otio_text(edit: Edit, by_people: bool = False) -> str:
    """Return an edit with its sound, and a marker for each interval, in each source's own frames.

    Clips are named after their files, or else `by_people`.
    """
    pictures, sounds = [], []
    for event in edit.events:
        clip = _clip(event, event.name if by_people else printable(event.source.path.name))
        pictures.append(clip | {"markers": [_marker(e, event.source) for e in event.people]})
        gap = _item("Gap.1", source_range=clip["source_range"])
        sounds.append(clip if event.source.timebase.has_sound else gap)
    tracks = [_item("Track.1", "Videos", kind="Video", children=pictures)]
    if any(each.source.timebase.has_sound for each in edit.events):
        tracks.append(_item("Track.1", "Sound", kind="Audio", children=sounds))
    whole = _object(
        "Timeline.1",
        name=TITLE,
        metadata={"written_by": "pml-face"},
        global_start_time=_time(edit.record.first_frame, edit.record.rate),
        tracks=_item("Stack.1", "tracks", children=tracks),
    )
    return json.dumps(whole, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _clip(event: Event, name: str) -> dict[str, Any]:
    source, path = event.source, str(event.source.path)
    reference = _object(
        "ExternalReference.1",
        name="",
        metadata={},
        available_range=_range(source, 0, source.frames),
        # Resolve refuses a file URL, but only a URL can hold a name that is not Unicode.
        target_url=path if printable(path) == path else source.path.as_uri(),
    )
    return _item(
        "Clip.2",
        name,
        source_range=_range(source, *event.frames),
        media_references={"DEFAULT_MEDIA": reference},
        active_media_reference_key="DEFAULT_MEDIA",
    )


def _marker(marker: Marker, source: Source) -> dict[str, Any]:
    interval = cast(Interval, marker.of)
    return _object(
        "Marker.2",
        name=marker.name,
        comment=marker.name,  # which is Kdenlive's label
        metadata={"pml_face": {k: v for k, v in interval_row(interval).items() if k != "video"}},
        color="YELLOW" if is_guess(interval) else "GREEN" if interval.person else "BLUE",
        marked_range=_range(source, marker.first, marker.after),
    )


def _range(source: Source, first: int, after: int) -> dict[str, Any]:
    start = _time(source.timebase.first_frame + first, source.rate)
    return _object("TimeRange.1", start_time=start, duration=_time(after - first, source.rate))


def _time(frames: int, rate: Fraction) -> dict[str, Any]:
    return _object("RationalTime.1", rate=float(rate), value=float(frames))


def _item(schema: str, name: str = "", **fields: Any) -> dict[str, Any]:
    usual: dict[str, Any] = {"metadata": {}, "source_range": None, "effects": [], "markers": []}
    return _object(schema, name=name, enabled=True, **usual | fields)


def _object(schema: str, **fields: Any) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, **fields}
