"""This module makes a track from a box drawn around a missed face, here or in another program."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pml_face.archive import groups, history, labels, marks, settings, tracks, videos
from pml_face.archive.client_view import ClientView
from pml_face.archive.database import Database
from pml_face.archive.sql import Connection, column
from pml_face.arrays import Floats, Image
from pml_face.errors import ClipError, NotFoundError, UsageError, confined_to
from pml_face.extraction import Extractor
from pml_face.faces import Face, Track, boxes
from pml_face.faces.crops import ARCFACE_LAYOUT, cut_box, thumbnail
from pml_face.media import Clip, Frame, read_frames
from pml_face.media.xmp.regions import Region
from pml_face.tracking.finder import FaceFinder
from pml_face.tracking.observer import Observer

log = logging.getLogger(__name__)

_ROUNDING = 1e-3  # seconds
_MAX_SECONDS = 10.0  # seconds for which a box is followed
_TEMPLATE_SIDE, _SEARCH_SCALE = 32, 2  # template side in pixels; search window in templates
_MIN_CORRELATION = 0.6  # with the drawn box. Lower follows further, and onto other things
_MIN_BOX_SIDE = 6  # pixels
# Without real landmarks the embedding is unreliable. At this quality nothing is learned from it.
_QUALITY = 0.1


def drawn_track(
    clip: Clip, time: float, box: Sequence[float], finder: FaceFinder, seconds: float = _MAX_SECONDS
) -> Track:
    """Return a track that follows a drawn box from `time` until it is lost or the shot ends.

    `box` is in fractions of the frame.
    """
    edges = np.array(box, float)
    if edges.shape != (4,) or not ((edges >= 0) & (edges <= 1)).all() or not time >= 0:
        raise UsageError("give a time from 0 up, and left, top, right and bottom from 0 to 1")
    part = replace(clip, start=time, end=time + min(seconds, _MAX_SECONDS))
    with closing(read_frames(part, finder.settings.fps)) as frames:
        if boxes.sizes(edges * _size_of(first := next(frames))).min() < _MIN_BOX_SIDE:
            raise UsageError("that box is too small to hold a face")
        return (
            _in_photo(first, edges, finder)
            if clip.is_stills
            else _track_from_box(first, frames, edges, finder)
        )


def redraw(database: Database, get_extractor: Callable[[], Extractor]) -> None:
    """Recreate the tracks of drawn faces in videos that were removed and indexed again."""
    with database.reading() as db:
        wanted = marks.unmatched_labels(db)
    for video, places, change in wanted:
        try:
            with database.reading() as db:
                clip = videos.clip_at(db, video, Path(videos.path_of(db, video)))
                # A trimmed video inherits the labels of the whole.
                end = videos.duration_of(db, video) or math.inf
            if not len(own := places[(places[:, 0] > -_ROUNDING) & (places[:, 0] < end)]):
                continue
            start, box = max(own[0, 0], 0), own[0, 2:].clip(0, 1).tolist()
            with confined_to(clip.name):
                track = drawn_track(clip, start, box, get_extractor().finder, own[-1, 1] - start)
        except (ClipError, NotFoundError, UsageError) as error:
            log.warning("A face that you drew could not be put back: %s", error)
            continue
        with database.writing() as db:
            is_waiting = marks.is_unmatched(db, video, places)
            if (
                is_waiting
                and marks.is_at(track, places)
                and not marks.erased_among(db, video, [track])
            ):
                note_drawn(db, add_drawn(db, video, track), change)
                marks.restore_labels(db, video)
                settings.new_generation(db)


def tracks_at(clip: Clip, regions: Sequence[Region], finder: FaceFinder) -> list[Track]:
    """Return a new track for each XMP region of a photo or video."""
    if not clip.is_stills:
        return [drawn_track(clip, region.time, region.box, finder) for region in regions]
    (frame,) = read_frames(clip, finder.settings.fps)
    return [_in_photo(frame, np.array(region.box), finder) for region in regions]


def _in_photo(frame: Frame, edges: Floats, finder: FaceFinder) -> Track:
    """Return the track for a box drawn on a photo.

    If the detector finds a low-confidence face there, it is embedded like any detected face.
    """
    guess = _face_in(edges * _size_of(frame))
    (face,) = finder.detector.find_again([(frame.image, guess)]) if finder.detector else [guess]
    if face.landmarks is guess.landmarks:
        return _track_from_box(frame, (), edges, finder)
    seen = Observer(finder.detector, finder.encoder, finder.device).observe_faces(frame, [face])
    (batch,) = finder.link([replace(seen, is_last=True)])
    return replace(batch.tracks[0], boxes=edges[None])


def _size_of(frame: Frame) -> Floats:
    return np.tile(frame.image.shape[1::-1], 2)


def _face_in(box: Floats) -> Face:
    """Return a face that fills the box, with landmarks at their standard positions."""
    return Face(box, box[:2] + ARCFACE_LAYOUT * boxes.sizes(box), 1.0)


def _track_from_box(
    first: Frame, later: Iterable[Frame], edges: Floats, finder: FaceFinder
) -> Track:
    """Return the track of a box followed through `later`, embedded from the first frame only."""
    size = _size_of(first)
    rows = np.array(list(_follow_box(first, later, edges * size)))
    corners = (rows[:, 2:] / size).reshape(-1, 2, 2)
    landmarks = corners[:, :1] + ARCFACE_LAYOUT * np.diff(corners, axis=1)
    face, ones = _face_in(edges * size), np.ones(len(rows))
    return Track(
        times=rows[:, 0],
        boxes=corners.reshape(-1, 4),
        end=float(rows[-1, 1]),
        features=finder.encoder.embed([(first.image, face)]),
        confidence=1.0,
        thumbnail=thumbnail(first.image, face),
        id=0,
        landmarks=landmarks,
        scores=ones,
        qualities=_QUALITY * ones,
        sample_times=rows[:1, 0],
        shown_until=rows[:, 1],
    )


def _follow_box(frame: Frame, later: Iterable[Frame], box: Floats) -> Iterator[list[float]]:
    """Track a box by template matching, and yield rows of time, until and the box in pixels."""
    wanted, later = cut_box(frame.image, box, _TEMPLATE_SIDE), iter(later)
    while True:
        yield [frame.time, frame.cut_at or frame.until, *box]
        if frame.cut_at or (following := next(later, None)) is None:
            return
        frame, (score, box) = following, _best_match_near(following.image, box, wanted)
        if score < _MIN_CORRELATION:
            return


def _best_match_near(image: Image, box: Floats, wanted: Image) -> tuple[float, Floats]:
    """Return the correlation and the box of the template's best match near `box`."""
    margin = boxes.sizes(box) * (_SEARCH_SCALE - 1) / 2
    around = cut_box(image, box + np.concatenate([-margin, margin]), _SEARCH_SCALE * _TEMPLATE_SIDE)
    _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(around, wanted, cv2.TM_CCOEFF_NORMED))
    return score, box + np.tile(np.array(corner) * boxes.sizes(box) / _TEMPLATE_SIDE - margin, 2)


def add_named(db: Connection, video: int, track: Track, name: str, shown: ClientView | None) -> str:
    """Store a drawn track and its label as one change, and return the change's summary."""
    number = add_drawn(db, video, track)
    summary = labels.label(db, name, [f"t{number}"], True, seen=shown)
    note_drawn(db, number, history.last_change(db))
    return summary


def add_drawn(db: Connection, video: int, track: Track) -> int:
    """Store a track that the detector did not find, and return its id. Call `note_drawn` next."""
    number = tracks.insert_tracks(db, video, [[track]])[track]
    if videos.duration_of(db, video) == 0:
        videos.make_photo(db, video)
    groups.add(db, [[number]], settings.base_calibration(db), may_merge=False)
    tracks.note_meetings(db, video)
    return number


def drawn_in(db: Connection, video: int) -> set[int]:
    """Return the ids of a video's drawn tracks."""
    return set(column(db, "SELECT id FROM tracks JOIN drawn ON track = id WHERE video = ?", video))


def note_drawn(db: Connection, track: int, change: int | None) -> None:
    """Record the change that added a drawn track, so that undoing it deletes the track."""
    db.execute("INSERT INTO drawn VALUES (?, ?)", (track, change))
