"""Grouping the faces in unlabelled videos by person."""

import logging
import math
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pml_face import progress
from pml_face.datasets.dataset import cluster_label
from pml_face.errors import ClipError, UsageError
from pml_face.extraction import Extractor
from pml_face.faces import Track, boxes
from pml_face.faces.grouping import Grouper
from pml_face.files.outputs import OutputKind
from pml_face.files.table import fill_table, relative_to_table
from pml_face.media import Clip
from pml_face.media.footage import find_videos
from pml_face.settings import Extraction, Reading, Settings
from pml_face.timeline.scenes import scene_groups

log = logging.getLogger(__name__)

_COLUMNS = ["path", "person", "start", "end", "x", "y", "session"]
CLUSTERS = OutputKind("a table of clusters")


@dataclass(frozen=True)
class Appearance:
    """One track and its cluster. (x, y) is the face at `start`, as fractions of the frame."""

    video: str
    cluster: str
    start: float
    end: float
    x: float
    y: float
    thumbnail: bytes = field(default=b"", repr=False, compare=False)


@dataclass(frozen=True)
class Clustering:
    """Appearances by cluster, the longest-seen cluster first, and the videos that failed."""

    appearances: tuple[Appearance, ...]
    failures: tuple[ClipError, ...]

    def by_cluster(self) -> dict[str, list[Appearance]]:
        groups: dict[str, list[Appearance]] = {}
        for appearance in self.appearances:
            groups.setdefault(appearance.cluster, []).append(appearance)
        return groups

    def write_dataset(self, path: str | Path, force: bool = False) -> None:
        """A CSV file for `train`, in which each person is called by their cluster's label."""
        # Each video is one session, so that its tracks never validate each other.
        videos = {a.video: relative_to_table(Path(a.video), path) for a in self.appearances}
        rows = (
            [videos[a.video], a.cluster, a.start, a.end, a.x, a.y, videos[a.video]]
            for a in self.appearances
        )
        with CLUSTERS.writing(path, force) as scratch:
            fill_table(scratch, _COLUMNS, rows)


def cluster(
    sources: Iterable[str | os.PathLike[str]],
    likeness: float | None = None,
    config: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Clustering:
    """Group the tracks of videos and folders by person. Faces that share a frame stay apart.

    Parameters
    ----------
    likeness : float, optional
        The mean cosine at which groups merge. Higher gives more and purer groups. The default
        suits the embedder.
    options
        The fields of `Settings`, which override the TOML file `config`.
    """
    if likeness is not None and not -1 <= likeness <= 1:
        raise UsageError(f"likeness is a cosine, from -1 to 1, not {likeness}")
    settings = Settings.resolve(config, **options)
    extractor = Extractor(settings.part(Extraction), settings.part(Reading))
    if not extractor.encoder.knows_faces:
        log.warning(
            "%s groups by look, and may split a person seen in other light", settings.embedder
        )
    clips = [Clip(video) for video in find_videos(sources)]
    encoder = extractor.encoder
    grouper = Grouper(encoder.same_person if likeness is None else likeness, encoder.poor_bias)
    recordings: dict[str, list[Track]] = {}
    scenes, failures = [], []
    with closing(extractor.tracks(clips)) as streams:
        for clip, stream in progress.steps(streams, "Videos", len(clips)):
            try:
                scenes_seen = scene_groups(clip, stream, grouper)
                own = [[list(map(_summary, group)) for group in scene] for scene in scenes_seen]
            except ClipError as error:
                failures.append(error)
            else:
                recordings[clip.name] = [
                    track for scene in own for group in scene for track in group
                ]
                scenes += own

    groups = grouper.across_scenes(scenes, list(recordings.values()))
    groups.sort(key=lambda group: -sum(track.end - track.start for track in group))
    labels = {
        track: cluster_label(number, len(groups))
        for number, group in enumerate(groups, start=1)
        for track in group
    }
    appearances = [
        _appearance(video, labels[track], track)
        for video, tracks in recordings.items()
        for track in sorted(tracks, key=lambda track: track.start)
    ]
    return Clustering(tuple(sorted(appearances, key=lambda a: a.cluster)), tuple(failures))


def _summary(track: Track) -> Track:
    """A track with one row in place of its samples, which is all that clustering needs."""
    best = track.sample_times[[track.sample_qualities.argmax()]]
    return replace(track, features=track.appearance[None], sample_times=best, portraits=())


def _appearance(video: str, label: str, track: Track) -> Appearance:
    # Rounded down, so that the stretch keeps its first frame and takes none of the next shot.
    start, end = (math.floor(time * 100 + 1e-6) / 100 for time in (track.start, track.end))
    x, y = (round(value, 3) for value in boxes.centres(track.boxes[0]).tolist())
    return Appearance(video, label, start, max(end, start + 0.01), x, y, track.thumbnail)
