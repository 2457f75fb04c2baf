"""The features of one track, photo, clip or group, and how much each frame counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from pml_face.arrays import Features, Floats, spread, unit_rows

# Below this quality no frame is worth much alone, and averaging all of them gains the most.
_EQUALLY_POOR = 0.25
# Lower lets backs of heads found groups of several people, and higher leaves profiles unlinked.
_RECOGNISABLE = 0.3
_TELLING = 0.04  # of evidence. Poorer faces are the ones that end up in the wrong group
_MOST_COPIES, _MOST_FRAMES = 4, 256


class Faces(Protocol):
    """Features with a quality for each row, as a clip and a track have."""

    @property
    def features(self) -> Features: ...

    @property
    def sample_qualities(self) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Samples:
    """Embeddings and their qualities, with nothing else of their track."""

    features: Features
    sample_qualities: Floats


@dataclass(frozen=True, eq=False)
class Template:
    """`weights` go with the rows of `features`. `quality` is of its faces, from 0 to 1."""

    features: Features
    weights: Floats
    quality: float
    is_recognisable: bool = True

    @classmethod
    def of(cls, faces: Faces, recognisability: Floats | None = None) -> "Template":
        """A frame weighs the square of its quality times its recognisability."""
        qualities = faces.sample_qualities.clip(1e-3)
        known = np.ones(len(qualities)) if recognisability is None else recognisability
        shares = (qualities.clip(_EQUALLY_POOR) * known) ** 2
        shares = (shares / shares.sum()).astype(np.float32)
        weights = shares * float(shares @ (qualities * known) ** 2)
        quality, is_recognisable = float(shares @ qualities), bool(shares @ known >= _RECOGNISABLE)
        return cls(faces.features, weights, quality, is_recognisable)

    @classmethod
    def pooled(cls, parts: Sequence["Template"], most: int = _MOST_FRAMES) -> "Template":
        """One person's templates as one. Unrecognisable ones count only if there are no others."""
        if len(parts := [part for part in parts if part.is_recognisable] or parts) == 1:
            return parts[0]
        features = np.vstack([part.features for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        kept = spread(len(features), most)
        quality = np.average([p.quality for p in parts], weights=[p.evidence for p in parts])
        thinned = weights[kept] * (weights.sum() / weights[kept].sum())
        return cls(features[kept], thinned, float(quality), parts[0].is_recognisable)

    @property
    def evidence(self) -> float:
        """How many perfect tracks it is worth. Frames of one track say little more than one."""
        return float(self.weights.sum())

    @property
    def is_telling(self) -> bool:
        """Whether a label on it says anything about other faces."""
        return self.is_recognisable and self.evidence >= _TELLING

    @cached_property
    def mean(self) -> Floats:
        """Its direction, of length 1."""
        return unit_rows(self.weights @ self.features)

    @property
    def best(self) -> Features:
        """The frames that count at all in `weighed`, each once."""
        return self.features[2 * _MOST_COPIES * self.weights > self.weights.max()]

    @property
    def weighed(self) -> Features:
        """Its frames, with a better one repeated more often, which weighs it in any matcher."""
        if self.quality < _EQUALLY_POOR:
            return self.features
        copies = np.rint(_MOST_COPIES * self.weights / self.weights.max()).astype(int)
        return np.repeat(self.features, copies // np.gcd.reduce(copies), axis=0)
