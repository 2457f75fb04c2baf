"""This module matches a file to an indexed video, by its digest or else by its frames.

These rows are kept when a video is removed, so that its marks apply if it is indexed again.
"""

import hashlib
from dataclasses import dataclass

from pml_face.archive.sql import Connection, column, decoding, value
from pml_face.media import Clip
from pml_face.media.fingerprint import Fingerprint
from pml_face.media.orientation import TURNS, with_turns
from pml_face.media.pictures import read_header, read_picture
from pml_face.media.timebase import Timebase


@dataclass(frozen=True)
class Recording:
    """A `Recording` holds a file's frame fingerprint, timebase, stream and rotation.

    A folder of frames has no `fingerprint`.
    """

    fingerprint: Fingerprint | None
    timebase: Timebase
    stream: int | None = None
    #: The quarter turns, anticlockwise, that a player gives its frames.
    turns: int = 0

    @classmethod
    def of(cls, clip: Clip, fps: float) -> "Recording":
        """Read the fingerprint, timebase and rotation of a clip's file."""
        if clip.is_stills:
            return cls(None, Timebase.of(clip, fps))
        with clip.open_video() as video:
            fingerprint = Fingerprint.of(video)
        with clip.open_video() as video:
            turns = next((round(frame.rotation / 90) for frame, *_ in video.timed_frames()), 0)
        return cls(fingerprint, Timebase.of(clip, fps), clip.stream, turns % 4)


def with_digest(db: Connection, digest: str) -> int | None:
    """Return the id of the current or removed video that has this file digest, or None."""
    query = (
        "SELECT id FROM videos WHERE digest = ?1 UNION SELECT video FROM digests WHERE digest = ?1"
    )
    return value(db, query, digest)


def holding(db: Connection, clip: Clip) -> int | None:
    """Return the id of the video with the same frames as a clip, or None.

    The file's tags and container may differ.
    """
    if (video := with_digest(db, clip.digest())) or clip.path is None or clip.path.is_dir():
        return video
    if clip.is_stills:
        turns = TURNS[read_header(clip.path).orientation]
        pixels = Fingerprint.of_picture(read_picture(clip.path), turns)
        recording = Recording(pixels, Timebase(), turns=turns)
    elif may_know(db, clip):
        recording = Recording.of(clip, fps=1)
    else:
        return None
    same = (video for video, how in relatives(db, recording).items() if how == "same")
    return next((video for video in same if not turns_to(db, video, recording)), None)


def digests_of(db: Connection, video: int) -> list[str]:
    """Return the digests of all files that have held this video."""
    query = (
        "SELECT digest FROM videos WHERE id = ?1 UNION SELECT digest FROM digests WHERE video = ?1"
    )
    return column(db, query, video)


def add_digest(db: Connection, video: int, digest: str) -> None:
    db.execute("REPLACE INTO digests VALUES (?, ?)", (digest, video))


def stream_of(db: Connection, video: int | None) -> int | None:
    """Return the video stream that the user chose for a video, or None for the default."""
    return value(db, "SELECT stream FROM recordings WHERE video = ?", video)


def streams(db: Connection) -> list[int]:
    """Return the index of every video stream that the user has ever chosen."""
    return column(db, "SELECT DISTINCT stream FROM recordings WHERE stream NOT NULL")


def picture_checksum(db: Connection, video: int) -> str:
    """Return a checksum of an item's frames for its sidecar, independent of tags and container."""
    checksums = value(db, "SELECT checksums FROM recordings WHERE video = ?", video)
    return hashlib.sha256(checksums).hexdigest()[:16] if checksums else ""


def is_described(db: Connection, video: int) -> bool:
    """Return whether a video has a stored `Recording`.

    Videos from archive format 1 have none until their files are indexed again.
    """
    return bool(value(db, "SELECT 1 FROM recordings WHERE video = ?", video))


def orientation_of(db: Connection, video: int, tagged: int) -> int:
    """Return the EXIF orientation that a photo was indexed in. A copy's `tagged` may differ."""
    turns = value(db, "SELECT turns FROM recordings WHERE video = ?", video)
    return tagged if turns is None else with_turns(tagged, turns)


def turns_to(db: Connection, video: int, recording: Recording) -> int:
    """Return the quarter turns from a video's indexed rotation to this recording's."""
    before = value(db, "SELECT turns FROM recordings WHERE video = ?", video)
    return 0 if before is None else (recording.turns - before) % 4


@decoding()
def offset_in(db: Connection, video: int, recording: Recording) -> float | None:
    """Return the time in a video at which this trimmed copy starts, or None if it is not one."""
    query = "SELECT checksums, frame_seconds FROM recordings WHERE video = ? AND opening NOT NULL"
    whole = db.execute(query, (video,)).fetchone()
    if whole is None or recording.fingerprint is None:
        return None
    return recording.fingerprint.offset_in(Fingerprint(*whole))


def may_know(db: Connection, clip: Clip) -> bool:
    """Return whether a known video starts with the same frames. Only those frames are read."""
    if clip.is_stills or not value(db, "SELECT 1 FROM recordings"):
        return False
    with clip.open_video() as video:
        opening = Fingerprint.opening_of(video)
    return bool(value(db, "SELECT 1 FROM recordings WHERE opening = ?", opening))


@decoding()
def relatives(db: Connection, recording: Recording) -> dict[int, str]:
    """Map each video that starts with the same frames to how this recording compares with it.

    The values are `same`, `longer` and `shorter`.
    """
    if (ours := recording.fingerprint) is None:
        return {}
    query = "SELECT video, checksums, frame_seconds FROM recordings WHERE opening = ?"
    rows = db.execute(query, (ours.opening,))
    relations = ((video, ours.relation_to(Fingerprint(*theirs))) for video, *theirs in rows)
    return {video: relation for video, relation in relations if relation}


def describe(db: Connection, video: int, recording: Recording) -> None:
    """Store a video's fingerprint, timebase, stream and rotation."""
    timebase, ours = recording.timebase, recording.fingerprint
    pictures = (ours.opening, ours.checksums, ours.frame_seconds) if ours else (None,) * 3
    db.execute(
        "REPLACE INTO recordings VALUES (?,?,?,?,?,?,?,?)",
        (video, recording.stream, timebase.lead, timebase.has_sound, recording.turns, *pictures),
    )
    db.execute(
        "UPDATE videos SET rate = ?, timecode = ? WHERE id = ?",
        (str(timebase.rate), timebase.timecode, video),
    )
