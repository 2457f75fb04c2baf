"""Adapters that give a user's own detector or embedder object the package's interfaces."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from pml_face.arrays import Features, Image
from pml_face.errors import UsageError
from pml_face.faces.crops import ARCFACE_LAYOUT, Face, aligned_crop
from pml_face.faces.detectors import Detector
from pml_face.faces.embedders import Embedder
from pml_face.identity import Calibration


class _ObjectAdapter:
    """Wraps a user's object, with a lock for its calls and a copy of its optional attributes."""

    def _wrap(self, own: Any, method: str, defaults: dict[str, Any]) -> None:
        if not callable(getattr(own, method, None)):
            raise UsageError(f"{type(own).__name__} has no {method} method")
        self._own, self._lock = own, threading.Lock()
        vars(self).update({name: getattr(own, name, value) for name, value in defaults.items()})

    def fingerprint(self) -> str | None:
        return self._own.fingerprint() if hasattr(self._own, "fingerprint") else None

    def _bad_result(self, method: str, wanted: str) -> UsageError:
        return UsageError(f"{type(self._own).__name__}.{method} must return {wanted}")


class CustomDetector(_ObjectAdapter, Detector):
    """A `Detector` that calls a user's object and validates the faces that it returns."""

    takes_a_size = False

    def __init__(self, own: Any) -> None:
        Detector.__init__(self)
        self._wrap(own, "detect", {"sure": 0.0, "clear": 0.0})

    def detect(self, images: Sequence[Image], smallest: float | None = None) -> list[list[Face]]:
        with self._lock:
            found = list(self._own.detect(images))
        try:
            if len(found) != len(images):
                raise ValueError("there is not one list for each picture")
            return [[_checked(face) for face in faces] for faces in found]
        except (AttributeError, TypeError, ValueError) as error:
            wanted = "a list of Face(box, five landmarks, confidence) for each picture"
            raise self._bad_result("detect", f"{wanted}: {error}") from error


class CustomEmbedder(_ObjectAdapter, Embedder):
    """An `Embedder` that calls a user's object and validates the embeddings that it returns."""

    assumed = Calibration(0.4, knows_faces=True)

    def __init__(self, own: Any) -> None:
        usual = CustomEmbedder.assumed
        stated = [getattr(own, key, getattr(usual, key)) for key in ("same_person", "knows_faces")]
        calibration = Calibration(float(stated[0]), bool(stated[1]))
        self._wrap(own, "embed", {"mirror_below": 0})
        vars(self)["assumed"] = calibration

    def crop(self, image: Image, face: Face | None) -> Image:
        if not hasattr(self._own, "crop"):
            return aligned_crop(image, face, 112, ARCFACE_LAYOUT)
        with self._lock:
            return self._own.crop(image, face)

    def embed(self, crops: list[Image]) -> Features:
        with self._lock:
            features = np.array(self._own.embed(crops), np.float32)
        if features.ndim != 2 or len(features) != len(crops) or not np.isfinite(features).all():
            raise self._bad_result("embed", "one row of finite numbers for each crop")
        return features


def _checked(face: Face) -> Face:
    box, landmarks = np.array(face.box, float).reshape(4), np.array(face.landmarks, float)
    if not (np.isfinite(box).all() and np.isfinite(landmarks).all() and (box[:2] < box[2:]).all()):
        raise ValueError("a box is left, top, right and bottom, in pixels")
    return Face(box, landmarks.reshape(5, 2), float(face.confidence))
