"""The one rule that turns distances into names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from pml_face.arrays import Features, Floats, Integers, Mask, spread
from pml_face.matching import Index
from pml_face.recognizer.strangers import StrangerRule
from pml_face.recognizer.threshold import Thresholds, probe_lengths

Rule: TypeAlias = Thresholds | StrangerRule

_MOST_COPIES, _MOST_FRAMES = 4, 256
# Below this quality no frame is worth much alone, and averaging all of them gains the most.
_EQUALLY_POOR = 0.25


class Faces(Protocol):
    """Features with a quality for each row, as a clip and a track have."""

    @property
    def features(self) -> Features: ...

    @property
    def sample_qualities(self) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Probe:
    """What is compared with a gallery, and how good its faces are, from 0 to 1."""

    features: Features
    quality: float

    @classmethod
    def of(cls, parts: Sequence[Faces], weigh: bool) -> "Probe":
        """With `weigh`, a better frame is repeated more often, which weighs it in any matcher."""
        features = np.vstack([part.features for part in parts])
        qualities = np.concatenate([part.sample_qualities for part in parts]).clip(1e-3)
        if len(parts) > 1 and len(features) > _MOST_FRAMES:
            kept = spread(len(features), _MOST_FRAMES)
            features, qualities = features[kept], qualities[kept]
        if weigh:
            worth = qualities.clip(_EQUALLY_POOR)
            copies = np.rint(_MOST_COPIES * (worth / worth.max()) ** 2).astype(int)
            features = np.repeat(features, copies // np.gcd.reduce(copies), axis=0)
        return cls(features, float(np.average(qualities, weights=qualities**2)))


@dataclass(frozen=True, eq=False)
class Decisions:
    """Each probe's distance to each person, and the limit that its nearest must be within."""

    distances: Floats
    limits: Floats

    @property
    def nearest(self) -> Integers:
        return self.distances.argmin(axis=1)

    @property
    def margins(self) -> Floats:
        """How far within its limit each probe's nearest person is."""
        return self.limits - self.distances.min(axis=1)

    @property
    def is_named(self) -> Mask:
        return self.margins >= 0


def decide(
    index: Index, rule: Rule, probes: Sequence[Probe], rate: float, threshold: float | None = None
) -> Decisions:
    """Compare probes with a gallery, at a false-alarm rate or else at a fixed threshold."""
    distances = index.distances([probe.features for probe in probes])
    return Decisions(distances, limits_for(rule, distances, probes, rate, threshold))


def limits_for(
    rule: Rule, distances: Floats, probes: Sequence[Probe], rate: float, threshold: float | None
) -> Floats:
    if threshold is not None:
        return np.full(len(probes), threshold)
    lengths = probe_lengths([probe.features for probe in probes])
    return rule.limits(distances, lengths, np.array([probe.quality for probe in probes]), rate)
