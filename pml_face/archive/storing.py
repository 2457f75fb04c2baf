"""Putting a video that has been read into the archive, as a new one or as more of an old one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pml_face.archive import faces, groups, marks, neighbours, recordings, setup, videos
from pml_face.archive.connection import Connection
from pml_face.archive.recordings import Recording
from pml_face.faces import Track
from pml_face.faces.grouping import Grouper
from pml_face.media import Clip

_SAME_PICTURES = 0.9  # the cosine of one track in two encodings of a video
_UNFINISHED = 2.0  # seconds before a cut-off file's end, in which a track may have been too short


@dataclass(frozen=True)
class VideoFile:
    """`path` is resolved, and the clip's is as the user gave it."""

    clip: Clip
    path: Path
    signs: str
    digest: str


@dataclass(frozen=True)
class Footage:
    """All that the archive keeps of one video."""

    scene_groups: list[list[Track]]
    duration: float
    recording: Recording


@dataclass(frozen=True)
class Stored:
    """`people` are those who have got labels back with it."""

    video: int
    is_added: bool
    people: Sequence[int] = ()


def store(db: Connection, file: VideoFile, footage: Footage, grouper: Grouper) -> Stored:
    """Index its tracks and place them in groups, without the faces that were erased from it."""
    if video := recognise(db, file, footage.recording):
        return Stored(video, is_added=False)  # as another file of this run, or another run, had it
    relatives = recordings.relatives(db, footage.recording)
    video = _continued(db, file, footage, relatives)
    found = marks.without_erased(db, {*relatives, video or 0}, footage.scene_groups)
    if video and videos.is_listed(db, video):
        found = _extend(db, video, found)
        db.execute("UPDATE videos SET duration = ? WHERE id = ?", (footage.duration, video))
    else:
        video = videos.add(db, video, file.path, file.digest, footage.duration)
    recordings.describe(db, video, footage.recording)
    link(db, file, video)
    faces.insert(db, video, found)
    tracks = faces.load(db, "video", [video])
    neighbours.store(db, video, tracks)
    groups.place(db, [track for track in tracks if track.group is None], grouper)
    if people := marks.restore_labels(db, video):
        setup.begin_era(db)
    return Stored(video, True, people)


def recognise(db: Connection, file: VideoFile, recording: Recording) -> int | None:
    """If the file holds a video of the archive, link the two and return it."""
    same = [v for v, how in recordings.relatives(db, recording).items() if how == "same"]
    candidates = filter(None, [recordings.with_digest(db, file.digest), *same])
    if not (video := next((each for each in candidates if videos.is_listed(db, each)), None)):
        return None
    before = recordings.turns_of(db, video)
    if before is None or not videos.has_other_file(db, video, file.path):
        if before not in (None, recording.turns):  # somebody has put its rotation tag right
            faces.turn(db, video, recording.turns - before)
            marks.turn(db, video, recording.turns - before)
        recordings.describe(db, video, recording)
    link(db, file, video)
    return video


def link(db: Connection, file: VideoFile, video: int) -> None:
    recordings.add_digest(db, video, file.digest)
    videos.link(db, file.path, file.signs, video)


def _continued(
    db: Connection, file: VideoFile, footage: Footage, relatives: dict[int, str]
) -> int | None:
    """The video that this one is or completes, if no other file still holds that."""
    candidates = [recordings.with_digest(db, file.digest)]
    candidates += [v for how in ("same", "longer") for v in relatives if relatives[v] == how]
    if (held := videos.held_by(db, file.path)) and _shows_again(db, held, footage):
        candidates.append(held)
    free = (v for v in filter(None, candidates) if not videos.has_other_file(db, v, file.path))
    return next(free, None)


def _shows_again(db: Connection, video: int, footage: Footage) -> bool:
    """Whether its very faces are at their times and places, as after it was encoded again."""
    if footage.duration < videos.duration_of(db, video) - _UNFINISHED:
        return False
    old, new = faces.whole_tracks(db, video), [t for own in footage.scene_groups for t in own]
    again = sum(
        any(
            marks.is_at(t, places) and t.appearance @ track.appearance > _SAME_PICTURES for t in new
        )
        for track, places in zip(old, map(marks.places_of, old), strict=True)
    )
    return 4 * again > 3 * len(old)


def _extend(db: Connection, video: int, found: list[list[Track]]) -> list[list[Track]]:
    """Lengthen the tracks that the old end cut short, and return those that lie beyond it.

    The earlier tracks stay as they are, with their ids and labels.
    """
    frontier = videos.duration_of(db, video) - _UNFINISHED
    last = [track for track in faces.whole_tracks(db, video) if track.end > frontier]

    def is_new(track: Track) -> bool:
        earlier = next((old for old in last if marks.is_at(track, marks.places_of(old))), None)
        if earlier and track.end > earlier.end + faces.INSTANT:
            faces.update(db, earlier.id, track)
        return earlier is None and track.start > frontier

    new = [[t for t in group if t.end > frontier and is_new(t)] for group in found]
    lengthened = faces.load(db, "id", (track.id for track in last))
    groups.recompute(db, (track.group for track in lengthened))
    setup.begin_era(db)
    return list(filter(None, new))
