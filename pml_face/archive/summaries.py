"""Summary tables, from which a page or a gallery is read without going through the tracks.

They are materialised views. Triggers log which rows are out of date, and each transaction
recomputes those before it commits.
"""

from typing import NamedTuple

from pml_face.archive.expressions import EXTENT, FITNESS, OVERRULED, SHOWN
from pml_face.archive.sql import Connection, column, value

MOST_FACES = 12  # in one question, so that all can be seen at once
_SAMPLES_PER_GROUP = 4
_UNCERTAINTY_SCALE = 1.0  # the log odds from the threshold over which priority falls by e
_MOST_EXEMPLARS = 200  # ten times what the gallery takes, as poor ones are passed over

# The lines that the user has given to somebody are added when a summary is read.
_SPOKEN = f"(SELECT sum(end - start) FROM lines WHERE track = own.id AND NOT {OVERRULED})"
_IS_HEARD = "EXISTS (SELECT 1 FROM hearings WHERE video = own.video)"
_EARLIER = "ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW"
# With `reached`, the latest end of the earlier rows, a moment counts once even if a mirror shows
# somebody twice.
_SECONDS = "total(max(0, end - max(start, ifnull(reached, start))))"

# In each query, a bare `id` is from the row with the only maximum, as SQLite promises.
_SCREEN_TIMES = f"""
SELECT person, video, end = 0, {_SECONDS}, count(*), sum(is_confirmed), id, max({FITNESS}),
    ifnull(sum({_SPOKEN}), iif({_IS_HEARD}, 0.0, NULL))
FROM (
    SELECT *, max(end) OVER (PARTITION BY person, video ORDER BY start, id {_EARLIER}) AS reached
    FROM tracks WHERE id IN (SELECT id FROM tracks WHERE {{}} AND person NOT NULL) AND {SHOWN}
) own GROUP BY person, video"""
_SHARED_TIMES = f"""
WITH own AS (
    SELECT id, person, video, start, end FROM tracks WHERE {{}} AND person NOT NULL AND {SHOWN}
), pairs AS (
    SELECT own.person, own.video, other.person AS other,
        max(own.start, other.start) AS start, min(own.end, other.end) AS end
    FROM (
        SELECT own.*, second AS beside FROM own CROSS JOIN meetings ON first = id
        UNION ALL SELECT own.*, first FROM own CROSS JOIN meetings ON second = id
    ) own CROSS JOIN tracks other ON other.id = beside AND other.person != own.person
)
SELECT person, video, other, {_SECONDS} FROM (
    SELECT *, max(end) OVER (PARTITION BY person, video, other ORDER BY start {_EARLIER}) AS reached
    FROM pairs
) GROUP BY person, video, other"""
_PERSON_TOTALS = """
SELECT person, total(seconds), sum(tracks), sum(NOT is_photo), sum(confirmed), face, sum(is_photo),
    sum(speaking), max(fitness)
FROM screen_times WHERE {} GROUP BY person"""
#: Each group's totals over the tracks that meet a condition. Those never overlap in time.
GROUP_TOTALS = f"""
SELECT "group", total(end - start) AS seconds, count(*) AS tracks,
    count(DISTINCT iif(end, video, NULL)) AS videos, id AS face,
    count(DISTINCT iif(end, NULL, video)) AS photos,
    ifnull(sum({_SPOKEN}), iif(sum({_IS_HEARD}), 0.0, NULL)) AS speaking, max(quality) AS quality
FROM tracks own WHERE {{}} GROUP BY 1"""
#: Of each group's tracks that meet a condition, the clearest from each stretch of its time.
SAMPLES = f"""
SELECT "group", id AS track, max(quality) AS quality FROM (
    SELECT "group", id, quality,
        ntile({_SAMPLES_PER_GROUP}) OVER (PARTITION BY "group" ORDER BY id) AS stretch
    FROM tracks WHERE {{}}
) GROUP BY 1, stretch"""
#: The review questions about the tracks that meet a condition.
QUESTIONS = f"""
SELECT "group", candidate AS person, is_guessed, count(*) AS faces,
    total(extent) * exp(-avg(sureness) / {_UNCERTAINTY_SCALE}) AS priority,
    json_group_array(id) FILTER (WHERE place <= {MOST_FACES}) AS tracks
FROM (
    SELECT id, "group", ifnull(person, nearest) AS candidate, person NOT NULL AS is_guessed,
        {EXTENT} AS extent, iif(nearest = ifnull(person, nearest), abs(margin), 0) AS sureness,
        row_number() OVER (
            PARTITION BY "group", ifnull(person, nearest), person NOT NULL ORDER BY start - end, id
        ) AS place
    FROM tracks WHERE {{}} AND NOT is_confirmed AND ifnull(person, nearest) NOT NULL AND {SHOWN}
    AND NOT EXISTS (
        SELECT 1 FROM labels WHERE track = id AND ended IS NULL
        AND +labels.person = ifnull(tracks.person, nearest)
    )
) GROUP BY "group", candidate, is_guessed"""
_THEIR_LABELS = "(SELECT * FROM current_labels WHERE {}) said CROSS JOIN tracks ON id = track"
_GROUP_LABELS = f'SELECT DISTINCT said.person, "group", is_them, is_by_group FROM {_THEIR_LABELS}'
# The groups take turns, so that a small one with a different appearance is not crowded out.
_EXEMPLARS = f"""
WITH scenes AS (
    SELECT said.person, "group", video, json_group_array(id) AS tracks, row_number() OVER (
        PARTITION BY said.person
        ORDER BY min(is_by_group), max(quality) * min(sum({EXTENT}), 5) DESC, scene_group
    ) AS rank
    FROM {_THEIR_LABELS} WHERE is_them GROUP BY said.person, scene_group
), turns AS (
    SELECT *, row_number() OVER own AS turn, first_value(rank) OVER own AS best FROM scenes
    WINDOW own AS (PARTITION BY person, "group" ORDER BY rank)
)
SELECT person, place, video, tracks, random() FROM (
    SELECT *, row_number() OVER (PARTITION BY person ORDER BY turn, best) AS place FROM turns
) WHERE place <= {_MOST_EXEMPLARS}"""
_TOTALS = "SELECT count(*), ifnull(sum(CAST(round(1e9 * quality * quality) AS INT)), 0) FROM tracks"
_UNNAMED = f"{{}} AND person IS NULL AND {SHOWN}"


class _Summary(NamedTuple):
    """A table, the columns by which its rows go out of date, and its query for a condition."""

    table: str
    key: str
    query: str


# By the log that says which of their rows are out of date. A table follows those that it reads.
_SUMMARIES = {
    "stale_labels": [
        _Summary("group_labels", "person", _GROUP_LABELS),
        _Summary("exemplars", "person", _EXEMPLARS),
    ],
    "stale_tracks": [
        _Summary("screen_times", "person, video", _SCREEN_TIMES),
        _Summary("shared_times", "person, video", _SHARED_TIMES),
        _Summary("person_totals", "person", _PERSON_TOTALS),
        _Summary("group_totals", '"group"', GROUP_TOTALS.format(_UNNAMED)),
        _Summary("group_samples", '"group"', SAMPLES.format(_UNNAMED)),
        _Summary("questions", '"group"', QUESTIONS),
    ],
}


def refresh(db: Connection, logs: tuple[str, ...] = tuple(_SUMMARIES)) -> None:
    """Recompute the rows that these logs list as out of date, and empty the logs."""
    for log in logs:
        if value(db, f"SELECT 1 FROM {log}"):
            for table, key, query in _SUMMARIES[log]:
                is_stale = f"({key}) IN (SELECT {key} FROM {log})"
                db.execute(f"DELETE FROM {table} WHERE {is_stale}")
                db.execute(f"INSERT INTO {table} {query.format(is_stale)}")
            db.execute(f"DELETE FROM {log}")


def rebuild(db: Connection) -> None:
    """Compute every summary anew, as after a migration."""
    for table, query in _whole_queries().items():
        db.execute(f"DELETE FROM {table}")
        db.execute(f"INSERT INTO {table} {query}")
    for log in _SUMMARIES:
        db.execute(f"DELETE FROM {log}")


def as_views(db: Connection) -> None:
    """Replace the empty summaries of `schema.pretend_migrated` with views that compute them."""
    for table, query in _whole_queries().items():
        if names := column(db, "SELECT name FROM pragma_table_info(?, 'temp')", table):
            columns = ", ".join(f'"{name}"' for name in names)
            db.execute(f"DROP TABLE temp.{table}")
            db.execute(f"CREATE TEMP VIEW {table} ({columns}) AS {query}")


def _whole_queries() -> dict[str, str]:
    found = {each.table: each.query.format("1") for own in _SUMMARIES.values() for each in own}
    return found | {"totals": _TOTALS}
