"""The archive's tracks as the intervals that `scan` would give."""

import math
import sqlite3
from collections.abc import Iterator

from pml_face import progress
from pml_face.archive import faces, people, recordings, setup
from pml_face.archive.connection import Connection, column
from pml_face.archive.database import Database
from pml_face.archive.guessing import Guesser
from pml_face.archive.judge import Judge
from pml_face.archive.schema import IGNORED
from pml_face.archive.videos import Locator, timebase_of
from pml_face.timeline import Interval, Timeline
from pml_face.timeline.intervals import IntervalBuilder
from pml_face.timeline.naming import NamedTrack
from pml_face.timeline.scan import check_gap


def of_all(
    database: Database, guesser: Guesser, person: str | None, max_gap: float, keep_boxes: bool
) -> Iterator[Timeline]:
    """No view of the archive is held while the caller has a timeline, as writers would wait."""
    check_gap(max_gap)
    with database.reading() as db:
        number = None if person is None else people.number_of(db, person)
        name = None if number is None else people.name_of(db, number)
        locate, wanted = Locator(db, database.path), _videos_with(db, number)
    for each in progress.steps(wanted, "Videos"):
        with database.reading() as db:
            video = db.execute("SELECT * FROM videos WHERE id = ?", (each,)).fetchone()
            if video is None:  # it has been removed meanwhile
                continue
            path, judge = locate(video["path"]), guesser.judge(db)
            made = _timeline_of(db, video, path, judge, name, max_gap, keep_boxes)
        yield made


def _videos_with(db: Connection, person: int | None) -> list[int]:
    return column(
        db,
        "SELECT id FROM videos WHERE state != 'replaced' "
        "AND (?1 IS NULL OR id IN (SELECT video FROM tracks WHERE person = ?1)) ORDER BY path",
        person,
    )


def origins(db: Connection) -> list[str]:
    """Of the timelines of every video that the archive has or had."""
    query = "SELECT digest FROM videos UNION SELECT digest FROM digests"
    return column(db, query)


def _timeline_of(
    db: Connection,
    video: sqlite3.Row,
    path: str,
    judge: Judge | None,
    person: str | None,
    max_gap: float,
    keep_boxes: bool,
) -> Timeline:
    builder = IntervalBuilder(path, max_gap, setup.source_of(db).grouper.same_person, keep_boxes)
    found: list[Interval] = []
    for named in _named_tracks(db, video["id"], judge):
        if person in (None, named.person):
            found += builder.close(named.track.start)
            builder.add(named)
    found += builder.close(math.inf)
    found.sort(key=lambda interval: (interval.start, interval.end))
    return Timeline(
        path,
        video["duration"],
        tuple(found),
        timebase=timebase_of(db, video, path),
        digests=tuple(recordings.digests_of(db, video["id"])),
        stream=recordings.stream_of(db, video["id"]),
        only=person,
        origin=video["digest"],
    )


def _named_tracks(db: Connection, video: int, judge: Judge | None) -> Iterator[NamedTrack]:
    query = (
        f"SELECT id, name, is_confirmed FROM appearances WHERE video = ? AND id NOT IN {IGNORED}"
    )
    rows = {row["id"]: row for row in db.execute(query, (video,))}
    nearest: dict[int, tuple[str | None, float, float]] = {}
    if judge:
        for stored, verdict in judge.weigh(faces.load(db, "video", [video])).items():
            name = judge.model.gallery.names[verdict.nearest]
            nearest[stored.id] = name, verdict.distance, verdict.margin
    for track in (each for each in faces.whole_tracks(db, video) if each.id in rows):
        row, opinion = rows[track.id], nearest.get(track.id, (None, math.inf, -math.inf))
        yield NamedTrack(track, row["name"], *opinion, is_confirmed=bool(row["is_confirmed"]))
