"""Extracting a data set's features, and writing them out as a data set of `.npy` files."""

import io
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pml_face.data.dataset import DataSetLike, Entry, load_dataset
from pml_face.data.examples import Example, failures, read_examples
from pml_face.data.extractor import Extractor
from pml_face.data.table import Row, read_table, table_kind, write_table
from pml_face.errors import ClipError, DataError, OutputError
from pml_face.media.files import is_features, visible
from pml_face.names import counted
from pml_face.outputs import OutputKind
from pml_face.settings import Extraction, Reading, Settings
from pml_face.storage import distinct_names, replacing, safe_name

log = logging.getLogger(__name__)

_LISTING = "dataset.csv"
_COLUMNS = ["path", "person", "session", "source"]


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
    *,
    force: bool = False,
    **options: Any,
) -> Extracted:
    """Fill the cache. With `out`, also write `PERSON/CLIP.npy` and their listing, `dataset.csv`.

    Files there that an earlier export did not write are replaced only with `force`.
    """
    settings, entries = Settings.resolve(config, **options), load_dataset(dataset)
    if out is not None and not force:
        _check_folder(Path(out), entries)
    extractor = Extractor(settings.part(Extraction), settings.part(Reading))
    examples = read_examples(entries, extractor)
    usable = [example for example in examples if example.is_usable]
    if out is not None:
        _write(usable, Path(out), force)
    skipped = tuple(failures(examples))
    return Extracted(
        tuple(usable), extractor.extracted, extractor.cached, extractor.device, skipped
    )


def _check_folder(folder: Path, entries: Sequence[Entry]) -> None:
    """Refuse a folder with other than clips and a listing in it, or with a typed listing."""
    if folder.exists() and not all(
        all(map(is_features, visible(entry))) if entry.is_dir() else entry.name == _LISTING
        for entry in visible(folder)
    ):
        raise OutputError(f"{folder} holds other files; export to a new folder, or pass --force")
    sessions = {(entry.clip.name, entry.session) for entry in entries}

    def is_untouched(row: Row) -> bool:
        """A typed name does not fit its clip's folder, nor a typed session its source."""
        fits = row.cells["path"].startswith(safe_name(row.cells["person"]))
        return fits and (
            not row.has("session") or (row.text("source"), row.name("session")) in sessions
        )

    OutputKind(
        "a listing as extract wrote it",
        lambda _: bool(rows := _listed(folder)) and all(map(is_untouched, rows)),
    ).check(folder / _LISTING)


def _listed(folder: Path) -> list[Row]:
    """The rows of an earlier export's listing."""
    listing = folder / _LISTING
    if listing.is_file() and table_kind("", _COLUMNS).recognises(listing):
        with suppress(DataError):
            return [row for row in read_table(listing, _COLUMNS) if row.has("source")]
    return []


def _write(examples: list[Example], out: Path, force: bool) -> None:
    by_person: dict[str, list[Example]] = {}
    for example in examples:
        by_person.setdefault(example.entry.person, []).append(example)
    clips: dict[Path, Example] = {}
    for folder, own in zip(distinct_names(by_person), by_person.values(), strict=True):
        stems = distinct_names((each.entry.clip.path or Path("clip")).stem for each in own)
        clips |= {out / folder / f"{stem}.npy": each for stem, each in zip(stems, own, strict=True)}

    listed = {row.path("path") for row in _listed(out)}
    # An interrupted export has no listing yet, but its clips are those that would be written.
    ours = OutputKind(
        "a clip that extract wrote",
        lambda path: path in listed or path.read_bytes() == _as_npy(clips[path]),
    )
    for path in clips:
        ours.check(path, force)
    rows = []
    for path, example in clips.items():
        with replacing(path) as scratch:
            scratch.write_bytes(_as_npy(example))
        entry = example.entry
        rows.append(
            [path.relative_to(out).as_posix(), entry.person, entry.session, entry.clip.name]
        )
    write_table(out / _LISTING, _COLUMNS, rows)
    if older := len(list(out.glob("*/*.npy"))) - len(rows):
        log.warning("%s also holds %s that %s does not list", out, counted(older, "clip"), _LISTING)


def _as_npy(example: Example) -> bytes:
    np.save(content := io.BytesIO(), example.clip.features)
    return content.getvalue()
