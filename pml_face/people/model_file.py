"""The model file: an uncompressed zip of JSON and arrays. Opening it runs no code."""

import json
import re
import struct
import zipfile
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import safetensors.numpy
from filelock import FileLock
from numpy.typing import NDArray

from pml_face.errors import ModelFileError
from pml_face.files.outputs import OutputKind
from pml_face.identity.shortlist import LARGE, gallery_codes
from pml_face.metric.neighbour_codes import CODE_BYTES
from pml_face.people.fit_record import Arrays, fit_from, record_of
from pml_face.people.model import FORMAT_VERSION, Model, Provenance
from pml_face.people.stored_gallery import (
    StoredGallery,
    StoredMembers,
    by_columns,
    listing_of,
    rows_of,
)
from pml_face.settings import Training

FORMAT = "pml-face model"
_MANIFEST, _ARRAYS, _FRAMES = "model.json", "arrays.safetensors", "frames.f32"
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member. Its name and extra field follow
_DAMAGED = "the model file is cut off or damaged"
_FILE_HEADER = re.compile(rf'(?s)PK.{{1,40}}{_MANIFEST}{{\s*"format": "{FORMAT}"'.encode())
_UNEDITED = b'"is_edited": false'


def _reason_not_to_replace(path: Path) -> str | None:
    with path.open("rb") as file:
        opening = file.read(160)
    if not _FILE_HEADER.match(opening):
        return "exists and is not a pml-face model"
    return None if _UNEDITED in opening else "may hold enrolments or names given since its training"


MODEL = OutputKind("a model", _reason_not_to_replace, is_private=True)


def version_of(path: Path) -> tuple[int, int, int] | None:
    """Return a value that changes whenever the file is saved, or None if there is no file."""
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)


def lock(path: Path) -> FileLock:
    """Return the lock to hold while reading, changing and saving a model, so no change is lost."""
    target = path.resolve()
    return FileLock(target.with_name(f".{target.name[:200]}.lock"), is_singleton=True)


def check_exists(path: Path) -> None:
    if not path.is_file():
        raise ModelFileError(f"{path}: no such model file")


def save_model(model: Model, path: Path, force: bool = False) -> None:
    """Write a model file. Without `force`, it replaces only a model that was never edited."""
    gallery, (learned, arrays) = model.gallery, record_of(model.fit)
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "is_edited": model.is_edited,
        "source": model.source and model.source.to_json(),
        "training": model.training.model_dump(exclude_none=True),
        **learned,
        "feature_dim": gallery.dim,
        "gallery": listing_of(gallery),
    }
    if len(gallery.members) > LARGE:
        arrays["codes"] = gallery_codes(model.fit.matcher, gallery)
    with MODEL.writing(path, force) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
        archive.writestr(zipfile.ZipInfo(_ARRAYS), safetensors.numpy.save(arrays))
        with archive.open(zipfile.ZipInfo(_FRAMES), "w", force_zip64=True) as frames:
            frames.writelines(map(rows_of, gallery.members))


def load_model(path: Path) -> Model:
    """Read a model file of any supported format, or raise `ModelFileError`."""
    check_exists(path)
    try:
        with path.open("rb") as file:
            if _MANIFEST.encode() not in file.read(64) and not _lists_manifest(path):
                raise ModelFileError(f"{path}: not a pml-face model")
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(_member(archive, _MANIFEST))
                _check_format(path, manifest)
                return _assemble(path, manifest, archive)
    except ModelFileError:
        raise
    except PermissionError as error:
        raise ModelFileError(f"{path}: {error.strerror}") from error
    except Exception as error:  # damage can surface in any of three parsers, or in any field
        raise ModelFileError(f"{path}: {_DAMAGED}") from error


def people_in(path: Path) -> set[str]:
    """Return the names in the model at `path`, or an empty set if it cannot be opened."""
    try:
        return set(load_model(path).gallery.names)
    except ModelFileError:
        return set()


def _lists_manifest(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _MANIFEST in archive.namelist()


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    info = archive.getinfo(name)
    if info.file_size > 100 * info.compress_size:
        raise ValueError("a member unpacks to far more than a model would")
    return archive.read(info)


def _check_format(path: Path, manifest: dict[str, Any]) -> None:
    if manifest.get("format") != FORMAT:
        raise ModelFileError(f"{path}: not a pml-face model")
    if (version := manifest["format_version"]) > FORMAT_VERSION:
        raise ModelFileError(
            f"{path}: saved by a newer pml-face (format {version}; this one reads up to "
            f"{FORMAT_VERSION}); upgrade pml-face"
        )


def _frames(archive: zipfile.ZipFile, is_large: bool) -> NDArray[Any]:
    """Return the stored embeddings, memory-mapped if the gallery is large."""
    info = archive.getinfo(_FRAMES)
    if not is_large or info.compress_type != zipfile.ZIP_STORED:
        return np.frombuffer(_member(archive, _FRAMES), "<f4")
    assert archive.fp
    archive.fp.seek(info.header_offset)
    name_length, extra_length = _LOCAL_HEADER.unpack(archive.fp.read(_LOCAL_HEADER.size))
    start = archive.fp.tell() + name_length + extra_length
    return np.memmap(cast(BinaryIO, archive.fp), "<f4", "r", start, (info.file_size // 4,))


def _assemble(path: Path, manifest: dict[str, Any], archive: zipfile.ZipFile) -> Model:
    arrays, version = safetensors.numpy.load(_member(archive, _ARRAYS)), manifest["format_version"]
    if version == 1:
        _upgrade_format_1(manifest)
    if version <= 2:
        listing, rows = by_columns(manifest["gallery"]), _rows_of_format_2(manifest, arrays)
    else:
        listing = manifest["gallery"]
        rows = _frames(archive, "codes" in arrays).reshape(-1, manifest["feature_dim"])
    if version <= 3:
        listing["quality"] = [1.0] * len(listing["person"])
    members = StoredMembers(listing, rows, f"{path}: {_DAMAGED}")
    gallery, fit = StoredGallery(members, arrays.get("codes")), fit_from(manifest, arrays)
    # Parts that do not fit together fail here, and not later.
    fit.matcher.transform([members[0].clip.features])
    if gallery.codes is not None and gallery.codes.shape != (len(members), CODE_BYTES):
        raise ValueError("the gallery's listing and index disagree")
    source = manifest["source"] and Provenance.from_json(manifest["source"])
    is_edited = manifest.get("is_edited", True)  # formats 1 to 3 do not say
    return Model(source, Training(**manifest["training"]), gallery, fit, version, is_edited)


def _upgrade_format_1(manifest: dict[str, Any]) -> None:
    """Upgrade in place a format 1 manifest, which had no views and only gallery thresholds."""
    manifest["training"]["views"] = 0
    manifest["thresholds"]["rate"] = manifest["training"]["false_alarm"]
    for each in manifest["gallery"]:
        each |= {"views": 0, "is_loose": False}


def _rows_of_format_2(manifest: dict[str, Any], arrays: Arrays) -> NDArray[Any]:
    """Interleave format 2's separate arrays of features and of views, clip by clip."""
    listed = manifest["gallery"]
    *features, spare = np.split(arrays["features"], np.cumsum([each["frames"] for each in listed]))
    *views, spare_views = np.split(
        arrays.get("views", spare), np.cumsum([each["views"] for each in listed])
    )
    return np.vstack([*chain.from_iterable(zip(features, views, strict=True)), spare, spare_views])
