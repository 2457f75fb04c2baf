"""Export of the raw face tracks of unlabelled video: every detection, and the embeddings."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from pml_face import progress
from pml_face.errors import ClipError
from pml_face.extraction import Extractor
from pml_face.faces import Track
from pml_face.files.outputs import OutputKind
from pml_face.files.table import fill_table
from pml_face.media import Clip, ClipLike
from pml_face.media.file_search import find_videos
from pml_face.settings import Extraction, Reading, Settings

_TABLE, _FEATURES = "faces.csv", "features.npy"
# Left and right are the picture's, not the person's.
_LANDMARKS = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
_COLUMNS = [
    *("video", "time", "track", "left", "top", "right", "bottom"),
    *(f"{landmark}_{axis}" for landmark in _LANDMARKS for axis in "xy"),
    *("score", "quality", "feature_row"),
]
_SIGHTINGS = OutputKind("a table of sightings")
_MATRIX = OutputKind("a file of features", is_private=True)


@dataclass(frozen=True)
class Tracked:
    """The counts of what `write_tracks` wrote, and the videos that failed."""

    videos: int
    tracks: int
    sightings: int
    features: int
    failures: tuple[ClipError, ...]


def track(
    video: ClipLike, config: str | os.PathLike[str] | None = None, **options: Any
) -> Iterator[Track]:
    """Yield each face track of a video when it ends. `options` are the fields of `Settings`."""
    extractor = Extractor.of(Settings.resolve(config, (Extraction, Reading), **options))
    with closing(extractor.tracks([Clip.of(video)])) as streams:
        for clip, stream in streams:
            is_stills = clip.is_stills
            yield from (each for batch in stream for each in batch.convincing(is_stills))


def write_tracks(
    sources: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    config: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    **options: Any,
) -> Tracked:
    """Write `faces.csv` and `features.npy` into a folder, for videos and folders of them.

    Both files stream to disk. Tracks are numbered from 0 across all the videos.
    """
    table, features = Path(out, _TABLE), Path(out, _FEATURES)
    _SIGHTINGS.check(table, force)
    _MATRIX.check(features, force)
    extractor = Extractor.of(Settings.resolve(config, (Extraction, Reading), **options))
    clips = [Clip(each) for each in find_videos(sources)]
    failures: list[ClipError] = []
    tracks = sightings = 0

    def rows(matrix: _GrowingMatrix) -> Iterator[list[object]]:
        nonlocal tracks, sightings
        with closing(extractor.tracks(clips)) as streams:
            for clip, stream in progress.steps(streams, "Videos", len(clips)):
                is_stills = clip.is_stills
                try:
                    for each in (t for batch in stream for t in batch.convincing(is_stills)):
                        yield from _rows(clip.name, tracks, each, matrix.rows)
                        matrix.append(each.features)
                        tracks, sightings = tracks + 1, sightings + len(each.times)
                except ClipError as error:
                    failures.append(error)
        if len(failures) == len(clips) > 0:
            raise _NothingRead
        matrix.finish()

    try:
        with (
            _MATRIX.writing(features, force) as scratch,
            _SIGHTINGS.writing(table, force) as listing,
            scratch.open("wb") as file,
        ):
            fill_table(listing, _COLUMNS, rows(matrix := _GrowingMatrix(file)))
    except _NothingRead:  # a mistyped name must not empty the last run's files
        return Tracked(0, 0, 0, 0, tuple(failures))
    return Tracked(len(clips) - len(failures), tracks, sightings, matrix.rows, tuple(failures))


class _NothingRead(Exception):  # noqa: N818
    pass


class _GrowingMatrix:
    """A `.npy` file that is written row by row. Its header has the same length for any shape."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.rows, self._columns = file, 0, 0
        self.finish()

    def append(self, rows: np.ndarray) -> None:
        self._file.write(rows.astype("<f4").tobytes())
        self.rows, self._columns = self.rows + len(rows), rows.shape[1]

    def finish(self) -> None:
        self._file.seek(0)
        header = {"descr": "<f4", "fortran_order": False, "shape": (self.rows, self._columns)}
        np.lib.format.write_array_header_1_0(self._file, header)
        self._file.flush()


def _rows(video: str, number: int, found: Track, first_row: int) -> Iterator[list[object]]:
    feature_rows = {time: row for row, time in enumerate(found.sample_times.tolist(), first_row)}
    measured = [found.boxes, found.landmarks.reshape(-1, 10), found.scores, found.qualities]
    values = np.column_stack(measured).astype(float).round(5).tolist()
    for time, numbers in zip(found.times.tolist(), values, strict=True):
        cells = [None if np.isnan(each) else each for each in numbers]
        yield [video, round(time, 3), number, *cells, feature_rows.get(time)]
