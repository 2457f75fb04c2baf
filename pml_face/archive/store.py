"""Putting a video that has been read into the archive, as a new one or as more of an old one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pml_face.archive import (
    groups,
    lines,
    marks,
    recordings,
    seen_regions,
    settings,
    videos,
)
from pml_face.archive.recordings import Recording
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.tracks import (
    insert_tracks,
    load_tracks,
    note_meetings,
    rotate_tracks,
    update_track,
    whole_tracks,
)
from pml_face.extraction import cache
from pml_face.faces import Track
from pml_face.identity import Template
from pml_face.media import Clip

_SAME_PICTURES = 0.9  # the cosine of one track in two encodings of a video
_SAME_LENGTH = 0.5  # seconds


@dataclass(frozen=True)
class VideoFile:
    """`path` is resolved, and the clip's is as the user gave it."""

    clip: Clip
    path: Path
    signs: str
    digest: str


@dataclass(frozen=True)
class Footage:
    """All that the archive keeps of one video. Each of its `groups` has tracks by scene."""

    groups: list[list[list[Track]]]
    duration: float
    recording: Recording

    @property
    def tracks(self) -> list[Track]:
        return [track for group in self.groups for scene in group for track in scene]


def store(db: Connection, file: VideoFile, footage: Footage) -> tuple[int, bool]:
    """Keep its tracks, but for those that were erased. Returns the video, and whether it is new."""
    if video := recognise(db, file, footage.recording):
        return video, False  # as another file of this run, or another run, had it
    relatives, held = recordings.relatives(db, footage.recording), videos.held_by(db, file.path)
    tracks, video = footage.tracks, _continued(db, file, footage, relatives)
    if video in relatives and (turns := _turns(db, video, file, footage.recording)):
        rotate_tracks(db, video, turns)  # somebody has put its rotation tag right
        marks.turn(db, video, turns)
    if video and videos.is_listed(db, video):
        db.execute("UPDATE videos SET duration = ? WHERE id = ?", (footage.duration, video))
        lines.clear_lines(db, video)
    else:
        video = videos.add(db, video, file.path, file.digest, footage.duration)
    erased = marks.erased_among(db, video, tracks)
    inherited = {t for each in relatives for t in marks.erased_among(db, each, tracks)}
    if held and held != video:
        inherited |= _inherit(db, held, video, footage, tracks)
    for track in inherited - erased:
        marks.note_erased(db, video, track)
    if erased := erased | inherited:
        cache.drop([file.digest])
    new = _reconcile(db, video, [t for t in tracks if t not in erased], video in relatives)
    recordings.describe(db, video, footage.recording)
    kept = [[[t for t in scene if t in new] for scene in group] for group in footage.groups]
    numbers = insert_tracks(db, video, [scene for group in kept for scene in group])
    members = ([numbers[track] for scene in group for track in scene] for group in kept)
    groups.add(db, sorted(filter(None, members)), settings.base_calibration(db))
    note_meetings(db, video)
    link(db, file, video)
    marks.restore_labels(db, video)
    settings.new_generation(db)
    return video, True


def recognise(db: Connection, file: VideoFile, recording: Recording) -> int | None:
    """If the file holds a video of the archive that need not be read again, link the two."""
    same = [v for v, how in recordings.relatives(db, recording).items() if how == "same"]
    candidates = filter(None, [*same, recordings.with_digest(db, file.digest)])
    video = next((each for each in candidates if videos.is_listed(db, each)), None)
    if not video or _turns(db, video, file, recording):
        return None
    if not (recordings.is_described(db, video) and videos.has_other_file(db, video, file.path)):
        recordings.describe(db, video, recording)
    link(db, file, video)
    return video


def link(db: Connection, file: VideoFile, video: int) -> None:
    """Record that the file holds this video. The regions drawn on other people do not follow."""
    held = videos.held_by(db, file.path)
    if held and held != video and not _has_same_faces(db, held, video):
        seen_regions.carry_over(db, held, video)
    recordings.add_digest(db, video, file.digest)
    videos.link(db, file.path, file.signs, video)


def _has_same_faces(db: Connection, former: int, video: int) -> bool:
    """Whether each face of a former picture has its like in its place, as after retouching."""
    old, least = whole_tracks(db, former), settings.base_calibration(db).same_person
    pairs = _pairs(old, whole_tracks(db, video), by_place=True)
    return bool(old) and all(
        each.id in pairs and Template.of(each).mean @ Template.of(pairs[each.id]).mean >= least
        for each in old
    )


def _turns(db: Connection, video: int, file: VideoFile, recording: Recording) -> int:
    """A copy with another rotation tag does not overrule the file that was read."""
    turns = recordings.turns_to(db, video, recording)
    return 0 if turns and videos.has_other_file(db, video, file.path) else turns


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
    """Whether most of its faces, and all that have labels, are at their times and places."""
    if footage.duration < videos.duration_of(db, video) - _SAME_LENGTH:
        return False
    old, new = whole_tracks(db, video), footage.tracks
    lost = {track.id for track in old} - _pairs(old, new, by_place=False).keys()
    return 4 * len(lost) < len(old) and not _labelled(db, lost)


def _inherit(
    db: Connection, held: int, video: int, footage: Footage, tracks: list[Track]
) -> set[Track]:
    """From the video whose file this one has taken. Returns the tracks that were erased there."""
    shift = recordings.offset_in(db, held, footage.recording)
    if shift is not None:  # it was trimmed
        marks.note_labels(db, held, video, shift)
        return marks.erased_among(db, held, tracks, shift)
    is_as_long = abs(footage.duration - videos.duration_of(db, held)) < _SAME_LENGTH
    return marks.erased_among(db, held, tracks, reach=marks.SAME_PATH) if is_as_long else set()


def _reconcile(db: Connection, video: int, found: list[Track], by_place: bool) -> set[Track]:
    """Stored tracks that were found again keep their ids and labels. Returns the new ones."""
    if not (old := whole_tracks(db, video)):
        return set(found)
    pairs, calibration = _pairs(old, found, by_place), settings.base_calibration(db)
    for number, track in pairs.items():
        update_track(db, number, track, calibration)
    lost = {track.id for track in old} - pairs.keys()
    groups.delete_tracks(db, lost - _labelled(db, lost))
    groups.recompute(db, load_tracks(db, "id", pairs, calibration).groups)
    return set(found).difference(pairs.values())


def _pairs(old: list[Track], new: list[Track], by_place: bool) -> dict[int, Track]:
    """By each old track's id. Unless the pictures are known to be the same, so must the face be."""
    starts, ends = np.array([(track.start, track.end) for track in new]).reshape(-1, 2).T
    pairs, taken = {}, set[Track]()
    for track in old:
        for at in np.flatnonzero((starts < track.end) & (track.start < ends)).tolist():
            is_alike = (
                by_place or Template.of(new[at]).mean @ Template.of(track).mean > _SAME_PICTURES
            )
            if is_alike and new[at] not in taken and marks.is_at(new[at], marks.places_of(track)):
                pairs[track.id] = new[at]
                taken.add(new[at])
                break
    return pairs


def _labelled(db: Connection, tracks: set[int]) -> set[int]:
    said = "SELECT track FROM labels UNION SELECT track FROM ignored"
    return set(column(db, f"SELECT * FROM ({said}) WHERE track {AMONG}", among(tracks)))
