"""Printing of the result of a change to a model or an archive."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pml_face.cli import console
from pml_face.cli.search import shortened
from pml_face.cli.summaries import contents_of, show_fit
from pml_face.names import counted
from pml_face.report.formats import clock

if TYPE_CHECKING:
    from pml_face.archive import Forgotten, TrackInfo
    from pml_face.people import Change, Recognizer


def show_change(change: "Change", path: Path, json: bool) -> None:
    """Print a change to the file at `path`, with whatever details its kind has."""
    from pml_face.people.saved_model import ModelChange

    if isinstance(change, ModelChange):
        added = {} if change.enrolled is None else {"enrolled": change.enrolled}
        show_model(change.recognizer, path, f"{change.summary} in", json, **added)
        return
    from pml_face.archive import Forgotten

    if isinstance(change, Forgotten):
        _show_erasure(change, path, json)
    else:
        show_brief(change, json)


def show_brief(change: "Change", json: bool, prefix: str = "") -> None:
    """Print a change's summary, and how many tracks it has renamed."""
    if json:
        console.show_json(change)
        return
    effect = f"; {counted(change.renamed_tracks, 'track')} changed name"
    console.say(prefix + change.summary + (effect if change.renamed_tracks else ""))


def show_model(
    recognizer: "Recognizer", path: Path, action: str, json: bool, **details: Any
) -> None:
    """Print what was done to a model, and what it now holds. `details` go in the JSON alone."""
    if json:
        summary = asdict(recognizer.info())
        console.show_json(
            {"model": str(path), **summary, "suspects": recognizer.suspects, **details}
        )
    else:
        console.say(f"{action} {path}: {contents_of(recognizer)}")
        show_fit(recognizer)


def _show_erasure(done: "Forgotten", archive: Path, json: bool) -> None:
    near = [each.track for each in done.near_misses]
    command = shlex.join(["pml-face", "erase", console.as_argument(archive), *near])
    if json:
        console.show_json(asdict(done) | {"erase_command": command if near else None})
        return
    show_brief(done, json)
    if done.lines:
        verb = "would go" if done.dry_run else "went"
        console.say(f"{counted(done.lines, 'line')} of speech {verb} too")
    if done.dry_run:
        _show_tracks(done.erased)
    else:
        videos = Counter(shortened(each.video) for each in done.erased)
        console.show_table(({"Video": v, "Erased": n} for v, n in videos.items()), ["Erased"])
    if near:
        console.say()
        stay = "would stay" if done.dry_run else "stayed"
        console.say(
            f"{counted(len(near), 'near miss', 'near misses')} {stay}, the likeliest first:"
        )
        _show_tracks(done.near_misses)
        console.say("Some may be other people. Look at them, and erase the right ones with:")
        console.say(command, "bold")


def _show_tracks(tracks: Iterable["TrackInfo"]) -> None:
    rows = (
        {
            "Track": each.track,
            "Video": shortened(each.video),
            "Start": clock(each.start),
            "End": clock(each.end),
            "Named": each.person + "?" * (not each.confirmed) if each.person else "",
        }
        for each in tracks
    )
    console.show_table(rows, numeric=["Start", "End"])
