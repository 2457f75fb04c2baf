"""This module imports dates and named faces from files' tags and sidecars, as one change."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from pml_face import progress
from pml_face.archive import (
    drawn_faces,
    history,
    labels,
    marks,
    people,
    recordings,
    seen_regions,
    settings,
    videos,
)
from pml_face.archive.database import Database
from pml_face.archive.guesses import update_guesses
from pml_face.archive.sql import Connection, as_cell, value
from pml_face.archive.tracks import whole_tracks
from pml_face.arrays import Floats
from pml_face.errors import ClipError, PmlFaceError, UsageError, confined_to
from pml_face.extraction import Extractor
from pml_face.faces import Track, boxes
from pml_face.media import Clip
from pml_face.media.orientation import as_shown, as_stored
from pml_face.media.tags import Tags, companions_of, of_photo, of_video
from pml_face.media.xmp.regions import Region
from pml_face.names import counted, new_name

log = logging.getLogger(__name__)

_OFF_CENTRE = 0.25  # face sizes, by which two programs may differ on one face


@dataclass(frozen=True)
class _Tagged:
    """This is a file whose tags may have changed.

    `named` pairs names with track ids or new tracks.
    """

    path: Path
    video: int
    is_photo: bool
    signs: str
    tags: Tags
    named: list[tuple[str, int | Track]] = field(default_factory=list)


def read_tags(
    database: Database, get_extractor: Callable[[], Extractor], paths: Collection[Path]
) -> int:
    """Import dates and names from these files' tags, and return how many labels were added.

    `paths` must be resolved. Those that are not in the archive are skipped.
    """
    with database.reading() as db:
        rows = db.execute(
            "SELECT files.path, video, duration = 0, files.signs, sidecars.signs FROM files "
            "JOIN videos ON id = video LEFT JOIN sidecars ON sidecars.path = files.path"
        )
        listed: list[Any] = [
            (path, *rest) for at, *rest in rows if (path := Path(os.fsdecode(at))) in paths
        ]
    found = [each for row in progress.steps(listed, "Reading tags") if (each := _read(*row))]
    if not found:
        return 0
    for each in progress.steps([each for each in found if each.tags.regions], "Placing names"):
        with database.reading() as db:
            each.tags.regions[:] = _applicable(db, each)
            wanted = list(_with_valid_names(db, each.path, _new_regions(db, each)))
            stored = whole_tracks(db, each.video) if wanted else []
        each.named.extend(_match_regions(each.path, wanted, stored, get_extractor))
    with database.writing() as db:
        return _apply(db, [each for each in found if videos.held_by(db, each.path) == each.video])


def _read(path: Path, video: int, is_photo: bool, signs: str, before: str | None) -> _Tagged | None:
    """Read a file's tags, or return None if they are unchanged or cannot be read now."""
    parts = [signs, *map(videos.signs_of, companions_of(path))]
    now = " ".join(parts) if all(parts) else ""
    if (now and now == before) or not path.is_file() or signs not in ("", videos.signs_of(path)):
        return None
    try:
        with confined_to(str(path)):
            read = (of_photo if is_photo else of_video)(path, log.warning)
    except ClipError as error:
        log.warning("%s, so its tags were not read", error)
        return None
    return _Tagged(path, video, is_photo, now, read)


def _applicable(db: Connection, file: _Tagged) -> list[Region]:
    """Return a file's regions without those for other pictures, and with our guesses unnamed."""
    picture = recordings.picture_checksum(db, file.video)
    stale = {each for each in file.tags.regions if each.picture not in ("", picture)}
    if file.tags.rescaled and len(found := _stored_boxes(db, file)):
        stale.update(*(own for own in file.tags.rescaled if not _are_on_faces(own, found)))
    if any(each.name for each in stale):
        log.warning("%s: some names in its XMP are for another picture or crop", file.path)
    is_guess = seen_regions.guess_finder(db, file.video)
    kept = (each for each in file.tags.regions if each not in stale)
    return [
        replace(each, name="") if is_guess(each) and not each.picture else each for each in kept
    ]


def _stored_boxes(db: Connection, file: _Tagged) -> Floats:
    """Return the boxes of a photo's faces, on the picture as it is stored."""
    orientation = recordings.orientation_of(db, file.video, file.tags.orientation)
    found = whole_tracks(db, file.video)
    return np.array([as_stored(tuple(track.boxes[0]), orientation) for track in found])


def _are_on_faces(regions: list[Region], found: Floats) -> bool:
    """Return whether most regions are centred on a detected face.

    This tells a resized photo from a crop with the same aspect ratio, which moves them.
    """
    offsets = [np.abs(boxes.centres(found - each.box) / boxes.sizes(found)) for each in regions]
    centred = sum(each.max(axis=1).min() < _OFF_CENTRE for each in offsets)
    return bool(2 * centred > len(regions))


def _new_regions(db: Connection, file: _Tagged) -> list[Region]:
    """Return the named regions that are not yet imported, in the picture's indexed orientation."""
    is_read, found = seen_regions.finder(db, file.video), list[Region]()
    for region in filterfalse(is_read, file.tags.regions):
        if not (file.is_photo and any(map(region.is_like, found))):
            found.append(region)
    orientation = (
        recordings.orientation_of(db, file.video, file.tags.orientation) if file.is_photo else 1
    )
    return [replace(each, box=as_shown(each.box, orientation)) for each in found if each.name]


def _with_valid_names(db: Connection, path: Path, regions: list[Region]) -> Iterator[Region]:
    """Yield the regions whose names are valid and not forgotten, with the names normalised."""
    for region in regions:
        try:
            if not people.is_forgotten(db, name := new_name(region.name)):
                yield replace(region, name=name)
        except UsageError as error:
            log.warning("%s: a face's name was passed over, as %s", path, error)


def _match_regions(
    path: Path, regions: list[Region], stored: list[Track], get_extractor: Callable[[], Extractor]
) -> Iterator[tuple[str, int | Track]]:
    """Match regions to stored tracks, best overlap first, and yield each name with its track.

    A region that matches none gets a new track, as a drawn face does.
    """
    fits = [
        (share, at, track.id)
        for at, region in enumerate(regions)
        for track in stored
        if track.start - 1e-3 <= region.time < track.end
        and (share := region.overlap(track.boxes[np.abs(track.times - region.time).argmin()]))
    ]
    tracks: dict[int, int] = {}
    for _, at, track in sorted(fits, reverse=True):
        if at not in tracks and track not in tracks.values():
            tracks[at] = track
    yield from ((regions[at].name, track) for at, track in tracks.items())
    if rest := [region for at, region in enumerate(regions) if at not in tracks]:
        try:
            with confined_to(str(path)):
                drawn = drawn_faces.tracks_at(Clip(path), rest, get_extractor().finder)
            yield from zip((region.name for region in rest), drawn, strict=True)
        except PmlFaceError as error:
            log.warning("%s, so some of its names were not read", error)


def _apply(db: Connection, found: list[_Tagged]) -> int:
    """Store the files' dates and new labels, and return the number of labels."""
    for each in found:
        db.execute("REPLACE INTO sidecars VALUES (?, ?)", (as_cell(str(each.path)), each.signs))
        videos.note_date(db, each.video, each.tags.date)
        seen_regions.note_read(db, each.video, each.tags.regions)
    wanted: dict[object, tuple[int, str, int | Track]] = {}
    for each in found:  # copies of one photo name the same faces
        for name, track in each.named:
            face = track if isinstance(track, int) else (each.video, name, *track.boxes[0].round(2))
            if not people.is_forgotten(db, name) and _may_label(db, each.video, name, track):
                wanted.setdefault(face, (each.video, name, track))
    if not wanted:
        return 0
    # The summary has no name, which would have to follow a rename or an erasure.
    change = history.begin_change(db, None, f"Read {counted(len(wanted), 'label')} from XMP")
    db.execute("INSERT INTO imports VALUES (?)", (change,))
    for video, name, track in wanted.values():
        if isinstance(track, Track):
            track = drawn_faces.add_drawn(db, video, track)
            drawn_faces.note_drawn(db, track, change)
        person = people.once_called(db, name) or people.add(db, name, change)
        labels.say(db, change, person, {track: False}, is_them=True)
    settings.new_generation(db)
    update_guesses(db)
    return len(wanted)


def _may_label(db: Connection, video: int, name: str, track: int | Track) -> bool:
    """Return whether a track may take an imported name: it is not erased or already decided."""
    if isinstance(track, Track):
        return not marks.erased_among(db, video, [track])
    is_there = value(db, "SELECT 1 FROM tracks WHERE id = ?", track)
    return bool(is_there) and not _is_settled(db, track, people.once_called(db, name))


def _is_settled(db: Connection, track: int, person: int | None) -> bool:
    """Return whether a track has this name already, or the user has labelled it otherwise."""
    query = (
        "SELECT 1 FROM labels WHERE track = ?1 AND ended IS NULL "
        "AND (person = ?2 OR is_them AND made NOT IN imports) "
        "UNION ALL SELECT 1 FROM ignored WHERE track = ?1 AND ended IS NULL"
    )
    return bool(value(db, query, track, person))
