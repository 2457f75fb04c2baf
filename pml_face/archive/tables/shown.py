"""Refusing a request that rests on an outdated view of the archive."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pml_face.archive.tables import ids, people
from pml_face.archive.tables.connection import AMONG, Connection, among, value
from pml_face.errors import DataError

_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class ClientView:
    """What the user had in front of them when they asked for a change.

    Attributes
    ----------
    change : int
        The id of the archive's last change, or 0. Nothing later may concern the same tracks.
    people : mapping
        By id, the names that the request uses. Each must still be that person's.
    own : sequence of int
        Later changes that the user knows of, as they made them.
    erased : sequence of str, optional
        The tracks that an erasure was said to take. It may take no other.
    """

    change: int
    people: Mapping[str, str] = field(default_factory=dict)
    own: Sequence[int] = ()
    erased: Sequence[str] | None = None


def check(db: Connection, shown: ClientView | None, tracks: Collection[int] = ()) -> None:
    if shown is None:
        return
    for person, name in shown.people.items():
        if people.name_of(db, ids.number(person, "p")) != name:
            raise DataError(f"nothing was saved, as {name} has been renamed or forgotten meanwhile")
    latest = min(max(shown.change, 0), _LARGEST_ID)
    for table in ("labels", "ignored", "splits"):
        query = f"SELECT 1 FROM {table} WHERE track {AMONG} AND made > ? AND made NOT {AMONG}"
        if value(db, query, among(tracks), latest, among(shown.own)):
            raise DataError("nothing was saved, as those faces have been changed meanwhile")
    if shown.erased is not None and set(tracks) - {ids.number(t, "t") for t in shown.erased}:
        raise DataError("nothing was erased, as more faces would go now; look at them again")
