"""What is known of the folders of indexed files, to tell a deleted file from an unplugged disk."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pml_face.archive.tables import videos
from pml_face.archive.tables.connection import Connection
from pml_face.archive.tables.lineage import path_hash


def note(db: Connection, files: Iterable[Path]) -> None:
    """Record each folder above these files as it is now."""
    for folder in {
        each for parent in {f.parent for f in files} for each in [parent, *parent.parents]
    }:
        with suppress(OSError):
            row = path_hash(str(folder)), str(folder.stat().st_ino), os.path.ismount(folder)
            db.execute("REPLACE INTO folders VALUES (?, ?, ?)", row)


def unplugged_above(db: Connection, file: Path) -> Path | None:
    """Return the folder at which the disk of a missing file may have been mounted, if any.

    Some systems delete a mount point with its disk, and others leave an empty folder there.
    """
    for folder in file.parents:
        query = "SELECT inode, is_mount_point FROM folders WHERE hash = ?"
        inode, was_mounted = db.execute(query, (path_hash(str(folder)),)).fetchone() or (
            None,
            False,
        )
        if videos.exists(folder):
            is_another = inode != str(folder.stat().st_ino)
            is_unmounted = was_mounted and not os.path.ismount(folder)
            return folder if is_unmounted or (is_another and videos.is_gone(folder)) else None
        if was_mounted:
            return folder
    return None
