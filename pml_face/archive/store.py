"""This module stores a video's tracks, as a new video or as an update of an indexed one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pml_face.archive import (
    clothes,
    groups,
    lines,
    marks,
    recordings,
    redaction_edits,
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

_SAME_TRACK_COSINE = 0.9  # least cosine similarity of one track in two encodings
_SAME_LENGTH = 0.5  # seconds


@dataclass(frozen=True)
class VideoFile:
    """This is a file to index, with its stat signature (`signs`) and its digest.

    `path` is resolved, while the clip's path is as the user gave it.
    """

    clip: Clip
    path: Path
    signs: str
    digest: str


@dataclass(frozen=True)
class Footage:
    """This is what the archive stores of one video. `groups` nests tracks by group and scene."""

    groups: list[list[list[Track]]]
    duration: float
    recording: Recording
    #: The number of each track's scene, within which clothes stay the same. A photo has none.
    scenes: Mapping[Track, int] = field(default_factory=dict)

    @property
    def tracks(self) -> list[Track]:
        return [track for group in self.groups for scene in group for track in scene]


def store(db: Connection, file: VideoFile, footage: Footage) -> tuple[int, bool]:
    """Store a video's tracks, except erased ones. Return its id and whether it is new."""
    if video := recognise(db, file, footage.recording):
        return video, False  # another file of this run, or another run, stored it first
    relatives, previous = recordings.relatives(db, footage.recording), videos.held_by(db, file.path)
    tracks, video = footage.tracks, _video_to_update(db, file, footage, relatives)
    if video in relatives and (turns := _turns(db, video, file, footage.recording)):
        rotate_tracks(db, video, turns)  # its rotation tag was corrected
        marks.turn(db, video, turns)
        redaction_edits.turn(db, video, turns)
    if video and videos.is_listed(db, video):
        db.execute("UPDATE videos SET duration = ? WHERE id = ?", (footage.duration, video))
        lines.clear_lines(db, video)
    else:
        video = videos.add(db, video, file.path, file.digest, footage.duration)
    erased = marks.erased_among(db, video, tracks)
    inherited = {t for each in relatives for t in marks.erased_among(db, each, tracks)}
    if previous and previous != video:
        inherited |= _inherit(db, previous, video, footage, tracks)
    for track in inherited - erased:
        marks.note_erased(db, video, track)
    if erased := erased | inherited:
        cache.drop([file.digest])
    new = _reconcile(db, video, [t for t in tracks if t not in erased], video in relatives)
    recordings.describe(db, video, footage.recording)
    kept = [[[t for t in scene if t in new] for scene in group] for group in footage.groups]
    numbers = insert_tracks(db, video, [scene for group in kept for scene in group])
    clothes.store(db, numbers, footage.scenes)
    members = ([numbers[track] for scene in group for track in scene] for group in kept)
    groups.add(db, sorted(filter(None, members)), settings.base_calibration(db))
    note_meetings(db, video)
    link(db, file, video)
    marks.restore_labels(db, video)
    settings.new_generation(db)
    return video, True


def recognise(db: Connection, file: VideoFile, recording: Recording) -> int | None:
    """Link a file to an indexed video that need not be read again, and return its id or None."""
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
    """Record that a file holds this video.

    If the file held different faces before, the XMP regions drawn on those are not imported again.
    """
    previous = videos.held_by(db, file.path)
    if previous and previous != video and not _has_same_faces(db, previous, video):
        seen_regions.carry_over(db, previous, video)
    recordings.add_digest(db, video, file.digest)
    videos.link(db, file.path, file.signs, video)


def _has_same_faces(db: Connection, former: int, video: int) -> bool:
    """Return whether each face in `former` has a match in the same place, as after retouching."""
    old, least = whole_tracks(db, former), settings.base_calibration(db).same_person
    pairs = _match_tracks(old, whole_tracks(db, video), by_place=True)
    return bool(old) and all(
        each.id in pairs and Template.of(each).mean @ Template.of(pairs[each.id]).mean >= least
        for each in old
    )


def _turns(db: Connection, video: int, file: VideoFile, recording: Recording) -> int:
    """Return the quarter turns by which a video's stored boxes must rotate to match this file.

    A copy with another rotation tag does not overrule the file that was indexed.
    """
    turns = recordings.turns_to(db, video, recording)
    return 0 if turns and videos.has_other_file(db, video, file.path) else turns


def _video_to_update(
    db: Connection, file: VideoFile, footage: Footage, relatives: dict[int, str]
) -> int | None:
    """Return the known video that this file repeats or extends, if no other file still holds it."""
    candidates = [recordings.with_digest(db, file.digest)]
    candidates += [v for how in ("same", "longer") for v in relatives if relatives[v] == how]
    if (previous := videos.held_by(db, file.path)) and _has_same_tracks(db, previous, footage):
        candidates.append(previous)
    free = (v for v in filter(None, candidates) if not videos.has_other_file(db, v, file.path))
    return next(free, None)


def _has_same_tracks(db: Connection, video: int, footage: Footage) -> bool:
    """Return whether the footage has most of a video's tracks, and all labelled ones, in place."""
    if footage.duration < videos.duration_of(db, video) - _SAME_LENGTH:
        return False
    old, new = whole_tracks(db, video), footage.tracks
    lost = {track.id for track in old} - _match_tracks(old, new, by_place=False).keys()
    return 4 * len(lost) < len(old) and not _labelled(db, lost)


def _inherit(
    db: Connection, previous: int, video: int, footage: Footage, tracks: list[Track]
) -> set[Track]:
    """Carry labels and erasures over from the video that this file held before.

    Labels carry over only to a trimmed copy. Return those of the tracks that were erased there.
    """
    shift = recordings.offset_in(db, previous, footage.recording)
    if shift is not None:  # it was trimmed
        marks.note_labels(db, previous, video, shift)
        return marks.erased_among(db, previous, tracks, shift)
    is_as_long = abs(footage.duration - videos.duration_of(db, previous)) < _SAME_LENGTH
    return marks.erased_among(db, previous, tracks, reach=marks.SAME_PATH) if is_as_long else set()


def _reconcile(db: Connection, video: int, found: list[Track], by_place: bool) -> set[Track]:
    """Update the stored tracks that were found again, and return the tracks that are new.

    Updated tracks keep their ids and labels. Unmatched ones are deleted unless they have labels.
    """
    if not (old := whole_tracks(db, video)):
        return set(found)
    pairs, calibration = _match_tracks(old, found, by_place), settings.base_calibration(db)
    for number, track in pairs.items():
        update_track(db, number, track, calibration)
    lost = {track.id for track in old} - pairs.keys()
    groups.delete_tracks(db, lost - _labelled(db, lost))
    groups.recompute(db, load_tracks(db, "id", pairs, calibration).groups, pairs)
    return set(found).difference(pairs.values())


def _match_tracks(old: list[Track], new: list[Track], by_place: bool) -> dict[int, Track]:
    """Map each stored track's id to the new track at the same time and place.

    Their embeddings must match too, unless `by_place` says that the frames are the same.
    """
    starts, ends = np.array([(track.start, track.end) for track in new]).reshape(-1, 2).T
    pairs, taken = {}, set[Track]()
    for track in old:
        for at in np.flatnonzero((starts < track.end) & (track.start < ends)).tolist():
            is_alike = (
                by_place or Template.of(new[at]).mean @ Template.of(track).mean > _SAME_TRACK_COSINE
            )
            if is_alike and new[at] not in taken and marks.is_at(new[at], marks.places_of(track)):
                pairs[track.id] = new[at]
                taken.add(new[at])
                break
    return pairs


def _labelled(db: Connection, tracks: set[int]) -> set[int]:
    """Return those of the tracks that are, or once were, labelled or ignored."""
    query = " UNION ".join(
        f"SELECT track FROM {t} WHERE track {AMONG}" for t in ("labels", "ignored")
    )
    return set(column(db, query, among(tracks), among(tracks)))
