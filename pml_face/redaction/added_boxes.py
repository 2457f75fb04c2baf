"""Extra boxes that a user asks to cover, from a program or in a CSV file."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pml_face.arrays import Floats
from pml_face.errors import DataError, UsageError
from pml_face.files.table import Row, read_table

_EDGES = ("left", "top", "right", "bottom")
_FURTHEST_EDGE = 2.0  # a face's box may hang over the frame, and pixels would be far beyond


@dataclass(frozen=True)
class Added:
    """An extra box to cover, in fractions of the frame, from `start` to `end` in seconds.

    A photo has no times. A box that moves has a `path` in place of `box`: rows of a time and a box,
    which are interpolated, and held before the first and after the last. `held` has the time
    ranges in which it should have moved and could not be followed, which are doubtful.
    """

    video: str | os.PathLike[str]
    box: Sequence[float]
    start: float = 0.0
    end: float = math.inf
    path: Sequence[Sequence[float]] = ()
    held: Sequence[tuple[float, float]] = ()

    def __post_init__(self) -> None:
        left, top, right, bottom = self.box
        if not all(abs(edge) <= _FURTHEST_EDGE for edge in self.box):
            raise UsageError("a box is in fractions of the frame, from 0 to 1, and not in pixels")
        if not (max(left, 0) < min(right, 1) and max(top, 0) < min(bottom, 1)):
            raise UsageError("a box needs left before right and top before bottom, in the frame")
        if not 0 <= self.start <= self.end:
            raise UsageError(f"end ({self.end:g} s) is before start ({self.start:g} s)")

    def at(self, times: Floats) -> Floats:
        """Return its box at each of these times."""
        keys = np.array(sorted(map(tuple, self.path)) or [(0, *self.box)], float)
        return np.column_stack([np.interp(times, keys[:, 0], edge) for edge in keys[:, 1:].T])


def read_boxes(table: Path, sources: Sequence[Path], for_namesakes: bool) -> list[Added]:
    """Read the extra boxes for these sources from a CSV file.

    With one source, the column `video` may be left out. A box without times covers every frame.
    `for_namesakes` says whether the rows of another file hold for a source of the same name.
    """
    found, places = [], dict[str, Path | None]()
    for row in read_table(table, _EDGES, ("video", "start", "end")):
        if (text := row.cells.get("video", "")) not in places:
            places[text] = _source_of(row, sources, for_namesakes)
        if (source := places[text]) is None:
            continue
        start = row.seconds("start") if row.has("start") else 0.0
        end = row.seconds("end") if row.has("end") else math.inf
        try:
            found.append(Added(source, [row.number(e, is_signed=True) for e in _EDGES], start, end))
        except UsageError as error:
            raise row.error(str(error)) from error
    if not found:
        raise DataError(f"{table} has no box for any of the files to redact")
    return found


def by_source(added: Iterable[Added], sources: Sequence[Path]) -> dict[Path, list[Added]]:
    """Group the boxes by their source file.

    A box for any other file is refused, as it would silently cover nothing.
    """
    real, found = {source.resolve(): source for source in sources}, defaultdict(list)
    for each in added:
        if (source := real.get(Path(each.video).resolve())) is None:
            raise UsageError(f"a box is for {each.video}, which is not among the files to redact")
        found[source].append(each)
    return found


def _source_of(row: Row, sources: Sequence[Path], for_namesakes: bool) -> Path | None:
    """Return the source that a row's `video` names.

    It is None for a file that exists and is not being redacted, as in a whole archive's table.
    """
    if not row.has("video") and len(sources) == 1:
        return sources[0]
    paths = [row.path("video").resolve(), row.path("video", Path()).resolve()]
    exact = [each for each in sources if each.resolve() in paths]
    meant = exact or [each for each in sources if each.name == paths[0].name]
    if not (meant if for_namesakes else exact) and any(map(Path.is_file, paths)):
        return None
    if len(meant) != 1:
        problem = "could be several of" if meant else "is not among"
        raise row.error(f"{row.text('video')} {problem} the files to redact")
    return meant[0]
