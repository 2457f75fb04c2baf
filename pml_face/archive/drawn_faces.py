"""A track from a box that the user has drawn, here or in another program, around a missed face."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pml_face.archive import groups, marks, settings, tracks, videos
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
_LONGEST = 10.0  # seconds for which a box is followed
_SIDE, _REACH = 32, 2  # the box in pixels while it is followed, and the search in such boxes
_STILL_THERE = 0.6  # correlation with the drawn box. Lower follows further, and onto other things
_SMALLEST = 6  # pixels
# With no true landmarks its features say little, so at this quality it teaches nothing.
_QUALITY = 0.1


def drawn_track(
    clip: Clip, time: float, box: Sequence[float], finder: FaceFinder, seconds: float = _LONGEST
) -> Track:
    """Follow a box, in fractions of the frame, from `time` until it is lost or the shot ends."""
    edges = np.array(box, float)
    if edges.shape != (4,) or not ((edges >= 0) & (edges <= 1)).all() or not time >= 0:
        raise UsageError("give a time from 0 up, and left, top, right and bottom from 0 to 1")
    part = replace(clip, start=time, end=time + min(seconds, _LONGEST))
    with closing(read_frames(part, finder.settings.fps)) as frames:
        if boxes.sizes(edges * _size_of(first := next(frames))).min() < _SMALLEST:
            raise UsageError("that box is too small to hold a face")
        return (
            _in_photo(first, edges, finder)
            if clip.is_stills
            else _from(first, frames, edges, finder)
        )


def redraw(database: Database, get_extractor: Callable[[], Extractor]) -> None:
    """Give their tracks back to the drawn faces of videos that were removed and indexed again."""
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
    if not clip.is_stills:
        return [drawn_track(clip, region.time, region.box, finder) for region in regions]
    (frame,) = read_frames(clip, finder.settings.fps)
    return [_in_photo(frame, np.array(region.box), finder) for region in regions]


def _in_photo(frame: Frame, edges: Floats, finder: FaceFinder) -> Track:
    """A face that the detector was merely unsure of is described as well as any other."""
    guess = _face_in(edges * _size_of(frame))
    face = finder.detector.find_again(frame.image, guess) if finder.detector else guess
    if face.landmarks is guess.landmarks:
        return _from(frame, (), edges, finder)
    seen = Observer(finder.detector, finder.encoder, finder.device).observe_faces(frame, [face])
    (batch,) = finder.link([replace(seen, is_last=True)])
    return replace(batch.tracks[0], boxes=edges[None])


def _size_of(frame: Frame) -> Floats:
    return np.tile(frame.image.shape[1::-1], 2)


def _face_in(box: Floats) -> Face:
    return Face(box, box[:2] + ARCFACE_LAYOUT * boxes.sizes(box), 1.0)


def _from(first: Frame, later: Iterable[Frame], edges: Floats, finder: FaceFinder) -> Track:
    size = _size_of(first)
    rows = np.array(list(_followed(first, later, edges * size)))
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


def _followed(frame: Frame, later: Iterable[Frame], box: Floats) -> Iterator[list[float]]:
    """Rows of time, until and the box in pixels."""
    wanted, later = cut_box(frame.image, box, _SIDE), iter(later)
    while True:
        yield [frame.time, frame.cut_at or frame.until, *box]
        if frame.cut_at or (following := next(later, None)) is None:
            return
        frame, (likeness, box) = following, _best_near(following.image, box, wanted)
        if likeness < _STILL_THERE:
            return


def _best_near(image: Image, box: Floats, wanted: Image) -> tuple[float, Floats]:
    margin = boxes.sizes(box) * (_REACH - 1) / 2
    around = cut_box(image, box + np.concatenate([-margin, margin]), _REACH * _SIDE)
    _, likeness, _, corner = cv2.minMaxLoc(cv2.matchTemplate(around, wanted, cv2.TM_CCOEFF_NORMED))
    return likeness, box + np.tile(np.array(corner) * boxes.sizes(box) / _SIDE - margin, 2)


def add_drawn(db: Connection, video: int, track: Track) -> int:
    """Store a track that the detector did not find. Follow it with `note_drawn`."""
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
    """Let a drawn track go when this change is undone."""
    db.execute("INSERT INTO drawn VALUES (?, ?)", (track, change))
