"""Reading a list of pairs of clips, for verification."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pml_face.datasets import Entry
from pml_face.errors import DataError
from pml_face.files.table import Row, read_table

_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Pair:
    """Two clips to compare, as indices into the data set, and whether they show one person."""

    first: int
    second: int
    same: bool
    fold: str


def read_pairs(path: Path, entries: Sequence[Entry], root: Path) -> list[Pair]:
    """Read a CSV file of pairs, whose paths are relative to it or to the data set.

    Without the column `same`, the data set's labels decide.
    """
    positions = defaultdict(list)
    for index, entry in enumerate(entries):
        positions[entry.clip.path and entry.clip.path.resolve()].append(index)

    def position(row: Row, column: str) -> int:
        for folder in (path.parent, root):
            if (found := positions[row.path(column, folder).resolve()])[1:]:
                advice = "export them as files of their own with `extract --out`"
                raise row.error(
                    f"{row.text(column)} is {len(found)} clips of the data set; {advice}"
                )
            if found:
                return found[0]
        raise row.error(f"{row.text(column)} is not a clip of the data set")

    pairs = []
    for row in read_table(path, ("first", "second"), ("same", "fold")):
        first, second = position(row, "first"), position(row, "second")
        same = entries[first].person == entries[second].person
        if row.has("same"):
            if (word := row.text("same").lower()) not in _TRUTHS:
                raise row.error(f"same is {word!r}, not 1 or 0")
            same = _TRUTHS[word]
        pairs.append(Pair(first, second, same, row.text("fold") if "fold" in row.cells else "1"))
    for fold in dict.fromkeys(pair.fold for pair in pairs):
        if len({pair.same for pair in pairs if pair.fold == fold}) < 2:
            raise DataError(f"{path}: fold {fold} needs pairs of one person and pairs of two")
    return pairs
