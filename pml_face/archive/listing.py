"""Reading the archive: its people, tracks, videos and open questions."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from pml_face.archive.answers import ArchiveInfo, Person, TrackInfo, VideoInfo
from pml_face.archive.tables import groups, ids, schema, setup
from pml_face.archive.tables.connection import AMONG, Connection, among, column, value
from pml_face.archive.tables.schema import PRESENT, SHOWN
from pml_face.archive.tables.videos import Locator, exists

_TOTALS = (
    "total(max(0, end - max(start, ifnull(reached, start)))) AS seconds, count(*) AS tracks, "
    "count(DISTINCT video) AS videos, sum(is_confirmed) AS confirmed, id AS face, "
    f"max({schema.FITNESS})"
)


def _timed(condition: str) -> str:
    """The tracks, each with the time that its person's earlier ones have `reached`.

    So a moment counts once, though a mirror shows the person twice.
    """
    earlier = "ORDER BY start, id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW"
    window = f"PARTITION BY person, video {earlier}"
    return f"(SELECT *, max(end) OVER ({window}) AS reached FROM tracks WHERE {condition})"


def _groups(condition: str) -> str:
    """A group's tracks never share a moment."""
    return f"""
    SELECT 'g' || "group" AS key, NULL, seconds, tracks, videos, 0, 't' || face FROM (
        SELECT "group", {_TOTALS} FROM (SELECT *, NULL AS reached FROM tracks WHERE {condition})
        GROUP BY "group"
    )"""


# `face` is from the row with the maximum, as SQLite promises.
_PEOPLE = f"""
SELECT 'p' || person AS key, name, ifnull(seconds, 0) AS seconds, ifnull(tracks, 0),
    ifnull(videos, 0), ifnull(confirmed, 0), 't' || face
FROM current_names LEFT JOIN (
    SELECT person, {_TOTALS} FROM {_timed(f"person NOT NULL AND {SHOWN}")} GROUP BY person
) USING (person)"""
_GROUPS = _groups(f"person IS NULL AND {SHOWN}")
_IGNORED_GROUPS = _groups(f"{PRESENT} AND id IN {schema.IGNORED}")
#: For each kind of id: where it is listed, and which tracks are its own.
_OWNERS = {
    "t": ("tracks WHERE id = ?", "id = ?1"),
    "g": ("groups WHERE id = ?", '"group" = ?1 AND person IS NULL'),
    "p": ("current_names WHERE person = ?", "person = ?1"),
    "v": ("videos WHERE id = ?", "video = ?1"),
}


class Lister:
    """Answers from one view of the archive."""

    def __init__(self, db: Connection, archive: Path) -> None:
        self._db, self._locate = db, Locator(db, archive)

    def people(self, named: bool | None, limit: int | None, offset: int) -> list[Person]:
        kinds = [
            query
            for query, is_named in [(_PEOPLE, True), (_GROUPS, False)]
            if named in (None, is_named)
        ]
        return self._people(" UNION ALL ".join(kinds), limit, offset)

    def ignored(self, limit: int | None) -> list[Person]:
        return self._people(_IGNORED_GROUPS, limit, 0)

    def _people(self, query: str, limit: int | None, offset: int) -> list[Person]:
        rows = self._db.execute(
            f"{query} ORDER BY seconds DESC, key LIMIT ? OFFSET ?",
            (-1 if limit is None else limit, offset),
        )
        return [Person(key, name, round(seconds, 3), *rest) for key, name, seconds, *rest in rows]

    def person(self, owner: str) -> Person:
        kind, number = self._existing(owner, "pg")
        name = value(
            self._db, "SELECT name FROM current_names WHERE 'p' || person = ?", f"{kind}{number}"
        )
        query = f"SELECT {_TOTALS} FROM {_timed(f'{_OWNERS[kind][1]} AND {SHOWN}')}"
        seconds, tracks, videos, confirmed, face, _ = self._db.execute(query, (number,)).fetchone()
        return Person(
            f"{kind}{number}",
            name,
            round(seconds, 3),
            tracks,
            videos,
            confirmed or 0,
            face and f"t{face}",
        )

    def tracks_of(
        self, owner: str, confirmed: bool | None, limit: int | None, offset: int
    ) -> list[TrackInfo]:
        """A group's are those that have no name."""
        kind, number = self._existing(owner, "tgpv")
        rows = self._db.execute(
            f"SELECT * FROM appearances WHERE {_OWNERS[kind][1]} AND ifnull(is_confirmed = ?2, 1) "
            f"AND (?5 OR id NOT IN {schema.IGNORED}) ORDER BY id LIMIT ?3 OFFSET ?4",
            (number, confirmed, -1 if limit is None else limit, offset, kind == "t"),
        )
        return list(map(self._track, rows))

    def tracks_by_id(self, numbers: Iterable[int]) -> dict[int, TrackInfo]:
        """Those of hidden videos too."""
        rows = self._db.execute(
            "SELECT tracks.*, path, name FROM tracks JOIN videos ON videos.id = video "
            f"LEFT JOIN current_names USING (person) WHERE tracks.id {AMONG} ORDER BY path, start",
            (among(numbers),),
        )
        return {row["id"]: self._track(row) for row in rows}

    def videos(self, only: int | None = None) -> list[VideoInfo]:
        rows = self._db.execute(
            "SELECT id, path, duration, state, (SELECT count(*) FROM tracks WHERE video = v.id) "
            "FROM videos v WHERE id = ?1 OR ?1 IS NULL AND state != 'replaced' ORDER BY path",
            (only,),
        )
        return [self._video(*row) for row in rows]

    def paths(self) -> list[str]:
        stored = column(self._db, "SELECT path FROM videos UNION SELECT path FROM files")
        return list(map(self._locate, stored))

    def count_groups(self) -> int:
        """Those that have tracks without a name."""
        query = f'SELECT count(DISTINCT "group") FROM tracks WHERE person IS NULL AND {SHOWN}'
        return int(value(self._db, query))

    def info(self) -> ArchiveInfo:
        db, source = self._db, setup.source_of(self._db)
        return ArchiveInfo(
            format_version=len(schema.MIGRATIONS),
            embedder=source.settings.embedder,
            extraction=source.settings.model_dump(),
            weights=dict(source.fingerprints),
            videos=value(db, "SELECT count(*) FROM videos WHERE state != 'replaced'"),
            missing=value(db, "SELECT count(*) FROM videos WHERE state = 'missing'"),
            replaced=value(db, "SELECT count(*) FROM videos WHERE state = 'replaced'"),
            tracks=value(db, f"SELECT count(*) FROM tracks WHERE {SHOWN}"),
            groups=self.count_groups(),
            people={each.person or "": each.tracks for each in self.people(True, None, 0)},
            labels=value(db, "SELECT count(*) FROM current_labels"),
            clips=value(db, "SELECT count(*) FROM clips WHERE ended IS NULL"),
            ignored=value(db, f"SELECT count(*) FROM {schema.IGNORED}"),
            undo=value(db, "SELECT summary FROM changes ORDER BY id DESC"),
        )

    def _existing(self, owner: str, kinds: str) -> tuple[str, int]:
        kind, number = ids.parse(owner, kinds)
        number = groups.current(self._db, number) if kind == "g" else number
        if not value(self._db, f"SELECT 1 FROM {_OWNERS[kind][0]}", number):
            raise ids.absent(kind, number)
        return kind, number

    def _video(
        self, number: int, stored: str, duration: float, state: str, tracks: int
    ) -> VideoInfo:
        """Disks come and go between two runs of `index`."""
        path = self._locate(stored)
        if state == "replaced":
            return VideoInfo(f"v{number}", path, duration, "replaced", tracks)
        return VideoInfo(
            f"v{number}", path, duration, "present" if exists(path) else "missing", tracks
        )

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
        )
