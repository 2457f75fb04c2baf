"""This module indexes videos and photos, with one transaction per video or batch of photos."""

import logging
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pml_face import progress
from pml_face.archive import (
    drawn_faces,
    exclusions,
    guesses,
    metric,
    naming_queue,
    recordings,
    remove,
    settings,
    store,
    videos,
    xmp_import,
)
from pml_face.archive.database import Database
from pml_face.archive.expressions import REPLACED
from pml_face.archive.groups import pending
from pml_face.archive.naming_queue import BACKLOG, INDEX, own_job
from pml_face.archive.recordings import Recording
from pml_face.archive.regroup import merge
from pml_face.archive.relink import relink
from pml_face.archive.results import Indexed
from pml_face.archive.sql import Connection, column, value
from pml_face.archive.store import Footage, VideoFile
from pml_face.archive.tracks import count_tracks, is_large, tracks_in
from pml_face.errors import ClipError, UnreadableClipError, confined_to
from pml_face.extraction import Extractor
from pml_face.faces import Track, TrackBatch
from pml_face.files.digests import file_digest
from pml_face.identity import Calibration, by_group
from pml_face.media import Clip
from pml_face.media.file_search import find_items
from pml_face.media.files import pictures_in
from pml_face.media.timebase import Timebase
from pml_face.names import counted, listing
from pml_face.threads import threaded_map
from pml_face.timeline.windows import WINDOW_TRACKS, Windows
from pml_face.tracking.photos import Photo, read_photo

log = logging.getLogger(__name__)

#: The progress titles for the videos that are read and the minutes that are transcribed.
VIDEOS_STEP, SPEECH_STEP = "Videos", "Speech"
# Each new track pays for revisiting so many old ones, which ends the backlog before W is due again.
_REVISITS = 5
_UNFINISHED = """
SELECT 1 FROM pending UNION ALL SELECT 1 FROM touched
UNION ALL SELECT 1 FROM naming_queue WHERE job < 0"""

#: The progress title for the photos that are read.
PHOTOS_STEP = "Photos"
_PHOTO_BATCH_SIZE = 200


@dataclass
class IndexRun:
    """An `IndexRun` indexes some files and folders. It loads no network unless a file is new."""

    database: Database
    get_extractor: Callable[[], Extractor]
    #: The video stream that the user chose for this run.
    stream: int | None
    #: Whether each folder of pictures is one video.
    frames: bool = False
    #: The resolved paths of all the items that the run has found.
    listed: set[Path] = field(default_factory=set)
    _known: guesses.IdentifierCache = field(default_factory=guesses.IdentifierCache)
    _added: int = 0
    _added_photos: int = 0
    _unchanged: int = 0
    #: How many new tracks have yet to be grouped with the others.
    _waiting: int = 0
    _failures: list[ClipError] = field(default_factory=list)
    #: Each file's size and modification time when it was hashed.
    _states: dict[Path, tuple[int, int] | None] = field(default_factory=dict)

    def run(self, sources: Sequence[Path], prune: bool, besides: Collection[Path] = ()) -> Indexed:
        """Index these files and folders, except those in `besides` or excluded by the archive."""
        copies: dict[str, list[VideoFile]] = {}
        (self.listed, changed), stills = self._list(sources, set(besides)), []
        with closing(threaded_map(self._examined, changed)) as examined:
            for item in progress.steps(examined, "Checking files", len(changed)):
                if isinstance(item, ClipError):
                    self._failures.append(item)
                elif isinstance(item, Path):
                    stills.append(item)
                elif not self._link_if_known(*item):
                    copies.setdefault(item[0].digest, []).append(item[0])
        if copies:
            self._read_all(list(copies.values()))
        self._read_photos(stills)
        drawn_faces.redraw(self.database, self.get_extractor)
        labels = xmp_import.read_tags(self.database, self.get_extractor, self.listed)
        return self._finish(sources, prune, labels)

    def _list(self, sources: Sequence[Path], besides: set[Path]) -> tuple[set[Path], list[Path]]:
        """Return the resolved paths of all items found, and the paths that may have changed."""
        with self.database.reading() as db:
            known, excluded = videos.known_files(db), exclusions.stored(db)
        skipped = set[Path]()

        def is_excluded(path: Path, source: Path) -> bool:
            if is_covered := excluded.covers(path, source):
                skipped.add(path.resolve())
            return is_covered or path in besides

        def is_unchanged(path: Path) -> bool:
            signs, stream = known.get(path.resolve(), ("", None))
            return bool(signs) and signs == videos.signs_of(path) and self.stream in (None, stream)

        def is_unplugged(source: Path) -> bool:
            """Return whether an indexed source is now missing or empty, which is not an error."""
            return videos.is_gone(source) and any(p.is_relative_to(source.resolve()) for p in known)

        def holds_frames(folder: Path) -> bool:
            return self.frames or folder.resolve() in known

        plugged = (source for source in sources if not is_unplugged(source))
        paths = find_items(plugged, is_excluded, is_unchanged, holds_frames)
        changed = [
            p for p in paths.values() if not (is_unchanged(p) or self._skips_frame_folder(p))
        ]
        self._unchanged = len(paths) - len(changed)
        if skipped:
            _report_excluded(skipped, excluded.patterns, known)
        return set(paths), changed

    def _skips_frame_folder(self, path: Path) -> bool:
        """Return whether to skip a folder that was indexed as one video, and warn if it changed.

        Reading it again with one more picture would shift all its labels.
        """
        if self.frames or not (path.is_dir() and pictures_in(path)):
            return False
        with self.database.reading() as db:
            is_same = recordings.with_digest(db, Clip(path).digest())
        if not is_same:
            log.warning(
                "%s is in the archive as one video, and has changed. Add --frames to read it "
                "again, or `pml-face remove` it to have its pictures read as photos",
                path,
            )
        return True

    def _read_photos(self, paths: list[Path]) -> None:
        for outcomes in add_photos(self.database, self.get_extractor, paths):
            self._failures += (each for each in outcomes if isinstance(each, ClipError))
            self._added_photos += outcomes.count(True)
            self._unchanged += outcomes.count(False)
            with self.database.reading() as db:
                self._waiting = len(pending(db, "merge"))
            self._catch_up_if_due()

    def _hashed(self, path: Path) -> VideoFile:
        """Hash a file, using the video stream chosen for this run or when it was last indexed."""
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

    def _examined(self, path: Path) -> tuple[VideoFile, Recording | None] | Path | ClipError:
        """Return a photo's path, or a video's file and, if it may be known, its `Recording`."""
        try:
            with confined_to(str(path)):
                if path.is_file() and Clip(path).is_stills:
                    return path
                if path.is_dir() and not pictures_in(path):
                    raise UnreadableClipError(str(path), "it holds no videos or photos")
                file = self._hashed(path)
                with self.database.reading() as db:
                    fps = settings.source_of(db).settings.fps
                    video = recordings.with_digest(db, file.digest)
                    is_likely = video or recordings.may_know(db, file.clip)
                return file, Recording.of(file.clip, fps) if is_likely else None
        except ClipError as error:
            return error

    def _link_if_known(self, file: VideoFile, recording: Recording | None) -> bool:
        """Link the file to an indexed video with the same frames, and return whether one exists."""
        if recording is None:
            return False
        with self.database.writing() as db:
            is_known = store.recognise(db, file, recording) is not None
        self._unchanged += is_known
        return is_known

    def _read_all(self, copies: list[list[VideoFile]]) -> None:
        """Read and store new videos. Each list holds identical files, of which one is read."""
        extractor = self.get_extractor()
        clips = [extractor.with_stream(alike[0].clip) for alike in copies]
        described = threaded_map(partial(_recording, extractor.settings.fps), clips)
        with closing(extractor.tracks(clips)) as streams, closing(described):
            for (file, *others), (clip, stream), recording in progress.steps(
                zip(copies, streams, described, strict=True), VIDEOS_STEP, len(copies)
            ):
                try:
                    footage = _read_video(clip, stream, extractor.encoder.calibration, recording)
                except ClipError as error:
                    self._failures += (
                        type(error)(f.clip.name, error.reason) for f in [file, *others]
                    )
                    continue
                if clip.path and _state_of(clip.path) != self._states[clip.path]:
                    log.warning("%s is still being written; index it again later", clip.name)
                    continue
                with self.database.writing() as db:
                    settings.record_networks(db, extractor)
                    video, is_added = store.store(db, file, footage)
                    for other in others:
                        store.link(db, other, video)
                self._waiting += len(footage.tracks)
                self._catch_up_if_due()
                self._added += is_added
                self._unchanged += len(others) + (not is_added)

    def _finish(self, sources: Sequence[Path], prune: bool, labels: int) -> Indexed:
        """Update the videos' states and guesses, prune if asked, and return the run's summary."""
        with self.database.reading() as db:
            stock = videos.Stock(db, self.database.path)
        changed = list(stock.changes())
        with self.database.writing() as db:
            were_hidden = videos.in_state(db, "replaced")
            moved = videos.take_stock(db, self.database.path, changed)
        catch_up(self.database, self._known, is_thorough=not sources)
        with self.database.writing() as db:
            videos.note_folders(db, self.listed)
            pruned = remove.prune(db, sources if prune else ())
            settings.note_indexed_folders(db, (each.resolve() for each in sources if each.is_dir()))
        guesses.name_queued(self.database, self._known, own_job())
        with self.database.reading() as db:
            naming_queue.report(db)
            hidden, missing = videos.in_state(db, "replaced"), videos.in_state(db, "missing")
            return Indexed(
                videos=videos.count(db, are_photos=False),
                photos=videos.count(db, are_photos=True),
                labels=labels,
                added=self._added + self._added_photos,
                added_photos=self._added_photos,
                unchanged=self._unchanged,
                moved=len(moved),
                missing=len(missing),
                tracks=count_tracks(db, besides=f"video IN {REPLACED}"),
                missing_videos=tuple(missing.values()),
                replaced_videos=tuple(path for v, path in hidden.items() if v not in were_hidden),
                failures=tuple(self._failures),
                removed_videos=pruned.videos,
            )

    def _catch_up_if_due(self) -> None:
        """Call `catch_up` if as many new tracks are waiting as `scan` would group at once."""
        if self._waiting >= WINDOW_TRACKS:
            self._waiting = 0
            catch_up(self.database, self._known)


def catch_up(database: Database, known: guesses.IdentifierCache, is_thorough: bool = False) -> None:
    """Merge the new groups and update the guesses, relearning W if many tracks are new.

    Under a new W, every group is merged and named again. A large archive does only a share of that
    backlog, in proportion to the new tracks, unless it `is_thorough`.
    """
    with database.reading() as db:
        new = pending(db, "merge")
        tracks = tracks_in(db, new)
        is_outgrown = bool(new) and metric.is_outgrown(db)
        revisits = _REVISITS * len(tracks) if is_large(db) and not is_thorough else math.inf
    if is_outgrown:
        metric.learn_meanwhile(database)
    with database.reading() as db:
        share = min(revisits / max(count_tracks(db), 1), 1)
        most = math.ceil(share * value(db, "SELECT count(*) FROM groups"))
        old = column(
            db, "SELECT * FROM merging_queue ORDER BY 1 LIMIT ?", most if share < 1 else -1
        )
    merge(database, relink(database, new, old), tracks)
    with database.reading() as db:
        has_news = new or old or value(db, _UNFINISHED)
    if has_news:
        known.members.prepare(database)
        with database.writing() as db:
            guesses.queue_for_index(db, known.members)
    guesses.name_queued(database, known, INDEX)
    guesses.name_queued(database, known, BACKLOG, revisits)


def _report_excluded(files: set[Path], patterns: Sequence[str], known: Collection[Path]) -> None:
    log.info(
        "Passed over %s, as this archive excludes %s; --include lifts a pattern",
        counted(len(files), "file"),
        listing(patterns),
    )
    if kept := files.intersection(known):
        amount = counted(len(kept), "excluded file")
        log.warning("The archive still has %s from before; `pml-face remove` drops them", amount)


def _state_of(path: Path) -> tuple[int, int] | None:
    status = path.stat() if videos.exists(path) else None
    return status and (status.st_size, status.st_mtime_ns)


def _recording(fps: float, clip: Clip) -> Recording | ClipError:
    try:
        with confined_to(clip.name):
            return Recording.of(clip, fps)
    except ClipError as error:
        return error


def _read_video(
    clip: Clip,
    stream: Iterator[TrackBatch],
    calibration: Calibration,
    recording: Recording | ClipError,
) -> Footage:
    windows, rows = Windows(calibration), list[tuple[Track, int, int]]()
    for window in windows.over([(clip, stream)]):
        rows += zip(window.tracks, window.table.scenes, window.table.groups, strict=False)
    if error := window.videos[0].error:
        raise error
    found = [
        list(by_group((track for track, *_ in own), (scene for _, scene, _ in own)).values())
        for own in by_group(rows, (windows.final(group) for *_, group in rows)).values()
    ]
    if isinstance(recording, ClipError):
        raise recording
    scenes = {track: scene for track, scene, _ in rows}
    return Footage(found, window.videos[0].reached, recording, scenes)


def add_photos(
    database: Database, get_extractor: Callable[[], Extractor], paths: Sequence[Path]
) -> Iterator[list[bool | ClipError]]:
    """Index photos in batches, and yield each batch's outcomes.

    An outcome is True for a new photo, False for a known one, or the error that reading it raised.
    """
    with progress.task(PHOTOS_STEP, len(paths)) as update:
        for first in range(0, len(paths), _PHOTO_BATCH_SIZE):
            hashed = list(map(_hashed_photo, paths[first : first + _PHOTO_BATCH_SIZE]))
            outcomes: list[bool | ClipError] = [e for e in hashed if isinstance(e, ClipError)]
            files = [each for each in hashed if isinstance(each, VideoFile)]
            with database.writing() as db:
                new = {file.clip: file for file in files if not _link_if_known_photo(db, file)}
            outcomes += [False] * (len(files) - len(new))
            ended: dict[Clip, Photo | ClipError] = {}
            try:
                for clip, outcome in get_extractor().each(read_photo, list(new)) if new else ():
                    ended[clip] = outcome
                    update(first + len(outcomes) + len(ended))
            finally:  # those that are finished are kept, also when the run is cancelled
                in_order = [(file, ended[clip]) for clip, file in new.items() if clip in ended]
                outcomes += (each for _, each in in_order if isinstance(each, ClipError))
                if read := [(file, each) for file, each in in_order if isinstance(each, Photo)]:
                    with database.writing() as db:
                        settings.record_networks(db, get_extractor())
                        outcomes += (_store_photo(db, *each) for each in read)
            yield outcomes


def _hashed_photo(path: Path) -> VideoFile | ClipError:
    try:
        with confined_to(str(path)):
            signs = videos.signs_of(path)
            return VideoFile(Clip(path), path.resolve(), signs, file_digest(path, remember=False))
    except ClipError as error:
        return error


def _link_if_known_photo(db: Connection, file: VideoFile) -> bool:
    """Link the file to an indexed photo with the same digest, and return whether one exists."""
    video = recordings.with_digest(db, file.digest)
    if is_known := bool(video) and videos.duration_of(db, video or 0) == 0:
        store.link(db, file, video or 0)
    return is_known


def _store_photo(db: Connection, file: VideoFile, photo: Photo) -> bool:
    recording = Recording(photo.fingerprint, Timebase(), turns=photo.turns)
    video, is_new = store.store(db, file, Footage([[[t]] for t in photo.tracks], 0.0, recording))
    videos.make_photo(db, video)
    return is_new
