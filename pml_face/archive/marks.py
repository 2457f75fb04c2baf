"""A mark stores a label or an erasure by time and position, so that it outlasts its track.

It holds boxes, and nothing of the face. If `made` is NULL it records that a face was erased, or
with `is_them` false that it was kept. Other marks hold a removed video's labels. A mark's `places`
are rows of (time, until, left, top, right, bottom).
"""

from collections.abc import Iterable, Sequence

import numpy as np

from pml_face.archive import history
from pml_face.archive.sql import AMONG, Connection, among, column, decoding, value
from pml_face.archive.tracks import turned_boxes, whole_track, whole_tracks
from pml_face.arrays import Floats
from pml_face.faces import Track, boxes

#: Tolerances in face heights: between two readings of frames that are known to be the same,
#: and when the boxes are the only evidence that the frames are the same.
SAME_PLACE, SAME_PATH = 0.35, 0.06
_ERASED, SPARED = (None, True, False, None), (None, False, False, None)


def note_erased(db: Connection, video: int, track: Track) -> None:
    """Record where an erased track was, so that indexing never stores it again."""
    add_mark(db, video, places_of(track), *_ERASED)


def erased_places(db: Connection, video: int) -> list[Floats]:
    """Return the times and boxes of each face that was erased from a video."""
    query = "SELECT places FROM marks WHERE video = ? AND made IS NULL AND is_them"
    return list(map(_places, column(db, query, video)))


def note_labels(db: Connection, video: int, heir: int, shift: float = 0) -> None:
    """Save a video's current and past labels as marks on the video `heir`.

    `heir` starts `shift` seconds later in the recording.
    """
    own = "track IN (SELECT id FROM tracks WHERE video = ?1)"
    for track, *fields in db.execute(
        f"SELECT track, person, is_them, is_by_group, made FROM labels WHERE {own} "
        f"UNION ALL SELECT track, NULL, 1, 0, made FROM ignored WHERE {own}",
        (video,),
    ).fetchall():
        add_mark(db, heir, _shifted(places_of(whole_track(db, track)[1]), shift), *fields)


def erase_labelled(db: Connection, people: Iterable[int]) -> None:
    """Mark these people's faces in removed videos as erased, so that they do not come back.

    This applies only where the face's latest label says that it is one of them.
    """
    db.execute(
        "INSERT INTO marks SELECT video, places, NULL, 1, 0, NULL FROM ("
        "SELECT *, max(made) FROM marks WHERE made NOT NULL "
        f"AND (is_them AND person NOT NULL OR person {AMONG}) GROUP BY video, places"
        f") WHERE is_them AND person {AMONG}",
        (theirs := among(people), theirs),
    )


def erased_among(
    db: Connection, video: int, tracks: Sequence[Track], shift: float = 0, reach: float = SAME_PLACE
) -> set[Track]:
    """Return those of the tracks that are where a face was erased from this video.

    `shift` is how many seconds earlier that video starts than the tracks' own.
    """
    query = "SELECT places FROM marks WHERE video = ? AND made IS NULL AND is_them = ?"
    erased, spared = (
        [_shifted(_places(each), shift) for each in column(db, query, video, is_erased)]
        for is_erased in (True, False)
    )
    doubtful_until = max((each[-1, 1] for each in spared if reach == SAME_PLACE), default=0)
    return {
        track
        for track in tracks
        if any(is_at(track, each, reach) for each in erased)
        or (track.start < doubtful_until and not any(is_at(track, each) for each in spared))
    }


def restore_labels(db: Connection, video: int) -> None:
    """Turn a re-indexed video's marks back into labels on the tracks that match them."""
    query = "SELECT rowid, * FROM marks WHERE video = ? AND made NOT NULL ORDER BY made DESC"
    marks = db.execute(query, (video,)).fetchall()
    tracks = whole_tracks(db, video) if marks else []
    for row, _, packed, *fields in marks:
        places = _places(packed)
        for track in (each for each in tracks if is_at(each, places)):
            history.reinstate(db, history.LabelRecord(track.id, *fields))
            db.execute("DELETE FROM marks WHERE rowid = ?", (row,))


def unmatched_labels(db: Connection) -> list[tuple[int, Floats, int]]:
    """List the labelled faces that match no track after re-indexing, such as drawn ones.

    Each is a video id, the face's times and boxes, and the change that first labelled it.
    """
    rows = db.execute(
        "SELECT video, places, min(made) FROM marks JOIN videos ON id = video "
        "WHERE person NOT NULL AND is_them AND state = 'present' GROUP BY 1, 2 ORDER BY 3"
    )
    return [(video, _places(places), made) for video, places, made in rows]


def is_unmatched(db: Connection, video: int, places: Floats) -> bool:
    """Return whether a label with these times and boxes is still waiting for a track."""
    query = (
        "SELECT 1 FROM marks JOIN videos ON id = video WHERE video = ? AND places = ? AND person"
    )
    return bool(value(db, query, video, places.tobytes()))


def turn(db: Connection, video: int, turns: int) -> None:
    """Rotate the boxes of a video's marks by quarter turns, anticlockwise."""
    rows = db.execute("SELECT rowid, places FROM marks WHERE video = ?", (video,)).fetchall()
    for row, places in rows:
        turned = _places(places).copy()
        turned[:, 2:] = turned_boxes(turned[:, 2:], turns)
        db.execute("UPDATE marks SET places = ? WHERE rowid = ?", (turned.tobytes(), row))


def places_of(track: Track) -> Floats:
    """Return a track's rows of (time, until, left, top, right, bottom)."""
    return np.column_stack([track.times, track.shown_until, track.boxes])


def is_at(track: Track, places: Floats, reach: float = SAME_PLACE) -> bool:
    """Return whether a track matches `places` in time and position for half the shorter one.

    `reach` is the tolerance in face heights.
    """
    if track.start >= places[-1, 1] or track.end <= places[0, 0]:
        return False
    rows = places[(np.searchsorted(places[:, 0], track.times + 0.05) - 1).clip(0)]
    is_then = (rows[:, 0] - 0.05 <= track.times) & (track.times < rows[:, 1])
    apart = np.abs(rows[:, 2:] - track.boxes).max(axis=1) / boxes.sizes(track.boxes)[:, 1]
    shared = np.count_nonzero(is_then & (apart < reach))
    return bool(2 * shared >= min(len(places), len(track.times)))


def add_mark(db: Connection, video: int, places: Floats, *fields: object) -> None:
    """Store a mark. `fields` are its `person`, `is_them`, `is_by_group` and `made`."""
    row = video, places.astype("<f8").tobytes(), *fields
    db.execute("INSERT INTO marks VALUES (?,?,?,?,?,?)", row)


def _shifted(places: Floats, seconds: float) -> Floats:
    return places - [seconds, seconds, 0, 0, 0, 0]


@decoding()
def _places(packed: bytes) -> Floats:
    return np.frombuffer(packed, "<f8").reshape(-1, 6)
