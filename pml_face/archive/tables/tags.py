"""What has been read from files' own tags, so that nothing is read into the archive twice."""

import zlib
from collections.abc import Iterable

from pml_face.archive.tables.connection import Connection, column, value
from pml_face.media.xmp.regions import Region


def unread(db: Connection, video: int, regions: Iterable[Region]) -> list[Region]:
    """A region counts once. What the user then undoes stays undone, wherever the file goes."""
    known = set(column(db, "SELECT sign FROM regions WHERE video = ?", video))
    return [region for region in regions if _sign(region) not in known]


def note_read(db: Connection, video: int, regions: list[Region], are_all: bool = True) -> None:
    if regions and are_all:
        db.execute("DELETE FROM regions WHERE video = ?", (video,))
    rows = ((video, _sign(region)) for region in regions)
    db.executemany("INSERT OR IGNORE INTO regions VALUES (?, ?)", rows)


def note_date(db: Connection, video: int, date: str | None) -> None:
    """A copy that has lost its tags takes nothing away."""
    if date:
        db.execute("REPLACE INTO dates VALUES (?, ?)", (video, date))


def date_of(db: Connection, video: int) -> str | None:
    return value(db, "SELECT date FROM dates WHERE video = ?", video)


def is_settled(db: Connection, track: int, person: int | None) -> bool:
    """Whether the track has this name already, or the user has said otherwise in the archive."""
    query = (
        "SELECT 1 FROM labels WHERE track = ?1 AND ended IS NULL "
        "AND (person = ?2 OR is_them AND made NOT IN imports) "
        "UNION ALL SELECT 1 FROM ignored WHERE track = ?1 AND ended IS NULL"
    )
    return bool(value(db, query, track, person))


def _sign(region: Region) -> int:
    numbers = (f"{number:.3f}" for number in (region.time, *region.box))
    return zlib.crc32(" ".join([region.name, *numbers]).encode())
