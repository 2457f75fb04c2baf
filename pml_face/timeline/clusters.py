"""Clustering of the faces in unlabelled videos by person."""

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
from pml_face.files.outputs import OutputKind
from pml_face.files.table import fill_table, relative_to_table
from pml_face.identity import by_group
from pml_face.media import Clip
from pml_face.media.file_search import find_videos
from pml_face.settings import Extraction, Reading, Settings
from pml_face.timeline.windows import ScanProgress, Windows

log = logging.getLogger(__name__)

_COLUMNS = ["path", "person", "start", "end", "x", "y", "session"]
_MOST_GROUPS = 4000  # how many groups a later track may join. Memory grows quadratically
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
    """The result of `cluster`: appearances, longest-seen cluster first, and the failed videos."""

    appearances: tuple[Appearance, ...]
    failures: tuple[ClipError, ...]

    def by_cluster(self) -> dict[str, list[Appearance]]:
        groups: dict[str, list[Appearance]] = {}
        for appearance in self.appearances:
            groups.setdefault(appearance.cluster, []).append(appearance)
        return groups

    def write_dataset(self, path: str | Path, force: bool = False) -> None:
        """Write a data set CSV file for `train`, with the cluster labels as the people's names."""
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
        The cosine at which two faces are one person. Higher gives more and purer groups. The
        default suits the embedder.
    options
        The fields of `Settings`, which override the TOML file `config`.
    """
    if likeness is not None and not -1 <= likeness <= 1:
        raise UsageError(f"likeness is a cosine, from -1 to 1, not {likeness}")
    settings = Settings.resolve(config, (Extraction, Reading), **options)
    extractor = Extractor.of(settings)
    if not extractor.encoder.knows_faces:
        log.warning(
            "%s groups by look, and may split a person seen in other light", settings.embedder
        )
    clips = [Clip(video) for video in find_videos(sources)]
    calibration = extractor.encoder.calibration
    if likeness is not None:
        calibration = replace(calibration, same_person=likeness)
    found: list[tuple[int, ScanProgress, Appearance]] = []
    windows, failures = Windows(calibration, most_groups=_MOST_GROUPS), list[ClipError]()
    with closing(extractor.tracks(clips)) as streams:
        read = progress.steps(streams, "Videos", len(clips))
        for window in windows.over(read):
            rows = zip(window.table.groups, window.sources, window.tracks, strict=False)
            found += [
                (group, video, _appearance(video.clip, track)) for group, video, track in rows
            ]
            failures += [video.error for video in window.videos if video.error]
    read_whole = [(group, each) for group, video, each in found if not video.error]
    groups = by_group(
        (e for _, e in read_whole), (windows.final(g) for g, _ in read_whole)
    ).values()
    by_time = sorted(groups, key=lambda own: -sum(each.end - each.start for each in own))
    appearances = (
        replace(each, cluster=cluster_label(number, len(groups)))
        for number, own in enumerate(by_time, start=1)
        for each in own
    )
    return Clustering(tuple(appearances), tuple(failures))


def _appearance(clip: Clip, track: Track) -> Appearance:
    # Rounded down, so that the range keeps its first frame and includes none of the next shot.
    start, end = (math.floor(time * 100 + 1e-6) / 100 for time in (track.start, track.end))
    x, y = (round(value, 3) for value in boxes.centres(track.boxes[0]).tolist())
    return Appearance(clip.name, "", start, max(end, start + 0.01), x, y, track.thumbnail)
