"""This module stores and searches transcript lines. Each takes its speaker from a track."""

import logging
import re
import sqlite3
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from pml_face.archive import ids
from pml_face.archive.results import VideoInfo
from pml_face.archive.schema import IGNORED, PRESENT
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.archive.videos import timebase_of
from pml_face.errors import UsageError
from pml_face.limits import MAX_QUERY_LENGTH
from pml_face.names import counted, with_plain_letters, without_accents
from pml_face.timeline import Line, Timeline
from pml_face.timeline.lines import minutes_in

log = logging.getLogger(__name__)

# Scripts that put no spaces between words: Thai to Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff])")
_HANGUL = re.compile("([\uac00-\ud7a3])")
_MIN_CHECKSUM_WORDS = 4
_SPOKEN = f"""(
    SELECT lines.*, person, ifnull(is_confirmed, 0) AS is_confirmed, "group", tracks.id AS speaker
    FROM lines LEFT JOIN tracks ON tracks.id = track AND track NOT IN {IGNORED}
    WHERE lines.{PRESENT}
)"""


class TranscriptSource(NamedTuple):
    """This says where a transcript came from: the `whisper` model if set, or else subtitles.

    `subtitles` is the signature of the subtitles. A video without sound or subtitles has neither.
    """

    subtitles: str | None = None
    whisper: str | None = None
    language: str | None = None
    audio_stream: int | None = None


class StoredLine(NamedTuple):
    """This is one transcript line. `track` is the speaker's track, or None if that is unknown."""

    track: int | None
    start: float
    end: float
    text: str


def transcript_sources(db: Connection, video: int) -> dict[int, TranscriptSource]:
    """Return the source of each transcribed minute of a video, the most recently stored last."""
    query = (
        "SELECT minute, subtitles, whisper, language, stream FROM hearings "
        "LEFT JOIN audio_streams USING (video, minute) WHERE video = ? ORDER BY hearings.rowid"
    )
    return {minute: TranscriptSource(*source) for minute, *source in db.execute(query, (video,))}


def videos_heard(db: Connection) -> set[int]:
    """Return the ids of the videos that were transcribed, from subtitles or by Whisper."""
    query = "SELECT DISTINCT video FROM hearings WHERE ifnull(subtitles, whisper) NOT NULL"
    return set(column(db, query))


def untranscribed(db: Connection) -> set[int]:
    """Return the ids of the videos that have minutes not yet transcribed."""
    rows = db.execute(
        "SELECT id, duration, (SELECT count(*) FROM hearings WHERE video = id) "
        "FROM videos WHERE duration AND state != 'replaced'"
    )
    return {video for video, duration, done in rows if done < minutes_in(duration)}


def audio_stream_of(db: Connection, video: int) -> int | None:
    """Return the audio stream that was last chosen for transcribing a video, or None."""
    return value(db, "SELECT stream FROM audio_streams WHERE video = ? ORDER BY rowid DESC", video)


def note_silent(db: Connection, video: int, minutes: range) -> None:
    """Record that a video has nothing to transcribe."""
    if value(db, "SELECT 1 FROM videos WHERE id = ?", video):
        clear_lines(db, video)
        put_lines(db, video, minutes, TranscriptSource(), [])


def put_lines(
    db: Connection,
    video: int,
    minutes: range,
    source: TranscriptSource,
    lines: Iterable[StoredLine],
) -> None:
    """Replace the transcript of these minutes of a video, leaving out erased lines."""
    db.execute(f"DELETE FROM lines WHERE video = ? AND minute {AMONG}", (video, among(minutes)))
    for minute in minutes:
        db.execute("REPLACE INTO hearings VALUES (?,?,?,?,?)", (video, minute, *source[:3]))
        db.execute(
            "REPLACE INTO audio_streams VALUES (?,?,?)", (video, minute, source.audio_stream)
        )
    for track, start, end, text in (line for line in lines if not _is_blocked(db, video, line)):
        row = video, minutes.start, track, round(start, 3), round(end, 3), text
        number = value(db, "INSERT INTO lines VALUES (NULL,?,?,?,?,?,?) RETURNING id", *row)
        db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (number, _searchable(text)))


def silence_tracks(db: Connection, tracks: Collection[int]) -> None:
    """Block these tracks' lines from being stored again. Call it before erasing the tracks."""
    query = f"SELECT video, track, start, end, text FROM lines WHERE track {AMONG}"
    for video, *line in db.execute(query, (among(tracks),)).fetchall():
        silence(db, video, StoredLine(*line))


def silence(db: Connection, video: int, line: StoredLine) -> None:
    """Block a line from ever being stored again.

    It is matched by time, and by a checksum of its text in case the subtitles are shifted.
    """
    if not _is_blocked(db, video, line):
        row = video, line.start, line.end, _checksum(line.text)
        db.execute("INSERT INTO silences VALUES (?,?,?,?)", row)


def _is_blocked(db: Connection, video: int, line: StoredLine) -> bool:
    overlaps = "2 * (min(end, ?3) - max(start, ?2)) >= min(end - start, ?3 - ?2)"
    query = f"SELECT 1 FROM silences WHERE video = ?1 AND ({overlaps} OR sign = ?4)"
    return bool(value(db, query, video, line.start, line.end, _checksum(line.text)))


def _checksum(text: str) -> int | None:
    """Return the CRC-32 of a line's words, or None if they are so few that anybody may say them."""
    words = _words(text).split()
    return zlib.crc32(" ".join(words).encode()) if len(words) >= _MIN_CHECKSUM_WORDS else None


def clear_lines(db: Connection, video: int) -> None:
    """Delete a video's transcript, so that it will be transcribed again."""
    for table in ("lines", "hearings", "audio_streams"):
        db.execute(f"DELETE FROM {table} WHERE video = ?", (video,))


def purge_words(db: Connection) -> None:
    """Rebuild the full-text index, which otherwise keeps the words of deleted lines."""
    db.execute("INSERT INTO words (words) VALUES ('rebuild')")


def reindex_words(db: Connection) -> None:
    """Refill the full-text index from the stored lines."""
    db.execute("DELETE FROM words")
    rows = ((line, _searchable(text)) for line, text in db.execute("SELECT id, text FROM lines"))
    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", list(rows))


def load_lines(
    db: Connection, videos: Collection[int], says: str | None = None
) -> Iterator[sqlite3.Row]:
    """Yield these videos' lines, with the speaker's `name`, in order of video and time.

    With `says`, yield only the lines that contain all its words.
    """
    query = f"SELECT * FROM {_SPOKEN} LEFT JOIN current_names USING (person) WHERE video {AMONG}"
    if says is None:
        yield from db.execute(f"{query} ORDER BY video, start, id", (among(videos),))
    elif (phrases := _fts_query(says)) and videos_heard(db):
        query += (
            " AND id IN (SELECT rowid FROM words WHERE words MATCH ?) ORDER BY video, start, id"
        )
        yield from db.execute(query, (among(videos), phrases))


def _fts_query(says: str) -> str:
    """Return an FTS5 query that requires every word of `says`.

    Each word is quoted and has only letters and digits, so none can act as an operator.
    """
    words = (word for word in says.split() if _words(word).strip())
    # The second spelling is that of a format-2 index, which a read-only disk keeps.
    return " AND ".join(f'("{_searchable(word)}" OR "{_words(word)}")' for word in words)


def _searchable(text: str) -> str:
    """Normalise text for the full-text index.

    Korean attaches particles to words, so each Hangul syllable becomes a separate token.
    """
    return _HANGUL.sub(r" \1 ", with_plain_letters(_words(text)))


def _words(text: str) -> str:
    """Strip accents and punctuation, and split scripts without spaces into characters.

    Stored checksums depend on this, so it must not change.
    """
    letters = (c if unicodedata.category(c)[0] in "LNM" else " " for c in without_accents(text))
    return _UNSPACED.sub(r" \1 ", "".join(letters))


def transcripts(
    db: Connection,
    items: Sequence[VideoInfo],
    owners: Collection[str | int] = (),
    says: str | None = None,
    confirmed: bool = False,
) -> list[Timeline]:
    """Return each transcribed video's transcript, as a timeline that has only `lines`.

    If the lines are filtered, videos with no matching line are left out.
    """
    if says is not None and len(says) > MAX_QUERY_LENGTH:
        raise UsageError(f"the words to look for may have at most {MAX_QUERY_LENGTH} characters")
    paths, transcribed = dict[int, str](), videos_heard(db)
    for each in items:  # of several copies, the first stands for all
        paths.setdefault(ids.number(each.id, "v"), each.path)
    warn_of_untranscribed(db, items)
    found: dict[int, list[Line]] = {video: [] for video in paths if video in transcribed}
    for row in load_lines(db, found, says):
        line = line_of(row, paths[row["video"]])
        if (not owners or line.owner in owners) and (line.confirmed or not confirmed):
            found[row["video"]].append(line)
    is_excerpt = bool(owners or confirmed or says is not None)
    return [
        _transcript(db, video, paths[video], lines)
        for video, lines in found.items()
        if lines or not is_excerpt
    ]


def warn_of_untranscribed(db: Connection, items: Sequence[VideoInfo]) -> None:
    """Warn about videos that are not fully transcribed, as they would seem to have no speech."""
    asked = {ids.number(each.id, "v") for each in items if not each.is_photo}
    if left_out := asked & untranscribed(db):
        log.warning(
            "Left out %d of %s, not yet transcribed; `pml-face index --speech` does that",
            len(left_out),
            counted(len(asked), "video"),
        )


def line_of(row: sqlite3.Row, path: str) -> Line:
    """Convert a row from `load_lines` to a `Line`."""
    track, group = (f"t{row['speaker']}", f"g{row['group']}") if row["speaker"] else (None, None)
    fields = row["start"], row["end"], row["name"], bool(row["is_confirmed"]), row["text"]
    return Line(path, *fields, track, group, f"v{row['video']}")


def _transcript(db: Connection, video: int, path: str, lines: list[Line]) -> Timeline:
    row = db.execute("SELECT * FROM videos WHERE id = ?", (video,)).fetchone()
    timebase = timebase_of(db, row, path)
    return Timeline(
        path, row["duration"], timebase=timebase, origin=row["digest"], lines=tuple(lines)
    )
