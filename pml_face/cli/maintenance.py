"""Commands that remove videos and tracks from an archive, back it up and restore it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import pml_face
from pml_face.cli import console
from pml_face.cli.changes import show_change
from pml_face.cli.options import Force, Json, check_outputs
from pml_face.errors import OutputError, UsageError
from pml_face.names import counted, listing

if TYPE_CHECKING:
    pass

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
    show_change(pml_face.Archive(archive).remove(videos), archive, json)


def erase(archive: Path, /, *tracks: str, dry_run: DryRun = False, json: Json = False) -> None:
    """Erase single tracks for good, such as the near misses that forget has listed.

    Parameters
    ----------
    tracks
        Their ids, such as t120.
    """
    show_change(pml_face.Archive(archive).erase(tracks, dry_run=dry_run), archive, json)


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
