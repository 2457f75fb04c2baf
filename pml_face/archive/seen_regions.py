"""The archive records the XMP regions it has read or written, so that none is imported twice.

A region is matched by a checksum of its name and by IoU, as other programs round its box.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Sequence

from pml_face.archive.sql import Connection, column, decoding, value
from pml_face.media.xmp.regions import Region

_SAME_BOX = 0.5  # IoU


def finder(db: Connection, video: int) -> Callable[[Region], bool]:
    """Return a predicate for whether a region was already read, or exported as a label."""
    seen = _Seen(db, video, are_guesses=False)
    exact = set(column(db, "SELECT sign FROM regions WHERE video = ?", video))
    return lambda region: bool(seen.rows_like(region)) or _format_2_checksum(region) in exact


def guess_finder(db: Connection, video: int) -> Callable[[Region], bool]:
    """Return a predicate for whether a region was exported as a guess.

    The sidecar cannot be trusted to say so, as other programs may drop that field.
    """
    seen = _Seen(db, video, are_guesses=True)
    return lambda region: bool(seen.rows_like(region))


def note_read(db: Connection, video: int, regions: Sequence[Region]) -> None:
    """Record all of a file's regions as read. Drop the absent ones, so that they can return."""
    if regions and value(db, "SELECT count(*) FROM files WHERE video = ?", video) == 1:
        clear(db, video)
    _add(db, video, regions, are_guesses=False)


def note_written(
    db: Connection,
    video: int,
    labels: Iterable[Region],
    guesses: Iterable[Region],
    remaining: Sequence[Region] | None,
) -> None:
    """Record exported regions, and drop earlier guesses that are not `remaining` in the sidecar."""
    if remaining is not None:
        seen = _Seen(db, video, are_guesses=True)
        gone = seen.rows.keys() - {row for each in remaining for row in seen.rows_like(each)}
        db.executemany("DELETE FROM seen_regions WHERE rowid = ?", ((row,) for row in gone))
    _add(db, video, labels, are_guesses=False)
    _add(db, video, guesses, are_guesses=True)


def carry_over(db: Connection, former: int, video: int) -> None:
    """Copy the record of seen regions from `former` to the video that replaced it in its file."""
    for table, columns in [("regions", "sign"), ("seen_regions", "is_guess, name_checksum, place")]:
        query = f"INSERT OR IGNORE INTO {table} SELECT ?, {columns} FROM {table} WHERE video = ?"
        db.execute(query, (video, former))


def clear(db: Connection, video: int) -> None:
    """Delete the record of a video's regions, except exported guesses, so they are read again."""
    db.execute("DELETE FROM regions WHERE video = ?", (video,))
    db.execute("DELETE FROM seen_regions WHERE video = ? AND NOT is_guess", (video,))


class _Seen:
    @decoding()
    def __init__(self, db: Connection, video: int, are_guesses: bool) -> None:
        query = (
            "SELECT rowid, name_checksum, place FROM seen_regions WHERE video = ? AND is_guess = ?"
        )
        self.rows: dict[int, tuple[int, Region]] = {}
        for row, name, place in db.execute(query, (video, are_guesses)):
            time, left, top, right, bottom = json.loads(place)
            self.rows[row] = name, Region("", (left, top, right, bottom), time)

    def rows_like(self, region: Region) -> list[int]:
        wanted = zlib.crc32(region.name.encode())
        return [
            row
            for row, (name, seen) in self.rows.items()
            if name == wanted and seen.is_like(region) and seen.overlap(region.box) >= _SAME_BOX
        ]


def _add(db: Connection, video: int, regions: Iterable[Region], are_guesses: bool) -> None:
    for each in regions:
        place = json.dumps([round(number, 4) for number in (each.time, *each.box)])
        row = video, are_guesses, zlib.crc32(each.name.encode()), place
        db.execute("INSERT OR IGNORE INTO seen_regions VALUES (?, ?, ?, ?)", row)


def _format_2_checksum(region: Region) -> int:
    """Return the checksum that format 2 stored for a region. It counts until the file is reread."""
    numbers = (f"{number:.3f}" for number in (region.time, *region.box))
    return zlib.crc32(" ".join([region.name, *numbers]).encode())
