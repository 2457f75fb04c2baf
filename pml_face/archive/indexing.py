"""Reading what is new among some videos into the archive. Each video is one transaction."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from pml_face import progress
from pml_face.archive import removing, storing, verdicts
from pml_face.archive.answers import Indexed
from pml_face.archive.file.database import Database
from pml_face.archive.storing import Footage, VideoFile
from pml_face.archive.tables import groups, maps, recordings, setup, videos
from pml_face.archive.tables.connection import Connection, column, value
from pml_face.archive.tables.recordings import Recording
from pml_face.errors import ClipError, confined_to
from pml_face.extraction import Extractor
from pml_face.faces import TrackBatch
from pml_face.identity import Calibration, by_group
from pml_face.media import Clip
from pml_face.media.footage import find_videos, is_excluded
from pml_face.names import counted
from pml_face.timeline.windows import Seen, Windows

log = logging.getLogger(__name__)

#: The title under which progress counts the videos that are read.
VIDEOS_STEP = "Videos"
_GROUPS_WORTH_MERGING = 200  # until so many are new, or the run ends, they wait for their names


@dataclass
class IndexRun:
    """One run over some files and folders. No network is loaded unless a video is new."""

    database: Database
    get_extractor: Callable[[], Extractor]
    #: The video stream that the user chose for this run.
    stream: int | None
    _added: int = 0
    _unchanged: int = 0
    _failures: list[ClipError] = field(default_factory=list)
    #: Each file's size and date when it was hashed.
    _states: dict[Path, tuple[int, int] | None] = field(default_factory=dict)

    def run(self, sources: Sequence[Path], exclude: Sequence[str], prune: bool) -> Indexed:
        copies: dict[str, list[VideoFile]] = {}
        for path in progress.steps(self._changed(sources, exclude), "Checking files"):
            try:
                with confined_to(str(path)):
                    if not self._is_recognised(file := self._hashed(path)):
                        copies.setdefault(file.digest, []).append(file)
            except ClipError as error:
                self._failures.append(error)
        if copies:
            self._read_all(list(copies.values()))
        return self._take_stock(sources if prune else ())

    def _changed(self, sources: Sequence[Path], exclude: Sequence[str]) -> list[Path]:
        with self.database.reading() as db:
            known = videos.known_files(db)

        def is_unchanged(path: Path) -> bool:
            signs, stream = known.get(path.resolve(), ("", None))
            return bool(signs) and signs == videos.signs_of(path) and self.stream in (None, stream)

        def is_unplugged(source: Path) -> bool:
            """A place that held videos and is now gone or empty is no mistake of the user's."""
            return videos.is_gone(source) and any(p.is_relative_to(source.resolve()) for p in known)

        paths = find_videos((s for s in sources if not is_unplugged(s)), exclude, is_unchanged)
        changed = [path for path in paths if not is_unchanged(path)]
        self._unchanged = len(paths) - len(changed)
        if exclude:
            _say_if_kept(known, sources, exclude)
        return changed

    def _hashed(self, path: Path) -> VideoFile:
        self._states[path], signs = _state_of(path), videos.signs_of(path)
        with self.database.reading() as db:
            stream = recordings.stream_of(db, videos.held_by(db, path.resolve()))
            chosen = recordings.streams(db) if stream is None and self.stream is None else []
        for each in chosen:  # it may have been indexed under another name
            digest = Clip(path, stream=each).digest()
            with self.database.reading() as db:
                stream = each if recordings.with_digest(db, digest) else stream
        clip = Clip(path, stream=stream if self.stream is None else self.stream)
        return VideoFile(clip, path.resolve(), signs, clip.digest())

    def _is_recognised(self, file: VideoFile) -> bool:
        """Whether the archive has its pictures already. If so, it now knows the file too."""
        with self.database.reading() as db:
            video, fps = recordings.with_digest(db, file.digest), setup.source_of(db).settings.fps
            if not (video or recordings.may_know(db, file.clip)):
                return False
        recording = Recording.of(file.clip, fps)
        with self.database.writing() as db:
            is_known = storing.recognise(db, file, recording) is not None
        self._unchanged += is_known
        return is_known

    def _read_all(self, copies: list[list[VideoFile]]) -> None:
        """Each list has files with the same bytes, of which one is read."""
        extractor = self.get_extractor()
        with closing(extractor.tracks([alike[0].clip for alike in copies])) as streams:
            for (file, *others), (clip, stream) in progress.steps(
                zip(copies, streams, strict=True), VIDEOS_STEP, len(copies)
            ):
                try:
                    footage = _read(
                        clip, stream, extractor.encoder.calibration, extractor.settings.fps
                    )
                except ClipError as error:
                    self._failures += (
                        type(error)(f.clip.name, error.reason) for f in [file, *others]
                    )
                    continue
                if clip.path and _state_of(clip.path) != self._states[clip.path]:
                    log.warning("%s is still being written; index it again later", clip.name)
                    continue
                with self.database.writing() as db:
                    setup.record_networks(db, extractor)
                    video, is_added = storing.store(db, file, footage)
                    for other in others:
                        storing.link(db, other, video)
                    waiting = value(db, "SELECT count(*) FROM pending WHERE step = 'merge'")
                    if waiting >= _GROUPS_WORTH_MERGING:
                        catch_up(db)
                self._added += is_added
                self._unchanged += len(others) + (not is_added)

    def _take_stock(self, to_prune: Sequence[Path]) -> Indexed:
        with self.database.writing() as db:
            were_hidden = videos.in_state(db, "replaced")
            moved = videos.take_stock(db, self.database.path)
            catch_up(db)
            pruned = removing.prune(db, to_prune)
            hidden, missing = videos.in_state(db, "replaced"), videos.in_state(db, "missing")
            return Indexed(
                videos=value(db, "SELECT count(*) FROM videos WHERE state != 'replaced'"),
                added=self._added,
                unchanged=self._unchanged,
                moved=len(moved),
                missing=len(missing),
                tracks=value(db, "SELECT count(*) FROM appearances"),
                missing_videos=tuple(missing.values()),
                replaced_videos=tuple(path for v, path in hidden.items() if v not in were_hidden),
                failures=tuple(self._failures),
                removed_videos=pruned.videos,
            )


def catch_up(db: Connection) -> None:
    """Learn from the new tracks if they are many, merge their groups, and name them."""
    if new := groups.take_pending(db, "merge"):
        if maps.is_outgrown(db) and maps.learn_again(db):
            new = column(db, "SELECT id FROM groups")
        groups.merge(db, new, maps.calibration(db, for_good=True))
        setup.begin_era(db)
    if value(db, "SELECT 1 FROM pending"):
        verdicts.revise(db)


def _say_if_kept(known: Iterable[Path], sources: Sequence[Path], exclude: Sequence[str]) -> None:
    kept = {
        path
        for source in sources
        for real in [source.resolve()]
        for path in known
        if path.is_relative_to(real)
        and is_excluded(source / path.relative_to(real), source, exclude)
    }
    if kept:
        amount = counted(len(kept), "excluded video")
        log.warning("The archive still has %s from before; `pml-face remove` drops them", amount)


def _state_of(path: Path) -> tuple[int, int] | None:
    status = path.stat() if videos.exists(path) else None
    return status and (status.st_size, status.st_mtime_ns)


def _read(
    clip: Clip, stream: Iterator[TrackBatch], calibration: Calibration, fps: float
) -> Footage:
    windows, seen = Windows(calibration), list[Seen]()
    for window in windows.over([(clip, stream)]):
        seen += window.tracks
    if error := window.videos[0].error:
        raise error
    found = [
        list(by_group((each.track for each in own), (each.scene for each in own)).values())
        for own in by_group(seen, (windows.final(each.group) for each in seen)).values()
    ]
    with confined_to(clip.name):
        return Footage(found, window.videos[0].reached, Recording.of(clip, fps))
