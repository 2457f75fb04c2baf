"""This module exports the archive's names as XMP sidecars, for photo managers and editors."""

import logging
import os
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import IO

from pml_face import progress
from pml_face.archive import (
    ids,
    people,
    recordings,
    seen_regions,
    settings,
    tracks,
    videos,
)
from pml_face.archive.database import Database
from pml_face.archive.listing import Lister
from pml_face.archive.results import PackedSidecars, Sidecars, VideoInfo
from pml_face.archive.sql import Connection, value
from pml_face.errors import DataError, PmlFaceError
from pml_face.files.storage import remove_leftovers, replacing
from pml_face.media import Clip
from pml_face.media.files import folders_under, visible
from pml_face.media.orientation import as_stored
from pml_face.media.pictures import read_header
from pml_face.media.tags import read_sidecar, sidecars_of
from pml_face.media.xmp import merge, packet, regions
from pml_face.media.xmp.edits import edits_of
from pml_face.media.xmp.merge import EditScope, FaceLabel
from pml_face.media.xmp.packet import Node
from pml_face.media.xmp.regions import Region
from pml_face.names import printable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Merged:
    """This holds a sidecar's new content, empty if unchanged, and the regions to record as seen."""

    video: int
    content: bytes = b""
    #: The regions that must not be read as new labels, as they may be undone by then.
    written: list[Region] = field(default_factory=list)
    guesses: list[Region] = field(default_factory=list)
    #: All its regions, if it is the sidecar that `index` reads.
    remaining: list[Region] | None = None


@dataclass(frozen=True)
class Writer:
    """A `Writer` exports XMP sidecars for `files`. A non-empty `only` limits it to those people."""

    database: Database
    files: Sequence[VideoInfo]
    only: Collection[str]
    with_guesses: bool

    def pack(self, into: IO[bytes]) -> PackedSidecars:
        """Write a zip file of the sidecars, each merged with the one beside its file.

        One that fails does not stop the others.
        """
        tree, made, written, failures = self._tree(None), [], [], list[str]()
        with zipfile.ZipFile(into, "w") as packed:
            for file in self.files:
                with _collecting_errors(failures, path := Path(file.path)):
                    if file.state != "present":
                        raise DataError(f"{path} is missing")
                    if (merged := self._merged(file, sidecars_of(path))).content:
                        made.append(replace(merged, content=b"", remaining=None))
                        written.append(path)
                        name = printable(f"{tree[file.path].as_posix()}.xmp")
                        packed.writestr(name, merged.content)
        self._record_exported(made)
        tops = {str(path.parents[len(tree[str(path)].parts) - 1]) for path in written}
        return PackedSidecars(tuple(map(str, written)), tuple(failures), tuple(sorted(tops)))

    def write(self, folder: Path) -> Sidecars:
        """Write the sidecars below `folder`, mirroring the files' paths.

        One that fails does not stop the others.
        """
        tree, written, failures = self._tree(folder.resolve()), list[str](), list[str]()
        made = []
        for below in {(folder / tree[each.path]).parent for each in self.files}:
            remove_leftovers(below)
        try:
            for file in progress.steps(self.files, "Sidecars"):
                beside = sidecars_of(place := folder / tree[file.path], Path(file.path))
                own = (each for each in beside if each.stem == place.name)
                with _collecting_errors(failures, target := next(own, Path(f"{place}.xmp"))):
                    if (merged := self._merged(file, beside)).content:
                        _replace(target, merged.content)
                        written.append(str(target))
                        remaining = merged.remaining if place.resolve() == Path(file.path) else None
                        made.append(replace(merged, content=b"", remaining=remaining))
        finally:
            self._record_exported(made)
        written += self._remove_forgotten(folder, failures)
        return Sidecars(tuple(dict.fromkeys(written)), tuple(failures))

    def _record_exported(self, made: Sequence[_Merged]) -> None:
        """Record the exported regions, so that they are not imported as new labels."""
        if made and self.database.is_writable:
            with self.database.writing() as db:
                for each in (each for each in made if videos.is_listed(db, each.video)):
                    seen_regions.note_written(
                        db, each.video, each.written, each.guesses, each.remaining
                    )

    def _remove_forgotten(self, folder: Path, failures: list[str]) -> list[str]:
        """Remove the forgotten names that were exported to any sidecar below a folder.

        That includes the sidecars of removed items. Return the paths that changed.
        """
        with self.database.reading() as db:
            if not (people.has_forgotten_anybody(db) and folder.is_dir()):
                return []

        @cache
        def is_forgotten(name: str) -> bool:
            with self.database.reading() as db:
                return people.is_forgotten(db, name)

        cleaned = []
        for path in (each for below in folders_under(folder) for each in visible(below)):
            if path.suffix.lower() == ".xmp" and path.is_file():
                with _collecting_errors(failures, path):
                    if content := _without_forgotten(path, is_forgotten):
                        _replace(path, content)
                        cleaned.append(str(path))
        return cleaned

    def _tree(self, folder: Path | None) -> dict[str, Path]:
        """Map each file to its path relative to `folder`, or if outside it to the indexed root."""
        with self.database.reading() as db:
            indexed, everything = (
                settings.indexed_folders(db),
                Lister(db, self.database.path).files.with_copies(),
            )
        paths, outside = (
            [Path(each.path) for each in everything],
            defaultdict[str, list[Path]](list),
        )
        own = {path: folder for path in paths if folder and path.is_relative_to(folder)}
        for path in set(paths).difference(own):
            outside[path.anchor] += [path.parent, *filter(path.parent.is_relative_to, indexed)]
        tops = {drive: os.path.commonpath(parents) for drive, parents in outside.items()}
        return {str(path): path.relative_to(own.get(path) or tops[path.anchor]) for path in paths}

    def _merged(self, file: VideoInfo, beside: list[Path]) -> _Merged:
        """Merge the archive's names into a sidecar. A new one starts as a copy of Lightroom's."""
        try:
            whole = read_sidecar(beside[0]) if beside else packet.parse(b"")
        except DataError as error:
            raise DataError(f"{beside[0]}: {error}, so it was left as it is") from error
        before, video = packet.serialised(whole), ids.number(file.id, "v")
        with self.database.reading() as db:
            if not ((faces := list(self._face_labels(db, video))) or beside):
                return _Merged(video)
            if faces and _holds_other_pictures(db, video, Path(file.path)):
                raise DataError(f"{file.path} has changed; index it, and then export its sidecar")
            scope = EditScope(
                self.only,
                seen_regions.finder(db, video),
                partial(people.is_forgotten, db),
                settings.identity(db) or "",
                recordings.picture_checksum(db, video),
            )
            merged = (_into_photo if file.is_photo else _into_video)(db, file, whole, faces, scope)
            if any(scope.is_forgotten(each.name) for each in merged.remaining or ()):
                log.warning("%s: a tag of your own still has a forgotten name", file.path)
        content = packet.serialised(whole)
        return merged if content == before else replace(merged, content=content)

    def _face_labels(self, db: Connection, video: int) -> Iterator[FaceLabel]:
        """Yield a video's faces to export, each with its name and the names rejected for it."""
        scope, denied, imported = (
            EditScope(self.only),
            defaultdict[int, list[str]](list),
            set[int](),
        )
        for track, name, is_them, is_imported in db.execute(
            "SELECT track, name, is_them, made IN imports FROM labels JOIN current_names "
            "USING (person) WHERE ended IS NULL "
            "AND track IN (SELECT id FROM tracks WHERE video = ?)",
            (video,),
        ):
            denied[track] += [name] * (not is_them and scope.concerns(name))
            imported |= {track} if is_imported else set()
        query = (
            "SELECT id, name, is_confirmed FROM appearances WHERE video = ? AND (is_confirmed OR ?)"
        )
        rows = db.execute(query, (video, self.with_guesses))
        names = {track: (name, not sure) for track, name, sure in rows if scope.concerns(name)}
        for track in tracks.whole_tracks(db, video):
            name, is_guess = names.get(track.id, (None, False))
            if name or denied[track.id]:
                best = int(track.qualities.argmax())
                left, top, right, bottom = track.boxes[best].clip(0, 1).tolist()
                region = Region(name or "", (left, top, right, bottom), float(track.times[best]))
                yield FaceLabel(
                    region, is_guess, denied[track.id], track.start, track.end, track.id in imported
                )


def _into_photo(
    db: Connection, file: VideoInfo, whole: Node, faces: list[FaceLabel], scope: EditScope
) -> _Merged:
    header, video = read_header(Path(file.path)), ids.number(file.id, "v")
    orientation = recordings.orientation_of(db, video, header.orientation)
    stored = [
        replace(s, region=replace(s.region, box=as_stored(s.region.box, orientation)))
        for s in faces
    ]
    restored = merge.into_photo(whole, stored, header, scope)
    ours = edits_of(whole, found := regions.face_items(whole))
    labels = {each.region.name for each in faces if not each.is_guess}
    named = [
        f.region for f, e in ours.items() if e.status == "confirmed" and f.region.name in labels
    ]
    guesses = [item.region for item, edit in ours.items() if edit.status == "guess"]
    return _Merged(video, b"", named + restored, guesses, [item.region for item in found])


def _into_video(
    db: Connection, file: VideoInfo, whole: Node, faces: list[FaceLabel], scope: EditScope
) -> _Merged:
    video = ids.number(file.id, "v")
    lead = value(db, "SELECT lead FROM recordings WHERE video = ?", video)
    merge.into_video(whole, faces, lead or 0.0, scope)
    named = [r for r in regions.in_video(whole) if any(each.region.is_like(r) for each in faces)]
    return _Merged(video, written=named)


def _holds_other_pictures(db: Connection, video: int, path: Path) -> bool:
    """Return whether the file's frames have changed since this video was indexed."""
    if not path.is_file() or videos.is_unchanged(db, video, path):
        return False
    return recordings.holding(db, Clip(path, stream=recordings.stream_of(db, video))) != video


def _without_forgotten(path: Path, is_forgotten: Callable[[str], bool]) -> bytes:
    """Return a sidecar's new content, or nothing if we wrote no forgotten name into it."""
    try:
        whole = read_sidecar(path)
    except DataError:
        return b""
    ours = edits_of(whole, regions.face_items(whole)).values()
    names = {name for edit in ours for name in (edit.region.name, edit.replaced)}
    if not any(map(is_forgotten, names | regions.marked_names(whole) | merge.listed_by_us(whole))):
        return b""
    merge.remove_forgotten(whole, EditScope(is_forgotten=is_forgotten))
    return packet.serialised(whole)


@contextmanager
def _collecting_errors(failures: list[str], target: Path) -> Iterator[None]:
    """Catch an error from the block, and append its message to `failures`."""
    try:
        yield
    except PmlFaceError as error:
        failures.append(str(error))
    except OSError as error:
        failures.append(f"{error.filename or target}: {error.strerror}")


def _replace(target: Path, content: bytes) -> None:
    if target.resolve().suffix.lower() != ".xmp":
        raise DataError(f"{target} is a link to another kind of file")
    with replacing(target) as scratch:
        scratch.write_bytes(content)
