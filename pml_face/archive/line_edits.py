"""The user's corrections of a transcript: who says a line, and its words.

Both are rows that a change has `made`, of which the latest holds. They hang on a row of
`edited_lines`, which has the line's time and so finds it again when its video is heard anew.
"""

from collections.abc import Collection, Iterable, Sequence

from pml_face.archive import history, ids, people
from pml_face.archive.client_view import ClientView, check_lines, check_view
from pml_face.archive.expressions import GIVEN_LINES, LINE_TEXT
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.archive.word_index import checksum, searchable
from pml_face.errors import UsageError
from pml_face.names import counted, printable, spelling_among

MAX_LINE_LENGTH = 5000


def are_lines(given: Sequence[str]) -> bool:
    """Return whether these are ids of lines. Raise if only some are."""
    kinds = {ids.parse(each, "tgpl")[0] == "l" for each in given}
    if len(kinds) > 1:
        raise UsageError("give either lines or faces, as a line's speaker renames no face")
    return True in kinds


def give(
    db: Connection, name: str, given: Sequence[str], is_them: bool, shown: ClientView | None
) -> str:
    """Record that a person says these lines, or does not, and return the change's summary."""
    lines = _anchored(db, given, shown)
    name = spelling_among(people.numbers_by_name(db), name)
    if not is_them:
        people.number_of(db, name)  # which refuses an unknown name
    amount = counted(len(lines), "line")
    summary = f"Gave {amount} to {name}" if is_them else f"Marked {amount} as not said by {name}"
    person, change = people.begin_change_of(db, name, summary)
    rows = ((line, person, is_them, change) for line in lines)
    db.executemany("INSERT INTO speakers VALUES (?, ?, ?, ?)", rows)
    return summary


def reword(db: Connection, given: str, words: str, shown: ClientView | None) -> str:
    """Replace a line's words, and return the change's summary."""
    if not 0 < len(text := " ".join(printable(words).split())) <= MAX_LINE_LENGTH:
        raise UsageError(f"a line must have from 1 to {MAX_LINE_LENGTH} characters")
    (line,) = _anchored(db, [given], shown)
    # The summary has no words, which would have to go when the line is erased.
    change = history.begin_change(db, None, summary := "Corrected the words of a line")
    db.execute("INSERT INTO wordings VALUES (?, ?, ?)", (line, text, change))
    index_words(db, [line])
    return summary


def index_words(db: Connection, lines: Iterable[int]) -> None:
    """Put these lines' current words into the search index."""
    query = f"SELECT id, {LINE_TEXT} FROM lines WHERE id {AMONG}"
    rows = [(line, searchable(text)) for line, text in db.execute(query, (among(lines),))]
    db.executemany("REPLACE INTO words (rowid, text) VALUES (?, ?)", rows)


def given_to(db: Connection, persons: Collection[int]) -> list[int]:
    """Return the ids of the lines that the user has given to these people, also removed ones."""
    return column(db, f"SELECT line FROM {GIVEN_LINES} WHERE person {AMONG}", among(persons))


def _anchored(db: Connection, given: Sequence[str], shown: ClientView | None) -> list[int]:
    """Parse the ids of lines that are about to be edited, and record where those lines are."""
    lines = sorted({ids.number(each, "l") for each in given})
    check_view(db, shown)
    check_lines(db, shown, lines)
    query = f"SELECT id, video, minute, start, end, text FROM lines WHERE id {AMONG}"
    rows = db.execute(query, (among(lines),)).fetchall()
    if absent := set(lines).difference(row["id"] for row in rows):
        raise ids.absent("l", min(absent))
    db.executemany(
        "INSERT OR IGNORE INTO edited_lines VALUES (?,?,?,?,?,?)",
        ((*place, checksum(text)) for *place, text in rows),
    )
    return lines
