"""The gallery's layout in a model file: a table of metadata, and one array of all embeddings."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from pml_face.arrays import Features
from pml_face.errors import ModelFileError
from pml_face.identity import ClipFeatures, Gallery, Member

Listing = dict[str, list[Any]]


def rows_of(member: Member) -> bytes:
    """Return a member's features, followed by its views, as little-endian float32 bytes."""
    parts = [member.clip.features, member.clip.views]
    return b"".join(part.astype("<f4").tobytes() for part in parts if part is not None)


def listing_of(gallery: Gallery) -> Listing:
    """Return the gallery's metadata by column, with a checksum of each member's embeddings."""
    described = [
        {
            "person": member.person,
            "session": member.session,
            "is_fitted": member.is_fitted,
            "name": member.clip.name,
            "digest": member.clip.digest,
            "part": member.clip.part,
            "frames": len(member.clip.features),
            "views": 0 if member.clip.views is None else len(member.clip.views),
            "is_loose": member.is_loose,
            "checksum": zlib.crc32(rows_of(member)),
        }
        for member in gallery.members
    ]
    return by_columns(described) | {"quality": gallery.column("quality")}


def by_columns(rows: list[dict[str, Any]]) -> Listing:
    """Transpose a list of records into a dictionary of columns."""
    return {column: [row[column] for row in rows] for column in rows[0]}


class StoredMembers(Sequence[Member]):
    """Gallery members that are read on demand. `damaged` is the checksum error text."""

    def __init__(self, listing: Listing, rows: Features, damaged: str) -> None:
        self.listing, self._rows, self._damaged = listing, rows, damaged
        self._firsts = np.cumsum([0, *np.add(listing["frames"], listing["views"]).tolist()])
        lengths = {len(column) for column in listing.values()}
        if self._firsts[-1] != len(rows) or len(lengths) > 1 or not all(listing["frames"]):
            raise ValueError("the gallery's listing and features disagree")

    def __len__(self) -> int:
        return len(self._firsts) - 1

    def __iter__(self) -> Iterator[Member]:
        if isinstance(self._rows, np.memmap):  # Windows cannot replace a file that is mapped
            self._rows = np.array(self._rows)
        return iter(self._all)

    @overload
    def __getitem__(self, at: int) -> Member: ...
    @overload
    def __getitem__(self, at: slice) -> list[Member]: ...
    def __getitem__(self, at: int | slice) -> Member | list[Member]:
        return self._all[at] if isinstance(at, slice) else self._read(range(len(self))[at])

    @cached_property
    def _all(self) -> list[Member]:
        return [self._read(at) for at in range(len(self))]

    def _read(self, at: int) -> Member:
        each = {column: values[at] for column, values in self.listing.items()}
        rows = self._rows[self._firsts[at] : self._firsts[at + 1]]
        rows = np.array(rows) if isinstance(rows, np.memmap) else rows
        if "checksum" in each and each["checksum"] != zlib.crc32(rows.tobytes()):
            raise ModelFileError(self._damaged)
        features, views = rows[: each["frames"]], rows[each["frames"] :] if each["views"] else None
        held: dict[str, Any] = dict(views=views, qualities=np.full(len(features), each["quality"]))
        clip = ClipFeatures(each["name"], features, each["digest"], each["part"], **held)
        return Member(each["person"], clip, each["session"], each["is_fitted"], each["is_loose"])


class StoredGallery(Gallery):
    """A gallery from a model file, which answers metadata queries without reading embeddings."""

    members: StoredMembers

    def column(self, key: str) -> list[Any]:
        return self.members.listing[key]
