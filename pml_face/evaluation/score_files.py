"""Files of every comparison's score, for other programs to read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from pml_face.arrays import Floats
from pml_face.files.outputs import OutputKind
from pml_face.files.table import fill_table

SCORES = OutputKind("a table of scores")
BOB_SCORES = OutputKind("a file of scores")
BOB_SUFFIX = ".scores"
_NO_FACE = -1.0  # below every score, so that any threshold rejects it


def similarities(false_accept_rates: Floats) -> Floats:
    """Return scores that are higher for a better match, and share one scale across all fits."""
    return np.where(np.isfinite(false_accept_rates), 1 - false_accept_rates, _NO_FACE)


def distance_cell(distance: float) -> float | None:
    """Return a distance for a CSV file, or None if it is not finite."""
    return float(distance) if np.isfinite(distance) else None


def write_score_table(
    path: str | Path, columns: Sequence[str], rows: Iterable[Sequence[object]], force: bool
) -> None:
    """Write a CSV file of scores. It has no byte-order mark, as programs read it."""
    with SCORES.writing(path, force) as scratch:
        fill_table(scratch, columns, rows, encoding="utf-8")


def write_bob_files(
    folder: str | Path, rates: Mapping[str, tuple[Floats, Floats]], force: bool
) -> list[Path]:
    """Write each method's genuine and impostor scores in bob.measure's two columns.

    `rates` has them as false accept rates. Returns the files, in the order of the methods.
    """
    paths: dict[str, Path] = {}
    for number, (method, sides) in enumerate(rates.items(), start=1):
        stem = re.sub(r"[^\w.=+-]+", "_", method).strip("_.-")[:60]
        while not stem or stem.casefold() in paths:
            stem += f"_{number}"
        paths[stem.casefold()] = path = Path(folder) / (stem + BOB_SUFFIX)
        with BOB_SCORES.writing(path, force) as scratch, scratch.open("w") as file:
            for label, side in zip((1, -1), sides, strict=True):
                file.writelines(f"{label} {each!r}\n" for each in similarities(side).tolist())
    return list(paths.values())
