"""What the user has said of a time and a place in a recording, kept when its track is gone.

A mark holds boxes, and nothing of the face. It says that the face was erased, or it keeps a label
for the day that a removed video is indexed again.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from pml_face.archive import faces, history
from pml_face.archive.connection import AMONG, Connection, among, decoding
from pml_face.arrays import Floats
from pml_face.faces import Track, boxes

_SAME_PLACE = 0.35  # face heights


def note_erased(db: Connection, tracks: Iterable[int]) -> None:
    for track in tracks:
        _add(db, track, None, True, False, None)


def note_labels(db: Connection, video: int) -> None:
    own = "ended IS NULL AND track IN (SELECT id FROM tracks WHERE video = ?1)"
    for said in db.execute(
        f"SELECT track, person, is_them, is_by_group, made FROM labels WHERE {own} "
        f"UNION ALL SELECT track, NULL, 1, 0, made FROM ignored WHERE {own}",
        (video,),
    ).fetchall():
        _add(db, *said)


def erase_labelled(db: Connection, people: Iterable[int]) -> None:
    """Their faces in removed videos must not come back either."""
    query = f"UPDATE marks SET person = NULL, made = NULL WHERE is_them AND person {AMONG}"
    db.execute(query, (among(people),))


def without_erased(
    db: Connection, videos: Iterable[int], groups: Iterable[Sequence[Track]]
) -> list[list[Track]]:
    """The tracks that are not where a face was erased from one of these videos."""
    query = f"SELECT places FROM marks WHERE made IS NULL AND video {AMONG}"
    erased = [_places(row[0]) for row in db.execute(query, (among(videos),))]
    kept = ([t for t in group if not any(is_at(t, each) for each in erased)] for group in groups)
    return list(filter(None, kept))


def restore_labels(db: Connection, video: int) -> list[int]:
    """Put the labels of a video that has come back on its new tracks. Returns their people."""
    query = "DELETE FROM marks WHERE video = ? AND made NOT NULL RETURNING *"
    if not (marks := db.execute(query, (video,)).fetchall()):
        return []
    tracks, people = faces.whole_tracks(db, video), []
    for mark in sorted(marks, key=lambda mark: mark["made"]):
        places = _places(mark["places"])
        for track in (each for each in tracks if is_at(each, places)):
            people += history.reinstate(db, history.Said(track.id, *mark[2:]))
    return people


def turn(db: Connection, video: int, turns: int) -> None:
    for row, places in db.execute(
        "SELECT rowid, places FROM marks WHERE video = ?", (video,)
    ).fetchall():
        turned = _places(places).copy()
        turned[:, 2:] = faces.turned_boxes(turned[:, 2:], turns)
        db.execute("UPDATE marks SET places = ? WHERE rowid = ?", (turned.tobytes(), row))


def places_of(track: Track) -> Floats:
    return np.column_stack([track.times, track.shown_until, track.boxes]).astype("<f8")


def is_at(track: Track, places: Floats) -> bool:
    """Whether at least half of the shorter of the two is where the other is."""
    if track.start >= places[-1, 1] or track.end <= places[0, 0]:
        return False
    rows = places[(np.searchsorted(places[:, 0], track.times + 0.05) - 1).clip(0)]
    is_then = (rows[:, 0] - 0.05 <= track.times) & (track.times < rows[:, 1])
    heights = boxes.sizes(track.boxes)[:, 1]
    apart = np.abs(boxes.centres(rows[:, 2:]) - boxes.centres(track.boxes)).max(axis=1)
    shared = np.count_nonzero(is_then & (apart < _SAME_PLACE * heights))
    return bool(2 * shared >= min(len(places), len(track.times)))


def _add(db: Connection, track: int, *said: object) -> None:
    video, found = faces.whole_track(db, track)
    db.execute("INSERT INTO marks VALUES (?,?,?,?,?,?)", (video, places_of(found).tobytes(), *said))


@decoding()
def _places(packed: bytes) -> Floats:
    return np.frombuffer(packed, "<f8").reshape(-1, 6)
