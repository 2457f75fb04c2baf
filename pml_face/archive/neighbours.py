"""The archive's neighbour index: a code for each track, and one for each scene group's mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.archive import faces
from pml_face.archive.connection import Connection, column, decoding, value
from pml_face.archive.faces import StoredTrack
from pml_face.arrays import Floats, Integers, unit_rows
from pml_face.matching.neighbours import CODE_BYTES, Codes, codes_of, shortlist

_SHOWN = "FROM neighbours JOIN videos ON id = video WHERE state != 'replaced'"


@dataclass(frozen=True)
class Neighbours:
    """All the codes, and the scene group that each stands for."""

    codes: Codes
    scene_groups: Integers

    @classmethod
    @decoding()
    def of(cls, db: Connection) -> "Neighbours":
        size = value(db, f"SELECT total(length(codes)) {_SHOWN}")
        codes, numbers, first = bytearray(int(size)), [], 0
        for own_numbers, own in db.execute(f"SELECT scene_groups, codes {_SHOWN}"):
            codes[first : first + len(own)] = own
            first += len(own)
            numbers.append(own_numbers)
        return cls(
            np.frombuffer(codes, np.uint8).reshape(-1, CODE_BYTES),
            np.frombuffer(b"".join(numbers), "<i8"),
        )

    def near(self, directions: Iterable[Floats], count: int) -> list[int]:
        """The scene groups of the `count` codes nearest each direction, the nearest first."""
        ranked = np.column_stack([shortlist(self.codes, each, count) for each in directions])
        return list(dict.fromkeys(self.scene_groups[ranked.ravel()].tolist()))


def mean_of(tracks: Sequence[StoredTrack]) -> Floats:
    """The direction of one person's tracks, in which clear and long ones count for more."""
    weights = np.array([track.quality * (track.end - track.start) ** 0.25 for track in tracks])
    return unit_rows(weights.clip(1e-6) @ [track.appearance for track in tracks]).astype("f4")


def store(db: Connection, video: int, tracks: Sequence[StoredTrack]) -> None:
    """Replace a video's part of the index."""
    entries = [(track.scene_group, track.appearance) for track in tracks]
    pooled = (group for group in faces.by_scene_group(tracks) if len(group) > 1)
    entries += [(group[0].scene_group, mean_of(group)) for group in pooled]
    numbers = np.array([number for number, _ in entries], "<i8")
    codes = codes_of(np.array([mean for _, mean in entries])).tobytes() if entries else b""
    db.execute("REPLACE INTO neighbours VALUES (?, ?, ?)", (video, numbers.tobytes(), codes))


def rebuild_missing(db: Connection) -> None:
    """Index the videos that have no codes, as after somebody has emptied the table."""
    for video in column(db, "SELECT id FROM videos EXCEPT SELECT video FROM neighbours"):
        store(db, video, faces.load(db, "video", [video]))
