"""The detections and embeddings of each sampled frame, and packing them into arrays."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pml_face.arrays import Floats


@dataclass(eq=False, slots=True)
class Sighting:
    """One detected face in one frame, with its embedding if it was sampled.

    Attributes
    ----------
    points : array of shape (7, 2)
        The box's two corners and the five landmarks, in pixels. Crops have NaN for landmarks.
    follows : int
        The index of the previous frame's sighting that it continues in place, or −1.
    is_doubtful : bool
        Whether only its features can tell who it is. Then it has some.
    features, thumbnail, clothes
        Only of the sightings that were embedded.
    """

    points: Floats
    score: float
    quality: float
    follows: int
    is_doubtful: bool
    features: Floats | None = None
    thumbnail: bytes = b""
    clothes: Floats | None = None

    @property
    def box(self) -> Floats:
        return self.points[:2].ravel()


@dataclass(eq=False, slots=True)
class Observation:
    """The faces of one sampled frame, which represents the clip from `time` to `until`.

    `shown_until` is earlier than `until` where a cut falls between two sampled frames, and
    `starts_shot` says that this frame has nothing in common with the one before. `ends_with_cut`
    says that the picture jumps at `shown_until`.
    """

    time: float
    until: float
    shown_until: float
    size: tuple[int, int]
    starts_shot: bool
    is_last: bool
    sightings: list[Sighting]
    warnings: tuple[str, ...] = ()
    ends_with_cut: bool = False


def pack(observations: Sequence[Observation]) -> dict[str, NDArray[Any]]:
    """Return the observations as named arrays, for the cache."""
    faces = [face for each in observations for face in each.sightings]
    frames = [
        (o.time, o.until, o.shown_until, *o.size, o.starts_shot, o.is_last, len(o.sightings))
        for o in observations
    ]
    warnings = json.dumps([each.warnings for each in observations])
    details = [
        (f.score, f.quality, f.follows, f.is_doubtful, f.features is not None, len(f.thumbnail))
        for f in faces
    ]
    return {
        "frames": np.array(frames, float),
        "cuts": np.array([each.ends_with_cut for each in observations], bool),
        "warnings": np.frombuffer(warnings.encode(), np.uint8),
        "details": np.array(details, float),
        "points": np.array([face.points for face in faces]),
        "features": np.array([face.features for face in faces if face.features is not None]),
        "clothes": np.array([face.clothes for face in faces if face.features is not None]),
        "thumbnails": np.frombuffer(b"".join(face.thumbnail for face in faces), np.uint8),
    }


def unpack(arrays: Mapping[str, NDArray[Any]]) -> list[Observation]:
    """Rebuild the observations from the arrays that `pack` returned."""
    embedded = zip(arrays["features"], arrays["clothes"], strict=True)
    thumbnails = io.BytesIO(arrays["thumbnails"].tobytes())

    def sighting(points: Floats, details: list[float]) -> Sighting:
        score, quality, follows, is_doubtful, is_embedded, length = details
        features, clothes = next(embedded) if is_embedded else (None, None)
        thumbnail = thumbnails.read(int(length))
        return Sighting(
            points, score, quality, int(follows), bool(is_doubtful), features, thumbnail, clothes
        )

    faces = map(sighting, arrays["points"], arrays["details"].tolist())

    def observation(frame: list[float], warnings: list[str], is_cut: bool) -> Observation:
        time, until, shown_until, width, height, starts_shot, is_last, count = frame
        size, own = (int(width), int(height)), list(islice(faces, int(count)))
        flags = bool(starts_shot), bool(is_last)
        return Observation(time, until, shown_until, size, *flags, own, tuple(warnings), is_cut)

    warnings = json.loads(arrays["warnings"].tobytes())
    return list(map(observation, arrays["frames"].tolist(), warnings, arrays["cuts"].tolist()))
