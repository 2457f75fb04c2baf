"""The checks that refuse a change if its user saw something else, or was not told what it does."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pml_face.archive import ids
from pml_face.archive.sql import AMONG, Connection, among, value
from pml_face.errors import DataError

_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class ClientView:
    """A `ClientView` records what a client was showing, so that stale requests can be refused.

    Attributes
    ----------
    change : int
        The id of the archive's last change, or 0. Nothing later may concern the same tracks or
        lines, or a person who is to be forgotten or merged.
    people : mapping
        By id, the names that the request uses. Each must still be that person's.
    own : sequence of int
        Later changes that the user knows of, as they made them.
    erased : sequence of str, optional
        The tracks that the preview of an erasure listed. No other may be erased.
    accepted : sequence of str, optional
        The side effects that the user has agreed to. Any other raises `SideEffectError`.
    """

    change: int
    people: Mapping[str, str] = field(default_factory=dict)
    own: Sequence[int] = ()
    erased: Sequence[str] | None = None
    accepted: Sequence[str] | None = None


class SideEffectError(DataError):
    """A change would overrule confirmed names or merge two people. `effects` says how."""

    def __init__(self, effects: Sequence[str]) -> None:
        super().__init__(f"nothing was saved yet. {'. '.join(effects)}")
        self.effects = effects


def check_view(db: Connection, shown: ClientView | None, tracks: Collection[int] = ()) -> None:
    """Raise `DataError` if the names or tracks have changed since the client showed them."""
    if shown is None:
        return
    for person, name in shown.people.items():
        query = "SELECT name FROM current_names WHERE person = ?"
        if value(db, query, ids.number(person, "p")) != name:
            raise DataError(f"nothing was saved, as {name} has been renamed or forgotten meanwhile")
    if any(_has_news(db, shown, t, "track", tracks) for t in ("labels", "ignored", "splits")):
        raise DataError("nothing was saved, as those faces have been changed meanwhile")
    if shown.erased is not None and set(tracks) - {ids.number(t, "t") for t in shown.erased}:
        raise DataError("nothing was erased, as more faces would go now; look at them again")


def check_lines(db: Connection, shown: ClientView | None, lines: Collection[int]) -> None:
    """Raise `DataError` if these lines have been edited since the client showed them."""
    if shown and any(_has_news(db, shown, t, "line", lines) for t in ("speakers", "wordings")):
        raise DataError("nothing was saved, as that line has been changed meanwhile")


def check_person(db: Connection, shown: ClientView | None, person: int) -> None:
    """Raise `DataError` if a person has gained anything since the client showed them."""
    if shown and _has_news(
        db, shown, "(SELECT person, id AS made FROM changes)", "person", [person]
    ):
        raise DataError("nothing was saved, as that person has been changed meanwhile; look again")


def check_effects(shown: ClientView | None, effects: Sequence[str]) -> None:
    """Raise `SideEffectError` if the client asks to be told of side effects, and lacks one."""
    if shown and shown.accepted is not None and set(effects).difference(shown.accepted):
        raise SideEffectError(effects)


def _has_news(
    db: Connection, shown: ClientView, table: str, key: str, numbers: Collection[int]
) -> bool:
    query = f"SELECT 1 FROM {table} WHERE {key} {AMONG} AND made > ? AND made NOT {AMONG}"
    latest = min(max(shown.change, 0), _LARGEST_ID)
    return bool(value(db, query, among(numbers), latest, among(shown.own)))
