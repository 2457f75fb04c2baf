"""`Lister` lists the archive's people, tracks, videos and review questions."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pml_face.archive import exclusions, history, ids, lines, schema, settings, videos
from pml_face.archive.groups import current_group
from pml_face.archive.metric import training_of
from pml_face.archive.people import name_of, numbers_by_name
from pml_face.archive.results import (
    ArchiveInfo,
    Companion,
    Person,
    Question,
    ScreenTime,
    TrackInfo,
    VideoInfo,
)
from pml_face.archive.schema import EXTENT, IGNORED, PRESENT, SHOWN
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.archive.videos import Locator, exists
from pml_face.people import Change
from pml_face.timeline.spans import Span, covered_seconds

_TOTALS = (
    "total(max(0, end - max(start, ifnull(reached, start)))) AS seconds, count(*) AS tracks, "
    "count(DISTINCT iif(end, video, NULL)) AS videos, sum(is_confirmed) AS confirmed, id AS face, "
    "count(DISTINCT iif(end, NULL, video)) AS photos, "
    f"max({schema.FITNESS})"
)

_SAMPLES_PER_GROUP = 4

MOST_FACES = 12  # in one question, so that all can be seen at once
_UNCERTAINTY_SCALE = 1.0  # the log odds from the threshold over which priority falls by e
_UNCERTAIN = f"""
SELECT ifnull(person, nearest) AS candidate, person NOT NULL AS is_guessed, count(*) AS faces,
    total({EXTENT}) AS seconds, json_group_array(id) AS tracks,
    avg(iif(nearest = ifnull(person, nearest), abs(margin), 0)) AS sureness
FROM tracks NOT INDEXED
WHERE NOT is_confirmed AND (person NOT NULL OR nearest NOT NULL) AND {SHOWN} AND id NOT {AMONG}
    AND NOT EXISTS (
        SELECT 1 FROM current_labels labels
        WHERE track = id AND labels.person = ifnull(tracks.person, nearest)
    )
GROUP BY "group", candidate, is_guessed"""


@dataclass(frozen=True)
class Review:
    """This holds the top review questions, and the total number of uncertain `faces`."""

    questions: list[Question]
    faces: int


def _with_reached(condition: str) -> str:
    """Return SQL for the matching tracks, with the latest end of earlier ones as `reached`.

    That is per person and video, so that a moment counts once even if a mirror shows them twice.
    """
    earlier = "ORDER BY start, id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW"
    window = f"PARTITION BY person, video {earlier}"
    return f"(SELECT *, max(end) OVER ({window}) AS reached FROM tracks WHERE {condition})"


def _groups(condition: str) -> str:
    """Return SQL for each group's totals over the matching tracks, which never overlap in time."""
    return f"""
    SELECT 'g' || "group" AS key, NULL, seconds, tracks, videos, 0, 't' || face, photos FROM (
        SELECT "group", {_TOTALS} FROM (SELECT *, NULL AS reached FROM tracks WHERE {condition})
        GROUP BY "group"
    )"""


# `face` is from the row with the maximum, as SQLite promises.
_PEOPLE = f"""
SELECT 'p' || person AS key, name, ifnull(seconds, 0) AS seconds, ifnull(tracks, 0),
    ifnull(videos, 0), ifnull(confirmed, 0), 't' || face, ifnull(photos, 0) AS photos
FROM current_names LEFT JOIN (
    SELECT person, {_TOTALS} FROM {_with_reached(f"person NOT NULL AND {SHOWN}")} GROUP BY person
) USING (person)"""
_GROUPS = _groups(f"person IS NULL AND {SHOWN}")
_IGNORED_GROUPS = _groups(f"{PRESENT} AND id IN {schema.IGNORED}")
_CO_OCCURRENCES = f"""
SELECT other.person, name, own.video, max(own.start, other.start), min(own.end, other.end)
FROM (SELECT * FROM tracks WHERE person = ?1 AND {SHOWN}) own
JOIN meetings ON own.id IN (first, second)
JOIN tracks other ON other.id = first + second - own.id AND other.person != ?1
JOIN current_names names ON names.person = other.person"""
#: For each kind of id: where it is listed, and which tracks are its own.
_OWNERS = {
    "t": ("tracks WHERE id = ?", "id = ?1"),
    "g": ("groups WHERE id = ?", '"group" = ?1 AND person IS NULL'),
    "p": ("current_names WHERE person = ?", "person = ?1"),
    "v": ("videos WHERE id = ?", "video = ?1"),
}


class Lister:
    """A `Lister` queries one snapshot of the archive, so that the parts of a page agree."""

    def __init__(self, db: Connection, archive: Path) -> None:
        self._db, self._locate = db, Locator(db, archive)

    def people(self, named: bool | None, limit: int | None, offset: int) -> list[Person]:
        """List named people and unnamed groups by screen time. `named` selects one kind."""
        kinds = [
            query
            for query, is_named in [(_PEOPLE, True), (_GROUPS, False)]
            if named in (None, is_named)
        ]
        return self._with_speech(self._people(" UNION ALL ".join(kinds), limit, offset))

    def ignored(self, limit: int | None) -> list[Person]:
        """List the groups that have ignored tracks, by those tracks' screen time."""
        return self._people(_IGNORED_GROUPS, limit, 0)

    def _people(self, query: str, limit: int | None, offset: int) -> list[Person]:
        rows = self._db.execute(
            f"SELECT * FROM ({query}) ORDER BY seconds + photos DESC, key LIMIT ? OFFSET ?",
            (-1 if limit is None else limit, offset),
        )
        return [Person(key, name, round(seconds, 3), *rest) for key, name, seconds, *rest in rows]

    def _with_speech(self, people: list[Person]) -> list[Person]:
        spoken = lines.speaking_seconds(self._db)
        query = """SELECT ifnull('p' || person, 'g' || "group") FROM tracks WHERE video IN"""
        heard = dict.fromkeys(column(self._db, f"{query} (SELECT video FROM hearings)"), 0.0)
        return [
            replace(p, speaking_seconds=spoken.get((p.id, None), heard.get(p.id))) for p in people
        ]

    def person(self, owner: str) -> Person:
        """Return the named person or the group with this id."""
        kind, number = self.existing(owner, "pg")
        name = value(
            self._db, "SELECT name FROM current_names WHERE 'p' || person = ?", f"{kind}{number}"
        )
        query = f"SELECT {_TOTALS} FROM {_with_reached(f'{_OWNERS[kind][1]} AND {SHOWN}')}"
        row = self._db.execute(query, (number,)).fetchone()
        counts = row["tracks"], row["videos"], row["confirmed"] or 0
        face = row["face"] and f"t{row['face']}"
        seconds = round(row["seconds"], 3)
        return self._with_speech(
            [Person(f"{kind}{number}", name, seconds, *counts, face, row["photos"])]
        )[0]

    def screen_time(self) -> list[ScreenTime]:
        """Return each named person's screen time in each video, sorted by name and path."""
        named = _with_reached(f"person NOT NULL AND end AND {SHOWN}")
        rows = self._db.execute(
            "SELECT name, path, round(seconds, 3), tracks, confirmed, date, 'p' || person, "
            f"'v' || video FROM (SELECT person, video, {_TOTALS} FROM {named} GROUP BY 1, 2) "
            "JOIN current_names USING (person) JOIN videos ON videos.id = video "
            "LEFT JOIN dates USING (video) ORDER BY name, path"
        )
        spoken = lines.speaking_seconds(self._db, by_video=True)
        found = (ScreenTime(name, self._locate(path), *rest) for name, path, *rest in rows)
        untranscribed = {f"v{video}" for video in lines.untranscribed(self._db)}
        return [
            each
            if each.video_id in untranscribed
            else replace(each, speaking_seconds=spoken.get((each.id, each.video_id), 0.0))
            for each in found
        ]

    def companions(self, person: int) -> list[Companion]:
        """List the named people who appear together with this person, most shared time first."""
        shared = defaultdict[tuple[int, str], dict[int, list[Span]]](lambda: defaultdict(list))
        for other, name, video, start, end in self._db.execute(_CO_OCCURRENCES, (person,)):
            shared[other, name][video].append((start, end))
        found = []
        for (other, name), by_video in shared.items():
            seconds = list(map(covered_seconds, by_video.values()))
            photos = seconds.count(0)
            counts = round(sum(seconds), 3), len(seconds) - photos, photos
            found.append(Companion(f"p{other}", name, *counts))
        return sorted(found, key=lambda each: (-each.seconds - each.photos, each.person))

    def tracks_of(
        self, owner: str, confirmed: bool | None, limit: int | None, offset: int
    ) -> list[TrackInfo]:
        """List the tracks for a track, group, person or video id.

        For a group, only its unnamed tracks are listed.
        """
        kind, number = self.existing(owner, "tgpv")
        rows = self._db.execute(
            f"SELECT * FROM appearances WHERE {_OWNERS[kind][1]} AND ifnull(is_confirmed = ?2, 1) "
            f"AND (?5 OR id NOT IN {schema.IGNORED}) ORDER BY id LIMIT ?3 OFFSET ?4",
            (number, confirmed, -1 if limit is None else limit, offset, kind == "t"),
        )
        return list(map(self._track, rows))

    def tracks_by_id(self, numbers: Iterable[int]) -> dict[int, TrackInfo]:
        """Return these tracks by number, including those of replaced videos."""
        rows = self._db.execute(
            "SELECT tracks.*, path, name FROM tracks JOIN videos ON videos.id = video "
            f"LEFT JOIN current_names USING (person) WHERE tracks.id {AMONG} ORDER BY path, start",
            (among(numbers),),
        )
        return {row["id"]: self._track(row) for row in rows}

    def videos(self, only: int | None = None) -> list[VideoInfo]:
        """List the videos and photos that are not replaced, or just the one numbered `only`."""
        rows = self._db.execute(
            "SELECT id, path, duration, state, (SELECT count(*) FROM tracks WHERE video = v.id), "
            "date FROM videos v LEFT JOIN dates ON video = id "
            "WHERE id = ?1 OR ?1 IS NULL AND state != 'replaced' ORDER BY path",
            (only,),
        )
        return [self._video(*row) for row in rows]

    def files(self) -> list[VideoInfo]:
        """List the videos and photos, once for each file that holds a copy."""
        items = {each.id: each for each in self.videos()}
        rows = self._db.execute("SELECT 'v' || video, path FROM files ORDER BY path")
        paths = ((key, self._locate(path)) for key, path in rows if key in items)
        others = [(key, path) for key, path in paths if path != items[key].path and exists(path)]
        return [*items.values(), *(replace(items[key], path=path) for key, path in others)]

    def paths(self) -> list[str]:
        """Return the last known paths of all videos and photos, including replaced ones."""
        return list(map(self._locate, videos.stored_paths(self._db)))

    def count_groups(self) -> int:
        """Count the groups that have unnamed tracks."""
        query = f'SELECT count(DISTINCT "group") FROM tracks WHERE person IS NULL AND {SHOWN}'
        return int(value(self._db, query))

    def info(self) -> ArchiveInfo:
        """Return the archive's settings and counts of its contents."""
        db, source = self._db, settings.source_of(self._db)
        return ArchiveInfo(
            format_version=len(schema.MIGRATIONS),
            embedder=source.settings.embedder,
            extraction=source.settings.model_dump(),
            weights=dict(source.fingerprints),
            videos=videos.count(db, are_photos=False),
            photos=videos.count(db, are_photos=True),
            missing=value(db, "SELECT count(*) FROM videos WHERE state = 'missing'"),
            replaced=value(db, "SELECT count(*) FROM videos WHERE state = 'replaced'"),
            tracks=value(db, f"SELECT count(*) FROM tracks WHERE {SHOWN}"),
            groups=self.count_groups(),
            people={each.person or "": each.tracks for each in self.people(True, None, 0)},
            labels=value(db, "SELECT count(*) FROM current_labels"),
            clips=value(db, "SELECT count(*) FROM clips WHERE ended IS NULL"),
            ignored=value(db, f"SELECT count(*) FROM {schema.IGNORED}"),
            undo=value(db, "SELECT summary FROM changes ORDER BY id DESC"),
            heard=len(lines.videos_heard(db)),
            untranscribed=len(lines.untranscribed(db)),
            false_alarm=training_of(db).false_alarm,
            excluded=tuple(exclusions.stored(db).patterns),
        )

    def history(self, count: int) -> list[Change]:
        """List the changes that can be undone, newest first."""
        query = "SELECT summary, 0, id FROM changes ORDER BY id DESC LIMIT ?"
        return [Change(*row) for row in self._db.execute(query, (count,))]

    def revision(self) -> object:
        """Return a value that changes whenever names or faces change."""
        return history.last_change(self._db), settings.read_setting(self._db, "era")

    def last_restore(self) -> str:
        """Return a token that changes each time a backup is restored."""
        return settings.last_restore(self._db)

    def has_speech(self) -> bool:
        return bool(column(self._db, "SELECT 1 FROM hearings LIMIT 1"))

    def ids_by_name(self) -> dict[str, str]:
        return {name: f"p{number}" for name, number in numbers_by_name(self._db).items()}

    def enrolled(self) -> set[str]:
        """Return the ids of the people who have enrolled clips."""
        return {f"p{n}" for n in column(self._db, "SELECT person FROM clips WHERE ended IS NULL")}

    def samples(self, groups: Iterable[str], are_ignored: bool = False) -> dict[str, list[str]]:
        """Return a few unnamed tracks of each group: the clearest from each stretch of its time."""
        kind = f"{PRESENT} AND id IN {IGNORED}" if are_ignored else f"person IS NULL AND {SHOWN}"
        stretch = f'ntile({_SAMPLES_PER_GROUP}) OVER (PARTITION BY "group" ORDER BY id)'
        tracks = f'SELECT *, {stretch} AS stretch FROM tracks WHERE "group" {AMONG} AND {kind}'
        query = (
            f'SELECT "group", id, max(quality) FROM ({tracks}) GROUP BY 1, stretch ORDER BY 3 DESC'
        )
        found = defaultdict(list)
        for group, track, _ in self._db.execute(query, (_numbers(groups, "g"),)):
            found[f"g{group}"].append(f"t{track}")
        return found

    def rejected(self, person: str, limit: int, offset: int) -> list[TrackInfo]:
        """List the unconfirmed tracks that are labelled as not this person, newest label first."""
        query = (
            "SELECT id FROM labels JOIN tracks ON id = track WHERE labels.person = ? "
            f"AND NOT is_them AND ended IS NULL AND NOT is_confirmed AND {SHOWN} "
            "ORDER BY made DESC, id LIMIT ? OFFSET ?"
        )
        numbers = column(self._db, query, ids.number(person, "p"), limit, offset)
        return self.in_order([f"t{number}" for number in numbers])

    def in_order(self, tracks: Sequence[str]) -> list[TrackInfo]:
        """Return these tracks in the given order, without deleted, ignored or replaced ones."""
        query = f"SELECT id FROM tracks WHERE id {AMONG} AND {SHOWN}"
        found = self.tracks_by_id(column(self._db, query, _numbers(tracks, "t")))
        return [found[n] for each in tracks if (n := ids.number(each, "t")) in found]

    def casts(self) -> dict[str, list[str]]:
        """Map each video's id to the names of the people in it, longest screen time first."""
        found = defaultdict(list)
        for video, name in self._db.execute(
            "SELECT video, name FROM tracks JOIN current_names USING (person) "
            "GROUP BY video, person ORDER BY total(end - start) DESC, name"
        ):
            found[f"v{video}"].append(name)
        return found

    def review(self, count: int, skipped: Iterable[str] = ()) -> Review:
        """Return review questions, each about one group, ranked by screen time and uncertainty."""
        db = self._db
        uncertain = db.execute(_UNCERTAIN, (_numbers(skipped, "t"),)).fetchall()
        uncertain.sort(
            key=lambda row: -row["seconds"] * math.exp(-row["sureness"] / _UNCERTAINTY_SCALE)
        )
        questions = []
        for row in uncertain[:count]:
            query = f"SELECT id FROM tracks WHERE id {AMONG} ORDER BY start - end, id LIMIT ?"
            longest = column(db, query, among(json.loads(row["tracks"])), MOST_FACES)
            tracks, person = tuple(self.tracks_by_id(longest).values()), row["candidate"]
            seconds = round(sum(each.end - each.start for each in tracks), 3)
            asked = name_of(db, person), f"p{person}", tracks, seconds, bool(row["is_guessed"])
            questions.append(Question(*asked))
        return Review(questions, sum(row["faces"] for row in uncertain))

    def existing(self, owner: str, kinds: str) -> tuple[str, int]:
        """Parse an id into (kind, number), following group merges. Raise if it does not exist."""
        kind, number = ids.parse(owner, kinds)
        number = current_group(self._db, number) if kind == "g" else number
        if not value(self._db, f"SELECT 1 FROM {_OWNERS[kind][0]}", number):
            raise ids.absent(kind, number)
        return kind, number

    def _video(
        self, number: int, stored: str, duration: float, state: str, tracks: int, date: str | None
    ) -> VideoInfo:
        """Build a `VideoInfo`, checking the file now, as disks come and go between index runs."""
        path = self._locate(stored)
        there: Literal["present", "missing"] = "present" if exists(path) else "missing"
        found = VideoInfo(f"v{number}", path, duration, there, tracks, duration == 0, date)
        return replace(found, state="replaced") if state == "replaced" else found

    def _track(self, row: sqlite3.Row) -> TrackInfo:
        return TrackInfo(
            track=f"t{row['id']}",
            video=self._locate(row["path"]),
            start=round(row["start"], 3),
            end=round(row["end"], 3),
            person=row["name"],
            confirmed=bool(row["is_confirmed"]),
            group=f"g{row['group']}",
            video_id=f"v{row['video']}",
            is_photo=row["end"] == 0,
        )


def _numbers(given: Iterable[str], kind: ids.Kind) -> str:
    return among(ids.number(each, kind) for each in given)
