"""The archive's lines of speech, under the names that their tracks have now."""

import logging
import sqlite3
from collections.abc import Collection, Sequence

from pml_face.archive.answers import VideoInfo
from pml_face.archive.tables import ids, speech, videos
from pml_face.archive.tables.connection import Connection
from pml_face.errors import UsageError
from pml_face.limits import MAX_QUERY_LENGTH
from pml_face.names import counted
from pml_face.timeline import Line, Timeline

log = logging.getLogger(__name__)


def of_videos(
    db: Connection,
    items: Sequence[VideoInfo],
    owners: Collection[str | int] = (),
    says: str | None = None,
    confirmed: bool = False,
) -> list[Timeline]:
    """Timelines that have only `lines`. If some are left out, so are the videos that have none."""
    if says is not None and len(says) > MAX_QUERY_LENGTH:
        raise UsageError(f"the words to look for may have at most {MAX_QUERY_LENGTH} characters")
    paths, heard = dict[int, str](), speech.videos_heard(db)
    for each in items:  # of several copies, the first stands for all
        paths.setdefault(ids.number(each.id, "v"), each.path)
    warn_of_untranscribed(db, items)
    found: dict[int, list[Line]] = {video: [] for video in paths if video in heard}
    for row in speech.lines(db, found, says):
        if is_wanted(row, owners, confirmed):
            found[row["video"]].append(line_of(row, paths[row["video"]]))
    is_excerpt = bool(owners or confirmed or says is not None)
    return [
        _timeline(db, video, paths[video], lines)
        for video, lines in found.items()
        if lines or not is_excerpt
    ]


def warn_of_untranscribed(db: Connection, items: Sequence[VideoInfo]) -> None:
    """An answer would otherwise say that nobody speaks in those videos."""
    asked = {ids.number(each.id, "v") for each in items if not each.is_photo}
    if left_out := asked & speech.untranscribed(db):
        log.warning(
            "Left out %d of %s, not yet transcribed; `pml-face index --speech` does that",
            len(left_out),
            counted(len(asked), "video"),
        )


def is_wanted(row: sqlite3.Row, owners: Collection[str | int], confirmed: bool) -> bool:
    is_theirs = not owners or (row["name"] or row["group"]) in owners
    return is_theirs and bool(row["is_confirmed"] or not confirmed)


def line_of(row: sqlite3.Row, path: str) -> Line:
    track, group = (f"t{row['speaker']}", f"g{row['group']}") if row["speaker"] else (None, None)
    said = row["start"], row["end"], row["name"], bool(row["is_confirmed"]), row["text"]
    return Line(path, *said, track, group, f"v{row['video']}")


def _timeline(db: Connection, video: int, path: str, lines: list[Line]) -> Timeline:
    row = db.execute("SELECT * FROM videos WHERE id = ?", (video,)).fetchone()
    timebase = videos.timebase_of(db, row, path)
    return Timeline(
        path, row["duration"], timebase=timebase, origin=row["digest"], lines=tuple(lines)
    )
