"""Listing the archive's people and unnamed groups, and their screen time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pml_face.archive import ids, summaries
from pml_face.archive.expressions import GIVEN_LINES, PRESENT
from pml_face.archive.listing.owners import existing
from pml_face.archive.listing.tracks import IS_IGNORED
from pml_face.archive.people import numbers_by_name
from pml_face.archive.results import Companion, Person, ScreenTime
from pml_face.archive.sql import AMONG, Connection, among_or_all, column, value
from pml_face.archive.videos import Locator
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
_IGNORED_GROUPS = f"{_GROUP}, NULL FROM ({summaries.GROUP_TOTALS.format(IS_IGNORED)})"
_BY_SCREEN_TIME = "ORDER BY seconds + photos DESC, key"


@dataclass(frozen=True)
class Presence:
    """A person who is seen somewhere, and whether any of their faces there is `confirmed`."""

    person: str
    confirmed: bool


class PeopleLister:
    """Lists named people and unnamed groups, with their totals."""

    def __init__(self, db: Connection, locate: Locator) -> None:
        self._db, self._locate = db, locate

    def largest(self, named: bool | None, limit: int | None, offset: int) -> list[Person]:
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

    def one(self, owner: str) -> Person:
        """Return the named person or the group with this id."""
        kind, number = existing(self._db, owner, "pg")
        query = f"{_PEOPLE} WHERE person" if kind == "p" else f'{_GROUPS} WHERE "group"'
        found = self._people(f"{query} = {number:d}", None, 0)
        return found[0] if found else Person(f"g{number}", None, 0.0, 0, 0, 0, None)

    def count_groups(self) -> int:
        """Count the groups that have unnamed tracks."""
        return int(value(self._db, "SELECT count(*) FROM group_totals"))

    def ids_by_name(self) -> dict[str, str]:
        return {name: f"p{number}" for name, number in numbers_by_name(self._db).items()}

    def enrolled(self) -> set[str]:
        """Return the ids of the people who have enrolled clips."""
        return {f"p{n}" for n in column(self._db, "SELECT person FROM clips WHERE ended IS NULL")}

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

    def casts(self, of: Iterable[str]) -> dict[str, list[Presence]]:
        """Map each of these videos' ids to its named people, longest screen time first."""
        found = defaultdict(list)
        for video, name, confirmed in self._db.execute(
            "SELECT video, name, confirmed FROM screen_times JOIN current_names USING (person) "
            f"WHERE video {AMONG} ORDER BY seconds DESC, name",
            (ids.among_numbers(of, "v"),),
        ):
            found[f"v{video}"].append(Presence(name, confirmed > 0))
        return found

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

    def screen_time_order(self, only: Iterable[str] | None = None) -> tuple[list[str], list[str]]:
        """Return the names and the ids of videos that `screen_time` has, most time first."""
        wanted, given = _in_videos(only)
        own = f"FROM screen_times WHERE NOT is_photo AND {wanted} GROUP BY 1"
        totals = f"(SELECT person, total(seconds) AS seconds {own})"
        totals = totals if given else "(SELECT * FROM person_totals WHERE videos)"
        people = f"SELECT name FROM {totals} JOIN current_names USING (person)"
        places = column(self._db, f"SELECT video {own} ORDER BY total(seconds) DESC, 1", *given)
        names = column(self._db, f"{people} ORDER BY seconds DESC, name", *given)
        return names, [f"v{video}" for video in places]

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


def _in_videos(only: Iterable[str] | None) -> tuple[str, list[str]]:
    return among_or_all("video", None if only is None else (ids.number(v, "v") for v in only))
