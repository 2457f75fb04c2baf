"""These functions remove videos from the archive, and never touch their files."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pml_face.archive import (
    groups,
    guesses,
    ids,
    lines,
    marks,
    metric,
    recordings,
    seen_regions,
    videos,
)
from pml_face.archive.database import Database
from pml_face.archive.results import Removed
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.archive.tracks import is_large
from pml_face.errors import NotFoundError
from pml_face.extraction import cache
from pml_face.names import counted, counted_items

log = logging.getLogger(__name__)


def remove(
    database: Database, known: guesses.IdentifierCache, places: Iterable[str | os.PathLike[str]]
) -> Removed:
    """Remove the videos at `places`, which are files, folders or ids.

    A video given by path stays if it has a copy elsewhere, under the copy's path. The disks and the
    cache are searched outside the transaction, so that other changes do not wait for that.
    """
    with database.reading() as db:
        numbers, files = _find(db, database.path, places)
        stock = videos.Stock(db, database.path)
    changed = {*stock.changes(), *(video for video, _, _ in files)}
    with database.writing() as db:
        for video, stored, _ in files:
            db.execute("DELETE FROM files WHERE video = ? AND path = ?", (video, stored))
        videos.note_former_paths(db, (stored for _, stored, _ in files))
        numbers |= {v for v, _, place in files if not videos.has_other_file(db, v, place)}
        removed, digests = _drop(db, [v for v in numbers if videos.is_listed(db, v)])
        videos.take_stock(db, database.path, changed)
        renamed = guesses.update_guesses(db, known.members)
    cache.drop(digests)
    return replace(removed, renamed_tracks=renamed)


def _find(
    db: Connection, archive: Path, places: Iterable[str | os.PathLike[str]]
) -> tuple[set[int], list[tuple[int, str | bytes, Path]]]:
    """Return the videos given by id, and each other file's video, stored path and place."""
    locate, numbers, files = videos.Locator(db, archive), set[int](), []
    query = "SELECT video, path FROM files UNION SELECT id, path FROM videos"
    known = [(video, stored, Path(locate(stored))) for video, stored in db.execute(query)]
    for place in places:
        if (
            isinstance(place, str)
            and re.fullmatch(r"[vV][0-9]+", place)
            and not Path(place).exists()
        ):
            if not videos.is_listed(db, video := ids.number(place, "v")):
                raise ids.absent("v", video)
            numbers.add(video)
            continue
        real = Path(place).resolve()
        own = [(video, stored, real) for video, stored, path in known if path.is_relative_to(real)]
        if not (place and own):
            raise NotFoundError(f"the archive has no video at or below {str(place)!r}, nor a photo")
        files += own
    return numbers, files


def prune(db: Connection, sources: Sequence[Path]) -> Removed:
    """Remove the missing or replaced videos in `sources`, unless their disk may be unplugged."""
    lost = videos.in_state(db, "missing") | videos.in_state(db, "replaced")
    to_remove, unplugged = set[int](), set[Path]()
    for source in (each.resolve() for each in sources):
        is_gone = videos.is_gone(source)
        for video, path in lost.items():
            if not Path(path).is_relative_to(source):
                continue
            if place := source if is_gone else videos.unplugged_above(db, Path(path)):
                unplugged.add(place)
            else:
                to_remove.add(video)
    for place in sorted(unplugged):
        log.warning(
            "Nothing was pruned from %s: it is gone or empty, as an unplugged disk is; "
            "`pml-face remove` drops its videos",
            place,
        )
    removed, digests = _drop(db, to_remove)
    if to_remove:
        cache.drop(digests)
        guesses.update_guesses(db)
    return removed


def _drop(db: Connection, to_remove: Collection[int]) -> tuple[Removed, list[str]]:
    """Delete videos and their tracks, and keep their labels as marks. Also return their digests.

    The caller must update the guesses. A large archive keeps a W that never saw these tracks.
    """
    if not to_remove:
        return Removed("Removed no video, as the archive knows a copy of each elsewhere", 0), []
    theirs = among(to_remove)
    paths = column(db, f"SELECT path FROM videos WHERE id {AMONG} ORDER BY path", theirs)
    photos = value(db, f"SELECT count(*) FROM videos WHERE id {AMONG} AND NOT duration", theirs)
    tracks = column(db, f"SELECT id FROM tracks WHERE video {AMONG}", theirs)
    people = column(db, f"SELECT person FROM current_labels WHERE track {AMONG}", among(tracks))
    digests = []
    for video in to_remove:
        marks.note_labels(db, video, heir=video)
        seen_regions.clear(db, video)
        for digest in recordings.digests_of(db, video):
            recordings.add_digest(db, video, digest)
            digests.append(digest)
    groups.delete_tracks(db, tracks)
    for table, key in [("files", "video"), ("videos", "id")]:
        query = f"DELETE FROM {table} WHERE {key} {AMONG} RETURNING path"
        videos.note_former_paths(db, column(db, query, theirs))
    lines.purge_words(db)
    metric.unlearn(db)
    if not is_large(db) or metric.may_have_seen(db, tracks):
        metric.learn_again(db)
    summary = (
        f"Removed {counted_items(len(paths) - photos, photos)} with {counted(len(tracks), 'track')}"
    )
    if people:
        summary += f"; indexing again would bring back {counted(len(people), 'label')}"
    return Removed(summary, 0, videos=tuple(map(os.fsdecode, paths)), tracks=len(tracks)), digests
