"""The archive stores its settings, so that all its embeddings are comparable."""

import json
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pml_face.archive.sql import Connection, decoding, value
from pml_face.errors import UsageError
from pml_face.extraction import Extractor
from pml_face.identity import Calibration
from pml_face.people.model import Provenance, calibration_of
from pml_face.settings import Extraction, Reading, Settings


@decoding()
def read_setting(db: Connection, key: str) -> Any:
    """Return a stored setting decoded from JSON, or None if it is not set."""
    return json.loads(value(db, "SELECT value FROM settings WHERE key = ?", key) or "null")


def write_setting(db: Connection, key: str, setting: Any) -> None:
    db.execute("REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(setting)))


def new_generation(db: Connection) -> None:
    """Invalidate every program's cached gallery, after stored faces have changed."""
    write_setting(db, "era", secrets.token_hex(8))


@decoding()
def source_of(db: Connection) -> Provenance:
    """Return the extraction settings and weights that produced the archive's embeddings."""
    record = read_setting(db, "source")
    return Provenance.from_json(record) if record else Provenance(Extraction(), {}, {})


def indexed_folders(db: Connection) -> list[Path]:
    """Return every folder that was ever indexed."""
    return list(map(Path, read_setting(db, "folders") or []))


def note_indexed_folders(db: Connection, indexed: Iterable[Path]) -> None:
    """Add these folders to the stored list of indexed folders."""
    write_setting(db, "folders", sorted(map(str, {*indexed_folders(db), *indexed})))


def base_calibration(db: Connection) -> Calibration:
    """Return the embedder's calibration, without anything learned from the footage."""
    return calibration_of(source_of(db))


def has_features(db: Connection) -> bool:
    """Return whether the archive has videos or clips. Until then, its settings can change."""
    return bool(value(db, "SELECT EXISTS (SELECT 1 FROM videos UNION ALL SELECT 1 FROM clips)"))


def adopt_settings(db: Connection, settings: Settings) -> None:
    """Store the given extraction settings, or raise if stored embeddings used others."""
    source, given = source_of(db), settings.model_fields_set & {*Extraction.model_fields, "cropped"}
    if has_features(db):
        remembered = source.settings.model_dump() | {"cropped": source.cropped}
        # Whether a clip is a face crop already differs from clip to clip, as with a model.
        for key in sorted(given - {"cropped"}):
            if (wanted := getattr(settings, key)) != remembered[key]:
                raise UsageError(
                    f"this archive was made with {key} {remembered[key]}, and all its features "
                    f"must be comparable; for {key} {wanted}, make another archive"
                )
    elif given or read_setting(db, "source") is None:
        earlier = source.settings.model_dump() if "embedder" not in given else {}
        changed = {key: getattr(settings, key) for key in given - {"cropped"}}
        extraction = Extraction(**earlier | changed)
        weights = Extractor(
            extraction, settings.part(Reading), source.weights if earlier else {}
        ).weights
        write_setting(db, "source", Provenance(extraction, weights, {}, settings.cropped).to_json())


def record_networks(db: Connection, extractor: Extractor) -> None:
    """Record which weights made the embeddings that are about to be stored, and their paths."""
    source = source_of(db)
    if has_features(db) and source.settings != extractor.settings:
        raise UsageError("another program has just given this archive other feature settings")
    write_setting(db, "source", Provenance.of(extractor, source.cropped).to_json())


def identity(db: Connection) -> str | None:
    """Return the random id that an archive shares with its backups. Formats 1 and 2 have none."""
    return read_setting(db, "identity")


def give_identity(db: Connection) -> None:
    """Give the archive a random id if it has none."""
    write_setting(db, "identity", identity(db) or secrets.token_hex(16))


def last_restore(db: Connection) -> str:
    """Return a token that differs after each restore, as ids may then stand for other things."""
    return read_setting(db, "restore") or ""
