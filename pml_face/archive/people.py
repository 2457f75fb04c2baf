"""Who is in the archive: names, and the record of changes by which each can be undone.

A row of `names`, `labels`, `ignored` or `clips` is `made` by one change and may be `ended` by a
later one. Deleting the last change therefore undoes it.
"""

import hashlib
import secrets

from pml_face.archive import history, settings
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.errors import NotFoundError
from pml_face.names import spelling_among
from pml_face.settings import not_one_of

_FORGOTTEN = "forgotten"
_NAMELESS_CHANGE = "A change under a name that is forgotten"


def numbers_by_name(db: Connection) -> dict[str, int]:
    return dict(map(tuple, db.execute("SELECT name, person FROM current_names ORDER BY name")))


def number_of(db: Connection, name: str) -> int:
    known = numbers_by_name(db)
    if (name := spelling_among(known, name)) in known:
        return known[name]
    if not known:
        raise NotFoundError(f"unknown person {name!r}; nobody in this archive has a name yet")
    raise NotFoundError(not_one_of("person", name, list(known)))


def name_of(db: Connection, person: int) -> str:
    return value(db, "SELECT name FROM current_names WHERE person = ?", person)


def begin_change_of(db: Connection, name: str, summary: str) -> tuple[int, int]:
    """The person of that name, who may be new, and a change that concerns them."""
    if person := numbers_by_name(db).get(name):
        return person, history.begin_change(db, person, summary)
    person = add(db, name, change := history.begin_change(db, None, summary))
    db.execute("UPDATE changes SET person = ? WHERE id = ?", (person, change))
    return person, change


def add(db: Connection, name: str, change: int) -> int:
    person = value(db, "INSERT INTO people VALUES (NULL) RETURNING id")
    db.execute("INSERT INTO names VALUES (?, ?, ?, NULL)", (person, name, change))
    return person


def once_called(db: Connection, name: str) -> int | None:
    """Who has this name, or else whom its last bearer has become by a rename or a merge."""
    query = "SELECT person, ended FROM names WHERE {} = ? ORDER BY ended NOT NULL, made DESC"
    found = db.execute(query.format("name"), (name,)).fetchone()
    while found and found["ended"]:
        heir = value(db, "SELECT person FROM changes WHERE id = ?", found["ended"])
        found = db.execute(query.format("person"), (heir,)).fetchone()
    return found and found["person"]


def has_forgotten_anybody(db: Connection) -> bool:
    return settings.read_setting(db, _FORGOTTEN) is not None


def is_forgotten(db: Connection, name: str) -> bool:
    """Whether it was, and has not been given again since."""
    salt, hashes = settings.read_setting(db, _FORGOTTEN) or ("", [])
    return _hashed(name, salt) in hashes and not once_called(db, name)


def _note_forgotten(db: Connection, erased: list[int]) -> None:
    """Files' tags may still hold their names. A hash tells them apart, and cannot be read."""
    salt, hashes = settings.read_setting(db, _FORGOTTEN) or (secrets.token_hex(8), [])
    names = column(db, f"SELECT name FROM names WHERE person {AMONG}", among(erased))
    settings.write_setting(
        db, _FORGOTTEN, [salt, sorted({*hashes, *(_hashed(n, salt) for n in names)})]
    )


def _hashed(name: str, salt: str) -> str:
    return hashlib.sha256((salt + name.casefold()).encode()).hexdigest()[:12]


def rename(db: Connection, old: str, new: str) -> str:
    """Onto a name that exists, the two people merge. Returns what was done."""
    person = number_of(db, old)
    old, new = name_of(db, person), spelling_among(numbers_by_name(db), new)
    if old == new:
        return f"{old} has that name already"
    heir = numbers_by_name(db).get(new, person)
    summary = f"Renamed {old} to {new}" if heir == person else f"Merged {old} into {new}"
    change = history.begin_change(db, heir, summary)
    _end(db, "names", person, change)
    if heir == person:
        db.execute("INSERT INTO names VALUES (?, ?, ?, NULL)", (person, new, change))
    else:
        _bequeath(db, person, heir, change)
    return summary


def merged_into(db: Connection, person: int) -> list[int]:
    """The person, and everybody who has become part of them."""
    return column(
        db,
        "WITH RECURSIVE merged(id) AS (VALUES (?) UNION SELECT names.person FROM merged "
        "JOIN changes ON changes.person = merged.id JOIN names ON ended = changes.id) "
        "SELECT id FROM merged",
        person,
    )


def erase(db: Connection, person: int) -> None:
    """Delete a person with their history. Others get back the labels that they had lost to it."""
    erased = merged_into(db, person)
    _note_forgotten(db, erased)
    _erase_from_others_past(db, person)
    _keep_what_concerns_others(db, erased)
    replaced = history.take_replaced(db, erased)
    db.execute(f"DELETE FROM people WHERE id {AMONG}", (among(erased),))
    for said in replaced:
        history.reinstate(db, said)


def _keep_what_concerns_others(db: Connection, erased: list[int]) -> None:
    """A face that was moved to them from somebody else is still not that other person."""
    db.execute(
        f"UPDATE changes SET (person, summary) = (NULL, ?) WHERE person {AMONG} AND id IN "
        f"(SELECT made FROM labels WHERE person NOT {AMONG} AND NOT is_them "
        "UNION SELECT made FROM splits)",
        (_NAMELESS_CHANGE, among(erased), among(erased)),
    )


def _erase_from_others_past(db: Connection, person: int) -> None:
    """Somebody else may have had their name by mistake."""
    name = name_of(db, person)
    db.execute(
        "UPDATE changes SET summary = ?2 "
        "WHERE instr(summary, ?1) AND EXISTS (SELECT 1 FROM names WHERE name = ?1 "
        "AND (names.person = changes.person OR ended = changes.id))",
        (name, _NAMELESS_CHANGE),
    )
    db.execute("UPDATE names SET name = 'Person p' || person WHERE name = ?", (name,))


def _bequeath(db: Connection, person: int, heir: int, change: int) -> None:
    """Where one of the two was said to be in a track and the other not, the yes stands."""
    values = {"person": person, "heir": heir, "change": change}
    for statement in (
        "UPDATE labels SET ended = :change WHERE person = :heir AND ended IS NULL AND NOT is_them "
        "AND track IN (SELECT track FROM current_labels WHERE person = :person AND is_them)",
        "INSERT INTO labels SELECT track, :heir, is_them, is_by_group, :change, NULL "
        "FROM current_labels WHERE person = :person "
        "AND track NOT IN (SELECT track FROM current_labels WHERE person = :heir)",
        "INSERT INTO clips SELECT :heir, :change, NULL, name, digest, part, session, is_loose, "
        "thumbnail, arrays FROM clips WHERE person = :person AND ended IS NULL",
    ):
        db.execute(statement, values)
    _end(db, "labels", person, change)
    _end(db, "clips", person, change)


def _end(db: Connection, table: str, person: int, change: int) -> None:
    db.execute(f"UPDATE {table} SET ended = ? WHERE person = ? AND ended IS NULL", (change, person))
