"""Writing the archive's names as XMP sidecars, for photo managers and editors."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pml_face import progress
from pml_face.archive.answers import Sidecars, VideoInfo
from pml_face.archive.file.database import Database
from pml_face.archive.tables import faces, ids, tags, videos
from pml_face.archive.tables.connection import Connection, value
from pml_face.errors import DataError, PmlFaceError
from pml_face.files.storage import remove_leftovers, replacing
from pml_face.media.orientation import as_shown
from pml_face.media.pictures import read_header
from pml_face.media.tags import read_sidecar, sidecar_of
from pml_face.media.xmp import merging, packet, regions
from pml_face.media.xmp.merging import Said
from pml_face.media.xmp.regions import Region


@dataclass(frozen=True)
class Names:
    """Which names to write. `only` has the people concerned, if not everybody is."""

    only: Collection[str]
    with_guesses: bool


def tree_of(
    everything: Sequence[VideoInfo], indexed: Sequence[Path], folder: Path | None
) -> dict[str, Path]:
    """By id, each item's path below `folder` if it is there, or else below what was `indexed`."""
    paths, outside = {each.id: Path(each.path) for each in everything}, defaultdict(list)
    own = {path: folder for path in paths.values() if folder and path.is_relative_to(folder)}
    for path in set(paths.values()).difference(own):
        outside[path.anchor] += [path.parent, *filter(path.parent.is_relative_to, indexed)]
    tops = {drive: os.path.commonpath(parents) for drive, parents in outside.items()}
    return {key: p.relative_to(own.get(p) or tops[p.anchor]) for key, p in paths.items()}


def made(
    database: Database, items: Sequence[VideoInfo], tree: dict[str, Path], names: Names
) -> Iterator[tuple[Path, bytes]]:
    """Each sidecar's place in the tree, and its content, with all that the item's own one has."""
    for item in (each for each in items if each.state == "present"):
        source = sidecar_of(Path(item.path), item.is_photo)
        if content := _merged(database, item, source, names)[0]:
            yield tree[item.id].with_name(f"{tree[item.id].name}.xmp"), content


def write(database: Database, places: Sequence[tuple[VideoInfo, Path]], names: Names) -> Sidecars:
    """Beside where each item would be. One file that cannot be written costs no other."""
    written, failures, ours = [], [], {}
    for folder in {place.parent for _, place in places}:
        remove_leftovers(folder)
    for item, place in progress.steps(places, "Sidecars"):
        # Readers prefer ours to Lightroom's, so a new one starts as a copy of that.
        source = sidecar_of(place, item.is_photo)
        target = source if source and source.stem == place.name else Path(f"{place}.xmp")
        try:
            content, named = _merged(database, item, source, names)
            if content and target.resolve().suffix.lower() != ".xmp":
                raise DataError(f"{target} is a link to another kind of file")
            if content:
                with replacing(target) as scratch:
                    scratch.write_bytes(content)
                written.append(str(target))
                ours[ids.number(item.id, "v")] = named
        except PmlFaceError as error:
            failures.append(str(error))
        except OSError as error:
            failures.append(f"{error.filename or target}: {error.strerror}")
    if ours and database.is_writable:  # or else a label that is undone would be read back
        with database.writing() as db:
            for video in filter(partial(videos.is_listed, db), ours):
                tags.note_read(db, video, ours[video], are_all=False)
    return Sidecars(tuple(written), tuple(failures))


def _merged(
    database: Database, item: VideoInfo, source: Path | None, names: Names
) -> tuple[bytes, list[Region]]:
    """The new content, unless there is nothing to change, and the regions that we have named."""
    with database.reading() as db:
        said = list(_said(db, video := ids.number(item.id, "v"), names))
        lead = value(db, "SELECT lead FROM recordings WHERE video = ?", video) or 0.0
    if not (said or source):
        return b"", []
    try:
        whole = read_sidecar(source) if source else packet.parse(b"")
    except DataError as error:
        raise DataError(f"{source}: {error}, so it was left as it is") from error
    before = packet.serialised(whole)
    if item.is_photo:
        merging.into_photo(whole, said, header := read_header(Path(item.path)), names.only)
        own = (r for node, r in regions.face_items(whole) if regions.is_named_by_us(node))
        found = [replace(each, box=as_shown(each.box, header.orientation)) for each in own]
    else:
        merging.into_video(whole, said, lead, names.only)
        found = list(regions.in_video(whole))
    return (b"" if (content := packet.serialised(whole)) == before else content), found


def _said(db: Connection, video: int, wanted: Names) -> Iterator[Said]:
    only = wanted.only
    rows = db.execute("SELECT id, name, is_confirmed FROM appearances WHERE video = ?", (video,))
    names = {track: (name, bool(is_confirmed)) for track, name, is_confirmed in rows}
    denied = defaultdict(list)
    for track, name in db.execute(
        "SELECT track, name FROM current_labels JOIN current_names USING (person) "
        "WHERE NOT is_them AND track IN (SELECT id FROM tracks WHERE video = ?)",
        (video,),
    ):
        if not only or name in only:
            denied[track].append(name)
    for track in faces.whole_tracks(db, video):
        name, is_confirmed = names.get(track.id, (None, False))
        if not ((is_confirmed or wanted.with_guesses) and (not only or name in only)):
            name = None
        if name or denied[track.id]:
            best = int(track.qualities.argmax())
            left, top, right, bottom = track.boxes[best].clip(0, 1).tolist()
            region = Region(name or "", (left, top, right, bottom), float(track.times[best]))
            yield Said(region, not is_confirmed, denied[track.id], track.start, track.end)
