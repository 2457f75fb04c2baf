"""CMX 3600 edit decision lists (EDL): of an edit, or of markers as Resolve imports them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from pml_face.media.timebase import Timebase
from pml_face.report.editors.edit import TITLE, Edit
from pml_face.report.editors.source import Marker, Source
from pml_face.report.formats import one_line

#: Resolve's marker colours, with the most distinct first.
RESOLVE_COLOURS = (
    *("Blue", "Red", "Green", "Yellow", "Purple", "Cyan", "Pink", "Sand"),
    *("Mint", "Fuchsia", "Sky", "Lemon", "Rose", "Lavender", "Cocoa", "Cream"),
)
_MOST_EVENTS = 999  # an event's number has three digits

T = TypeVar("T")


def edl_texts(edit: Edit) -> Iterator[str]:
    """Yield as many EDLs as an edit needs. Source timecodes are in each source's own rate."""
    record = edit.record
    for part in _parts(edit.placements):
        lines = [f"TITLE: {TITLE}", mode := _mode(record)]
        for number, place in enumerate(part, start=1):
            source = place.event.source
            taken = [source.timebase.timecode_of(each) for each in place.event.frames]
            placed = [
                record.timecode_of(each) for each in (place.start, place.start + place.length)
            ]
            lines.append("")
            if _mode(source.timebase) != mode:
                lines.append(mode := _mode(source.timebase))
            channels = "B" if source.timebase.has_sound else "V"
            lines.append(_event(number, "AX", channels, taken + placed))
            if source.rate != record.rate:  # only a speed lets the two sides differ in frames
                speed = f"{float(source.rate):05.1f}"
                lines.append(f"M2   AX       {speed}          {taken[0].replace(';', ':')}")
            lines += [
                f"* FROM CLIP NAME: {one_line(source.path.name)}",
                f"* FROM FILE: {one_line(str(source.path))}",
                f"* COMMENT: {one_line(place.event.name)}",
            ]
        yield "\n".join(lines) + "\n"


def marker_texts(source: Source, colours: Mapping[str | None, str]) -> Iterator[str]:
    """Yield as many EDLs of markers as a source's intervals need, by the source's timecode."""
    timebase = source.timebase
    for part in _parts(_on_distinct_frames(source)):
        lines = [f"TITLE: {one_line(source.path.name)}", _mode(timebase)]
        for number, (frame, marker) in enumerate(part, start=1):
            times = [timebase.timecode_of(frame), timebase.timecode_of(frame + 1)]
            name = one_line(marker.name).replace("|", "¦")  # a bar would start the next field
            colour, length = colours[marker.of.person], max(1, marker.after - frame)
            fields = f"{marker.note} |C:ResolveColor{colour} |M:{name} |D:{length}"
            lines += ["", _event(number, "001", "V", 2 * times), fields]
        yield "\n".join(lines) + "\n"


def _on_distinct_frames(source: Source) -> list[tuple[int, Marker]]:
    """Return the markers with a frame for each, as Resolve keeps only one marker on a frame.

    Of those that start together, the named come first and the others follow frame by frame.
    """
    markers = sorted(source.people, key=lambda e: (e.first, e.of.person is None, e.after))
    frames = [-1]
    for each in markers:
        frames.append(max(each.first, frames[-1] + 1))
    earliest = max(0, source.frames - len(markers))  # which leaves room for all before the end
    return [(min(frames[at + 1], earliest + at), each) for at, each in enumerate(markers)]


def _parts(events: Sequence[T]) -> Iterator[Sequence[T]]:
    return (events[at : at + _MOST_EVENTS] for at in range(0, len(events) or 1, _MOST_EVENTS))


def _mode(timebase: Timebase) -> str:
    return "FCM: DROP FRAME" if timebase.is_drop_frame else "FCM: NON-DROP FRAME"


def _event(number: int, reel: str, channels: str, timecodes: Sequence[str]) -> str:
    return f"{number:03}  {reel:8} {channels:5} C        {' '.join(timecodes)}"
