"""The output flags and the printing of intervals that `scan` and `export` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

from pml_face.cli import console
from pml_face.cli.options import check_folders, check_outputs, given
from pml_face.files.outputs import OutputKind
from pml_face.report.formats import UNKNOWN, clock, with_confidence

if TYPE_CHECKING:
    from pml_face.report.outputs import Outputs
    from pml_face.timeline import Interval, Timeline


@Parameter(name="*", group=Group("Outputs", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    csv: Path | None = None
    """Write the intervals to this CSV file."""
    boxes: Path | None = None
    """Write the box of every sighting, named or not, to this CSV file."""
    subtitles: Path | None = None
    """Write WebVTT subtitles into this folder."""
    annotate: Path | None = None
    """Write copies with names on the faces into this folder."""
    font: Path | None = None
    """A font file for those names, if they are in a script such as Chinese."""
    report: Path | None = None
    """Write an HTML report to this file."""
    otio: Path | None = None
    """Write an OpenTimelineIO file, with a marker for each interval."""
    fcpxml: Path | None = None
    """Write FCPXML for Final Cut Pro or Resolve: people as keywords, and a sequence of them."""
    premiere: Path | None = None
    """Write XML for Premiere: people as clip markers, and a sequence of them."""
    markers: Path | None = None
    """Write Resolve's marker lists into this folder, with a colour for each person."""
    edl: Path | None = None
    """Write edit decision lists (CMX 3600) into this folder."""
    elan: Path | None = None
    """Write ELAN files into this folder."""
    cuts: Path | None = None
    """Write each interval as a clip of its own into this folder."""
    reel: Path | None = None
    """Join the intervals in this .mp4, .otio or .edl file. --otio and --edl then follow it."""


def checked_outputs(
    flags: OutputFlags | None,
    inputs: Sequence[str | Path],
    force: bool,
    *others: tuple[Path | None, OutputKind],
) -> "Outputs":
    """Return the outputs that the flags ask for, after checking that they can be written."""
    from pml_face.report.outputs import Outputs

    outputs = Outputs(**given(flags))
    check_outputs([*outputs.files, *others], [*inputs, outputs.font], force)
    check_folders(*outputs.folders)
    return outputs


def absence(people: Sequence[str], is_narrow: bool) -> str:
    """Return what to say if there are no intervals. `is_narrow` is for filters besides a name."""
    if is_narrow or people[1:]:
        return "No such moment was found"
    return f"{people[0]} was not found" if people else "Nobody was found"


def show_and_write(
    timelines: list["Timeline"],
    outputs: "Outputs",
    absent: str,
    force: bool,
    json: bool,
    among: Sequence[str] = (),
) -> int:
    """Print the intervals, write the outputs, and return the exit status.

    `absent` is the message to print if there are no intervals.
    """
    from pml_face.report.exports import interval_row

    failures = [f"{each.video}: {each.error}" for each in timelines if each.error]
    intervals = [interval for timeline in timelines for interval in timeline.intervals]
    if json:
        console.show_json(list(map(interval_row, intervals)))
    elif intervals:
        console.show_table(map(_row, intervals), numeric=["Start", "End", "On screen", "Distance"])
    elif len(failures) < len(timelines) or not timelines:
        console.say(absent)
    failures += outputs.write(timelines, force, among)
    for failure in failures:
        console.error(failure)
    return 1 if failures else 0


def _row(interval: "Interval") -> dict[str, str]:
    from pml_face.report.exports import caption

    return {
        "Video": interval.video,
        "Person": with_confidence(caption(interval), interval.confidence)
        if interval.person
        else f"({UNKNOWN})",
        "Start": "photo" if interval.is_photo else clock(interval.start),
        "End": "" if interval.is_photo else clock(interval.end),
        "On screen": "" if interval.is_photo else clock(interval.seconds),
        "Distance": f"{interval.distance:.2f}" if interval.nearest else "",
        "Nearest": "" if interval.person else interval.nearest or "",
    }
