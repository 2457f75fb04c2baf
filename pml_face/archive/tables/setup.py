"""The settings that an archive remembers, so that all its features can be compared."""

import json
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pml_face.archive.tables.connection import Connection, decoding, value
from pml_face.errors import UsageError
from pml_face.extraction import Extractor
from pml_face.identity import Calibration
from pml_face.recognizer.model import Provenance, calibration_of
from pml_face.settings import Extraction, Reading, Settings


@decoding()
def read(db: Connection, key: str) -> Any:
    return json.loads(value(db, "SELECT value FROM settings WHERE key = ?", key) or "null")


def write(db: Connection, key: str, setting: Any) -> None:
    db.execute("REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(setting)))


def new_generation(db: Connection) -> None:
    """Tell every program that holds the gallery in memory that stored faces have changed."""
    write(db, "era", secrets.token_hex(8))


@decoding()
def source_of(db: Connection) -> Provenance:
    record = read(db, "source")
    return Provenance.from_json(record) if record else Provenance(Extraction(), {}, {})


def folders(db: Connection) -> list[Path]:
    """Those that were ever indexed."""
    return list(map(Path, read(db, "folders") or []))


def note_folders(db: Connection, indexed: Iterable[Path]) -> None:
    write(db, "folders", sorted(map(str, {*folders(db), *indexed})))


def calibration(db: Connection) -> Calibration:
    return calibration_of(source_of(db))


def is_settled(db: Connection) -> bool:
    """Until it holds features, an archive can take other settings."""
    return bool(value(db, "SELECT EXISTS (SELECT 1 FROM videos UNION ALL SELECT 1 FROM clips)"))


def adopt(db: Connection, settings: Settings) -> None:
    """Remember the feature settings that were given, or refuse them if it is too late."""
    source, given = source_of(db), settings.model_fields_set & {*Extraction.model_fields, "cropped"}
    if is_settled(db):
        remembered = source.settings.model_dump() | {"cropped": source.cropped}
        # Whether a clip is a face crop already differs from clip to clip, as with a model.
        for key in sorted(given - {"cropped"}):
            if (wanted := getattr(settings, key)) != remembered[key]:
                raise UsageError(
                    f"this archive was made with {key} {remembered[key]}, and all its features "
                    f"must be comparable; for {key} {wanted}, make another archive"
                )
    elif given or read(db, "source") is None:
        earlier = source.settings.model_dump() if "embedder" not in given else {}
        changed = {key: getattr(settings, key) for key in given - {"cropped"}}
        extraction = Extraction(**earlier | changed)
        weights = Extractor(
            extraction, settings.part(Reading), source.weights if earlier else {}
        ).weights
        write(db, "source", Provenance(extraction, weights, {}, settings.cropped).to_json())


def record_networks(db: Connection, extractor: Extractor) -> None:
    """Note which weights made the features that are about to be stored, and where they are."""
    source = source_of(db)
    if is_settled(db) and source.settings != extractor.settings:
        raise UsageError("another program has just given this archive other feature settings")
    write(db, "source", Provenance.of(extractor, source.cropped).to_json())
