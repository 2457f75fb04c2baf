"""What has been read from files' own tags, so that nothing is read into the archive twice."""

import zlib
from collections.abc import Callable

from pml_face.archive.tables.connection import Connection, column, value
from pml_face.media.xmp.regions import Region


def reader(db: Connection, video: int) -> Callable[[Region], bool]:
    """Tells whether a region has been read or written. What the user has undone stays undone."""
    known = set(column(db, "SELECT sign FROM regions WHERE video = ?", video))
    return lambda region: _sign(region) in known


def note_read(db: Connection, video: int, regions: list[Region], are_all: bool = True) -> None:
    """Those that have gone are let go, so that a name can be changed back. Copies may differ."""
    if regions and are_all and value(db, "SELECT count(*) FROM files WHERE video = ?", video) == 1:
        db.execute("DELETE FROM regions WHERE video = ?", (video,))
    rows = ((video, _sign(region)) for region in regions)
    db.executemany("INSERT OR IGNORE INTO regions VALUES (?, ?)", rows)


def disown_regions(db: Connection, former: int, video: int) -> None:
    """Count a former picture's regions as read for the one that has taken its file."""
    query = "INSERT OR IGNORE INTO regions SELECT ?, sign FROM regions WHERE video = ?"
    db.execute(query, (video, former))


def guess_finder(db: Connection, video: int) -> Callable[[Region], bool]:
    """Return a test for the guesses that were exported, as other programs may drop our record."""
    guesses = _exported_guesses(db, video)
    return lambda region: any(_is_guess(region, *each) for each in guesses)


def note_guesses(
    db: Connection, video: int, guesses: list[Region], remaining: list[Region] | None
) -> None:
    """Remember exported guesses, and drop those that are not `remaining` in the own sidecar."""
    for checksum, box in _exported_guesses(db, video) if remaining is not None else ():
        if not any(_is_guess(region, checksum, box) for region in remaining or ()):
            query = "DELETE FROM exported_guesses WHERE (video, name_checksum, box) = (?, ?, ?)"
            db.execute(query, (video, checksum, box))
    rows = (
        (video, zlib.crc32(each.name.encode()), " ".join(f"{edge:.3f}" for edge in each.box))
        for each in guesses
    )
    db.executemany("INSERT OR IGNORE INTO exported_guesses VALUES (?, ?, ?)", rows)


def _exported_guesses(db: Connection, video: int) -> list[tuple[int, str]]:
    query = "SELECT name_checksum, box FROM exported_guesses WHERE video = ?"
    return [(checksum, box) for checksum, box in db.execute(query, (video,))]


def _is_guess(region: Region, name_checksum: int, box: str) -> bool:
    left, top, right, bottom = map(float, box.split())
    is_named_so = zlib.crc32(region.name.encode()) == name_checksum
    return is_named_so and bool(region.overlap((left, top, right, bottom)))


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
