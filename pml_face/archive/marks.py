"""What the user has said of a time and a place in a recording, kept when its track is gone.

A mark holds boxes, and nothing of the face. One that no change `made` says that a face was erased,
or with `is_them` false that it was spared. The others keep a removed video's labels.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from pml_face.archive import history
from pml_face.archive.sql import AMONG, Connection, among, column, decoding, value
from pml_face.archive.tracks import turned_boxes, whole_track, whole_tracks
from pml_face.arrays import Floats
from pml_face.faces import Track, boxes

#: In face heights: how far a box may be from itself in the same pictures, read in another way,
#: and how near it must keep if nothing else says that the pictures are the same.
SAME_PLACE, SAME_PATH = 0.35, 0.06
_ERASED, SPARED = (None, True, False, None), (None, False, False, None)


def note_erased(db: Connection, video: int, track: Track) -> None:
    add_mark(db, video, places_of(track), *_ERASED)


def erased_places(db: Connection, video: int) -> list[Floats]:
    query = "SELECT places FROM marks WHERE video = ? AND made IS NULL AND is_them"
    return list(map(_places, column(db, query, video)))


def note_labels(db: Connection, video: int, heir: int, shift: float = 0) -> None:
    """Keep a video's labels, past ones too, for a recording that starts `shift` seconds later."""
    own = "track IN (SELECT id FROM tracks WHERE video = ?1)"
    for track, *said in db.execute(
        f"SELECT track, person, is_them, is_by_group, made FROM labels WHERE {own} "
        f"UNION ALL SELECT track, NULL, 1, 0, made FROM ignored WHERE {own}",
        (video,),
    ).fetchall():
        add_mark(db, heir, _shifted(places_of(whole_track(db, track)[1]), shift), *said)


def erase_labelled(db: Connection, people: Iterable[int]) -> None:
    """Their faces in removed videos must not come back either, where that was the last word."""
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
    """Those that are where a face was erased from this video, which began `shift` s earlier."""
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
    """Put the labels of a video that has come back on its new tracks."""
    query = "SELECT rowid, * FROM marks WHERE video = ? AND made NOT NULL ORDER BY made DESC"
    marks = db.execute(query, (video,)).fetchall()
    tracks = whole_tracks(db, video) if marks else []
    for row, _, packed, *said in marks:
        places = _places(packed)
        for track in (each for each in tracks if is_at(each, places)):
            history.reinstate(db, history.LabelRecord(track.id, *said))
            db.execute("DELETE FROM marks WHERE rowid = ?", (row,))


def unmatched_labels(db: Connection) -> list[tuple[int, Floats, int]]:
    """List the named faces that no track has in videos that are back, such as drawn ones.

    Each is a video, the face's places, and the change that first named it.
    """
    rows = db.execute(
        "SELECT video, places, min(made) FROM marks JOIN videos ON id = video "
        "WHERE person NOT NULL AND is_them AND state = 'present' GROUP BY 1, 2 ORDER BY 3"
    )
    return [(video, _places(places), made) for video, places, made in rows]


def is_unmatched(db: Connection, video: int, places: Floats) -> bool:
    query = (
        "SELECT 1 FROM marks JOIN videos ON id = video WHERE video = ? AND places = ? AND person"
    )
    return bool(value(db, query, video, places.tobytes()))


def turn(db: Connection, video: int, turns: int) -> None:
    rows = db.execute("SELECT rowid, places FROM marks WHERE video = ?", (video,)).fetchall()
    for row, places in rows:
        turned = _places(places).copy()
        turned[:, 2:] = turned_boxes(turned[:, 2:], turns)
        db.execute("UPDATE marks SET places = ? WHERE rowid = ?", (turned.tobytes(), row))


def places_of(track: Track) -> Floats:
    return np.column_stack([track.times, track.shown_until, track.boxes])


def is_at(track: Track, places: Floats, reach: float = SAME_PLACE) -> bool:
    """Whether at least half of the shorter of the two is where the other is."""
    if track.start >= places[-1, 1] or track.end <= places[0, 0]:
        return False
    rows = places[(np.searchsorted(places[:, 0], track.times + 0.05) - 1).clip(0)]
    is_then = (rows[:, 0] - 0.05 <= track.times) & (track.times < rows[:, 1])
    apart = np.abs(rows[:, 2:] - track.boxes).max(axis=1) / boxes.sizes(track.boxes)[:, 1]
    shared = np.count_nonzero(is_then & (apart < reach))
    return bool(2 * shared >= min(len(places), len(track.times)))


def add_mark(db: Connection, video: int, places: Floats, *said: object) -> None:
    row = video, places.astype("<f8").tobytes(), *said
    db.execute("INSERT INTO marks VALUES (?,?,?,?,?,?)", row)


def _shifted(places: Floats, seconds: float) -> Floats:
    return places - [seconds, seconds, 0, 0, 0, 0]


@decoding()
def _places(packed: bytes) -> Floats:
    return np.frombuffer(packed, "<f8").reshape(-1, 6)
