"""Commands for an archive."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import pml_face
from pml_face.cli import console
from pml_face.cli.intervals import OutputFlags, checked_outputs, show_and_write
from pml_face.cli.options import FeatureFlags, Force, Json, ReadingFlags, given, pointing, require
from pml_face.errors import UsageError
from pml_face.names import counted, listing
from pml_face.report.formats import clock

if TYPE_CHECKING:
    from pml_face.archive import Change, Found, Person

_GUESSES = "A name with ? is a guess. `pml-face label` confirms or corrects it."


def index(
    archive: Path,
    /,
    *videos: str,
    exclude: list[str] | None = None,
    prune: bool = False,
    features: FeatureFlags | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> int:
    """Keep every face of these videos in an archive. Run it again when there are more.

    Parameters
    ----------
    archive
        The file, by convention NAME.pmla. A new one remembers the feature flags.
    videos
        Videos, or folders to search for them.
    exclude
        Pass over files and folders that fit this pattern, such as Proxy or '*.lrv'. Give it again
        for more.
    prune
        Remove the videos that are no longer in these folders.
    """
    if prune:
        require(videos, "folder to prune")
    is_new, done = not archive.exists(), None
    opened = pml_face.Archive.create(archive, **given(features, reading))
    try:
        done = opened.index(videos, exclude=exclude or (), prune=prune)
    finally:
        if is_new and (done is None or done.failures) and not opened.paths() + opened.names():
            archive.unlink()
    if json:
        failures = [error.to_json() for error in done.failures]
        console.show_json(vars(done) | {"failures": failures})
    elif archive.exists():
        moved = f" ({done.moved} moved)" if done.moved else ""
        console.say(
            f"{archive}: {counted(done.tracks, 'track')} in {counted(done.videos, 'video')}; "
            f"{done.added} added, {done.unchanged} unchanged{moved}, {done.missing} missing"
            + (f", {len(done.removed_videos)} pruned" if prune else "")
        )
    if done.missing:
        console.warn(f"Missing, and kept with their labels: {listing(done.missing_videos)}")
    if done.replaced_videos:
        console.warn(
            f"Another video is now at {listing(done.replaced_videos)}. The old one's tracks and "
            "labels are kept, but hidden until you index it again from wherever it is"
        )
    for failure in done.failures:
        console.error(str(failure))
    return 1 if done.failures else 0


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
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> None:
    """List the tracks that are most like a photo, a clip or a named person.

    Parameters
    ----------
    archive
        A file that index wrote.
    clips
        Photos or videos, all of one person.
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
        Share of strangers' appearances that may count as a match (default 0.001).
    threshold
        A fixed distance beyond which a track is no match.
    """
    opened = pml_face.Archive(
        archive, false_alarm=false_alarm, threshold=threshold, **given(reading)
    )
    for name in set(clips) & set(opened.names()):
        if not Path(name).exists():
            raise UsageError(f"{name} is no file; for the person of that name, use --person")
    found = opened.find([pointing(clip, start, end, at) for clip in clips], person=person, top=top)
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


def people(
    archive: Path, /, *, top: int | None = None, ignored: bool = False, json: Json = False
) -> None:
    """List named people and unnamed groups, by screen time.

    Parameters
    ----------
    top
        List only so many.
    ignored
        List the groups of ignored tracks instead.
    """
    opened = pml_face.Archive(archive)
    listed = opened.ignored(top) if ignored else opened.people(limit=top)
    if json:
        console.show_json(listed)
    elif listed:
        numeric = ["On screen", "Tracks", "Confirmed", "Videos"]
        console.show_table(map(_person_row, listed), numeric)
    elif ignored:
        console.say("Nothing is ignored.")
    else:
        console.say("There are no faces yet. `pml-face index` adds videos.")


def label(
    archive: Path,
    name: str | None = None,
    /,
    *ids: str,
    is_not: Annotated[bool, Parameter(name="--not")] = False,
    ignore: bool = False,
    json: Json = False,
) -> None:
    """Name groups or tracks. The person's other tracks are then named too.

    Parameters
    ----------
    ids
        As find and people print them, such as g3 or t120.
    is_not
        Say that they are not this person.
    ignore
        Give only ids, of what is no face or nobody of interest. It is left out of every answer.
    """
    if name is None or (ignore and is_not):
        raise UsageError("give a name and ids, with or without --not, or give --ignore and ids")
    opened = pml_face.Archive(archive)
    change = opened.ignore([name, *ids]) if ignore else opened.label(name, ids, is_them=not is_not)
    show_change(change, json)


def undo(archive: Path, /, *, json: Json = False) -> None:
    """Take back the last label, rename, enrolment or refit. Run it again for the one before."""
    show_change(pml_face.Archive(archive).undo(), json, "Undid: ")


def export(
    archive: Path,
    /,
    *,
    person: str | None = None,
    max_gap: float = 3.0,
    model: Path | None = None,
    outputs: OutputFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """Write who appears when, by the archive's names.

    Parameters
    ----------
    person
        List only this person.
    max_gap
        Bridge a person's gaps of up to this many seconds (default 3).
    model
        Write a model of the named people, or of that person, to this file.
    """
    from pml_face.recognizer.model_file import MODEL

    opened = pml_face.Archive(archive)
    videos = [video.path for video in opened.videos()]
    wanted = checked_outputs(outputs, [archive, *videos], force, (model, MODEL))
    timelines = list(opened.timelines(max_gap, person=person, keep_boxes=wanted.needs_boxes))
    if model:
        opened.save_model(model, person, force)
    status = show_and_write(timelines, wanted, person, force, json, videos)
    if wanted.has_cuts:  # also those of other people, and of videos that were removed
        everybody = list(opened.timelines(0)) if person else []
        for failure in wanted.withdraw_cuts([*everybody, *timelines], opened.origins(), videos):
            console.error(failure)
            status = 1
    return status


def show_change(change: "Change", json: bool, prefix: str = "") -> None:
    if json:
        console.show_json(change)
        return
    effect = f"; {counted(change.renamed_tracks, 'track')} changed name"
    console.say(prefix + change.summary + (effect if change.renamed_tracks else ""))


def show_info(path: Path, json: bool) -> None:
    summary = pml_face.Archive(path).info()
    if json:
        console.show_json(summary)
        return
    missing = f" ({summary.missing} missing)" if summary.missing else ""
    console.say(
        f"{path}: archive format {summary.format_version}, {counted(summary.tracks, 'track')} in "
        f"{counted(summary.videos, 'video')}{missing}, {summary.embedder} features"
    )
    console.say(
        f"{counted(len(summary.people), 'named person', 'named people')}, "
        f"{counted(summary.groups, 'unnamed group')}, {counted(summary.labels, 'label')}, "
        f"{counted(summary.clips, 'enrolled clip')}"
    )
    if summary.replaced:
        console.say(f"Hidden, as another took their place: {counted(summary.replaced, 'video')}")
    if summary.ignored:
        console.say(f"Ignored: {counted(summary.ignored, 'track')}")
    if summary.undo:
        console.say(f"Next to undo: {summary.undo}")
    rows = ({"Person": person, "Tracks": tracks} for person, tracks in summary.people.items())
    console.show_table(rows, numeric=["Tracks"])


def _found_row(found: "Found") -> dict[str, object]:
    return {
        "Track": found.track,
        "Group": found.group,
        "Video": shortened(found.video),
        "Start": clock(found.start),
        "End": clock(found.end),
        "Distance": f"{found.distance:.2f}",
        "Match": "yes" if found.match else "no",
        "Person": found.person + "?" * (not found.confirmed) if found.person else "",
    }


def _person_row(person: "Person") -> dict[str, object]:
    return {
        "Id": person.id,
        "Person": person.person or "(unnamed)",
        "On screen": clock(person.seconds),
        "Tracks": person.tracks,
        "Confirmed": person.confirmed_tracks if person.person else "",
        "Videos": person.videos,
    }


def shortened(path: str) -> str:
    with suppress(ValueError):
        return os.fspath(Path(path).relative_to(Path.cwd()))
    return path
