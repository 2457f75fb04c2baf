"""This module stores the archive's videos and photos, with their files, folders and dates."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from itertools import groupby
from pathlib import Path

from pml_face.archive import recordings, settings
from pml_face.archive.sql import Connection, among_or_all, as_cell, column, decoding, value
from pml_face.errors import ClipError, NotFoundError
from pml_face.files.digests import signs_of_change
from pml_face.media import Clip
from pml_face.media.files import visible
from pml_face.media.timebase import Timebase


class Locator:
    """A `Locator` maps a stored path to the current one, if it moved along with the archive."""

    def __init__(self, db: Connection, archive: Path) -> None:
        self._then, self._now = settings.read_setting(db, "home"), str(archive.resolve().parent)
        self._found: dict[str | bytes, str] = {}

    def __call__(self, stored: str | bytes) -> str:
        if stored not in self._found:
            self._found[stored] = self._search(os.fsdecode(stored))
        return self._found[stored]

    def _search(self, path: str) -> str:
        if self._then in (None, self._now) or exists(path):
            return path
        if Path(path).anchor != Path(self._then).anchor:
            return path
        moved = os.path.normpath(Path(self._now, os.path.relpath(path, self._then)))
        return moved if exists(moved) else path


def paths_by_id(db: Connection, archive: Path, only: Iterable[int] | None) -> dict[int, str]:
    """Return the paths of these videos or of all that are not replaced, in order of path."""
    wanted, given = among_or_all("id", only)
    query = f"SELECT id, path FROM videos WHERE state != 'replaced' AND {wanted} ORDER BY path"
    locate = Locator(db, archive)
    return {video: locate(path) for video, path in db.execute(query, given)}


def exists(path: str | Path) -> bool:
    """Return whether a path exists. An unresponsive disk or unreadable folder gives False."""
    return os.access(path, os.F_OK)


def signs_of(path: Path) -> str:
    """Return a file's size, mtime and ctime as a signature, or "" if they are unreliable.

    The inode is left out, as some disks give new ones each time that they are plugged in.
    """
    signs = signs_of_change(path) if exists(path) and path.is_file() else None
    return " ".join(map(str, signs[:3])) if signs else ""


def is_gone(source: Path) -> bool:
    """Return whether a path is missing, unreadable or empty, as when its disk is unplugged."""
    try:
        return not exists(source) or (source.is_dir() and not visible(source))
    except OSError:
        return True


def known_files(db: Connection) -> dict[Path, tuple[str, int | None]]:
    """Map each indexed file to its stat signature and chosen video stream.

    The signature is empty if the video has no stored `Recording` yet.
    """
    rows = db.execute(
        "SELECT path, iif(recordings.video, signs, ''), stream "
        "FROM files LEFT JOIN recordings USING (video)"
    )
    return {Path(os.fsdecode(path)): (signs, stream) for path, signs, stream in rows}


def held_by(db: Connection, path: Path) -> int | None:
    """Return the id of the video that this file held when it was last indexed, or None."""
    return value(db, "SELECT video FROM files WHERE path = ?", as_cell(str(path)))


def has_other_file(db: Connection, video: int, besides: Path) -> bool:
    """Return whether a video has an existing file other than `besides`."""
    paths = column(db, "SELECT path FROM files WHERE video = ?", video)
    return any(exists(path) for path in paths if Path(os.fsdecode(path)) != besides)


def is_listed(db: Connection, video: int) -> bool:
    """Return whether the archive has a video with this id, in any state."""
    return duration_of(db, video) is not None


def path_of(db: Connection, video: int) -> str:
    return os.fsdecode(value(db, "SELECT path FROM videos WHERE id = ?", video) or "")


def duration_of(db: Connection, video: int) -> float:
    """Return a video's length in seconds: 0 for a photo, and None for an unknown id."""
    return value(db, "SELECT duration FROM videos WHERE id = ?", video)


def count(db: Connection, are_photos: bool) -> int:
    """Count the photos or the videos, without replaced ones."""
    query = "SELECT count(*) FROM videos WHERE state IN ('present', 'missing') AND duration"
    return value(db, f"{query} {'=' if are_photos else '>'} 0")


def in_state(db: Connection, state: str) -> dict[int, str]:
    """Map the id of each video that is in this state to its path."""
    rows = db.execute("SELECT id, path FROM videos WHERE state = ? ORDER BY path", (state,))
    return {video: os.fsdecode(path) for video, path in rows}


def is_unchanged(db: Connection, video: int, path: Path) -> bool:
    """Return whether a file has the size and mtime of one that held this video."""
    signs = column(db, "SELECT signs FROM files WHERE video = ? AND signs != ''", video)
    return any(each.split()[:2] == signs_of(path).split()[:2] for each in signs)


def clip_at(db: Connection, video: int, path: Path) -> Clip:
    """Return a video's file as a `Clip`. Raise if the file is missing or holds another video.

    A file whose size and mtime are unchanged is not hashed.
    """
    if not path.is_file():
        raise NotFoundError(f"{path} is missing; plug in its disk, or index its new place")
    clip = Clip(path, stream=recordings.stream_of(db, video))
    if not (is_unchanged(db, video, path) or recordings.with_digest(db, clip.digest()) == video):
        raise NotFoundError(f"{path} is no longer the video that was indexed")
    return clip


def add(db: Connection, video: int | None, path: Path, digest: str, duration: float) -> int:
    """Insert a video, and return its id. Pass the old id as `video` if it was once removed."""
    query = "INSERT INTO videos VALUES (?,?,?,'present',?,NULL,NULL) RETURNING id"
    return value(db, query, video, digest, as_cell(str(path)), duration)


def make_photo(db: Connection, video: int) -> None:
    """Mark a video as a photo, by setting its duration and its tracks' ends to 0.

    Format 1 gave a photo the duration of one frame.
    """
    db.execute("UPDATE videos SET duration = 0 WHERE id = ?", (video,))
    db.execute("UPDATE tracks SET end = 0 WHERE video = ?", (video,))


def link(db: Connection, path: Path, signs: str, video: int) -> None:
    """Record that the file at `path`, with this stat signature, holds this video."""
    db.execute("REPLACE INTO files VALUES (?, ?, ?)", (as_cell(str(path)), video, signs))


def timebase_of(db: Connection, video: sqlite3.Row, path: str) -> Timebase:
    """Return a video's stored timebase, or read it from the file if none is stored."""
    query = "SELECT lead, has_sound FROM recordings WHERE video = ?"
    known = db.execute(query, (video["id"],)).fetchone()
    if known is None:  # archive format 1 did not store these, so read the file
        with suppress(ClipError):
            return Timebase.of(Clip(path), settings.source_of(db).settings.fps)
    with decoding():
        lead, has_sound = known or (0.0, False)
        return Timebase(Fraction(video["rate"]), video["timecode"], lead, bool(has_sound))


class Stock:
    """A `Stock` holds the stored paths and states of videos, to compare them with the disks."""

    def __init__(self, db: Connection, archive: Path, only: Iterable[int] | None = None) -> None:
        wanted, given = among_or_all("id", only)
        self._locate = Locator(db, archive)
        self._rows = db.execute(
            "SELECT id, videos.path, state, files.path FROM videos LEFT JOIN files ON video = id "
            f"WHERE {wanted} ORDER BY id, files.path != videos.path, files.rowid",
            given,
        ).fetchall()

    def changes(self) -> dict[int, tuple[str | bytes, str | bytes, str]]:
        """Return the stored path, the present path and the state of each video that differs."""
        found = {}
        for (video, path, state), rows in groupby(self._rows, lambda row: row[:3]):
            files = [row[3] for row in rows if row[3] is not None]
            present = [each for each in files if exists(each)] or [
                as_cell(moved) for moved in map(self._locate, files) if exists(moved)
            ]
            now = (present or files or [path])[0], "present" if present else "missing"
            if (now := now if files else (path, "replaced")) != (path, state):
                found[video] = path, *now
        return found


def take_stock(db: Connection, archive: Path, only: Iterable[int] | None = None) -> set[int]:
    """Update the path and state of these videos or of all, and return the ids of those that moved.

    A video whose only file now holds another is `replaced`: hidden, but kept with its labels.
    """
    moved = set()
    for video, (before, path, state) in Stock(db, archive, only).changes().items():
        db.execute("UPDATE videos SET path = ?, state = ? WHERE id = ?", (path, state, video))
        if state == "present" and path != before:
            db.execute("DELETE FROM files WHERE path = ? AND video = ?", (before, video))
            db.execute("INSERT OR IGNORE INTO files VALUES (?, ?, '')", (path, video))
            note_former_paths(db, [before])
            moved.add(video)
    settings.write_setting(db, "home", str(archive.resolve().parent))
    return moved


def note_folders(db: Connection, files: Iterable[Path]) -> None:
    """Record the inode and mount status of every folder above these files."""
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
        if exists(folder):
            is_another = inode != str(folder.stat().st_ino)
            is_unmounted = was_mounted and not os.path.ismount(folder)
            return folder if is_unmounted or (is_another and is_gone(folder)) else None
        if was_mounted:
            return folder
    return None


def stored_paths(db: Connection) -> list[str | bytes]:
    """Return the paths of all videos and their copies, exactly as stored."""
    return column(db, "SELECT path FROM videos UNION SELECT path FROM files")


def note_former_paths(db: Connection, paths: Iterable[str | bytes]) -> None:
    """Store hashes of paths that were once indexed, as backups may still refer to them."""
    db.executemany(
        "INSERT OR IGNORE INTO former_paths VALUES (?)", ((path_hash(p),) for p in paths)
    )


def is_former_path(db: Connection, path: str) -> bool:
    """Return whether a video was at this path before it was moved or removed."""
    return bool(value(db, "SELECT 1 FROM former_paths WHERE hash = ?", path_hash(path)))


def path_hash(path: str | bytes) -> bytes:
    return hashlib.sha256(os.fsencode(path)).digest()[:16]


def note_date(db: Connection, video: int, date: str | None) -> None:
    """Store a video's recording date. None keeps the old one, as a copy may have lost its tags."""
    if date:
        db.execute("REPLACE INTO dates VALUES (?, ?)", (video, date))


def date_of(db: Connection, video: int) -> str | None:
    return value(db, "SELECT date FROM dates WHERE video = ?", video)
