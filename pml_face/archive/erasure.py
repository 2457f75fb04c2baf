"""Choosing the tracks that an erasure takes, and those that it leaves for the user to judge.

An erased face cannot be brought back, so only the user's word or the face itself decides. What a
track's group or scene says of it is enough to list it as a near miss, and no more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pml_face import progress
from pml_face.archive import faces, ids, people
from pml_face.archive.answers import Forgotten
from pml_face.archive.connection import AMONG, Connection, among, column
from pml_face.archive.faces import StoredTrack
from pml_face.archive.judge import Judge
from pml_face.archive.listing import Lister
from pml_face.arrays import unit_rows
from pml_face.names import counted

# A near miss is within this multiple of the threshold, or falls short of the cosine that groups
# faces by this share of its room. Wider lists more of the person, and then other people too.
# pipelines/forgetting.py shows both.
_NEAR_THRESHOLD, _NEAR_GROUPING = 1.3, 0.4
# Two people's profiles or blurs in the same footage can match each other. So against labelled
# tracks, the threshold shrinks by this share of the poorer face's lack of quality.
_CAUTION_IN_FOOTAGE = 0.55


@dataclass(frozen=True)
class Erasure:
    """Ids of tracks. The likeliest near miss comes first."""

    sure: Sequence[int]
    near_misses: Sequence[int] = ()


def of_tracks(db: Connection, tracks: Sequence[int]) -> Erasure:
    known = column(db, f"SELECT id FROM tracks WHERE id {AMONG}", among(tracks))
    if absent := set(tracks).difference(known):
        raise ids.absent("t", min(absent))
    return Erasure(tracks)


def of_person(db: Connection, person: int, judge: Judge | None) -> Erasure:
    """Every track is looked at, also those that are ignored or hidden."""
    query = "SELECT track FROM current_labels WHERE is_them AND person = ?"
    confirmed = set(column(db, query, person))
    # To ignore a face says that it is of no interest, and not that it is somebody else's.
    ignored = "FROM labels JOIN ignored ON ignored.made = labels.ended AND ignored.ended IS NULL"
    query = f"SELECT ignored.track, labels.track {ignored} WHERE is_them AND person = ?"
    nearly: set[int] = set()
    for ignored_with, labelled in db.execute(query, (person,)):
        (confirmed if ignored_with == labelled else nearly).add(ignored_with)
    query = "SELECT track FROM current_labels WHERE is_them != (person = ?)"
    ruled_out, name = set(column(db, query, person)), people.name_of(db, person)
    if judge is None or name not in judge.model.gallery.names:
        return Erasure(sorted(confirmed), sorted(nearly - confirmed - ruled_out))
    caution, theirs = _CAUTION_IN_FOOTAGE * bool(confirmed), judge.quality_of(name)
    sure: list[StoredTrack] = []
    for tracks in _by_video(db, "Looking for their faces"):
        found, ours = judge.alone(tracks), judge.model.gallery.names.index(name)
        own, matches = [track for track in tracks if track.id in confirmed], []
        for at in np.argsort(-found.margins).tolist():
            if (track := tracks[at]).id in confirmed or track.id in ruled_out:
                continue
            share = 1 - caution * (1 - min(track.quality, theirs))
            if found.nearest[at] != ours:
                ruled_out |= {track.id} if found.is_named[at] else set()
            elif found.distances[at, ours] <= share * found.limits[at]:
                matches.append(track)
            elif found.distances[at, ours] <= _NEAR_THRESHOLD * found.limits[at]:
                nearly.add(track.id)
        for track in matches:  # of two faces in one frame, the second may be a look-alike
            if any(map(track.meets, own)):
                nearly.add(track.id)
            else:
                own.append(track)
        sure += own
    nearly.update(column(db, "SELECT id FROM tracks WHERE person = ?", person))
    near = _near_misses(db, judge, name, sure, nearly, ruled_out | {track.id for track in sure})
    return Erasure(sorted(track.id for track in sure), near)


def _near_misses(
    db: Connection,
    judge: Judge,
    name: str,
    sure: list[StoredTrack],
    nearly: set[int],
    settled: set[int],
) -> list[int]:
    """The sure tracks show the person in this footage's light, so they find more than photos do."""
    assert judge.model.source
    grouper, theirs = judge.model.source.grouper, {track.group for track in sure}
    room = min(grouper.same_person, 1 - grouper.same_person)
    mean = unit_rows(
        np.sum([*judge.directions(name)[:1], *(t.appearance * t.quality for t in sure)], 0)
    )
    quality, likeness = np.array(np.mean([track.quality for track in sure] or [1.0])), {}
    for tracks in _by_video(db, "Looking for near misses"):
        cosines, qualities = np.array([(t.appearance @ mean, t.quality) for t in tracks]).T
        for track, alike in zip(tracks, grouper.across(cosines, qualities, quality), strict=True):
            is_near = alike >= grouper.same_person - _NEAR_GROUPING * room
            if track.id not in settled and (is_near or track.id in nearly or track.group in theirs):
                likeness[track.id] = alike
    return sorted(likeness, key=lambda track: -likeness[track])


def described(lister: Lister, name: str | None, chosen: Erasure | None, dry_run: bool) -> Forgotten:
    """What to tell the user. With no erasure, only the name goes."""
    if chosen is None:
        summary = f"{'Would forget' if dry_run else 'Forgot'} the name {name}; their faces stay"
        return Forgotten(summary, 0, dry_run=dry_run)
    erased = tuple(lister.tracks_by_id(chosen.sure).values())
    near = lister.tracks_by_id(chosen.near_misses)
    videos = {track.video_id for track in erased}
    summary = f"{counted(len(erased), 'track')} in {counted(len(videos), 'video')}"
    if name is None:
        summary = f"{'Would erase' if dry_run else 'Erased'} {summary}"
    elif dry_run:
        summary = f"Would forget {name} and erase {summary}"
    else:
        summary = f"Forgot {name} and erased {summary}"
    return Forgotten(
        summary, 0, None, erased, tuple(map(near.__getitem__, chosen.near_misses)), dry_run
    )


def _by_video(db: Connection, title: str) -> Iterator[list[StoredTrack]]:
    for video in progress.steps(column(db, "SELECT DISTINCT video FROM tracks"), title):
        yield faces.load(db, "video", [video])
