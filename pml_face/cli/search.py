"""Commands that search an archive, and export its people's appearances."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

import pml_face
from pml_face.cli import console
from pml_face.cli.intervals import OutputFlags, absence, checked_outputs, show_and_write
from pml_face.cli.options import (
    Force,
    Json,
    ReadingFlags,
    check_folders,
    given,
    pointing,
)
from pml_face.errors import UsageError
from pml_face.names import counted
from pml_face.report.formats import clock, with_confidence

if TYPE_CHECKING:
    from pml_face.archive import Found

_GUESSES = "A name with ? is a guess. `pml-face label` confirms or corrects it."


@Parameter(name="*", group=Group.create_ordered("Which files"))
@dataclass(frozen=True, kw_only=True)
class ItemFlags:
    video: list[str] | None = None
    """Only the files that fit this pattern, such as '2019/*.mov'. Give it again for more."""
    since: str | None = None
    """Only what was recorded from this date on: 2019, 2019-07 or 2019-07-04."""
    until: str | None = None
    """Only what was recorded up to this date, which is included."""


def find(
    archive: Path,
    /,
    *clips: str,
    person: str | None = None,
    top: int = 50,
    start: str | None = None,
    end: str | None = None,
    at: str | None = None,
    false_alarm: float | None = None,
    threshold: float | None = None,
    min_confidence: float | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> None:
    """List the tracks that are most like a photo, a clip, a track, a group or a person.

    Parameters
    ----------
    archive
        A file that index wrote.
    clips
        Photos or videos, all of one person, or one id such as t120 or g3.
    person
        Look for this named person instead.
    top
        How many tracks to list (default 50).
    start
        When to start in each clip, in seconds or h:mm:ss.
    end
        When to stop.
    at
        X,Y: where the face is at the start, as fractions of the frame from the top left.
    false_alarm
        Share of strangers' appearances that may count as a match, in place of the archive's.
    threshold
        A fixed distance beyond which a track is no match.
    min_confidence
        Count a track as a match only if it has this probability, from 0 to 1.
    """
    opened = pml_face.Archive(
        archive,
        false_alarm=false_alarm,
        threshold=threshold,
        min_confidence=min_confidence,
        **given(reading),
    )
    for name in sorted(set(clips) & set(opened.names())):
        if not Path(name).exists():
            raise UsageError(f"{name} is no file; for the person of that name, use --person")
    ids = [
        each for each in clips if re.fullmatch(r"(?i)[tgp]\d+", each) and not Path(each).exists()
    ]
    if ids and clips[1:]:
        raise UsageError(f"{ids[0]} is no file; to search from that id, give it alone")
    parts = [pointing(clip, start, end, at) for clip in clips if not ids]
    found = opened.find(parts, person=person, like=next(iter(ids), None), top=top)
    if json:
        console.show_json(found)
        return
    console.show_table(map(_found_row, found), numeric=["Start", "End", "Distance"])
    matches = sum(each.match for each in found)
    more = "; raise --top for more" if len(found) == top and found[-1].match else ""
    listed = counted(len(found), "nearest track")
    console.say(f"{counted(matches, 'match', 'matches')} in the {listed}{more}")
    if any(each.person and not each.confirmed for each in found):
        console.say(_GUESSES)


def export(
    archive: Path,
    /,
    *,
    person: list[str] | None = None,
    together: bool = False,
    without: list[str] | None = None,
    confirmed: bool = False,
    speaking: bool = False,
    min_confidence: float | None = None,
    min_size: float = 0.0,
    max_gap: float | None = None,
    model: Path | None = None,
    xmp: Path | None = None,
    with_guesses: bool = False,
    items: ItemFlags | None = None,
    outputs: OutputFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """Write who appears when, by the archive's names.

    Parameters
    ----------
    person
        List only this person, or an unnamed group such as g3. Give it again for more.
    together
        List only the time in which all those people are on screen.
    without
        Leave out the time in which this person is on screen. Give it again for more.
    confirmed
        Leave out the guesses.
    speaking
        List only the time in which each person speaks, after `index --speech`.
    min_confidence
        Treat a guess as unknown if its probability is below this, from 0 to 1.
    min_size
        List only the time in which a face has this share of the frame's height, such as 0.15.
    max_gap
        Bridge a person's gaps of up to this many seconds (default 3, and 0 with --together).
    model
        Write a model of the named people, or of that person, to this file.
    xmp
        Write sidecars with the confirmed names. In the indexed folder, each lies beside its file.
    with_guesses
        Put the guesses into the sidecars too.
    """
    from pml_face.people.model_file import MODEL

    people = person or []
    filters: dict[str, Any] = dict(together=together, without=without or [], confirmed=confirmed)
    filters |= dict(speaking=speaking, min_size=min_size)
    if model and people[1:]:
        raise UsageError("--model takes everybody, or one --person")
    if with_guesses and (confirmed or not xmp):
        raise UsageError("--with-guesses goes with --xmp, and not with --confirmed")
    if with_guesses and min_confidence:
        raise UsageError("--with-guesses writes every guess, so it does not take --min-confidence")
    opened = pml_face.Archive(archive, min_confidence=min_confidence)
    everything = opened.videos() if model or given(outputs) else []  # no output may replace one
    wanted = checked_outputs(
        outputs, [archive, *(e.path for e in everything)], force, (model, MODEL)
    )
    check_folders(xmp)
    asked: dict[str, Any] = {"person": people, **filters, **given(items)}
    timelines = list(opened.timelines(max_gap, keep_boxes=wanted.needs_boxes, **asked))
    if model:
        opened.save_model(model, next(iter(people), None), force)
    videos = [each.path for each in everything if not each.is_photo]
    is_narrow = any(filters.values()) or bool(given(items))
    absent = absence(people, is_narrow)
    status, failures = show_and_write(timelines, wanted, absent, force, json, videos), []
    if wanted.has_cuts and not any(each.is_excerpt for each in timelines):
        # This includes the cuts of other people, and of videos that were removed.
        everybody = list(opened.timelines(0)) if people or is_narrow else []
        failures += wanted.withdraw_cuts(
            [*everybody, *timelines], opened.origins(), videos, opened.is_forgotten
        )
    if xmp:
        done = opened.write_sidecars(xmp, with_guesses=with_guesses, **asked)
        console.remark(f"Wrote {counted(len(done.written), 'sidecar')} in {xmp}")
        failures += done.failures
    for failure in failures:
        console.error(failure)
    return 1 if failures else status


def shortened(path: str) -> str:
    """Return the path relative to the working directory, if it lies within that."""
    with suppress(ValueError):
        return os.fspath(Path(path).relative_to(Path.cwd()))
    return path


def _found_row(found: "Found") -> dict[str, object]:
    return {
        "Track": found.track,
        "Group": found.group,
        "Video": shortened(found.video),
        "Start": "photo" if found.is_photo else clock(found.start),
        "End": "" if found.is_photo else clock(found.end),
        "Distance": f"{found.distance:.2f}",
        "Match": with_confidence("yes", found.confidence) if found.match else "no",
        "Person": found.person + "?" * (not found.confirmed) if found.person else "",
    }
