"""Resolving the id of a track, or of a group, person or video that owns tracks."""

from pml_face.archive import ids
from pml_face.archive.groups import current_group
from pml_face.archive.sql import Connection, value

#: For each kind of id: where it is listed, and which tracks are its own.
OWNERS = {
    "t": ("tracks WHERE id = ?", "id = ?1"),
    "g": ("groups WHERE id = ?", '"group" = ?1 AND person IS NULL'),
    "p": ("current_names WHERE person = ?", "person = ?1"),
    "v": ("videos WHERE id = ?", "video = ?1"),
}


def existing(db: Connection, owner: str, kinds: str) -> tuple[str, int]:
    """Parse an id into (kind, number), following group merges. Raise if it does not exist."""
    kind, number = ids.parse(owner, kinds)
    number = current_group(db, number) if kind == "g" else number
    if not value(db, f"SELECT 1 FROM {OWNERS[kind][0]}", number):
        raise ids.absent(kind, number)
    return kind, number
