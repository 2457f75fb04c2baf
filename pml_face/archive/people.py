"""This module adds, renames, merges and erases the archive's people.

A row of `names`, `labels`, `ignored` or `clips` is `made` by one change and may be `ended` by a
later one. Deleting the last change therefore undoes it.
"""

import hashlib
import secrets

from pml_face.archive import history, settings
from pml_face.archive.client_view import ClientView, check_effects, check_person, check_view
from pml_face.archive.expressions import GIVEN_LINES
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.errors import NotFoundError
from pml_face.names import spelling_among
from pml_face.settings import not_one_of

_FORGOTTEN = "forgotten"
_NAMELESS_CHANGE = "A change under a name that is forgotten"


def numbers_by_name(db: Connection) -> dict[str, int]:
    """Map each current name to its person's id, in order of name."""
    return dict(map(tuple, db.execute("SELECT name, person FROM current_names ORDER BY name")))


def number_of(db: Connection, name: str) -> int:
    """Return the id of the person with this name, or raise `NotFoundError`."""
    known = numbers_by_name(db)
    if (name := spelling_among(known, name)) in known:
        return known[name]
    if not known:
        raise NotFoundError(f"unknown person {name!r}; nobody in this archive has a name yet")
    raise NotFoundError(not_one_of("person", name, list(known)))


def name_of(db: Connection, person: int) -> str:
    """Return a person's current name, or None if they have none."""
    return value(db, "SELECT name FROM current_names WHERE person = ?", person)


def begin_change_of(db: Connection, name: str, summary: str) -> tuple[int, int]:
    """Record a change to the named person, adding them if new. Return (person, change)."""
    if person := numbers_by_name(db).get(name):
        return person, history.begin_change(db, person, summary)
    person = add(db, name, change := history.begin_change(db, None, summary))
    db.execute("UPDATE changes SET person = ? WHERE id = ?", (person, change))
    return person, change


def add(db: Connection, name: str, change: int) -> int:
    """Add a person with this name as part of a change, and return their id."""
    person = value(db, "INSERT INTO people VALUES (NULL) RETURNING id")
    db.execute("INSERT INTO names VALUES (?, ?, ?, NULL)", (person, name, change))
    return person


def once_called(db: Connection, name: str) -> int | None:
    """Return the id of the person who has or last had this name, following merges, or None."""
    return _heir(db, "name", name)


def name_after_merges(db: Connection, person: int | None) -> str | None:
    """Return the current name of a person or of whomever they were merged into, or None."""
    return name_of(db, heir) if (heir := _heir(db, "person", person)) else None


def _heir(db: Connection, key: str, wanted: object) -> int | None:
    query = "SELECT person, ended FROM names WHERE {} = ? ORDER BY ended NOT NULL, made DESC"
    found = db.execute(query.format(key), (wanted,)).fetchone()
    while found and found["ended"]:
        target = value(db, "SELECT person FROM changes WHERE id = ?", found["ended"])
        found = db.execute(query.format("person"), (target,)).fetchone()
    return found and found["person"]


def has_forgotten_anybody(db: Connection) -> bool:
    return settings.read_setting(db, _FORGOTTEN) is not None


def is_forgotten(db: Connection, name: str) -> bool:
    """Return whether this name was erased and has not been used since."""
    salt, hashes = settings.read_setting(db, _FORGOTTEN) or ("", [])
    return _hashed(name, salt) in hashes and not once_called(db, name)


def _note_forgotten(db: Connection, erased: list[int]) -> None:
    """Store salted hashes of erased people's names.

    Files' tags may still hold the names. A hash recognises them there without being readable.
    """
    salt, hashes = settings.read_setting(db, _FORGOTTEN) or (secrets.token_hex(8), [])
    names = column(db, f"SELECT name FROM names WHERE person {AMONG}", among(erased))
    settings.write_setting(
        db, _FORGOTTEN, [salt, sorted({*hashes, *(_hashed(n, salt) for n in names)})]
    )


def _hashed(name: str, salt: str) -> str:
    return hashlib.sha256((salt + name.casefold()).encode()).hexdigest()[:12]


def rename(db: Connection, old: str, new: str, shown: ClientView | None) -> str:
    """Rename a person, merging them if the new name exists, and return a summary."""
    check_view(db, shown)
    person = number_of(db, old)
    old, new = name_of(db, person), spelling_among(numbers_by_name(db), new)
    if old == new:
        return f"{old} has that name already"
    target = numbers_by_name(db).get(new, person)
    if target != person:
        check_person(db, shown, person)
        check_effects(shown, [f"{new} exists already, so {old} would be merged into them"])
    summary = f"Renamed {old} to {new}" if target == person else f"Merged {old} into {new}"
    change = history.begin_change(db, target, summary)
    _end(db, "names", person, change)
    if target == person:
        db.execute("INSERT INTO names VALUES (?, ?, ?, NULL)", (person, new, change))
    else:
        _move_to(db, person, target, change)
    return summary


def merged_into(db: Connection, person: int) -> list[int]:
    """Return the ids of this person and of everybody who was merged into them."""
    return column(
        db,
        "WITH RECURSIVE merged(id) AS (VALUES (?) UNION SELECT names.person FROM merged "
        "JOIN changes ON changes.person = merged.id JOIN names ON ended = changes.id) "
        "SELECT id FROM merged",
        person,
    )


def erase(db: Connection, person: int) -> None:
    """Delete a person and their history, and restore others' labels that theirs had replaced."""
    erased = merged_into(db, person)
    _note_forgotten(db, erased)
    _remove_name_from_history(db, person)
    _anonymise_shared_changes(db, erased)
    replaced = history.take_replaced(db, erased)
    db.execute(f"DELETE FROM people WHERE id {AMONG}", (among(erased),))
    for record in replaced:
        history.reinstate(db, record)


def _anonymise_shared_changes(db: Connection, erased: list[int]) -> None:
    """Anonymise the erased people's changes that also affect others, so that they survive.

    A face that was moved to them from somebody else is still not that other person.
    """
    db.execute(
        f"UPDATE changes SET (person, summary) = (NULL, ?) WHERE person {AMONG} AND id IN "
        f"(SELECT made FROM labels WHERE person NOT {AMONG} AND NOT is_them "
        "UNION SELECT made FROM splits)",
        (_NAMELESS_CHANGE, among(erased), among(erased)),
    )


def _remove_name_from_history(db: Connection, person: int) -> None:
    """Remove a person's name from the history, as somebody else may have had it by mistake."""
    name = name_of(db, person)
    db.execute(
        "UPDATE changes SET summary = ?2 "
        "WHERE instr(summary, ?1) AND EXISTS (SELECT 1 FROM names WHERE name = ?1 "
        "AND (names.person = changes.person OR ended = changes.id))",
        (name, _NAMELESS_CHANGE),
    )
    db.execute("UPDATE names SET name = 'Person p' || person WHERE name = ?", (name,))


def _move_to(db: Connection, person: int, target: int, change: int) -> None:
    """Move a person's labels, clips and lines to `target`. If two conflict, the positive wins."""
    values = {"person": person, "heir": target, "change": change}
    for statement in (
        "UPDATE labels SET ended = :change WHERE person = :heir AND ended IS NULL AND NOT is_them "
        "AND track IN (SELECT track FROM current_labels WHERE person = :person AND is_them)",
        "INSERT INTO labels SELECT track, :heir, is_them, is_by_group, :change, NULL "
        "FROM current_labels WHERE person = :person "
        "AND track NOT IN (SELECT track FROM current_labels WHERE person = :heir)",
        "INSERT INTO clips SELECT :heir, :change, NULL, name, digest, part, session, is_loose, "
        "thumbnail, arrays FROM clips WHERE person = :person AND ended IS NULL",
        "INSERT INTO speakers SELECT DISTINCT line, :heir, 0, :change FROM speakers "
        "WHERE person = :person AND NOT is_them "
        f"AND line NOT IN (SELECT line FROM {GIVEN_LINES} WHERE person IN (:person, :heir))",
        f"INSERT INTO speakers SELECT line, :heir, 1, :change FROM {GIVEN_LINES} "
        "WHERE person = :person",
    ):
        db.execute(statement, values)
    _end(db, "labels", person, change)
    _end(db, "clips", person, change)


def _end(db: Connection, table: str, person: int, change: int) -> None:
    db.execute(f"UPDATE {table} SET ended = ? WHERE person = ? AND ended IS NULL", (change, person))
