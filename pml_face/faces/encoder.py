"""The `Encoder`, which runs one embedder or concatenates several, and locating weights."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pml_face.arrays import Features, Image, unit_rows
from pml_face.errors import UsageError
from pml_face.faces import boxes
from pml_face.faces.crops import Face
from pml_face.faces.detectors import DETECTORS
from pml_face.faces.embedders import EMBEDDERS, Embedder
from pml_face.faces.self_calibration import calibrated_once
from pml_face.identity import Calibration
from pml_face.networks.calibrations import shipped
from pml_face.networks.device import Device
from pml_face.networks.runtime import loaded_once
from pml_face.settings import Extraction, is_own, not_one_of


@dataclass(frozen=True)
class Sample:
    """One face's crop for each embedder, and the face's width in pixels of the frame."""

    crops: tuple[Image, ...]
    width: float


class Encoder:
    """Computes unit-length embeddings, in which each of its embedders has an equal share."""

    def __init__(self, embedders: Mapping[str, Embedder]) -> None:
        self.embedders = dict(embedders)
        self.knows_faces = any(each.assumed.knows_faces for each in embedders.values())

    @loaded_once
    def calibration(self) -> Calibration:
        """The calibration of the embeddings, looked up by the weights' checksum.

        Unknown face networks are calibrated on first use.
        """
        (name, first), *others = own = self.embedders.items()
        if others or not first.has_weights or not first.assumed.knows_faces:
            return Calibration.joined([each.assumed for _, each in own])
        scaling = first.settings.onnx_mean, first.settings.onnx_std, first.settings.onnx_bgr
        state = hashlib.sha256(repr((first.fingerprint(), scaling)).encode()).hexdigest()[:24]
        return (name != "onnx" and shipped(first.fingerprint())) or calibrated_once(
            f"{name}-{state}", self.embed
        )

    def embed(self, faces: Sequence[tuple[Image, Face | None]]) -> Features:
        """Crop and embed each (image, face) pair, without mirror averaging, as in video."""
        batches = (faces[first : first + 8] for first in range(0, len(faces), 8))
        return np.vstack([self.encode([self.sample(*f) for f in own], True) for own in batches])

    @classmethod
    def named(cls, settings: Extraction, device: Device, weights: Mapping[str, str]) -> "Encoder":
        """Build the encoder that `settings.embedder` names, such as `sface` or `facenet+hog`."""
        kinds = _kinds(settings)
        return cls({name: kinds[name](settings, device, weights.get(name)) for name in kinds})

    def fingerprints(self) -> dict[str, str]:
        """Return the checksum of each embedder's weights, by name."""
        hashes = {name: embedder.fingerprint() for name, embedder in self.embedders.items()}
        return {name: digest for name, digest in hashes.items() if digest}

    def sample(self, image: Image, face: Face | None) -> Sample:
        """Crop a face for each embedder. With no face, the image is a crop already."""
        width = image.shape[1] if face is None else float(boxes.sizes(face.box)[0])
        return Sample(tuple(each.crop(image, face) for each in self.embedders.values()), width)

    def encode(self, samples: Sequence[Sample], in_video: bool) -> Features:
        """Return one unit-length embedding for each sample.

        Small faces are averaged with their mirror image. Networks skip that `in_video`, where
        another frame is worth more.
        """
        parts = []
        for index, embedder in enumerate(self.embedders.values()):
            crops = [sample.crops[index] for sample in samples]
            below = 0 if in_video and embedder.has_weights else embedder.mirror_below
            small = [i for i, sample in enumerate(samples) if sample.width < below]
            mirrored = [np.ascontiguousarray(crops[i][:, ::-1]) for i in small]
            features = unit_rows(embedder.embed(crops + mirrored))
            features[small] += features[len(crops) :]
            parts.append(unit_rows(features[: len(crops)]))
        return unit_rows(np.hstack(parts)).astype(np.float32)


def locate_weights(
    settings: Extraction, given: Sequence[str], remembered: Mapping[str, str]
) -> dict[str, str]:
    """Return the path of each network's weights, by the network's name.

    `given` comes first, then the environment, then the `remembered` paths that still exist.

    Each of `given` is `FILE` or `NAME=FILE`. A bare file is the embedder's.
    """
    names = [] if is_own(settings.embedder) else list(_kinds(settings))
    embedders = [name for name in names if EMBEDDERS[name].has_weights]
    detector = DETECTORS.get(settings.detector)
    takers = embedders + ([settings.detector] if detector and detector.has_weights else [])
    found = {name: path for name, path in remembered.items() if Path(path).exists()}
    for name in embedders:
        if path := os.environ.get(EMBEDDERS[name].weights_variable or ""):
            found[name] = path
    for entry in given:
        name, equals, path = entry.partition("=")
        if not (equals and name in EMBEDDERS | DETECTORS):
            if len(embedders) > 1:
                raise UsageError(f"say whose weights {entry} are: --weights EMBEDDER=FILE")
            name, path = next(iter(takers), ""), entry
        if name not in takers:
            networks = f"embedder {settings.embedder} with detector {settings.detector}"
            raise UsageError(f"{networks} has no use for --weights {entry}")
        found[name] = path
    return {name: _absolute(path) for name, path in found.items()}


def _absolute(weights: str) -> str:
    path = Path(weights).expanduser()
    return str(path.absolute()) if path.exists() else weights  # it may be a name on a model hub


def _kinds(settings: Extraction) -> dict[str, type[Embedder]]:
    names = settings.embedder.split("+")
    for name in names:
        if name not in EMBEDDERS:
            raise UsageError(not_one_of("embedder", name, list(EMBEDDERS)))
    return {name: EMBEDDERS[name] for name in names}
