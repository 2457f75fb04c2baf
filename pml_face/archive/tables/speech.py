"""The lines of speech. Each belongs to a track or to nobody, so it has no name of its own."""

import re
import sqlite3
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from pml_face.archive.tables.connection import AMONG, Connection, among, column, value
from pml_face.archive.tables.schema import IGNORED, PRESENT

# Scripts that put no spaces between words: Thai to Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff])")
_SPOKEN = f"""(
    SELECT lines.*, person, ifnull(is_confirmed, 0) AS is_confirmed, "group", tracks.id AS speaker
    FROM lines LEFT JOIN tracks ON tracks.id = track AND track NOT IN {IGNORED}
    WHERE lines.{PRESENT}
)"""


def source_of(db: Connection, video: int) -> str | None:
    """Where its words came from, if any minute of it was heard."""
    return value(db, "SELECT source FROM hearings WHERE video = ?", video)


def minutes_heard(db: Connection, video: int) -> set[int]:
    return set(column(db, "SELECT minute FROM hearings WHERE video = ?", video))


def videos_heard(db: Connection) -> set[int]:
    return set(column(db, "SELECT DISTINCT video FROM hearings"))


def add(
    db: Connection,
    video: int,
    minutes: Iterable[int],
    source: str,
    lines: Iterable[tuple[int | None, float, float, str]],
) -> None:
    """Each line is its track, start, end and text."""
    db.executemany("INSERT INTO hearings VALUES (?, ?, ?)", ((video, n, source) for n in minutes))
    for track, start, end, text in lines:
        row = video, track, round(start, 3), round(end, 3), text
        number = value(db, "INSERT INTO lines VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", *row)
        db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (number, _searchable(text)))


def clear(db: Connection, video: int) -> None:
    """So that it is heard anew."""
    for table in ("lines", "hearings"):
        db.execute(f"DELETE FROM {table} WHERE video = ?", (video,))


def purge(db: Connection) -> None:
    """The search index keeps the words of deleted lines until it is built again."""
    db.execute("INSERT INTO words (words) VALUES ('rebuild')")


def lines(
    db: Connection, videos: Collection[int], says: str | None = None
) -> Iterator[sqlite3.Row]:
    """By video and time, with each one's `name`. With `says`, those that have all its words."""
    query = f"SELECT * FROM {_SPOKEN} LEFT JOIN current_names USING (person) WHERE video {AMONG}"
    if says is None:
        yield from db.execute(f"{query} ORDER BY video, start, id", (among(videos),))
    elif (phrases := _phrases(says)) and videos_heard(db):
        query += (
            " AND id IN (SELECT rowid FROM words WHERE words MATCH ?) ORDER BY video, start, id"
        )
        yield from db.execute(query, (among(videos), phrases))


def seconds(db: Connection, by_video: bool = False) -> dict[tuple[str, str | None], float]:
    """How long each person and each unnamed group speaks, by its id and perhaps the video's."""
    rows = db.execute(
        f"""SELECT ifnull('p' || person, 'g' || "group"), iif(?, 'v' || video, NULL),
        round(total(end - start), 3) FROM {_SPOKEN} WHERE speaker NOT NULL GROUP BY 1, 2""",
        (by_video,),
    )
    return {(owner, video): total for owner, video, total in rows}


def _phrases(says: str) -> str:
    """Each word is quoted, and has only letters and digits, so none of it is an operator."""
    words = (" ".join(_searchable(word).split()) for word in says.split())
    return " ".join(f'"{word}"' for word in words if word)


def _searchable(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    letters = (each if unicodedata.category(each)[0] in "LNM" else " " for each in folded)
    return _UNSPACED.sub(r" \1 ", "".join(letters))
