"""These functions upgrade an archive from an earlier format."""

import numpy as np

from pml_face.archive import groups, lines, marks, schema, settings, summaries, tracks
from pml_face.archive.marks import SPARED
from pml_face.archive.sql import Connection, column, value

_NOWHERE = [9.0, 9.0, 10.0, 10.0]


def upgrade(db: Connection, version: int) -> None:
    """Migrate the tables and their data from format `version` to the current one."""
    schema.migrate(db, version)
    if version == 1:
        _note_spared_faces(db)
        for video in column(db, "SELECT id FROM videos"):
            tracks.note_meetings(db, video)
        groups.recompute(db, column(db, "SELECT id FROM groups"))
    if version == 2:
        lines.reindex_words(db)
    if version < 3:
        summaries.rebuild(db)
    settings.give_identity(db)


def _note_spared_faces(db: Connection) -> None:
    """Mark the remaining faces as not erased in format-1 videos that may have had an erasure.

    Format 1 did not record where it erased a face, but left a gap in the track ids. In a video next
    to such a gap, only the faces that are there now may ever be indexed again.
    """
    last = value(db, "SELECT seq FROM sqlite_sequence WHERE name = 'tracks'") or 0
    rows = db.execute(
        "SELECT duration, videos.id, min(tracks.id), max(tracks.id), count(tracks.id) "
        "FROM videos LEFT JOIN tracks ON video = videos.id GROUP BY videos.id ORDER BY videos.id"
    ).fetchall()
    reached, since, doubtful = 0, list[tuple[float, int]](), set[tuple[float, int]]()
    for duration, video, first, final, count in [*rows, (0, 0, last + 1, last + 1, 1)]:
        since.append((duration, video))
        if count:
            doubtful.update(since if first > reached + 1 else since[-1:] * (final - first >= count))
            reached, since = final, since[-1:]
    for duration, video in doubtful - {(0, 0)}:
        marks.add_mark(db, video, np.array([[0, duration, *_NOWHERE]]), *SPARED)
        for track in tracks.whole_tracks(db, video):
            marks.add_mark(db, video, marks.places_of(track), *SPARED)
