"""Tracks into the archive and out again. All arrays are little-endian."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pml_face.archive import ids
from pml_face.archive.connection import AMONG, Connection, among, decoding, plausible, value
from pml_face.archive.schema import IGNORED
from pml_face.arrays import Features, Floats, unit_rows
from pml_face.faces import Track

#: Seconds. Tracks that overlap by less only follow one another.
INSTANT = 1e-3
_SIGHTING_COLUMNS = 18


@dataclass(frozen=True, eq=False)
class StoredTrack:
    """What it takes to compare a track. `samples` has each feature row's time and quality."""

    id: int
    video: int
    scene_group: int
    group: int
    start: float
    end: float
    samples: Floats
    features: Features

    @property
    def sample_qualities(self) -> Floats:
        return self.samples[:, 1]

    @property
    def quality(self) -> float:
        return float(self.sample_qualities.max())

    @cached_property
    def appearance(self) -> Floats:
        return unit_rows(self.sample_qualities.clip(1e-3) @ self.features)

    def meets(self, other: "StoredTrack") -> bool:
        """Whether two tracks of one video share a moment."""
        return min(self.end, other.end) - max(self.start, other.start) > INSTANT


def insert(db: Connection, video: int, scene_groups: Iterable[Sequence[Track]]) -> None:
    """Number a video's tracks in order of time. A scene group has its first track's number."""
    last = value(db, "SELECT seq FROM sqlite_sequence WHERE name = 'tracks'") or 0
    groups = list(scene_groups)
    in_order = sorted((track for group in groups for track in group), key=lambda t: t.start)
    numbers = {track: number for number, track in enumerate(in_order, start=last + 1)}
    leaders = {track: min(map(numbers.__getitem__, group)) for group in groups for track in group}
    db.executemany(
        "INSERT INTO tracks (id, video, scene_group, start, end, quality) VALUES (?,?,?,?,?,?)",
        ((numbers[t], video, leaders[t], t.start, t.end, t.quality) for t in in_order),
    )
    db.executemany(
        "INSERT INTO faces VALUES (?,?,?,?,?)", ((numbers[t], *_pack(t)) for t in in_order)
    )


def update(db: Connection, number: int, track: Track) -> None:
    """Give a stored track other sightings and features."""
    query = "UPDATE tracks SET (start, end, quality) = (?, ?, ?) WHERE id = ?"
    db.execute(query, (track.start, track.end, track.quality, number))
    db.execute("REPLACE INTO faces VALUES (?,?,?,?,?)", (number, *_pack(track)))


def turn(db: Connection, video: int, turns: int) -> None:
    """Move a video's boxes and landmarks by quarter turns of its frame, anticlockwise."""
    for track in whole_tracks(db, video):
        boxes, landmarks = turned_boxes(track.boxes, turns), _turned(track.landmarks, turns)
        update(db, track.id, replace(track, boxes=boxes, landmarks=landmarks))


def turned_boxes(boxes: Floats, turns: int) -> Floats:
    return np.sort(_turned(boxes.reshape(-1, 2, 2), turns), axis=1).reshape(-1, 4)


def _turned(points: Floats, turns: int) -> Floats:
    for _ in range(turns % 4):
        points = np.stack([points[..., 1], 1 - points[..., 0]], axis=-1)
    return points


def load(db: Connection, column: str, wanted: Iterable[int]) -> list[StoredTrack]:
    """The tracks whose `id`, `video`, `scene_group` or `group` is one of these, in order of id."""
    rows = db.execute(
        'SELECT id, video, scene_group, "group", start, end, samples, features '
        f'FROM tracks JOIN faces ON track = id WHERE "{column}" {AMONG} ORDER BY id',
        (among(wanted),),
    )
    return [StoredTrack(*row[:6], *_samples(row)) for row in rows]  # type: ignore[call-arg]


def by_scene_group(tracks: Iterable[StoredTrack]) -> list[list[StoredTrack]]:
    groups: dict[int, list[StoredTrack]] = {}
    for track in tracks:
        groups.setdefault(track.scene_group, []).append(track)
    return list(groups.values())


def whole_tracks(db: Connection, video: int) -> list[Track]:
    """A video's tracks with all their sightings, in order of time. Their `id` is the archive's."""
    query = "SELECT * FROM tracks JOIN faces ON track = id WHERE video = ? ORDER BY id"
    return [_unpack(row) for row in db.execute(query, (video,))]


def whole_track(db: Connection, number: int) -> tuple[int, Track]:
    """Its video, and the track."""
    query = "SELECT * FROM tracks JOIN faces ON track = id WHERE id = ?"
    row = db.execute(query, (number,)).fetchone()
    return row["video"], _unpack(row)


def thumbnail(db: Connection, kind: str, number: int) -> bytes:
    """A track's, or a person's: their clearest labelled track, or else an enrolled clip."""
    track = number
    if kind == "p":
        best = "SELECT id FROM tracks WHERE person = ? AND is_confirmed ORDER BY quality DESC"
        track = value(db, best, number)
    found = value(db, "SELECT thumbnail FROM faces WHERE track = ?", track)
    if found is None and kind == "p":
        found = value(db, "SELECT thumbnail FROM clips WHERE person = ? AND ended IS NULL", number)
    if found is None:
        raise ids.absent(kind, number)
    return found


def boxes(db: Connection, video: int, start: float, end: float) -> dict[str, Floats]:
    rows = db.execute(
        "SELECT id, start, sightings FROM tracks JOIN faces ON track = id "
        f"WHERE video = ? AND start < ? AND end > ? AND id NOT IN {IGNORED}",
        (video, end, start),
    )
    return {f"t{track}": _sightings(first, packed)[:, :6] for track, first, packed in rows}


@decoding()
def _sightings(start: float, packed: bytes) -> Floats:
    """One row for each: time, until, the box, the score, the quality and the landmarks."""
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
    return Track(
        times=seen[:, 0],
        boxes=seen[:, 2:6],
        end=row["end"],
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
