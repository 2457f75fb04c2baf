"""`Lister` lists the archive's people, tracks, videos and review questions."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pml_face.archive import (
    exclusions,
    history,
    ids,
    line_edits,
    lines,
    recordings,
    schema,
    settings,
    summaries,
    videos,
)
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
    TranscriptLine,
    VideoInfo,
)
from pml_face.archive.schema import GIVEN_LINES, HIDDEN, IGNORED, PRESENT, SHOWN
from pml_face.archive.sql import AMONG, Connection, among, among_or_all, column, decoding, value
from pml_face.archive.tracks import count_tracks, whole_track
from pml_face.archive.videos import Locator, exists
from pml_face.arrays import Floats
from pml_face.errors import NotFoundError
from pml_face.names import with_plain_letters, without_accents
from pml_face.people import Change
from pml_face.timeline.lines import minutes_in

_GIVEN_TIME = f"""(
    SELECT {{0}}, total(end - start) AS given FROM {GIVEN_LINES} CROSS JOIN lines ON id = line
    WHERE {PRESENT} GROUP BY {{0}}
)"""
# The queries of people and groups give the fields of `Person`.
_PEOPLE = f"""
SELECT 'p' || person AS key, name, ifnull(seconds, 0) AS seconds, ifnull(tracks, 0),
    ifnull(videos, 0), ifnull(confirmed, 0), 't' || face, ifnull(photos, 0) AS photos,
    ifnull(ifnull(speaking, 0) + given, speaking)
FROM current_names LEFT JOIN person_totals USING (person)
LEFT JOIN {_GIVEN_TIME.format("person")} USING (person)"""
_GROUP = """SELECT 'g' || "group" AS key, NULL, seconds, tracks, videos, 0, 't' || face, photos"""
_GROUPS = f"{_GROUP}, speaking FROM group_totals"
_IS_IGNORED = f"{PRESENT} AND id IN {IGNORED}"
_IGNORED_GROUPS = f"{_GROUP}, NULL FROM ({summaries.GROUP_TOTALS.format(_IS_IGNORED)})"
_BY_SCREEN_TIME = "ORDER BY seconds + photos DESC, key"
#: For each kind of id: where it is listed, and which tracks are its own.
_OWNERS = {
    "t": ("tracks WHERE id = ?", "id = ?1"),
    "g": ("groups WHERE id = ?", '"group" = ?1 AND person IS NULL'),
    "p": ("current_names WHERE person = ?", "person = ?1"),
    "v": ("videos WHERE id = ?", "video = ?1"),
}
# The questions about these groups are asked anew without some tracks, and the rest are as stored.
_QUESTIONS = f"""(
    SELECT * FROM questions WHERE "group" NOT {AMONG}
    UNION ALL SELECT * FROM ({summaries.QUESTIONS.format(f'"group" {AMONG} AND id NOT {AMONG}')})
)"""


@dataclass(frozen=True)
class Review:
    """This holds the top review questions, and the total number of uncertain `faces`."""

    questions: list[Question]
    faces: int


@dataclass(frozen=True)
class Counts:
    """This holds the numbers of videos, photos, shown `tracks` and `ignored` ones."""

    videos: int
    photos: int
    tracks: int
    ignored: int


@dataclass(frozen=True)
class Presence:
    """A person who is seen somewhere, and whether any of their faces there is `confirmed`."""

    person: str
    confirmed: bool


class Lister:
    """A `Lister` queries one snapshot of the archive, so that the parts of a page agree."""

    def __init__(self, db: Connection, archive: Path) -> None:
        self._db, self._locate = db, Locator(db, archive)

    def people(self, named: bool | None, limit: int | None, offset: int) -> list[Person]:
        """List named people and unnamed groups by screen time. `named` selects one kind."""
        reach = -1 if limit is None else limit + offset
        kinds = [
            f"SELECT * FROM ({query} {_BY_SCREEN_TIME} LIMIT {reach:d})"
            for query, is_named in [(_PEOPLE, True), (_GROUPS, False)]
            if named in (None, is_named)
        ]
        return self._people(" UNION ALL ".join(kinds), limit, offset)

    def ignored(self, limit: int | None) -> list[Person]:
        """List the groups that have ignored tracks, by those tracks' screen time."""
        return self._people(_IGNORED_GROUPS, limit, 0)

    def _people(self, query: str, limit: int | None, offset: int) -> list[Person]:
        rows = self._db.execute(
            f"SELECT * FROM ({query}) {_BY_SCREEN_TIME} LIMIT ? OFFSET ?",
            (-1 if limit is None else limit, offset),
        )
        found = (Person(key, name, round(seconds, 3), *rest) for key, name, seconds, *rest in rows)
        return [
            replace(p, speaking_seconds=round(p.speaking_seconds, 3)) if p.speaking_seconds else p
            for p in found
        ]

    def person(self, owner: str) -> Person:
        """Return the named person or the group with this id."""
        kind, number = self.existing(owner, "pg")
        query = f"{_PEOPLE} WHERE person" if kind == "p" else f'{_GROUPS} WHERE "group"'
        found = self._people(f"{query} = {number:d}", None, 0)
        return found[0] if found else Person(f"g{number}", None, 0.0, 0, 0, 0, None)

    def screen_time(self, only: Iterable[str] | None = None) -> list[ScreenTime]:
        """Return each named person's screen time in these videos or in all, by name and path."""
        wanted, given = _in_videos(only)
        rows = self._db.execute(
            "SELECT name, path, round(seconds, 3), tracks, confirmed, date, 'p' || person, "
            "'v' || video, round(ifnull(speaking, 0) + ifnull(given, 0), 3), duration, "
            "(SELECT count(*) FROM hearings WHERE video = videos.id) FROM screen_times "
            f"LEFT JOIN {_GIVEN_TIME.format('person, video')} USING (person, video) "
            "JOIN current_names USING (person) JOIN videos ON videos.id = video "
            f"LEFT JOIN dates USING (video) WHERE NOT is_photo AND {wanted} ORDER BY name, path",
            given,
        )
        return [
            replace(
                ScreenTime(name, self._locate(path), *rest),
                speaking_seconds=spoken if heard >= minutes_in(duration) else None,
            )
            for name, path, *rest, spoken, duration, heard in rows
        ]

    def by_screen_time(self, only: Iterable[str] | None = None) -> tuple[list[str], list[str]]:
        """Return the names and the ids of videos that `screen_time` has, most time first."""
        wanted, given = _in_videos(only)
        own = f"FROM screen_times WHERE NOT is_photo AND {wanted} GROUP BY 1"
        totals = f"(SELECT person, total(seconds) AS seconds {own})"
        totals = totals if given else "(SELECT * FROM person_totals WHERE videos)"
        people = f"SELECT name FROM {totals} JOIN current_names USING (person)"
        places = column(self._db, f"SELECT video {own} ORDER BY total(seconds) DESC, 1", *given)
        names = column(self._db, f"{people} ORDER BY seconds DESC, name", *given)
        return names, [f"v{video}" for video in places]

    def companions(self, person: int) -> list[Companion]:
        """List the named people who appear together with this person, most shared time first."""
        rows = self._db.execute(
            "SELECT 'p' || other, name, seconds, videos, photos FROM ("
            "SELECT other, round(total(seconds), 3) AS seconds, sum(seconds > 0) AS videos, "
            "sum(seconds = 0) AS photos FROM shared_times WHERE person = ? GROUP BY other"
            ") JOIN current_names ON person = other ORDER BY seconds + photos DESC, name",
            (person,),
        )
        return [Companion(*row) for row in rows]

    def tracks_of(
        self, owner: str, confirmed: bool | None, limit: int | None, offset: int
    ) -> list[TrackInfo]:
        """List the tracks for a track, group, person or video id.

        For a group, only its unnamed tracks are listed.
        """
        kind, number = self.existing(owner, "tgpv")
        status = "1" if confirmed is None else "is_confirmed = ?2"
        if kind == "g" and confirmed:  # an unnamed track is never confirmed
            return []
        rows = self._db.execute(
            f"SELECT * FROM appearances WHERE {_OWNERS[kind][1]} AND {status} "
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

    def videos(self, only: Collection[int] | None = None) -> list[VideoInfo]:
        """List the videos and photos that are not replaced, or just those numbered in `only`."""
        if only is None:
            return self._videos("state != 'replaced' ORDER BY path")
        return self._videos(f"id {AMONG} ORDER BY path", among(only))

    def page_of_videos(self, limit: int, offset: int) -> list[VideoInfo]:
        """List some of the videos, in order of path."""
        own = "(duration = 0) = 0 AND state != 'replaced' ORDER BY path LIMIT ? OFFSET ?"
        return self._videos(own, limit, offset)

    def page_of_photos(self, limit: int, offset: int) -> list[VideoInfo]:
        """List some of the photos, the newest first and those with no date last."""
        order = "ORDER BY date DESC, path"
        page = (
            "SELECT id FROM videos LEFT JOIN dates ON video = id "
            f"WHERE (duration = 0) = 1 AND state != 'replaced' {order} LIMIT ? OFFSET ?"
        )
        return self._videos(f"id IN ({page}) {order}", limit, offset)

    def files_with(self, words: str) -> list[int]:
        """Return the ids of the files whose path, date and people have these words, by path."""
        rows = self._db.execute(
            "SELECT id, path, ifnull(date, ''), (SELECT ifnull(group_concat(name, ' '), '') "
            "FROM screen_times JOIN current_names USING (person) WHERE video = id) "
            "FROM videos LEFT JOIN dates ON video = id WHERE state != 'replaced' ORDER BY path"
        )
        return [n for n, path, *rest in rows if has_words(words, os.fsdecode(path), *rest)]

    def lines_of(self, video: VideoInfo) -> list[TranscriptLine]:
        """List a video's lines of speech."""
        rows = lines.load_lines(self._db, [ids.number(video.id, "v")])
        return [lines.line_of(row, video.path) for row in rows]

    def lines_given_to(self, person: str) -> list[TranscriptLine]:
        """List the lines that the user has given to the person with this id."""
        given = line_edits.given_to(self._db, [ids.number(person, "p")])
        query = f"SELECT DISTINCT video FROM lines WHERE id {AMONG} AND {PRESENT} ORDER BY video"
        wanted = {f"l{line}" for line in given}
        videos = self.videos(column(self._db, query, among(given)))
        return [line for video in videos for line in self.lines_of(video) if line.line in wanted]

    def appearances(
        self, person: str, limit: int, offset: int
    ) -> list[tuple[VideoInfo, list[TrackInfo]]]:
        """List some of a person's videos, the newest first, each with their tracks in it."""
        page = (
            "SELECT video FROM screen_times LEFT JOIN dates USING (video) WHERE person = ? "
            "AND NOT is_photo ORDER BY date DESC, seconds DESC, video LIMIT ? OFFSET ?"
        )
        own, number = (
            f"SELECT id FROM tracks WHERE person = ? AND video = ? AND {SHOWN}",
            ids.number(person, "p"),
        )
        return [
            (self.videos([v])[0], [*self.tracks_by_id(column(self._db, own, number, v)).values()])
            for v in column(self._db, page, number, limit, offset)
        ]

    def thumbnails(self, tracks: Iterable[str]) -> dict[str, bytes]:
        """Return the JPEG thumbnails of those of these tracks that exist, by id."""
        query = f"SELECT 't' || track, thumbnail FROM faces WHERE track {AMONG}"
        return dict(map(tuple, self._db.execute(query, (_numbers(tracks, "t"),))))

    def clearest_view(self, of: str) -> tuple[str, float, Floats]:
        """Return the video's id, the time and the box of the best sight of a track or a person."""
        kind, number = self.existing(of, "tp")
        if kind == "p":
            best = "SELECT face FROM person_totals WHERE person = ? AND confirmed"
            if (number := value(self._db, best, number)) is None:
                raise NotFoundError(f"{of} has no confirmed face")
        video, track = whole_track(self._db, number)
        at = int(track.qualities.argmax())
        return f"v{video}", float(track.times[at]), track.boxes[at]

    def _videos(self, condition: str, *parameters: object) -> list[VideoInfo]:
        rows = self._db.execute(
            "SELECT id, path, duration, state, (SELECT count(*) FROM tracks WHERE video = v.id), "
            f"date FROM videos v LEFT JOIN dates ON video = id WHERE {condition}",
            parameters,
        )
        return [self._video(*row) for row in rows]

    def files(self) -> list[VideoInfo]:
        """List the videos and photos, once for each file that holds a copy."""
        items = {each.id: each for each in self.videos()}
        query = f"SELECT 'v' || video, path FROM files WHERE video {AMONG} ORDER BY path"
        rows = self._db.execute(query, (_numbers(items, "v"),))
        paths = ((key, self._locate(path)) for key, path in rows)
        others = [(key, path) for key, path in paths if path != items[key].path and exists(path)]
        return [*items.values(), *(replace(items[key], path=path) for key, path in others)]

    def id_of(self, origin: str) -> str:
        """Return the id of the video that a timeline with this `origin` is of."""
        return f"v{recordings.with_digest(self._db, origin)}"

    def paths(self) -> list[str]:
        """Return the last known paths of all videos and photos, including replaced ones."""
        return list(map(self._locate, videos.stored_paths(self._db)))

    def count_groups(self) -> int:
        """Count the groups that have unnamed tracks."""
        return int(value(self._db, "SELECT count(*) FROM group_totals"))

    def counts(self) -> Counts:
        """Count the videos, photos and tracks, which is quicker than all of `info`."""
        db = self._db
        return Counts(
            videos=videos.count(db, are_photos=False),
            photos=videos.count(db, are_photos=True),
            tracks=count_tracks(db, besides=HIDDEN),
            ignored=value(db, f"SELECT count(*) FROM {IGNORED}"),
        )

    def excluded(self) -> tuple[str, ...]:
        """Return the patterns of the files that `index` skips."""
        return tuple(exclusions.stored(self._db).patterns)

    def info(self) -> ArchiveInfo:
        """Return the archive's settings and counts of its contents."""
        db, source = self._db, settings.source_of(self._db)
        return ArchiveInfo(
            format_version=len(schema.MIGRATIONS),
            embedder=source.settings.embedder,
            extraction=source.settings.model_dump(),
            weights=dict(source.fingerprints),
            **vars(self.counts()),
            missing=value(db, "SELECT count(*) FROM videos WHERE state = 'missing'"),
            replaced=value(db, "SELECT count(*) FROM videos WHERE state = 'replaced'"),
            groups=self.count_groups(),
            people={each.person or "": each.tracks for each in self.people(True, None, 0)},
            labels=value(db, "SELECT count(*) FROM current_labels"),
            clips=value(db, "SELECT count(*) FROM clips WHERE ended IS NULL"),
            undo=value(db, "SELECT summary FROM changes ORDER BY id DESC"),
            heard=len(lines.videos_heard(db)),
            untranscribed=len(lines.untranscribed(db)),
            false_alarm=training_of(db).false_alarm,
            excluded=self.excluded(),
        )

    def history(self, count: int) -> list[Change]:
        """List the changes that can be undone, newest first."""
        query = "SELECT summary, 0, id FROM changes ORDER BY id DESC LIMIT ?"
        return [Change(*row) for row in self._db.execute(query, (count,))]

    def revision(self) -> object:
        """Return a value that changes whenever names or faces change."""
        era = settings.read_setting(self._db, "era")
        return history.last_change(self._db), era, self.last_restore()

    def last_restore(self) -> str:
        """Return a token that changes each time a backup is restored."""
        return settings.last_restore(self._db)

    def has_speech(self) -> bool:
        return bool(column(self._db, "SELECT 1 FROM lines LIMIT 1"))

    def ids_by_name(self) -> dict[str, str]:
        return {name: f"p{number}" for name, number in numbers_by_name(self._db).items()}

    def enrolled(self) -> set[str]:
        """Return the ids of the people who have enrolled clips."""
        return {f"p{n}" for n in column(self._db, "SELECT person FROM clips WHERE ended IS NULL")}

    def samples(self, groups: Iterable[str], are_ignored: bool = False) -> dict[str, list[str]]:
        """Return a few unnamed tracks of each group: the clearest from each stretch of its time."""
        own = f'"group" {AMONG}'
        query = f"SELECT * FROM group_samples WHERE {own}"
        query = summaries.SAMPLES.format(f"{own} AND {_IS_IGNORED}") if are_ignored else query
        found = defaultdict(list)
        for group, track, _ in self._db.execute(
            f"{query} ORDER BY 3 DESC, 2", (_numbers(groups, "g"),)
        ):
            found[f"g{group}"].append(f"t{track}")
        return found

    def rejected(self, person: str, limit: int, offset: int) -> list[TrackInfo]:
        """List the unconfirmed tracks that are labelled as not this person, newest label first."""
        query = (
            "SELECT id FROM labels CROSS JOIN tracks ON id = track WHERE labels.person = ? "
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

    def casts(self, of: Iterable[str]) -> dict[str, list[Presence]]:
        """Map each of these videos' ids to its named people, longest screen time first."""
        found = defaultdict(list)
        for video, name, confirmed in self._db.execute(
            "SELECT video, name, confirmed FROM screen_times JOIN current_names USING (person) "
            f"WHERE video {AMONG} ORDER BY seconds DESC, name",
            (_numbers(of, "v"),),
        ):
            found[f"v{video}"].append(Presence(name, confirmed > 0))
        return found

    def review(self, count: int, skipped: Iterable[str] = ()) -> Review:
        """Return review questions, each about one group, ranked by screen time and uncertainty."""
        db, left_out = self._db, _numbers(skipped, "t")
        groups = among(
            column(db, f'SELECT DISTINCT "group" FROM tracks WHERE id {AMONG}', left_out)
        )
        given, questions = (groups, groups, left_out), []
        order = 'ORDER BY priority DESC, "group", person, is_guessed LIMIT ?'
        for row in db.execute(f"SELECT * FROM {_QUESTIONS} {order}", (*given, count)).fetchall():
            with decoding():
                longest = json.loads(row["tracks"])
            tracks, person = tuple(self.tracks_by_id(longest).values()), row["person"]
            seconds = round(sum(each.end - each.start for each in tracks), 3)
            asked = name_of(db, person), f"p{person}", tracks, seconds, bool(row["is_guessed"])
            questions.append(Question(*asked))
        return Review(questions, int(value(db, f"SELECT total(faces) FROM {_QUESTIONS}", *given)))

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


def has_words(words: str, *texts: str) -> bool:
    """Return whether every word occurs in the texts, whatever its case and accents."""
    whole = with_plain_letters(without_accents(" ".join(texts)))
    return all(word in whole for word in with_plain_letters(without_accents(words)).split())


def _in_videos(only: Iterable[str] | None) -> tuple[str, list[str]]:
    return among_or_all("video", None if only is None else (ids.number(v, "v") for v in only))


def _numbers(given: Iterable[str], kind: ids.Kind) -> str:
    return among(ids.number(each, kind) for each in given)
