"""Reading what is new among some videos into the archive. Each video is one transaction."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from pml_face import progress
from pml_face.archive import faces, groups, neighbours, setup, videos
from pml_face.archive.answers import Indexed
from pml_face.archive.database import Connection, Database, value
from pml_face.archive.faces import StoredTrack
from pml_face.data import Extractor, find_videos
from pml_face.errors import ClipError, confined_to
from pml_face.faces import Track, TrackBatch
from pml_face.faces.grouping import Grouper
from pml_face.media import Clip
from pml_face.media.timebase import Timebase
from pml_face.timeline.scenes import scene_groups

#: Names the tracks that have just been stored.
NameTracks = Callable[[Connection, Sequence[StoredTrack]], object]


@dataclass(frozen=True)
class VideoFile:
    """`path` is resolved, and the clip's is as the user gave it."""

    clip: Clip
    path: Path
    signs: str
    digest: str


@dataclass(frozen=True)
class Footage:
    """All that the archive keeps of one video."""

    scene_groups: list[list[Track]]
    duration: float
    timebase: Timebase


def index(
    database: Database,
    sources: Iterable[str | os.PathLike[str]],
    get_extractor: Callable[[], Extractor],
    name_tracks: NameTracks,
) -> Indexed:
    """No network is loaded unless a video is new."""
    unchanged, changed, failures = _survey(database, sources)
    with database.reading() as db:
        new = {
            each.digest: each for each in changed[::-1] if not videos.with_digest(db, each.digest)
        }
    added = []
    if unread := [each for each in changed if new.get(each.digest) is each]:
        extractor = get_extractor()
        grouper = Grouper(extractor.encoder.same_person, extractor.encoder.poor_bias)
        with closing(extractor.tracks([each.clip for each in unread])) as streams:
            for file, (_, stream) in progress.steps(
                zip(unread, streams, strict=True), "Videos", len(unread)
            ):
                try:
                    footage = _read(file.clip, stream, grouper, extractor.settings.fps)
                except ClipError as error:
                    failures.append(error)
                    continue
                with database.writing() as db:
                    setup.record_networks(db, extractor)
                    if videos.with_digest(db, file.digest) is None:  # another run may have it
                        name_tracks(db, store(db, file, footage, grouper))
                        added.append(file)
    with database.writing() as db:
        known = [(each, videos.with_digest(db, each.digest)) for each in changed]
        for file, video in known:
            if video:
                videos.link(db, file.path, file.signs, video)
        were_hidden = videos.in_state(db, "replaced")
        moved = videos.take_stock(db, database.path)
        neighbours.rebuild_missing(db)
        hidden, missing = videos.in_state(db, "replaced"), videos.in_state(db, "missing")
        for video in were_hidden.keys() - hidden.keys():  # it has missed the labels since
            name_tracks(db, faces.load(db, "video", [video]))
        return Indexed(
            videos=value(db, "SELECT count(*) FROM videos WHERE state != 'replaced'"),
            added=len(added),
            unchanged=unchanged + sum(video is not None for _, video in known) - len(added),
            moved=len(moved),
            missing=len(missing),
            tracks=value(db, "SELECT count(*) FROM appearances"),
            missing_videos=tuple(missing.values()),
            replaced_videos=tuple(path for v, path in hidden.items() if v not in were_hidden),
            failures=tuple(failures),
        )


def store(db: Connection, file: VideoFile, footage: Footage, grouper: Grouper) -> list[StoredTrack]:
    """Add a video, index its tracks and place them in groups."""
    video = videos.add(db, file.path, file.digest, footage.duration, footage.timebase)
    videos.link(db, file.path, file.signs, video)
    faces.insert(db, video, footage.scene_groups)
    tracks = faces.load(db, "video", [video])
    neighbours.store(db, video, tracks)
    groups.place(db, tracks, grouper)
    return tracks


def _survey(
    database: Database, sources: Iterable[str | os.PathLike[str]]
) -> tuple[int, list[VideoFile], list[ClipError]]:
    """How many files are as they were, the others with their hashes, and the unreadable ones."""
    with database.reading() as db:
        paths = [path for path in find_videos(sources) if not _is_unplugged(db, path)]
        signed = [(path, videos.signs_of(path)) for path in paths]
        others = [(p, signs) for p, signs in signed if not videos.unchanged(db, p.resolve(), signs)]
    changed, failures = [], []
    for path, signs in progress.steps(others, "Checking files"):
        try:
            changed.append(VideoFile(Clip(path), path.resolve(), signs, Clip(path).digest()))
        except ClipError as error:
            failures.append(error)
    return len(paths) - len(others), changed, failures


def _is_unplugged(db: Connection, source: Path) -> bool:
    """A place that held videos and is now gone or empty is no mistake of the user's."""
    is_gone = not videos.exists(source) or (source.is_dir() and not any(source.iterdir()))
    return is_gone and videos.has_any_under(db, source.resolve())


def _read(clip: Clip, stream: Iterator[TrackBatch], grouper: Grouper, fps: float) -> Footage:
    reached = 0.0

    def reported(update: progress.Update) -> Iterator[TrackBatch]:
        nonlocal reached
        for batch in stream:
            update(reached := batch.reached)
            yield batch

    with confined_to(clip.name), progress.task(clip.name, clip.duration()) as update:
        scenes = scene_groups(clip, reported(update), grouper)
        found = [[replace(t, portraits=()) for t in group] for scene in scenes for group in scene]
        return Footage(found, reached, Timebase.of(clip, fps))
