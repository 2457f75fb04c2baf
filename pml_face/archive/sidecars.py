"""Writing the archive's names as XMP sidecars, for photo managers and editors."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pml_face import progress
from pml_face.archive.answers import Sidecars, VideoInfo
from pml_face.archive.file.database import Database
from pml_face.archive.listing import Lister
from pml_face.archive.tables import faces, ids, people, recordings, setup, tags, videos
from pml_face.archive.tables.connection import Connection, value
from pml_face.errors import DataError, PmlFaceError
from pml_face.files.storage import remove_leftovers, replacing
from pml_face.media.orientation import as_stored
from pml_face.media.pictures import read_header
from pml_face.media.tags import read_sidecar, sidecars_of
from pml_face.media.xmp import merging, packet, regions
from pml_face.media.xmp.merging import Reach, Said
from pml_face.media.xmp.packet import Node
from pml_face.media.xmp.regions import Region

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Writer:
    """For some `files` of an archive. `only` has the people concerned, if not everybody is."""

    database: Database
    files: Sequence[VideoInfo]
    only: Collection[str]
    with_guesses: bool

    def made(self) -> Iterator[tuple[Path, bytes]]:
        """Each sidecar's place in the tree, and its content, merged with the file's own."""
        tree = self._tree(None)
        for file in (each for each in self.files if each.state == "present"):
            if content := self._merged(file, sidecars_of(Path(file.path), file.is_photo))[0]:
                yield Path(f"{tree[file.path]}.xmp"), content

    def write(self, folder: Path) -> Sidecars:
        """Beside where each file would be. One that cannot be written costs no other."""
        tree, written, failures = self._tree(folder.resolve()), [], []
        ours = defaultdict[int, list[Region]](list)
        for below in {(folder / tree[each.path]).parent for each in self.files}:
            remove_leftovers(below)
        for file in progress.steps(self.files, "Sidecars"):
            beside = sidecars_of(place := folder / tree[file.path], file.is_photo)
            target = next(
                (each for each in beside if each.stem == place.name), Path(f"{place}.xmp")
            )
            try:
                content, named = self._merged(file, beside)
                if content:
                    _replace(target, content)
                    written.append(str(target))
                    ours[ids.number(file.id, "v")] += named
            except PmlFaceError as error:
                failures.append(str(error))
            except OSError as error:
                failures.append(f"{error.filename or target}: {error.strerror}")
        if ours and self.database.is_writable:  # or else a label that is undone would be read back
            with self.database.writing() as db:
                for video in filter(partial(videos.is_listed, db), ours):
                    tags.note_read(db, video, ours[video], are_all=False)
        return Sidecars(tuple(written), tuple(failures))

    def _tree(self, folder: Path | None) -> dict[str, Path]:
        """Each file's path below `folder` if it is there, or else below what was indexed."""
        with self.database.reading() as db:
            indexed, everything = setup.folders(db), Lister(db, self.database.path).files()
        paths, outside = (
            [Path(each.path) for each in everything],
            defaultdict[str, list[Path]](list),
        )
        own = {path: folder for path in paths if folder and path.is_relative_to(folder)}
        for path in set(paths).difference(own):
            outside[path.anchor] += [path.parent, *filter(path.parent.is_relative_to, indexed)]
        tops = {drive: os.path.commonpath(parents) for drive, parents in outside.items()}
        return {str(path): path.relative_to(own.get(path) or tops[path.anchor]) for path in paths}

    def _merged(self, file: VideoInfo, beside: list[Path]) -> tuple[bytes, list[Region]]:
        """The new content, unless there is nothing to change, and the regions that are ours in it.

        Readers prefer our file to Lightroom's, so a new one starts as a copy of that.
        """
        try:
            whole = read_sidecar(beside[0]) if beside else packet.parse(b"")
        except DataError as error:
            raise DataError(f"{beside[0]}: {error}, so it was left as it is") from error
        before, video = packet.serialised(whole), ids.number(file.id, "v")
        with self.database.reading() as db:
            said, is_read = list(self._said(db, video)), tags.reader(db, video)
            if not (said or beside):
                return b"", []
            reach = Reach(self.only, lambda r: is_read(r) or people.is_forgotten(db, r.name))
            found = (_into_photo if file.is_photo else _into_video)(db, file, whole, said, reach)
            if any(people.is_forgotten(db, each.name) for each in regions.in_photo(whole)):
                log.warning("%s: a tag of your own still has a forgotten name", file.path)
        return (b"" if (content := packet.serialised(whole)) == before else content), found

    def _said(self, db: Connection, video: int) -> Iterator[Said]:
        reach, denied, imported = Reach(self.only), defaultdict[int, list[str]](list), set[int]()
        for track, name, is_them, is_imported in db.execute(
            "SELECT track, name, is_them, made IN imports FROM labels JOIN current_names "
            "USING (person) WHERE ended IS NULL "
            "AND track IN (SELECT id FROM tracks WHERE video = ?)",
            (video,),
        ):
            denied[track] += [name] * (not is_them and reach.concerns(name))
            imported |= {track} if is_imported else set()
        query = (
            "SELECT id, name, is_confirmed FROM appearances WHERE video = ? AND (is_confirmed OR ?)"
        )
        rows = db.execute(query, (video, self.with_guesses))
        names = {track: (name, not sure) for track, name, sure in rows if reach.concerns(name)}
        for track in faces.whole_tracks(db, video):
            name, is_guess = names.get(track.id, (None, False))
            if name or denied[track.id]:
                best = int(track.qualities.argmax())
                left, top, right, bottom = track.boxes[best].clip(0, 1).tolist()
                region = Region(name or "", (left, top, right, bottom), float(track.times[best]))
                yield Said(
                    region, is_guess, denied[track.id], track.start, track.end, track.id in imported
                )


def _into_photo(
    db: Connection, file: VideoInfo, whole: Node, said: list[Said], reach: Reach
) -> list[Region]:
    header = read_header(Path(file.path))
    way = recordings.orientation_of(db, ids.number(file.id, "v"), header.orientation)
    stored = [replace(s, region=replace(s.region, box=as_stored(s.region.box, way))) for s in said]
    merging.into_photo(whole, stored, header, reach)
    named = {each.region.name for each in said if not each.is_guess}
    ours = (region for node, region in regions.face_items(whole) if regions.is_named_by_us(node))
    return [region for region in ours if region.name in named]


def _into_video(
    db: Connection, file: VideoInfo, whole: Node, said: list[Said], reach: Reach
) -> list[Region]:
    lead = value(db, "SELECT lead FROM recordings WHERE video = ?", ids.number(file.id, "v"))
    merging.into_video(whole, said, lead or 0.0, reach)
    return [r for r in regions.in_video(whole) if any(each.region.is_like(r) for each in said)]


def _replace(target: Path, content: bytes) -> None:
    if target.resolve().suffix.lower() != ".xmp":
        raise DataError(f"{target} is a link to another kind of file")
    with replacing(target) as scratch:
        scratch.write_bytes(content)
