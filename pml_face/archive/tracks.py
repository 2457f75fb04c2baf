"""These functions store and load tracks. All stored arrays are little-endian."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pml_face.archive import ids, settings
from pml_face.archive.expressions import IGNORED
from pml_face.archive.sql import AMONG, Connection, among, decoding, plausible, value
from pml_face.arrays import Features, Floats, Integers
from pml_face.faces import Track
from pml_face.faces.track import sharing_frames
from pml_face.identity import Calibration, TrackTable
from pml_face.identity.template import Samples

_SIGHTING_COLUMNS = 18
_MOST_REVISITED = 20_000


def insert_tracks(
    db: Connection, video: int, scene_groups: Sequence[Sequence[Track]]
) -> dict[Track, int]:
    """Store a video's tracks, and return their ids, which are assigned in order of time.

    A scene group takes the id of its first track.
    """
    last = value(db, "SELECT seq FROM sqlite_sequence WHERE name = 'tracks'") or 0
    in_order = sorted((track for group in scene_groups for track in group), key=lambda t: t.start)
    numbers = {track: number for number, track in enumerate(in_order, start=last + 1)}
    calibration = settings.base_calibration(db)
    for group in scene_groups:
        for track in group:
            row = numbers[track], video, min(map(numbers.__getitem__, group))
            columns = "id, video, scene_group, start, end, quality"
            db.execute(f"INSERT INTO tracks ({columns}) VALUES (?,?,?,0,0,0)", row)
            update_track(db, numbers[track], track, calibration)
    return numbers


def update_track(db: Connection, number: int, track: Track, calibration: Calibration) -> None:
    """Replace a stored track's times, boxes, embeddings and thumbnail."""
    query = "UPDATE tracks SET (start, end, quality) = (?, ?, ?) WHERE id = ?"
    db.execute(query, (track.start, track.end, calibration.template(track).evidence ** 0.5, number))
    db.execute("REPLACE INTO faces VALUES (?,?,?,?,?)", (number, *_pack(track)))


def note_meetings(db: Connection, video: int) -> None:
    """Store which pairs of a video's tracks share a frame."""
    tracks = whole_tracks(db, video)
    numbers = np.array([track.id for track in tracks], int)
    db.execute(f"DELETE FROM meetings WHERE first {AMONG}", (among(numbers),))
    db.executemany("INSERT INTO meetings VALUES (?, ?)", numbers[sharing_frames(tracks)].tolist())


def pair_positions(pairs: Iterable[Sequence[int]], numbers: Sequence[int]) -> Integers:
    """Convert pairs of ids to pairs of indices into `numbers`, skipping those not both in it."""
    at = {number: place for place, number in enumerate(numbers)}
    return np.array([(at[a], at[b]) for a, b in pairs if a in at and b in at], int).reshape(-1, 2)


def rotate_tracks(db: Connection, video: int, turns: int) -> None:
    """Rotate a video's boxes and landmarks by quarter turns of its frame, anticlockwise."""
    calibration = settings.base_calibration(db)
    for track in whole_tracks(db, video):
        boxes, landmarks = turned_boxes(track.boxes, turns), _turned(track.landmarks, turns)
        update_track(db, track.id, replace(track, boxes=boxes, landmarks=landmarks), calibration)


def turned_boxes(boxes: Floats, turns: int) -> Floats:
    """Return boxes, in fractions of the frame, rotated by quarter turns anticlockwise."""
    return np.sort(_turned(boxes.reshape(-1, 2, 2), turns), axis=1).reshape(-1, 4)


def _turned(points: Floats, turns: int) -> Floats:
    for _ in range(turns % 4):
        points = np.stack([points[..., 1], 1 - points[..., 0]], axis=-1)
    return points


def load_tracks(
    db: Connection, column: str, wanted: Iterable[int], calibration: Calibration
) -> TrackTable:
    """Load the tracks whose `id`, `video` or `group` is one of these, in order of id."""
    rows = db.execute(
        'SELECT id, scene_group, "group", samples, features '
        f'FROM tracks JOIN faces ON track = id WHERE "{column}" {AMONG} ORDER BY id',
        (among(wanted),),
    ).fetchall()
    numbers, scenes, groups = ([row[at] for row in rows] for at in range(3))
    faces = [
        calibration.template(Samples(features, samples[:, 1]))
        for samples, features in map(_samples, rows)
    ]
    pairs = db.execute(f"SELECT * FROM meetings WHERE first {AMONG}", (among(numbers),))
    return TrackTable(faces, pair_positions(pairs, numbers), numbers, groups, scenes)


def tracks_in(db: Connection, groups: Iterable[int]) -> list[int]:
    """Return the ids of these groups' tracks, in order."""
    query = f'SELECT json_group_array(id) FROM tracks WHERE "group" {AMONG}'
    return sorted(json.loads(value(db, query, among(groups))))


def total_evidence(db: Connection) -> float:
    """Return how many perfect tracks all the archive's tracks are worth."""
    return float(value(db, "SELECT total(evidence) / 1e9 FROM totals"))


def count_tracks(db: Connection, besides: str = "0") -> int:
    """Count the archive's tracks, without the few that meet the SQL condition `besides`."""
    few = f"SELECT count(*) FROM tracks WHERE {besides}"
    return int(value(db, f"SELECT total(tracks) - ({few}) FROM totals"))


def is_large(db: Connection) -> bool:
    """Return whether the archive has too many tracks to revisit them all in one command."""
    return count_tracks(db) > _MOST_REVISITED


def whole_tracks(db: Connection, video: int) -> list[Track]:
    """Load a video's tracks with all their boxes, in order of their ids in the archive."""
    query = "SELECT * FROM tracks JOIN faces ON track = id WHERE video = ? ORDER BY id"
    return [_unpack(row) for row in db.execute(query, (video,))]


def whole_track(db: Connection, number: int) -> tuple[int, Track]:
    """Load one track with all its boxes, and return (video id, track)."""
    query = "SELECT * FROM tracks JOIN faces ON track = id WHERE id = ?"
    row = db.execute(query, (number,)).fetchone()
    return row["video"], _unpack(row)


def thumbnail_of(db: Connection, kind: str, number: int) -> bytes:
    """Return the JPEG thumbnail of a track or a person.

    A person's is that of their best confirmed track, or else of an enrolled clip.
    """
    track = number
    if kind == "p":
        best = "SELECT face FROM person_totals WHERE person = ? AND confirmed"
        track = value(db, best, number)
    found = value(db, "SELECT thumbnail FROM faces WHERE track = ?", track)
    if found is None and kind == "p":
        found = value(db, "SELECT thumbnail FROM clips WHERE person = ? AND ended IS NULL", number)
    if found is None:
        raise ids.absent(kind, number)
    return found


def boxes_between(db: Connection, video: int, start: float, end: float) -> dict[str, Floats]:
    """Return rows of (time, until, box) for each unignored track that overlaps a time range."""
    rows = db.execute(
        "SELECT id, start, sightings FROM tracks JOIN faces ON track = id "
        f"WHERE video = ? AND start < ? AND (end > ? OR end = 0) AND id NOT IN {IGNORED}",
        (video, end, start),
    )
    return {f"t{track}": _sightings(first, packed)[:, :6] for track, first, packed in rows}


@decoding()
def _sightings(start: float, packed: bytes) -> Floats:
    """Decode a track's detections as rows of time, until, box, score, quality and landmarks."""
    rows = np.frombuffer(packed, "<f4").reshape(-1, _SIGHTING_COLUMNS).astype(float)
    rows[:, :2] += start
    plausible(rows[:, :8])  # a ready-made crop has no landmarks
    return rows


def _pack(track: Track) -> tuple[bytes, bytes, bytes, bytes]:
    # Times count from the track's start, so that float32 holds them to the microsecond.
    samples = [track.sample_times - track.start, track.sample_qualities]
    seen = [track.times - track.start, track.shown_until - track.start, track.boxes]
    seen += [track.scores, track.qualities, track.landmarks.reshape(-1, 10)]
    return (
        np.column_stack(samples).astype("<f4").tobytes(),
        track.features.astype("<f2").tobytes(),
        track.thumbnail,
        np.column_stack(seen).astype("<f4").tobytes(),
    )


@decoding()
def _samples(row: sqlite3.Row) -> tuple[Floats, Features]:
    samples = np.frombuffer(row["samples"], "<f4").reshape(-1, 2)
    features = np.frombuffer(row["features"], "<f2").reshape(len(samples), -1).astype("f4")
    return plausible(samples), plausible(features)


@decoding()
def _unpack(row: sqlite3.Row) -> Track:
    (samples, features), seen = _samples(row), _sightings(row["start"], row["sightings"])
    if (
        not (np.diff(seen[:, 0]) >= 0).all()
        or float(samples[:, 0].max()) + row["start"] > seen[-1, 0]
    ):
        raise ValueError("a face was embedded that was never seen")
    return Track(
        times=seen[:, 0],
        boxes=seen[:, 2:6],
        end=row["end"] or float(seen[-1, 1]),
        features=features,
        confidence=float(seen[:, 6].max()),
        thumbnail=row["thumbnail"],
        id=row["id"],
        landmarks=seen[:, 8:].reshape(-1, 5, 2),
        scores=seen[:, 6],
        qualities=seen[:, 7],
        sample_times=samples[:, 0].astype(float) + row["start"],
        shown_until=seen[:, 1],
    )
