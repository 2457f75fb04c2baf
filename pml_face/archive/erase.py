"""Choosing the tracks that an erasure takes, and those that it leaves for the user to judge.

An erased face cannot be brought back, so only the user's word or the face itself decides. What a
track's group or scene says of it is enough to list it as a near miss, and no more.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pml_face import progress
from pml_face.archive import backup, groups, guesses, lines, marks, people, settings
from pml_face.archive.database import Database
from pml_face.archive.listing import Lister
from pml_face.archive.results import Forgotten
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.tracks import StoredTrack, load_tracks, sharing_a_frame, whole_track
from pml_face.errors import ArchiveError, NotFoundError, UsageError
from pml_face.extraction import cache
from pml_face.identity import Identifier, Template
from pml_face.media import Clip
from pml_face.names import counted, counted_items, listing

_UNSWEPT = "unswept"

# A near miss is within this multiple of the threshold, or falls short of the cosine that groups
# faces by this share of its room. Wider lists more of the person, and then other people too.
# pipelines/forgetting.py shows both.
_NEAR_THRESHOLD, _NEAR_GROUPING = 1.7, 0.6
# Two people's profiles or blurs in the same footage can match each other. So against labelled
# tracks, the threshold shrinks by this share of the poorer face's lack of quality.
_CAUTION_IN_FOOTAGE = 0.55


@dataclass(frozen=True)
class Erasure:
    """Ids of tracks. The likeliest near miss comes first."""

    sure: Sequence[int]
    near_misses: Sequence[int] = ()

    def including(self, tracks: Sequence[int]) -> "Erasure":
        sure = {*self.sure, *tracks}
        return Erasure(sorted(sure), [each for each in self.near_misses if each not in sure])


def forget_person(db: Connection, person: int, erasure: Erasure | None) -> int:
    """With None, their faces stay. Returns how many other tracks have another name now."""
    everyone = people.merged_into(db, person)
    if erasure is None:
        _note(db, column(db, f"SELECT digest FROM clips WHERE person {AMONG}", among(everyone)))
    else:
        marks.erase_labelled(db, everyone)
        _erase(db, erasure.sure)
    people.erase(db, person)
    return guesses.relearn(db)


def forget_tracks(db: Connection, tracks: Collection[int]) -> int:
    _erase(db, tracks)
    return guesses.relearn(db)


def forget_clip(db: Connection, name: str, clip: str) -> int:
    """`clip` is an enrolled clip's name, or the path of a copy."""
    person = people.number_of(db, name)
    own = db.execute("SELECT name, digest, part FROM clips WHERE person = ?", (person,)).fetchall()
    digest = Clip(clip).digest() if Path(clip).exists() else None
    doomed = [row for row in own if row["name"] == clip] or [
        r for r in own if r["digest"] == digest
    ]
    if not doomed:
        names = listing([row["name"] for row in own]) or "none; for a track, use `label --not`"
        raise NotFoundError(f"{clip} is not an enrolled clip of {name}, who has {names}")
    for row in doomed:  # also from the past of those who were merged into this person
        db.execute(
            "DELETE FROM clips WHERE digest = ? AND part = ? AND (person = ? OR ended NOT NULL)",
            (row["digest"], row["part"], person),
        )
    _note(db, [row["digest"] for row in doomed])
    return guesses.relearn(db)


def sweep(database: Database, may_leave: bool = False) -> bool:
    """Finish what was begun, if anything was. It `may_leave` that to a program that is at it."""
    with database.reading() as db:
        if not (notes := settings.read_setting(db, _UNSWEPT)):
            return False
    if may_leave and backup.is_under_way(database.path):
        return False
    is_dropped = cache.drop(None if None in notes else [each for note in notes for each in note])
    try:
        backup.rewrite(database)
        with database.writing() as db:
            if (
                is_dropped and settings.read_setting(db, _UNSWEPT) == notes
            ):  # or else there is more to do
                db.execute("DELETE FROM settings WHERE key = ?", (_UNSWEPT,))
    except (ArchiveError, OSError) as error:
        raise ArchiveError(
            f"{database.path} may still hold traces of what was erased, as it could not be "
            "rewritten; once its disk has room for a copy, any command finishes that"
        ) from error
    return True


def _erase(db: Connection, tracks: Collection[int]) -> None:
    for track in tracks:
        marks.note_erased(db, *whole_track(db, track))
    lines.silence_tracks(db, tracks)
    groups.delete_tracks(db, tracks)
    lines.purge_words(db)
    _note(db, None)  # a face can be in any clip that was ever read, under any network


def _note(db: Connection, digests: list[str] | None) -> None:
    """The clips whose cached features must go, or None for all."""
    settings.write_setting(db, _UNSWEPT, [*(settings.read_setting(db, _UNSWEPT) or []), digests])


def check_request(clip: str | None, tracks: bool | None, has_more: bool, dry_run: bool) -> None:
    """Of `Archive.forget`."""
    if clip is not None and (tracks or dry_run):
        raise UsageError("give either a clip to forget, or --tracks or --dry-run")
    if has_more and not tracks:
        raise UsageError("further tracks can go only together with the person's own")
    if clip is None and tracks is None:
        raise UsageError("say whether their faces go too: set tracks to true or to false")


def of_person(db: Connection, person: int, known: Identifier | None) -> Erasure:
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
    if known is None or name not in known.gallery.names:
        return Erasure(sorted(confirmed), sorted(nearly - confirmed - ruled_out))
    caution, ours = _CAUTION_IN_FOOTAGE * bool(confirmed), known.gallery.names.index(name)
    sure: dict[int, Template] = {}
    for tracks, templates in _by_video(db, known, "Looking for their faces"):
        found, is_alike = known.distances(templates), known.resembles(templates)[:, ours]
        is_named, nearest, apart = found.is_named, found.nearest, sharing_a_frame(db, tracks)
        is_own = np.array([track.id in confirmed for track in tracks])
        denied = guesses.labels_on(db, tracks).are_not
        ruled_out |= {tracks[at].id for at, who in denied if who == name}
        for at in np.argsort(found.values[:, ours] - found.limits[:, ours]).tolist():
            number, distance, limit = tracks[at].id, found.values[at, ours], found.limits[at, ours]
            if is_own[at] or number in ruled_out:
                continue
            share = 1 - caution * (1 - min(templates[at].quality, known.gallery.qualities[ours]))
            is_match = is_alike[at] and templates[at].is_recognisable and distance <= share * limit
            if nearest[at] != ours:
                ruled_out |= {number} if is_named[at] else set()
            # Of two faces in one frame, the second may be a look-alike.
            elif is_match and not is_own[apart[(apart == at).any(axis=1)]].any():
                is_own[at] = True
            elif distance <= _NEAR_THRESHOLD * limit:
                nearly.add(number)
        sure |= {tracks[at].id: templates[at] for at in np.flatnonzero(is_own).tolist()}
    theirs = f'SELECT "group" FROM tracks WHERE id {AMONG}'
    query = f'SELECT id FROM tracks WHERE person = ? OR "group" IN ({theirs})'
    nearly.update(column(db, query, person, among(sure)))
    # The sure tracks show the person in this footage's light, so they find more than photos do.
    whole = Template.pooled([known.people[ours], *sure.values()])
    return Erasure(sorted(sure), _near_misses(db, known, whole, nearly, ruled_out | sure.keys()))


def _near_misses(
    db: Connection, known: Identifier, person: Template, nearly: set[int], settled: set[int]
) -> list[int]:
    calibration, likeness = known.calibration, {}
    least = calibration.same_person - _NEAR_GROUPING * calibration.room
    for tracks, templates in _by_video(db, known, "Looking for near misses"):
        for track, (alike,) in zip(
            tracks, calibration.similarity(templates, [person]), strict=True
        ):
            if track.id not in settled and (alike >= least or track.id in nearly):
                likeness[track.id] = alike
    return sorted(likeness, key=lambda track: -likeness[track])


def describe(lister: Lister, name: str | None, chosen: Erasure | None, dry_run: bool) -> Forgotten:
    """What to tell the user. With no erasure, only the name goes."""
    if chosen is None:
        summary = f"{'Would forget' if dry_run else 'Forgot'} the name {name}; their faces stay"
        return Forgotten(summary, 0, dry_run=dry_run)
    erased = tuple(lister.tracks_by_id(chosen.sure).values())
    near = lister.tracks_by_id(chosen.near_misses)
    are_photos = list({track.video_id: track.is_photo for track in erased}.values())
    items = counted_items(are_photos.count(False), are_photos.count(True))
    summary = f"{counted(len(erased), 'track')} in {items}"
    if name is None:
        summary = f"{'Would erase' if dry_run else 'Erased'} {summary}"
    elif dry_run:
        summary = f"Would forget {name} and erase {summary}"
    else:
        summary = f"Forgot {name} and erased {summary}"
    return Forgotten(
        summary, 0, None, erased, tuple(map(near.__getitem__, chosen.near_misses)), dry_run
    )


def _by_video(
    db: Connection, known: Identifier, title: str
) -> Iterator[tuple[list[StoredTrack], list[Template]]]:
    for video in progress.steps(column(db, "SELECT DISTINCT video FROM tracks"), title):
        tracks = load_tracks(db, "video", [video])
        yield tracks, list(map(known.calibration.template, tracks))
