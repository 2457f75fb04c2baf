"""The `Template`: the weighted embeddings of one track, photo, clip or group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from pml_face.arrays import Features, Floats, spread, unit_rows

# Below this quality no frame is worth much alone, and averaging all of them gains the most.
_EQUALLY_POOR = 0.25
# Lower lets backs of heads start groups of several people, and higher leaves profiles unlinked.
_RECOGNISABLE = 0.3
_TELLING = 0.04  # the least evidence of a reliable face. Poorer ones end up in the wrong group
_MOST_COPIES, _MOST_FRAMES = 4, 256


class Faces(Protocol):
    """Embeddings with a quality for each row, such as those of a clip or a track."""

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
    """The embeddings of one face, with a weight for each and an overall quality from 0 to 1."""

    features: Features
    weights: Floats
    quality: float
    is_recognisable: bool = True

    @classmethod
    def of(cls, faces: Faces, recognisability: Floats | None = None) -> "Template":
        """Make a template that weights each frame by (quality × recognisability)²."""
        qualities = faces.sample_qualities.clip(1e-3)
        known = np.ones(len(qualities)) if recognisability is None else recognisability
        shares = (qualities.clip(_EQUALLY_POOR) * known) ** 2
        shares = (shares / shares.sum()).astype(np.float32)
        weights = shares * float(shares @ (qualities * known) ** 2)
        quality, is_recognisable = float(shares @ qualities), bool(shares @ known >= _RECOGNISABLE)
        return cls(faces.features, weights, quality, is_recognisable)

    @classmethod
    def pooled(cls, parts: Sequence["Template"], most: int = _MOST_FRAMES) -> "Template":
        """Merge one person's templates into one, of at most `most` frames if there are several.

        Unrecognisable templates count only if there are no others.
        """
        if len(parts := [part for part in parts if part.is_recognisable] or parts) == 1:
            return parts[0]
        features = np.vstack([part.features for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        kept = spread(len(features), most)
        quality = np.average([p.quality for p in parts], weights=[p.evidence for p in parts])
        thinned = weights[kept] * (weights.sum() / weights[kept].sum())
        return cls(features[kept], thinned, float(quality), parts[0].is_recognisable)

    @classmethod
    def summed(cls, parts: Sequence["Template"]) -> "Template":
        """Return one person's templates as a single frame, which has all their evidence."""
        whole = cls.pooled(parts, most=sum(len(part.features) for part in parts))
        evidence = np.array([whole.evidence], np.float32)
        return cls(whole.mean[None], evidence, whole.quality, whole.is_recognisable)

    def as_occasions(self) -> "Template":
        """Return it with each frame counted as a track, as separate photos have separate noise."""
        return replace(self, weights=self.weights * len(self.weights))

    @property
    def evidence(self) -> float:
        """The total weight, in perfect tracks. All frames of one track count as about one."""
        return float(self.weights.sum())

    @property
    def is_telling(self) -> bool:
        """Whether the face is clear enough for its label to be applied to other faces."""
        return self.is_recognisable and self.evidence >= _TELLING

    @cached_property
    def mean(self) -> Floats:
        """The weighted mean of the embeddings, scaled to length 1."""
        return unit_rows(self.weights @ self.features)

    @property
    def best(self) -> Features:
        """The embeddings with enough weight to appear in `weighed`, each once."""
        return self.features[2 * _MOST_COPIES * self.weights > self.weights.max()]

    @property
    def weighed(self) -> Features:
        """The embeddings, each repeated in proportion to its weight, for use in any matcher."""
        if self.quality < _EQUALLY_POOR:
            return self.features
        copies = np.rint(_MOST_COPIES * self.weights / self.weights.max()).astype(int)
        return np.repeat(self.features, copies // np.gcd.reduce(copies), axis=0)
