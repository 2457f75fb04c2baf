"""Commands that take things out of an archive, and that keep copies of it."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import pml_face
from pml_face.cli import console
from pml_face.cli.archive import show_change
from pml_face.cli.options import Force, Json, check_outputs
from pml_face.cli.search import shortened
from pml_face.errors import OutputError, UsageError
from pml_face.names import counted, listing
from pml_face.report.formats import clock

if TYPE_CHECKING:
    from pml_face.archive import Forgotten, TrackInfo

DryRun = Annotated[
    bool, Parameter(name="--dry-run", help="List what would be erased, and change nothing.")
]


def remove(archive: Path, /, *videos: str, json: Json = False) -> None:
    """Drop videos from an archive. Their files are never touched.

    Parameters
    ----------
    videos
        Files, folders or ids such as v3. They need not exist any more.
    """
    show_change(pml_face.Archive(archive).remove(videos), json)


def erase(archive: Path, /, *tracks: str, dry_run: DryRun = False, json: Json = False) -> None:
    """Erase single tracks for good, such as the near misses that forget has listed.

    Parameters
    ----------
    tracks
        Their ids, such as t120.
    """
    _show(pml_face.Archive(archive).erase(tracks, dry_run=dry_run), archive, json)


def backup(archive: Path, file: Path, /, *, force: Force = False, json: Json = False) -> None:
    """Write a whole, checked copy of an archive, even while it is in use."""
    from pml_face.archive.backup import BACKUP

    opened = pml_face.Archive(archive)
    check_outputs([(file, BACKUP)], [archive], force)
    try:
        opened.backup(file, force)
    except OutputError as error:
        raise UsageError(str(error)) from error
    _show_copy(f"Backed up {archive} to {file}", opened, archive, file, json)


def restore(file: Path, archive: Path, /, *, force: Force = False, json: Json = False) -> None:
    """Put a backup in an archive's place. What was done since the backup is lost."""
    was_there, restored = archive.exists(), pml_face.Archive.restore(file, archive, force)
    _show_copy(f"Restored {archive} from {file}", restored, archive, file, json)
    if was_there:
        console.warn("If you have forgotten anybody since that backup, forget them again")


def forget_in(
    archive: Path,
    person: str,
    clip: str | None,
    tracks: bool,
    name_only: bool,
    dry_run: bool,
    json: bool,
) -> None:
    if tracks + name_only + (clip is not None) > 1:
        raise UsageError("give only one of --tracks, --name-only and --clip")
    opened = pml_face.Archive(archive)
    if not (tracks or name_only or clip is not None):
        tracks = _asks_for_tracks(opened, person)
    _show(opened.forget(person, clip, tracks=tracks, dry_run=dry_run), archive, json)


def _asks_for_tracks(archive: "pml_face.Archive", person: str) -> bool:
    choice = "--tracks erases their faces too, and --name-only leaves those searchable"
    if not console.can_ask():
        raise UsageError(f"say what to forget: {choice}; --dry-run shows what would go")
    console.remark(f"tracks: {archive.forget(person, tracks=True, dry_run=True).summary}")
    console.remark("name:   Would forget only the name, and leave their faces searchable")
    answer = console.ask("Neither can be undone. Type tracks or name: ").strip().lower()
    if answer not in ("tracks", "name"):
        raise UsageError(f"nothing was forgotten; {choice}")
    return answer == "tracks"


def _show(done: "Forgotten", archive: Path, json: bool) -> None:
    near = [each.track for each in done.near_misses]
    command = shlex.join(["pml-face", "erase", console.as_argument(archive), *near])
    if json:
        console.show_json(asdict(done) | {"erase_command": command if near else None})
        return
    show_change(done, json)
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


def _show_copy(
    done: str, opened: "pml_face.Archive", archive: Path, file: Path, json: bool
) -> None:
    held = opened.info()
    if json:
        counts = {"videos": held.videos, "tracks": held.tracks, "labels": held.labels}
        console.show_json({"archive": str(archive), "backup": str(file), **counts})
    else:
        contents = [counted(held.videos, "video"), counted(held.tracks, "track")]
        console.say(f"{done}: {listing([*contents, counted(held.labels, 'label')])}")
