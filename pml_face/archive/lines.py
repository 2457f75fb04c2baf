"""This module stores and searches transcript lines. Their speakers are tracks, or are given."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pml_face.archive import ids, line_edits, settings
from pml_face.archive.expressions import GIVEN_LINES, IGNORED, LINE_TEXT, OVERRULED, PRESENT
from pml_face.archive.results import TranscriptLine, VideoInfo
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.archive.videos import timebase_of
from pml_face.archive.word_index import checksum, fts_query
from pml_face.errors import UsageError
from pml_face.limits import MAX_QUERY_LENGTH
from pml_face.names import counted
from pml_face.timeline import Timeline
from pml_face.timeline.lines import minutes_in, same_speech

log = logging.getLogger(__name__)

# `own` is the face that seems to say a line, and `face` the same unless the user has overruled it.
_SPOKEN = f"""(
    SELECT lines.id, lines.video, lines.start, lines.end, {LINE_TEXT} AS text,
        ifnull(given.person, face.person) AS person, given.person NOT NULL AS is_checked,
        ifnull(face.is_confirmed, 0) AS is_confirmed, face."group", face.id AS speaker
    FROM lines LEFT JOIN {GIVEN_LINES} given ON given.line = lines.id
    LEFT JOIN tracks own ON own.id = track AND track NOT IN {IGNORED}
    LEFT JOIN tracks face ON face.id = own.id AND (own.person = given.person OR NOT {OVERRULED})
    WHERE lines.{PRESENT}
)"""
# The edited lines that are no longer stored, as their video was removed or is being heard anew.
_WAITING = f"""
SELECT *, (SELECT text FROM wordings WHERE line = own.line ORDER BY made DESC) AS text,
    line IN (SELECT line FROM {GIVEN_LINES}) AS is_given
FROM edited_lines own WHERE video = ? AND line NOT IN (SELECT id FROM lines)
AND line IN (SELECT line FROM speakers UNION SELECT line FROM wordings) ORDER BY line"""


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
    """Replace the transcript of these minutes of a video. Edited lines keep their ids and edits.

    Erased lines are left out, and so are those of erased faces, whose `track` is negative.
    """
    query = f"DELETE FROM lines WHERE video = ? AND minute {AMONG} RETURNING id, text"
    former = dict(map(tuple, db.execute(query, (video, among(minutes)))))
    for minute in minutes:
        db.execute("REPLACE INTO hearings VALUES (?,?,?,?,?)", (video, minute, *source[:3]))
        db.execute(
            "REPLACE INTO audio_streams VALUES (?,?,?)", (video, minute, source.audio_stream)
        )
    edited, rest = _find_edited(db, video, minutes, list(lines), former)
    for line in filter(_is_of_an_erased_face, rest):
        silence(db, video, line)
    last = settings.read_setting(db, "last_line") or 0
    new = dict(enumerate((e for e in rest if not _is_blocked(db, video, e)), start=last + 1))
    settings.write_setting(db, "last_line", last + len(new))
    for number, (track, start, end, text) in (edited | new).items():
        place = minutes.start, round(start, 3), round(end, 3)
        db.execute(
            "INSERT INTO lines (id, video, track, minute, start, end, text) VALUES (?,?,?,?,?,?,?)",
            (number, video, track, *place, text),
        )
        query = "UPDATE edited_lines SET (minute, start, end) = (?, ?, ?) WHERE line = ?"
        db.execute(query, (*place, number))
    line_edits.index_words(db, edited | new)


def _find_edited(
    db: Connection, video: int, minutes: range, heard: list[StoredLine], former: Mapping[int, str]
) -> tuple[dict[int, StoredLine], list[StoredLine]]:
    """Return the newly heard lines that stand for edited ones, by those ids, and the other lines.

    An edited line that is now heard in parts is joined again. Corrected words that nothing stands
    for remain a line of their own. `former` has the words of the replaced lines, by id.
    """
    found, unchanged = {}, _unchanged(former, heard)
    recognised = set(unchanged.values())
    for edit in db.execute(_WAITING, (video,)).fetchall():
        span, is_reworded = (edit["start"], edit["end"]), edit["text"] is not None
        free = [each for each in heard if each not in recognised]
        same_words = [e for e in free if edit["sign"] and checksum(e.text) == edit["sign"]]
        if edit["line"] in unchanged:
            parts = [unchanged[edit["line"]]]
        elif edit["minute"] in minutes and same_words:
            parts = [min(same_words, key=lambda each: abs(each.start - span[0]))]
        else:
            places = same_speech(span, [each[1:3] for each in free], not is_reworded)
            parts = [free[at] for at in places]
        if parts:
            longest = max(parts, key=lambda each: each.end - each.start)
            text, end = " ".join(each.text for each in parts), max(each.end for each in parts)
            line = StoredLine(longest.track, parts[0].start, end, text)
        elif is_reworded and edit["minute"] in minutes:
            line = StoredLine(None, *span, edit["text"])
        else:
            continue
        if edit["is_given"] or not (_is_of_an_erased_face(line) or _is_blocked(db, video, line)):
            heard = [each for each in heard if each not in parts]
            found[edit["line"]] = line._replace(track=None) if _is_of_an_erased_face(line) else line
        else:
            db.execute("DELETE FROM edited_lines WHERE line = ?", (edit["line"],))
    return found, heard


def _unchanged(former: Mapping[int, str], heard: Sequence[StoredLine]) -> dict[int, StoredLine]:
    """Return, by their former ids, the lines whose words occur once before and once now."""
    before, now = Counter(former.values()), Counter(each.text for each in heard)
    once = {each.text: each for each in heard if before[each.text] == now[each.text] == 1}
    return {line: once[text] for line, text in former.items() if text in once}


def _is_of_an_erased_face(line: StoredLine) -> bool:
    return line.track is not None and line.track < 0


def said_by(db: Connection, tracks: Collection[int], people: Collection[int]) -> list[int]:
    """Return the ids of the lines that these tracks say, or that were given to these people."""
    query = f"SELECT id FROM lines WHERE track {AMONG}"
    theirs = among(column(db, query, among(tracks)))
    query = f"""SELECT lines.id FROM lines JOIN tracks own ON own.id = track WHERE lines.id {AMONG}
    AND (NOT {OVERRULED} OR (lines.id, own.person) IN {GIVEN_LINES})"""
    return sorted({*column(db, query, theirs), *line_edits.given_to(db, people)})


def erase_lines(db: Connection, tracks: Collection[int], people: Collection[int]) -> None:
    """Erase the lines of `said_by` for good. Call it before erasing the tracks."""
    doomed = among(said_by(db, tracks, people))
    query = f"DELETE FROM lines WHERE id {AMONG} RETURNING video, track, start, end, text"
    for video, *line in db.execute(query, (doomed,)).fetchall():
        silence(db, video, StoredLine(*line))
    query = f"DELETE FROM edited_lines WHERE line {AMONG} RETURNING video, start, end, sign"
    db.executemany("INSERT INTO silences VALUES (?,?,?,?)", db.execute(query, (doomed,)).fetchall())
    db.execute(f"UPDATE lines SET track = NULL WHERE track {AMONG}", (among(tracks),))
    purge_words(db)


def silence(db: Connection, video: int, line: StoredLine) -> None:
    """Block a line from ever being stored again.

    It is matched by time, and by a checksum of its text in case the subtitles are shifted.
    """
    if not _is_blocked(db, video, line):
        row = video, line.start, line.end, checksum(line.text)
        db.execute("INSERT INTO silences VALUES (?,?,?,?)", row)


def _is_blocked(db: Connection, video: int, line: StoredLine) -> bool:
    overlaps = "2 * (min(end, ?3) - max(start, ?2)) >= min(end - start, ?3 - ?2)"
    query = f"SELECT 1 FROM silences WHERE video = ?1 AND ({overlaps} OR sign = ?4)"
    return bool(value(db, query, video, line.start, line.end, checksum(line.text)))


def clear_lines(db: Connection, video: int) -> None:
    """Delete a video's transcript, so that it will be transcribed again."""
    for table in ("lines", "hearings", "audio_streams"):
        db.execute(f"DELETE FROM {table} WHERE video = ?", (video,))


def purge_words(db: Connection) -> None:
    """Rebuild the full-text index, which otherwise keeps the words of deleted lines."""
    # 'optimize' is faster, but in SQLite 3.40 its thousandth call leaves the index unreadable.
    db.execute("INSERT INTO words (words) VALUES ('rebuild')")


def reindex_words(db: Connection) -> None:
    """Refill the full-text index from the stored lines."""
    db.execute("DELETE FROM words")
    line_edits.index_words(db, column(db, "SELECT id FROM lines"))


def load_lines(
    db: Connection, videos: Collection[int], says: str | None = None
) -> Iterator[sqlite3.Row]:
    """Yield these videos' lines, with the speaker's `name`, in order of video and time.

    With `says`, yield only the lines that contain all its words.
    """
    query = f"SELECT * FROM {_SPOKEN} LEFT JOIN current_names USING (person) WHERE video {AMONG}"
    if says is None:
        yield from db.execute(f"{query} ORDER BY video, start, id", (among(videos),))
    elif (phrases := fts_query(says)) and videos_heard(db):
        query += (
            " AND id IN (SELECT rowid FROM words WHERE words MATCH ?) ORDER BY video, start, id"
        )
        yield from db.execute(query, (among(videos), phrases))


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
    found: dict[int, list[TranscriptLine]] = {v: [] for v in paths if v in transcribed}
    for row in load_lines(db, found, says):
        line = line_of(row, paths[row["video"]])
        if (not owners or line.owner in owners) and (line.confirmed or not confirmed):
            found[row["video"]].append(line)
    is_excerpt = bool(owners or confirmed or says is not None)
    return [_transcript(db, v, paths[v], own) for v, own in found.items() if own or not is_excerpt]


def warn_of_untranscribed(db: Connection, items: Sequence[VideoInfo]) -> None:
    """Warn about videos that are not fully transcribed, as they would seem to have no speech."""
    asked = {ids.number(each.id, "v") for each in items if not each.is_photo}
    if left_out := asked & untranscribed(db):
        log.warning(
            "Left out %d of %s, not yet transcribed; `pml-face index --speech` does that",
            len(left_out),
            counted(len(asked), "video"),
        )


def line_of(row: sqlite3.Row, path: str) -> TranscriptLine:
    """Convert a row from `load_lines` to a `TranscriptLine`."""
    track, group = (f"t{row['speaker']}", f"g{row['group']}") if row["speaker"] else (None, None)
    checked = bool(row["is_checked"])
    said = row["start"], row["end"], row["name"], checked or bool(row["is_confirmed"]), row["text"]
    return TranscriptLine(path, *said, track, group, f"v{row['video']}", f"l{row['id']}", checked)


def _transcript(db: Connection, video: int, path: str, lines: list[TranscriptLine]) -> Timeline:
    row = db.execute("SELECT * FROM videos WHERE id = ?", (video,)).fetchone()
    timebase = timebase_of(db, row, path)
    return Timeline(
        path, row["duration"], timebase=timebase, origin=row["digest"], lines=tuple(lines)
    )
