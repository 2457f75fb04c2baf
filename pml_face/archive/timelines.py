"""These functions turn the archive's tracks into the timelines that `scan` would give."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from pml_face import progress
from pml_face.archive import ids, recordings, videos
from pml_face.archive.database import Database
from pml_face.archive.expressions import IGNORED
from pml_face.archive.filters import PeopleFilter
from pml_face.archive.guesses import IdentifierCache, labels_on
from pml_face.archive.lines import audio_stream_of, line_of, load_lines
from pml_face.archive.results import VideoInfo
from pml_face.archive.sql import Connection, column, value
from pml_face.archive.tracks import load_tracks, whole_tracks
from pml_face.archive.videos import timebase_of
from pml_face.identity import Identifier, Verdict, name
from pml_face.media import Clip
from pml_face.people.stored_video import NamedTrack, StoredVideo
from pml_face.settings import Overrides
from pml_face.timeline import Interval, Line, Timeline, spans
from pml_face.timeline.scan import ScanOptions
from pml_face.timeline.spans import Span

_MAX_PAUSE = 1.0  # seconds. A longer pause between two lines ends a speaking turn
_SHOWN_IN_A_VIDEO = f"""
SELECT appearances.*, confidence FROM appearances LEFT JOIN confidences ON track = id
WHERE video = ? AND id NOT IN {IGNORED} ORDER BY id"""
# A group is named by all its faces, so its clearest tracks in other videos are loaded too.
_OF_ITS_GROUPS = """
SELECT id FROM (
    SELECT id, row_number() OVER (PARTITION BY "group" ORDER BY quality DESC) AS place FROM tracks
    WHERE "group" IN (SELECT "group" FROM tracks WHERE video = ?)
) WHERE place <= 100"""


def of_videos(
    database: Database,
    identifiers: IdentifierCache,
    overrides: Overrides,
    chosen: Sequence[VideoInfo] | None,
    options: ScanOptions,
    wanted: PeopleFilter,
) -> Iterator[Timeline]:
    """Yield the timelines of the chosen files or of all, with no transaction open in between."""
    with database.reading() as db:
        likely = wanted.videos(db)
        paths = videos.paths_by_id(db, database.path, likely) if chosen is None else {}
    identifiers.members.prepare(database)
    for each in chosen or ():  # of several copies, the first stands for all
        paths.setdefault(ids.number(each.id, "v"), each.path)
    for video in progress.steps([v for v in paths if likely is None or v in likely], "Videos"):
        with database.reading() as db:
            if not (origin := value(db, "SELECT digest FROM videos WHERE id = ?", video)):
                continue  # it was removed meanwhile
            known, clip = identifiers(db), Clip(paths[video])
            asked = known and known.overridden(overrides)
            stored = stored_video(db, video, clip, known, asked, wanted.owners)
            digests = tuple(recordings.digests_of(db, video))
        made = _filtered(stored, clip, options, wanted)
        if made.intervals or not made.is_excerpt:
            yield replace(made, digests=digests, origin=origin)


def stored_video(
    db: Connection,
    video: int,
    clip: Clip,
    known: Identifier | None,
    asked: Identifier | None,
    owners: Set[str | int] = frozenset(),
) -> StoredVideo:
    """Load a video with its stored names, or new ones if `asked` has another policy.

    Given `owners`, which are names and groups, the tracks of others may be left out.
    """
    if not (row := db.execute("SELECT * FROM videos WHERE id = ?", (video,)).fetchone()):
        raise ids.absent("v", video)
    return StoredVideo(
        row["duration"],
        list(_named_tracks(db, video, known, asked, owners)),
        [line_of(each, clip.name) for each in load_lines(db, [video])],
        timebase_of(db, row, clip.name),
        videos.date_of(db, video),
        recordings.stream_of(db, video),
        audio_stream_of(db, video),
    )


def _filtered(
    stored: StoredVideo, clip: Clip, options: ScanOptions, wanted: PeopleFilter
) -> Timeline:
    """Return a video's timeline with only the tracks, lines and times that `wanted` selects."""
    windows = wanted.windows(stored.tracks, options)
    lines = [
        line
        for line in stored.lines
        if wanted.admits(line.owner, line.confirmed)
        if spans.shared([(line.start, line.end + 1e-3)], windows)
    ]
    turns = _speaking_turns(lines)

    def times_of(interval: Interval) -> Sequence[Span]:
        owner = interval.person or interval.group
        return spans.shared(turns[owner], windows) if wanted.speaking else windows

    tracks = [each for each in stored.tracks if wanted.admits(each.owner, each.is_confirmed)]
    timeline = Timeline.of(replace(stored, tracks=tracks, lines=lines), clip, options, times_of)
    is_excerpt = timeline.is_excerpt or wanted.is_excerpt
    return replace(timeline, only=wanted.names, is_excerpt=is_excerpt)


def _named_tracks(
    db: Connection,
    video: int,
    known: Identifier | None,
    asked: Identifier | None,
    owners: Set[str | int],
) -> Iterator[NamedTrack]:
    """Yield a video's tracks that are not ignored, each with its identification."""
    rows = {row["id"]: row for row in db.execute(_SHOWN_IN_A_VIDEO, (video,))}
    found: dict[int, Verdict] = {}
    least = asked.policy.min_confidence if asked else 0
    is_stored = not (known and asked) or replace(asked.policy, min_confidence=0) == known.policy
    if is_stored and owners:  # only a track's own group affects its distance
        theirs = {row["group"] for row in rows.values() if owners & {row["name"], row["group"]}}
        rows = {track: row for track, row in rows.items() if row["group"] in theirs}
    if asked:
        elsewhere = [] if is_stored else column(db, _OF_ITS_GROUPS, video)
        tracks = load_tracks(db, "id", [*rows, *elsewhere], asked.calibration)
        found = dict(zip(tracks.ids, name(asked, tracks, labels_on(db, tracks)), strict=True))
    for track in sorted(whole_tracks(db, video), key=lambda track: track.start):
        if row := rows.get(track.id):
            verdict = found.get(track.id, Verdict())
            if row["is_confirmed"]:
                verdict = Verdict(row["name"], row["name"], verdict.distance, math.inf, True, 1.0)
            elif is_stored:
                verdict = replace(
                    verdict, person=row["name"], nearest=row["name"] or verdict.nearest
                )
                verdict = replace(verdict, confidence=row["confidence"] or verdict.confidence)
            yield NamedTrack(
                track, verdict.at_least(least), row["group"], bool(row["is_confirmed"])
            )


def _speaking_turns(lines: Sequence[Line]) -> defaultdict[object, list[Span]]:
    """Return the time spans in which each person or unnamed group is speaking."""
    found = defaultdict[object, list[Span]](list)
    for line in lines:
        found[line.owner].append((line.start, line.end))
    return defaultdict(list, {owner: spans.joined(own, _MAX_PAUSE) for owner, own in found.items()})


def timeline_origins(db: Connection) -> list[str]:
    """Return the `origin` digests of the timelines of every current or removed video."""
    query = "SELECT digest FROM videos UNION SELECT digest FROM digests"
    return column(db, query)
