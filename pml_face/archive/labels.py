"""A label records that a track is a person, is not that person, or is to be ignored."""

import logging
import re
from collections.abc import Collection, Sequence

from pml_face.archive import groups, history, ids, people
from pml_face.archive.client_view import ClientView, check_effects, check_view
from pml_face.archive.expressions import IGNORED
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.errors import DataError, UsageError
from pml_face.identity.label_rules import GroupMember, Label, covered_by_group_label
from pml_face.names import counted, spelling_among

log = logging.getLogger(__name__)


def label(
    db: Connection,
    name: str,
    given: Sequence[str],
    is_them: bool,
    besides: Sequence[str] = (),
    is_move: bool = False,
    seen: ClientView | None = None,
) -> str:
    """Label tracks as one change, and return its summary. See `Archive.label` for the arguments."""
    if not is_them and (besides or is_move):
        raise UsageError("a label that says who somebody is not can neither move nor leave out")
    check_view(db, seen)
    name = spelling_among(people.numbers_by_name(db), name)
    known = people.numbers_by_name(db).get(name, 0) if is_them else people.number_of(db, name)
    by_group: dict[int, bool] = {}
    for kind, number in _parsed(db, given):
        by_group |= dict.fromkeys(_tracks_of(db, kind, number, known, is_them), kind != "t")
    if not by_group:
        raise DataError("each of those tracks has a label of its own; name them by their own ids")
    query = "SELECT track FROM current_labels WHERE person = ? AND is_them = ? AND NOT is_by_group"
    by_group |= dict.fromkeys(by_group.keys() & column(db, query, known, is_them), False)
    others = set(existing(db, besides)).difference(by_group)
    check_view(db, seen, {*by_group, *others})
    if is_them:
        _check_overruled(db, by_group, known, seen)
    summary = f"Labelled {counted(len(by_group), 'track')} as {'' if is_them else 'not '}{name}"
    summary += f", and {len(others)} as somebody else" if others else ""
    if not known and re.fullmatch(r"[tg][0-9]+|.*\?", name):
        log.warning("The new name %s looks like an id or a guess; `undo` takes it back", name)
    person, change = people.begin_change_of(db, name, summary)
    if is_move:
        query = f"SELECT id, person FROM tracks WHERE id {AMONG} AND person != ?"
        for track, former in db.execute(query, (among(by_group), person)).fetchall():
            say(db, change, former, {track: False}, is_them=False)
    if mixed := groups.among_others(db, by_group, others):
        groups.split(db, [mixed], change)
    say(db, change, person, dict.fromkeys(others, False), is_them=False)
    if is_them:
        query = f"UPDATE ignored SET ended = ? WHERE track {AMONG} AND ended IS NULL"
        db.execute(query, (change, among(by_group)))
    say(db, change, person, by_group, is_them)
    return summary


def say(db: Connection, change: int, person: int, by_group: dict[int, bool], is_them: bool) -> None:
    """Store labels for one person, and end the labels that they replace.

    `by_group` maps each track's id to whether it was labelled through its group.
    """
    db.execute(
        f"UPDATE labels SET ended = ? WHERE track {AMONG} AND ended IS NULL "
        "AND (person = ? OR is_them AND ?)",
        (change, among(by_group), person, is_them),
    )
    db.executemany(
        "INSERT INTO labels VALUES (?, ?, ?, ?, ?, NULL)",
        ((track, person, is_them, is_by_group, change) for track, is_by_group in by_group.items()),
    )


def split(db: Connection, given: Sequence[str], together: bool, seen: ClientView | None) -> str:
    """Move tracks into one new group or into one each, and return the change's summary."""
    tracks = existing(db, given)
    check_view(db, seen, tracks)
    theirs = f'SELECT "group" FROM tracks WHERE id {AMONG}'
    rest = f'SELECT 1 FROM tracks WHERE id NOT {AMONG} AND "group" IN ({theirs})'
    if not value(db, rest, among(tracks), among(tracks)):
        raise DataError("choose some of a group's faces, and leave at least one in it")
    change = history.begin_change(db, None, summary := f"Split off {counted(len(tracks), 'track')}")
    groups.split(db, [tracks] if together else [[each] for each in tracks], change)
    return summary


def choose_portrait(db: Connection, given: str, seen: ClientView | None) -> str:
    """Make a confirmed track its person's portrait, and return the change's summary."""
    check_view(db, seen, tracks := existing(db, [given]))
    if not (
        person := value(db, "SELECT person FROM tracks WHERE id = ? AND is_confirmed", *tracks)
    ):
        raise DataError("only a confirmed face can be a portrait")
    # The summary has no name, which would have to follow a rename or an erasure.
    change = history.begin_change(db, person, summary := "Chose a portrait")
    db.execute("INSERT INTO portraits VALUES (?, ?)", (*tracks, change))
    return summary


def ignore(db: Connection, given: Sequence[str], seen: ClientView | None) -> str:
    """Mark tracks as ignored, and return the change's summary.

    This is for false detections and people of no interest. A group's named tracks are skipped.
    """
    wanted: set[int] = set()
    for kind, number in _parsed(db, given):
        _tracks_of(db, kind, number, 0, is_them=True)
        own = {"t": "id = ?", "g": '"group" = ? AND person IS NULL', "p": "person = ?"}[kind]
        wanted.update(
            column(db, f"SELECT id FROM tracks WHERE {own} AND id NOT IN {IGNORED}", number)
        )
    check_view(db, seen, wanted)
    if not wanted:
        raise DataError("those tracks are ignored already, or have names; give their own ids")
    change = history.begin_change(db, None, summary := f"Ignored {counted(len(wanted), 'track')}")
    _check_overruled(db, wanted, 0, seen)
    db.executemany("INSERT INTO ignored VALUES (?, ?, NULL)", ((track, change) for track in wanted))
    query = f"UPDATE labels SET ended = ? WHERE track {AMONG} AND ended IS NULL AND is_them"
    db.execute(query, (change, among(wanted)))
    return summary


def ignored_in(db: Connection, video: int) -> set[int]:
    """Return the ids of a video's ignored tracks."""
    return set(column(db, f"SELECT id FROM tracks WHERE video = ? AND id IN {IGNORED}", video))


def rejected_in(db: Connection, video: int) -> set[int]:
    """Return the ids of a video's tracks for which a name has been rejected."""
    query = (
        "SELECT id FROM tracks JOIN current_labels ON track = id WHERE video = ? AND NOT is_them"
    )
    return set(column(db, query, video))


def said_of(db: Connection, track: int) -> tuple[set[str], str | None]:
    """Return the names that were rejected for a track, and the one that was confirmed."""
    query = """SELECT name FROM current_labels JOIN current_names USING (person)
        WHERE track = ? AND is_them = ?"""
    return set(column(db, query, track, False)), next(iter(column(db, query, track, True)), None)


def existing(db: Connection, given: Sequence[str]) -> list[int]:
    """Parse track ids into sorted numbers, and raise if one is not in the archive."""
    tracks = sorted({ids.number(each, "t") for each in given})
    known = column(db, f"SELECT id FROM tracks WHERE id {AMONG}", among(tracks))
    if absent := set(tracks).difference(known):
        raise ids.absent("t", min(absent))
    return tracks


def _parsed(db: Connection, given: Sequence[str]) -> list[tuple[str, int]]:
    """Parse ids into (kind, number), with tracks last so that their labels override groups'."""
    if not given:
        raise UsageError("give at least one id of a track or a group")
    parsed = (ids.parse(text, "tgp") for text in given)
    return sorted((kind, groups.current_group(db, n) if kind == "g" else n) for kind, n in parsed)


def _tracks_of(db: Connection, kind: str, number: int, person: int, is_them: bool) -> list[int]:
    field = {"t": "id", "g": '"group"', "p": "person"}[kind]
    if not (tracks := column(db, f"SELECT id FROM tracks WHERE {field} = ?", number)):
        raise ids.absent(kind, number)
    return _of_group(db, number, person, is_them) if kind == "g" else tracks


def _of_group(db: Connection, group: int, person: int, is_them: bool) -> list[int]:
    query = f'SELECT id, person, is_confirmed, id IN {IGNORED} FROM tracks WHERE "group" = ?'
    members = [GroupMember(*row) for row in db.execute(query, (group,))]
    query = f"SELECT * FROM current_labels WHERE track {AMONG}"
    label_rows = db.execute(query, (among(each.track for each in members),))
    return covered_by_group_label(members, [Label(*row) for row in label_rows], person, is_them)


def _check_overruled(
    db: Connection, tracks: Collection[int], person: int, seen: ClientView | None
) -> None:
    """Warn of the tracks that are confirmed as somebody else, or refuse if the client must ask."""
    rows = db.execute(
        "SELECT name, count(*) FROM current_labels JOIN current_names USING (person) "
        f"WHERE track {AMONG} AND is_them AND person != ? GROUP BY name",
        (among(tracks), person),
    ).fetchall()
    check_effects(seen, [f"{name} would lose {counted(n, 'confirmed face')}" for name, n in rows])
    for name, count in rows:
        log.warning("%s had been confirmed as %s", counted(count, "track"), name)
