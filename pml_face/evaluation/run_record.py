"""The record of an evaluation's software, settings and data, from which it can be repeated."""

import hashlib
import json
import os
import platform
from collections.abc import Collection, Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from pml_face.datasets import DataSetLike
from pml_face.datasets.dataset import dataset_folder
from pml_face.evaluation.splits import relative_name
from pml_face.evaluation.study import Study
from pml_face.extraction import Example
from pml_face.files.digests import file_digest
from pml_face.learn.methods import settings_of
from pml_face.settings import Extraction, Protocol, Training, is_own

#: The reading settings that can change a figure. The others only say where the work is done.
READING = ("cropped", "weights", "stream")
_LIBRARIES = (
    "av numpy onnxruntime opencv-python-headless pillow pot pymanopt pyriemann scikit-learn scipy "
    "torch"
)


def record_run(
    base: Study,
    read: Sequence[tuple[Study, Sequence[Example]]],
    dataset: DataSetLike,
    files: dict[str, Any],
    varied: Collection[str],
    **arguments: Any,
) -> dict[str, Any]:
    """Return the `run` of a result. docs/evaluation.md describes its fields.

    Parameters
    ----------
    read
        Each study that was derived from `base`, with its examples.
    files
        The input files, or None, by their arguments' names.
    varied
        The names of the settings in which those studies differ.
    arguments
        The evaluation's other arguments that are no settings, such as `grid`.
    """
    root = dataset_folder(dataset)
    clips = [(relative_name(each, root), _clip_digest(each)) for each in read[0][1]]
    usable = (each.clip for _, examples in read for each in examples if each.is_usable)
    paths = {name: Path(path) for name, path in files.items() if _is_path(path)}
    methods = {
        name: settings_of(base.estimators[name]) if name in base.estimators else training.method
        for name, training in base.methods.items()
    }
    objects = [name for name, given in files.items() if given and name not in paths]
    objects += [f"method {name}" for name, made in methods.items() if made is None]
    networks = ((s.settings.embedder, s.settings.detector) for s, _ in read)
    return {
        "version": metadata.version("pml-face"),
        "libraries": {"python": platform.python_version()} | _library_versions(),
        "platform": platform.platform(),
        "seed": base.settings.seed,
        "settings": _settings(base, varied, is_ready=read[0][0].protocol["embedder"] is None),
        "methods": methods,
        "arguments": {name: value for name, value in arguments.items() if value},
        "dataset": str(Path(dataset).absolute()) if _is_path(dataset) else None,  # type: ignore[arg-type]
        "files": {
            name: {"path": str(path.absolute()), "sha256": file_digest(path, remember=False)}
            for name, path in paths.items()
        },
        "objects": objects + [name for pair in networks for name in pair if is_own(name)],
        "weights": {name: digest for study, _ in read for name, digest in study.weights.items()},
        "data_digest": _digest([json.dumps(clips).encode()]),
        "features_digest": _digest(clip.features.tobytes() for clip in usable),
        "clips": dict(clips),
    }


def _settings(base: Study, varied: Collection[str], is_ready: bool) -> dict[str, Any]:
    """Return the settings that apply, defaults included, as a later version may have others."""
    typed = base.settings.model_fields_set
    if base.model:
        names = {"seed", *READING} | typed & {"false_alarm"}
    else:
        names = {*Extraction.model_fields, *READING, *Training.model_fields, *Protocol.model_fields}
        names -= {"method", "methods", *varied}
        if is_ready:  # no face was read
            names -= {*Extraction.model_fields, "views"}
        if "embedder" in varied:  # each then has its own default detector
            names -= {"detector"} - typed
    return base.settings.model_dump(mode="json", include=names)


def _library_versions() -> dict[str, str | None]:
    """Return each library's version, or None where another distribution stands in for it."""
    found = {
        name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES.split()
    }
    return {name: each.version if each else None for name, each in found.items()}


def _clip_digest(example: Example) -> str:
    """Return a short checksum of a clip's content and labels."""
    entry, content = example.entry, example.clip.identity if example.is_usable else None
    return _digest([json.dumps([content, entry.person, entry.session, entry.subgroup]).encode()])[
        :12
    ]


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)
