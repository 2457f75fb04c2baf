"""Extracting a data set's features, and writing them out as a data set of `.npy` files."""

import io
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.datasets.dataset import DataSetLike, load_dataset
from pml_face.errors import ClipError, OutputError
from pml_face.extraction.examples import Example, failures, read_examples
from pml_face.extraction.extractor import Extractor
from pml_face.files.outputs import Ledger, OutputKind
from pml_face.files.storage import distinct_names, remove_leftovers
from pml_face.files.table import table_text
from pml_face.media.files import is_features, visible
from pml_face.names import counted
from pml_face.settings import Extraction, Reading, Settings

log = logging.getLogger(__name__)

_LISTING = "dataset.csv"
_EXPORTED = OutputKind("a file of exported features", is_private=True)
_COLUMNS = ["path", "person", "session", "source"]


@dataclass(frozen=True)
class Extracted:
    """The result of `extract`: the usable examples, and the errors of the skipped ones.

    `extracted` counts the clips that had to be decoded, and `cached` those that did not.
    """

    examples: tuple[Example, ...]
    extracted: int
    cached: int
    device: str
    skipped: tuple[ClipError, ...]


def extract(
    dataset: DataSetLike,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    **options: Any,
) -> Extracted:
    """Extract a data set's embeddings into the cache, and export them if `out` is given.

    The export is `PERSON/CLIP.npy` for each clip, and their listing, `dataset.csv`.

    Files there that an earlier export did not write are replaced only with `force`.
    """
    settings, entries = (
        Settings.resolve(config, (Extraction, Reading), **options),
        load_dataset(dataset),
    )
    if out is not None and not force:
        _check_folder(Path(out))
    extractor = Extractor.of(settings)
    examples = read_examples(entries, extractor)
    usable = [example for example in examples if example.is_usable]
    if out is not None:
        _write(usable, Path(out), force)
    skipped = tuple(failures(examples))
    return Extracted(
        tuple(usable), extractor.extracted, extractor.cached, extractor.device, skipped
    )


def _check_folder(folder: Path) -> None:
    if folder.exists() and not all(
        all(map(is_features, visible(entry))) if entry.is_dir() else entry.name == _LISTING
        for entry in visible(folder)
    ):
        raise OutputError(f"{folder} holds other files; export to a new folder, or pass --force")


def _write(examples: list[Example], out: Path, force: bool) -> None:
    by_person: dict[str, list[Example]] = {}
    for example in examples:
        by_person.setdefault(example.entry.person, []).append(example)
    files, rows = dict[Path, bytes](), []
    for folder, (person, own) in zip(distinct_names(by_person), by_person.items(), strict=True):
        if folder != person:
            log.warning(
                "%s's folder is %s; train from %s to keep the name", person, folder, _LISTING
            )
        stems = distinct_names((each.entry.clip.path or Path("clip")).stem for each in own)
        for stem, example in zip(stems, own, strict=True):
            files[out / folder / f"{stem}.npy"] = _as_npy(example)
            rows.append([f"{folder}/{stem}.npy", person, example.entry.session, example.clip.name])
    files[out / _LISTING] = table_text(_COLUMNS, rows).encode(errors="backslashreplace")
    _replace_own(files, out, force)
    if older := len(list(out.glob("*/*.npy"))) - len(rows):
        log.warning("%s also holds %s that %s does not list", out, counted(older, "clip"), _LISTING)


def _replace_own(files: dict[Path, bytes], out: Path, force: bool) -> None:
    """Write the files, or none if one would replace anything but an unchanged earlier export."""
    ledger = Ledger(out)
    for path in files:
        ledger.check(path, _EXPORTED, force)
    for folder in {path.parent for path in files}:
        remove_leftovers(folder)
    for path, content in files.items():
        with ledger.writing(path, _EXPORTED, force) as scratch:
            scratch.write_bytes(content)


def _as_npy(example: Example) -> bytes:
    np.save(content := io.BytesIO(), example.clip.features)
    return content.getvalue()
