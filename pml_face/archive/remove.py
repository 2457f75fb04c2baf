"""These functions remove videos from the archive, and never touch their files."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pml_face.archive import groups, guesses, ids, lines, marks, recordings, seen_regions, videos
from pml_face.archive.results import Removed
from pml_face.archive.sql import AMONG, Connection, among, column, value
from pml_face.errors import NotFoundError
from pml_face.extraction import cache
from pml_face.names import counted, counted_items

log = logging.getLogger(__name__)


def remove(db: Connection, archive: Path, places: Iterable[str | os.PathLike[str]]) -> Removed:
    """Remove the videos at `places`, which are files, folders or ids.

    A video given by path stays if it has a copy elsewhere, under the copy's path.
    """
    locate, to_remove = videos.Locator(db, archive), set[int]()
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
            to_remove.add(video)
            continue
        real = Path(place).resolve()
        if not (place and (own := [(v, at) for v, at, path in known if path.is_relative_to(real)])):
            raise NotFoundError(f"the archive has no video at or below {str(place)!r}, nor a photo")
        db.executemany("DELETE FROM files WHERE video = ? AND path = ?", own)
        videos.note_former_paths(db, (path for _, path in own))
        to_remove |= {video for video, _ in own if not videos.has_other_file(db, video, real)}
    removed = _drop(db, to_remove)
    videos.take_stock(db, archive)
    return removed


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
    return _drop(db, to_remove)


def _drop(db: Connection, to_remove: Collection[int]) -> Removed:
    """Delete videos and their tracks, and keep their labels as marks."""
    if not to_remove:
        return Removed("Removed no video, as the archive knows a copy of each elsewhere", 0)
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
    renamed = guesses.relearn(db, tracks)
    cache.drop(digests)
    summary = (
        f"Removed {counted_items(len(paths) - photos, photos)} with {counted(len(tracks), 'track')}"
    )
    if people:
        summary += f"; indexing again would bring back {counted(len(people), 'label')}"
    return Removed(summary, renamed, videos=tuple(map(os.fsdecode, paths)), tracks=len(tracks))
