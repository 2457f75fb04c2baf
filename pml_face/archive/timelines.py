"""The archive's tracks as the intervals that `scan` would give."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pml_face import progress
from pml_face.archive import ids, metric, recordings, search, videos
from pml_face.archive.database import Database
from pml_face.archive.filters import PeopleFilter
from pml_face.archive.guesses import IdentifierCache
from pml_face.archive.lines import audio_stream_of, is_line_wanted, line_of, load_lines
from pml_face.archive.results import VideoInfo
from pml_face.archive.schema import IGNORED
from pml_face.archive.sql import Connection, column
from pml_face.archive.tracks import load_tracks, whole_tracks
from pml_face.archive.videos import timebase_of
from pml_face.errors import ClipError
from pml_face.identity import Verdict
from pml_face.media import Clip
from pml_face.settings import Overrides
from pml_face.timeline import Timeline, spans
from pml_face.timeline.intervals import NamedTrack
from pml_face.timeline.scan import ScanOptions
from pml_face.timeline.spans import Span

_BREATH = 1.0  # seconds. A longer pause between two lines parts one moment from the next
# A group is named by all its faces, so the clearest of those in other videos have a say.
_OF_ITS_GROUPS = """
SELECT id FROM (
    SELECT id, row_number() OVER (PARTITION BY "group" ORDER BY quality DESC) AS place FROM tracks
    WHERE "group" IN (SELECT "group" FROM tracks WHERE video = ?)
) WHERE place <= 100"""


@dataclass(frozen=True)
class Timelines:
    """They have the stored names, unless `overrides` ask for another rate or threshold."""

    database: Database
    identifier: IdentifierCache
    overrides: Overrides

    def of_all(
        self, request: ScanOptions, cast: PeopleFilter, items: Sequence[VideoInfo]
    ) -> Iterator[Timeline]:
        """No view of the archive is held while the caller has a timeline, as writers would wait."""
        with self.database.reading() as db:
            likely = cast.videos(db)
        numbered: dict[int, VideoInfo] = {}
        for each in items:  # of several copies, the first stands for all
            numbered.setdefault(ids.number(each.id, "v"), each)
        wanted = [video for video in numbered if likely is None or video in likely]
        for video in progress.steps(wanted, "Videos"):
            with self.database.reading() as db:
                row = db.execute("SELECT * FROM videos WHERE id = ?", (video,)).fetchone()
                made = row and self._of(db, row, Clip(numbered[video].path), request, cast)
            if made and (
                made.intervals or not cast.is_excerpt
            ):  # it may have been removed meanwhile
                yield made

    def recall(self, clip: Clip) -> Callable[[ScanOptions], Timeline] | None:
        """How to get a clip's timeline without searching it again, if it is one of the videos."""

        def timeline(video: sqlite3.Row, request: ScanOptions) -> Timeline:
            with self.database.reading() as db:
                return replace(
                    self._of(db, video, clip, request, PeopleFilter()), digests=(), origin=None
                )

        with suppress(ClipError), self.database.reading() as db:
            video = not clip.is_stream and recordings.holding(db, clip)
            row = db.execute("SELECT * FROM videos WHERE id = ?", (video,)).fetchone()
            return row and partial(timeline, row)
        return None

    def _of(
        self,
        db: Connection,
        video: sqlite3.Row,
        clip: Clip,
        request: ScanOptions,
        cast: PeopleFilter,
    ) -> Timeline:
        builder, tracks = request.builder(clip.name), list(self._named_tracks(db, video["id"]))
        for named in filter(cast.admits, tracks):
            is_whole = not clip.start and clip.end is None
            part = (
                named.track
                if is_whole
                else named.track.between(clip.start or 0, clip.end or math.inf)
            )
            if part:
                request.add(replace(named, track=part), builder)
        windows, date = cast.windows(tracks, request.max_gap), videos.date_of(db, video["id"])
        said = [
            row
            for row in load_lines(db, [video["id"]])
            if is_line_wanted(row, cast.wanted, cast.confirmed)
            if spans.shared([(row["start"], row["end"] + 1e-3)], windows)
        ]
        turns = _turns(said) if cast.speaking else None
        found = [
            replace(part, date=date)
            for each in builder.close(math.inf)
            for part in each.during(
                windows
                if turns is None
                else spans.shared(turns[each.person or each.group], windows)
            )
        ]
        if not video["duration"]:
            found = [replace(each, end=0.0) for each in found]
        return Timeline(
            clip.name,
            video["duration"],
            tuple(sorted(found, key=lambda each: (each.start, each.end))),
            timebase=timebase_of(db, video, clip.name),
            digests=tuple(recordings.digests_of(db, video["id"])),
            stream=recordings.stream_of(db, video["id"]),
            only=cast.names or request.only,
            date=date,
            is_excerpt=cast.is_excerpt,
            origin=video["digest"],
            lines=tuple(line_of(row, clip.name) for row in said),
            audio_stream=audio_stream_of(db, video["id"]),
        )

    def _named_tracks(self, db: Connection, video: int) -> Iterator[NamedTrack]:
        query = f"SELECT * FROM appearances WHERE video = ? AND id NOT IN {IGNORED} ORDER BY id"
        rows = {row["id"]: row for row in db.execute(query, (video,))}
        found: dict[int, Verdict] = {}
        is_stored = self.overrides.false_alarm is None and self.overrides.threshold is None
        if known := self.identifier(db):
            elsewhere = [] if is_stored else column(db, _OF_ITS_GROUPS, video)
            tracks = load_tracks(db, "id", [*rows, *elsewhere])
            judged = search.judged(db, metric.overridden(known, self.overrides), tracks)
            found = {track.id: verdict for track, verdict in zip(tracks, judged, strict=True)}
        for track in sorted(whole_tracks(db, video), key=lambda track: track.start):
            if row := rows.get(track.id):
                verdict = found.get(track.id, Verdict())
                if is_stored or row["is_confirmed"]:
                    verdict = replace(
                        verdict, person=row["name"], nearest=row["name"] or verdict.nearest
                    )
                yield NamedTrack(track, verdict, row["group"], bool(row["is_confirmed"]))


def _turns(lines: Sequence[sqlite3.Row]) -> defaultdict[object, list[Span]]:
    """When each name, or else each group, is speaking."""
    found = defaultdict[object, list[Span]](list)
    for row in lines:
        if row["speaker"]:
            found[row["name"] or row["group"]].append((row["start"], row["end"]))
    return defaultdict(list, {owner: spans.joined(own, _BREATH) for owner, own in found.items()})


def timeline_origins(db: Connection) -> list[str]:
    """Of the timelines of every video that the archive has or had."""
    query = "SELECT digest FROM videos UNION SELECT digest FROM digests"
    return column(db, query)
