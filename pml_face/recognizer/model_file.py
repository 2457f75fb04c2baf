"""The model file: an uncompressed zip of JSON and safetensors. Opening it runs no code."""

import json
import re
import zipfile
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from filelock import FileLock
from numpy.typing import NDArray

from pml_face.data import ClipFeatures
from pml_face.errors import ModelFileError
from pml_face.matching import PARTS
from pml_face.outputs import OutputKind, opening
from pml_face.recognizer.deciding import Rule
from pml_face.recognizer.model import Fit, Gallery, Member, Model, Source
from pml_face.recognizer.strangers import StrangerRule
from pml_face.recognizer.threshold import Level, Thresholds
from pml_face.settings import Extraction, Training
from pml_face.storage import remove_leftovers, replacing

FORMAT, FORMAT_VERSION = "pml-face model", 2
_MANIFEST, _ARRAYS = "model.json", "arrays.safetensors"
_SIGNATURE = re.compile(rf'(?s)PK.{{1,40}}{_MANIFEST}{{\s*"format": "{FORMAT}"')
MODEL = OutputKind(
    "exists and is not a pml-face model", lambda path: _SIGNATURE.match(opening(path)) is not None
)


def lock(path: Path) -> FileLock:
    """Held while a model is read, changed and written back, so that no change is lost."""
    target = path.resolve()
    return FileLock(target.with_name(f".{target.name[:200]}.lock"), is_singleton=True)


def check_exists(path: Path) -> None:
    if not path.is_file():
        raise ModelFileError(f"{path}: no such model file")


def save_model(model: Model, path: Path, force: bool = False) -> None:
    MODEL.check(path, force)
    arrays = {"features": np.vstack(model.gallery.clips, dtype=np.float32)}
    if views := [m.clip.views for m in model.gallery.members if m.clip.views is not None]:
        arrays["views"] = np.vstack(views, dtype=np.float32)
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "source": model.source
        and {**vars(model.source), "settings": model.source.settings.model_dump()},
        "training": model.training.model_dump(),
        "matcher": _pack(model.fit.matcher, "matcher", arrays),
        "chosen": model.fit.chosen,
        "costs": model.fit.costs,
        "thresholds": asdict(model.fit.thresholds),
        "gallery": [_describe(member) for member in model.gallery.members],
    }
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    with lock(path):
        remove_leftovers(path)
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            # ZipInfo's fixed date makes equal models equal files.
            archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
            archive.writestr(zipfile.ZipInfo(_ARRAYS), safetensors.numpy.save(arrays))


def load_model(path: Path) -> Model:
    check_exists(path)
    try:
        with path.open("rb") as file:
            if _MANIFEST.encode() not in file.read(64) and not _lists_manifest(path):
                raise ModelFileError(f"{path}: not a pml-face model")
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(_member(archive, _MANIFEST))
                _check_format(path, manifest)
                return _assemble(manifest, safetensors.numpy.load(_member(archive, _ARRAYS)))
    except ModelFileError:
        raise
    except PermissionError as error:
        raise ModelFileError(f"{path}: {error.strerror}") from error
    except Exception as error:  # damage can surface in any of three parsers, or in any field
        raise ModelFileError(f"{path}: the model file is cut off or damaged") from error


def people_in(path: Path) -> set[str]:
    """The people of the model at `path`, if there is one that opens."""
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


def _describe(member: Member) -> dict[str, Any]:
    clip = member.clip
    return {
        "person": member.person,
        "session": member.session,
        "is_fitted": member.is_fitted,
        "name": clip.name,
        "digest": clip.digest,
        "part": clip.part,
        "frames": len(clip.features),
        "views": 0 if clip.views is None else len(clip.views),
        "is_loose": member.is_loose,
    }


def _assemble(manifest: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Model:
    if manifest["format_version"] == 1:
        _upgrade_format_1(manifest)
    listed = manifest["gallery"]
    *features, spare = np.split(arrays["features"], np.cumsum([each["frames"] for each in listed]))
    *views, spare_views = np.split(
        arrays.get("views", spare), np.cumsum([e["views"] for e in listed])
    )
    if len(spare) or len(spare_views) or not all(map(len, features)):
        raise ValueError("the gallery's listing and features disagree")
    members = [
        Member(
            each["person"],
            ClipFeatures(
                each["name"], frames, each["digest"], each["part"], views=own if len(own) else None
            ),
            each["session"],
            each["is_fitted"],
            each["is_loose"],
        )
        for each, frames, own in zip(listed, features, views, strict=True)
    ]
    fit = Fit(
        _unpack(manifest["matcher"], arrays),
        manifest["chosen"],
        tuple(map(tuple, manifest["costs"])),
        _rule(manifest["thresholds"]),
    )
    fit.matcher.transform(features[:1])  # arrays that do not fit together fail here, and not later
    if source := manifest["source"]:
        source = Source(**source | {"settings": Extraction(**source["settings"])})
    training = Training(**manifest["training"])
    return Model(source, training, Gallery(members), fit, manifest["format_version"])


def _upgrade_format_1(manifest: dict[str, Any]) -> None:
    """It had no views, and only thresholds that were set from the gallery."""
    manifest["training"]["views"] = 0
    manifest["thresholds"]["rate"] = manifest["training"]["false_alarm"]
    for each in manifest["gallery"]:
        each |= {"views": 0, "is_loose": False}


def _rule(record: dict[str, Any]) -> Rule:
    if "naming" not in record:
        return StrangerRule(**record)
    levels: dict[str, Any] = {
        use: tuple(Level(**each) for each in record[use]) for use in ("naming", "pairing")
    }
    return Thresholds(**record | levels)


def _pack(value: Any, name: str, arrays: dict[str, NDArray[Any]]) -> Any:
    """A matcher as JSON, with its arrays moved into `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    for kind, part in PARTS.items():
        if type(value) is part:
            names = [field.name for field in fields(part)]
            return {"kind": kind} | {
                field: _pack(getattr(value, field), f"{name}.{field}", arrays) for field in names
            }
    return value


def _unpack(record: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if not isinstance(record, dict):
        return record
    if "array" in record:
        return arrays[record["array"]]
    part = PARTS[record.pop("kind")]
    return part(**{name: _unpack(value, arrays) for name, value in record.items()})
