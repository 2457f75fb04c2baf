"""Carrying the user's corrections over to excerpts and new encodings of indexed videos.

The stored thumbnails tell which windows of the indexed videos a clip may show. Only the likeliest
are decoded, and their frames are compared with the clip's.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pml_face.archive import labels, marks, redaction_edits, settings, videos
from pml_face.archive.database import Database
from pml_face.archive.expressions import IGNORED
from pml_face.archive.sql import Connection, column
from pml_face.archive.thumbnail_search import ThumbnailSearch
from pml_face.archive.tracks import whole_track
from pml_face.arrays import Floats
from pml_face.errors import ClipError, NotFoundError, confined_to
from pml_face.faces import boxes
from pml_face.media import Clip, read_frames
from pml_face.media.frame_match import SmallFrame, runs_of, source_times
from pml_face.people.corrected_face import CorrectedFace

log = logging.getLogger(__name__)

#: A video's id, and the number of a stretch of `_WINDOW` seconds in it.
Window: TypeAlias = tuple[int, int]

_COPY_FPS, _SOURCE_FPS = 5, 30
_BATCH, _OVERLAP = 600, 5  # sampled frames of a clip that are held at once, and again in the next
_WINDOW, _CONTEXT = 10, 0.7  # seconds of a source that are read at once, and around its faces
_MARGIN = np.array([-0.5, -0.5, 0.5, 0.5])  # around a face, for the region that is compared
# Set by pipelines/redaction_excerpts.py. More misses in a row find more, and decode more in vain.
_MOST_MISSES = 8
_CONVINCING = 0.9  # correlation with a thumbnail. Lower covers more in other takes, if offline

_CORRECTED = f"""
SELECT track FROM drawn
UNION SELECT track FROM current_labels WHERE NOT is_them
UNION SELECT track FROM {IGNORED}"""
_ERASED_FROM = "SELECT DISTINCT id FROM marks JOIN videos ON id = video WHERE made IS NULL"


class Corrections:
    """The faces that the user has rejected, ignored, drawn, erased or hidden, to find in copies."""

    def __init__(self, db: Connection, database: Database) -> None:
        self._database, self._has_warned = database, False
        numbers = column(db, _CORRECTED)
        tracks = {number: whole_track(db, number) for number in numbers}
        faces = [(video, marks.places_of(track)) for video, track in tracks.values()]
        for video in column(db, _ERASED_FROM):
            faces += ((video, places) for places in marks.erased_places(db, video))
        faces += redaction_edits.hidden_faces(db)
        self._first_box = len(faces)
        faces += redaction_edits.drawn_boxes(db)
        # The first faces are those of `numbers`, in the same order as their thumbnails.
        self._faces, self._with_thumbnails = [places for _, places in faces], len(numbers)
        self._said = dict(enumerate(_said_of(db, numbers)))
        self._faces_in = _by_window((video, p[0, 0], p[-1, 1]) for video, p in faces)
        # The others have no thumbnail, so those of the tracks around them stand in.
        self._unpictured = {w for w, own in self._faces_in.items() if own[-1] >= len(numbers)}
        query = "SELECT id FROM tracks WHERE video = ? AND end >= ? AND start < ?"
        for video, number in self._unpictured:
            around = column(db, query, video, number * _WINDOW, (number + 1) * _WINDOW)
            tracks |= {each: whole_track(db, each) for each in around if each not in tracks}
        self._tracks_in = _by_window((video, t.start, t.end) for video, t in tracks.values())
        self._thumbnails = ThumbnailSearch([t for _, t in tracks.values()]) if tracks else None

    def faces_in(self, clip: Clip) -> list[CorrectedFace]:
        """Return each appearance of a corrected face in a clip."""
        if not self._faces or clip.is_stream:
            return []
        return [face for frames in _batches(clip) for face in self._search(frames)]

    def _search(self, frames: list[SmallFrame]) -> Iterator[CorrectedFace]:
        """Yield the faces in these frames, trying the likeliest windows until too many miss."""
        best = self._thumbnails.best_in(frames) if self._thumbnails else np.empty((0, 3))
        unread = {w: best[self._tracks_in[w], 0].max(initial=0) for w in self._faces_in}
        times = defaultdict[int, Floats](lambda: np.full(len(frames), np.nan))
        origins, has_few = np.zeros(len(frames), int), len(unread) <= _MOST_MISSES

        def is_explained(window: Window) -> bool:
            """Whether it is only somewhat like frames that have been matched to other videos."""
            if has_few or window in self._unpictured or unread[window] > _CONVINCING:
                return False
            others = origins[best[self._tracks_in[window], 1].astype(int)]
            return bool(others.all() and window[0] not in origins)

        # Each shot may come from another video.
        most_misses = _MOST_MISSES + sum(frame.cut_at is not None for frame in frames)
        # Faces without a thumbnail get their own turn, as nothing may make their windows likely.
        for likely in (self._faces_in, self._unpictured):
            waiting, misses = sorted(unread.keys() & likely, key=lambda w: (unread[w], w)), 0
            while waiting and misses < most_misses:
                if (window := waiting.pop()) not in unread or is_explained(window):
                    continue
                del unread[window]
                try:
                    found = self._by_frames(window, frames)
                    misses = 0 if found else misses + 1
                except (ClipError, NotFoundError) as error:
                    self._warn_of_offline(error)
                    found = self._by_thumbnails(window, frames, best)
                for face, own in found.items():
                    times[face], origins[~np.isnan(own)] = np.fmax(times[face], own), window[0]
                if found:  # an excerpt goes on in the windows next to it
                    waiting += [(window[0], window[1] - 1), (window[0], window[1] + 1)]
        for face, own in times.items():
            for run in runs_of(~np.isnan(own)):
                rows = _rows(self._faces[face], frames, own, run)
                is_not, person = self._said.get(face, (None, None))
                yield CorrectedFace(rows, is_not, person, is_box=face >= self._first_box)

    def _by_frames(self, window: Window, frames: list[SmallFrame]) -> dict[int, Floats]:
        """Map each of a window's faces that the frames show to their times in its video."""
        video, start, end = window[0], window[1] * _WINDOW, (window[1] + 1) * _WINDOW
        faces = ((face, self._faces[face]) for face in self._faces_in[window])
        spans = {face: (max(p[0, 0], start), min(p[-1, 1], end)) for face, p in faces}
        with self._database.reading() as db:
            path = videos.Locator(db, self._database.path)(videos.path_of(db, video))
            clip, fps = videos.clip_at(db, video, Path(path)), settings.source_of(db).settings.fps
        edges = np.array(list(spans.values()))
        part = replace(clip, start=max(edges.min() - _CONTEXT, 0), end=edges.max() + _CONTEXT)
        with confined_to(path):
            read = read_frames(part, fps if clip.is_stills else _SOURCE_FPS)
            source = list(map(SmallFrame.of, read))
        found = {}
        for face, span in spans.items():
            around = boxes.shifted(_boxes_at(self._faces[face], np.linspace(*span)), _MARGIN)
            region = np.r_[around[:, :2].min(axis=0), around[:, 2:].max(axis=0)]
            found[face] = source_times(frames, source, region, *span)
        return {face: own for face, own in found.items() if not np.isnan(own).all()}

    def _by_thumbnails(
        self, window: Window, frames: list[SmallFrame], best: Floats
    ) -> dict[int, Floats]:
        """Do as `_by_frames` does, for the faces whose thumbnails are surely among the frames."""
        found = {}
        for face in self._faces_in[window]:
            if face < self._with_thumbnails and best[face, 0] > _CONVINCING:
                (_, index, time), places = best[face], self._faces[face]
                own = np.array([frame.time for frame in frames]) - frames[int(index)].time + time
                found[face] = np.where((own >= places[0, 0]) & (own < places[-1, 1]), own, np.nan)
        return found

    def _warn_of_offline(self, error: Exception) -> None:
        if not self._has_warned:
            log.warning("Your corrections may not hold for a copy of this file: %s", error)
        self._has_warned = True


def _said_of(db: Connection, tracks: Iterable[int]) -> Iterator[tuple[set[str] | None, str | None]]:
    """Yield `is_not` and `person` of each track's `CorrectedFace`."""
    ignored, drawn = (set(column(db, f"SELECT track FROM {each}")) for each in (IGNORED, "drawn"))
    for track in tracks:
        is_not, person = (None, None) if track in ignored else labels.said_of(db, track)
        yield None if track in drawn else is_not, person


def _by_window(spans: Iterable[tuple[int, float, float]]) -> dict[Window, list[int]]:
    """Map each window to the indices of the spans in it. A span is (video, start, end)."""
    found = defaultdict[Window, list[int]](list)
    for index, (video, start, end) in enumerate(spans):
        for number in range(max(int(start // _WINDOW), 0), math.ceil(end / _WINDOW)):
            found[video, number].append(index)
    return found


def _batches(clip: Clip) -> Iterator[list[SmallFrame]]:
    """Yield batches of a clip's frames. Those that have black bars come again without them."""
    pairs: list[tuple[SmallFrame, SmallFrame]] = []
    # Whoever reads the clip next reports that it is unreadable.
    with suppress(ClipError), confined_to(clip.name), closing(read_frames(clip, _COPY_FPS)) as read:
        for frame in read:
            pairs.append((SmallFrame.of(frame), SmallFrame.of(frame, without_bars=True)))
            if frame.is_last or len(pairs) == _BATCH:
                yield [whole for whole, _ in pairs]
                if barred := [inner for whole, inner in pairs if whole.area != inner.area]:
                    yield barred
                pairs = pairs[-_OVERLAP:]


def _boxes_at(places: Floats, times: Floats) -> Floats:
    return np.column_stack([np.interp(times, places[:, 0], edge) for edge in places[:, 2:].T])


def _rows(places: Floats, frames: list[SmallFrame], times: Floats, run: slice) -> Floats:
    """Return a face's rows in a run of frames, which show these `times` of its video."""
    areas = np.array([frame.area for frame in frames[run]])
    own = np.tile(areas[:, :2], 2) + np.tile(boxes.sizes(areas), 2) * _boxes_at(places, times[run])
    rows = np.column_stack([[(frame.time, frame.until) for frame in frames[run]], own])
    rows[-1, 1] = frames[run.stop - 1].cut_at or rows[-1, 1]
    # The face came at some time since the sampled frame before, or at a cut.
    start = max(rows[0, 0] - 1 / _COPY_FPS, (run.start and frames[run.start - 1].cut_at) or 0)
    return np.vstack([[start, rows[0, 0], *own[0]], rows]) if start < rows[0, 0] else rows
