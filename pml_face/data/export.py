"""Extracting a data set's features, and writing them out as a data set of `.npy` files."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.data.dataset import DataSetLike, load_dataset
from pml_face.data.examples import Example, failures, read_examples
from pml_face.data.extractor import Extractor
from pml_face.data.table import write_table
from pml_face.errors import ClipError, DataError
from pml_face.media.files import is_features, visible
from pml_face.names import counted
from pml_face.settings import Extraction, Reading, Settings
from pml_face.storage import distinct_names, replacing

log = logging.getLogger(__name__)

_LISTING = "dataset.csv"


@dataclass(frozen=True)
class Extracted:
    """The examples that have features, how many had to be decoded, and those that have none."""

    examples: tuple[Example, ...]
    extracted: int
    cached: int
    device: str
    skipped: tuple[ClipError, ...]


def extract(
    dataset: DataSetLike,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Extracted:
    """Fill the cache. With `out`, also write `PERSON/CLIP.npy` and their listing, `dataset.csv`."""
    settings = Settings.resolve(config, **options)
    if out is not None and Path(out).exists() and visible(Path(out)) and not _is_export(Path(out)):
        raise DataError(f"{out} holds other files; export to a new folder")
    extractor = Extractor(settings.part(Extraction), settings.part(Reading))
    examples = read_examples(load_dataset(dataset), extractor)
    usable = [example for example in examples if example.is_usable]
    if out is not None:
        _write(usable, Path(out))
    skipped = tuple(failures(examples))
    return Extracted(
        tuple(usable), extractor.extracted, extractor.cached, extractor.device, skipped
    )


def _is_export(folder: Path) -> bool:
    """Whether it holds only what an earlier export, finished or not, would have written."""
    return all(
        all(map(is_features, visible(entry))) if entry.is_dir() else entry.name == _LISTING
        for entry in visible(folder)
    )


def _write(examples: list[Example], out: Path) -> None:
    by_person: dict[str, list[Example]] = {}
    for example in examples:
        by_person.setdefault(example.entry.person, []).append(example)
    rows = []
    for folder, own in zip(distinct_names(by_person), by_person.values(), strict=True):
        stems = distinct_names((each.entry.clip.path or Path("clip")).stem for each in own)
        for stem, example in zip(stems, own, strict=True):
            with replacing(out / folder / f"{stem}.npy") as scratch, scratch.open("wb") as file:
                np.save(file, example.clip.features)
            entry = example.entry
            rows.append([f"{folder}/{stem}.npy", entry.person, entry.session, entry.clip.name])
    write_table(out / _LISTING, ["path", "person", "session", "source"], rows)
    if older := len(list(out.glob("*/*.npy"))) - len(rows):
        log.warning("%s also holds %s that %s does not list", out, counted(older, "clip"), _LISTING)
