"""The calibration of an embedder: its typical cosine similarities for one person and for two."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from pml_face.arrays import Floats, unit_rows
from pml_face.identity.template import Faces, Template
from pml_face.metric import Space

#: Two faces below this quality cannot be told from each other.
TOO_POOR = 0.2
_NOBODY = 0.85  # the cosine to the unrecognisable direction at which a face has no identity left
# Offsets to the same-person cosine, in units of `Calibration.room`: the offset for two noise-free
# means, the reduction if one is noisy, and what is added back if both are. Lower thresholds find
# more of each person, but merge look-alikes.
_SURE_BAR, _ONE_NOISY, _BOTH_NOISY = 0.3, 1.0, 0.65
_HALF_SURE = 1.8  # the evidence at which a mean is half signal and half noise


@dataclass(frozen=True)
class Strangers:
    """The mean and spread of impostor cosine similarities against one photo, with a margin.

    The first pair is for plain features, and the second for the space that `auto` learns with
    views. They are the prior of the threshold; see docs/threshold.md.
    """

    mean: float
    spread: float
    learned_mean: float
    learned_spread: float


@dataclass(frozen=True)
class Calibration:
    """The similarity statistics of one embedder, which models and archives store.

    Attributes
    ----------
    same_person, two_people : float
        The cosine at which two faces in video are taken for one person, and the usual one of two.
    knows_faces : bool
        Whether the features follow the person rather than the pose and the light.
    poor_bias : float
        The cosine that two people would have if their faces had no quality at all.
    strangers : Strangers, optional
    unrecognisable : tuple of float
        The direction that blurs and backs of heads share, if it has been measured.
    learned : Space, optional
        The map that some footage has taught. It belongs to that footage, and is not stored here.
    """

    same_person: float
    knows_faces: bool = False
    poor_bias: float = 1.0
    two_people: float = 0.0
    strangers: Strangers | None = None
    unrecognisable: tuple[float, ...] = field(default=(), repr=False)
    learned: Space | None = field(default=None, repr=False, compare=False)

    @classmethod
    def joined(cls, parts: Sequence["Calibration"]) -> "Calibration":
        """Return the calibration for the equally weighted features of several embedders."""
        if len(parts) == 1:
            return parts[0]
        same, bias = fmean(p.same_person for p in parts), fmean(p.poor_bias for p in parts)
        return cls(same, any(part.knows_faces for part in parts), bias)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Calibration":
        read = cls(**record)
        strangers = record["strangers"] and Strangers(**record["strangers"])
        return replace(read, strangers=strangers, unrecognisable=tuple(read.unrecognisable))

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "learned"}

    @property
    def room(self) -> float:
        """The unit of margins: from `same_person` to `two_people`, or to 1 if that is nearer."""
        return max(min(self.same_person - self.two_people, 1 - self.same_person), 1e-3)

    @property
    def space(self) -> Space | None:
        """The space in which footage is compared: the learned one, or else `plain_space`."""
        return self.learned or self.plain_space

    @cached_property
    def plain_space(self) -> Space | None:
        """The space with the unrecognisable direction projected out, if that direction is known."""
        return Space.without(self._nobody) if self.unrecognisable else None

    def template(self, faces: Faces) -> Template:
        """Return the template of these faces, with less weight on unrecognisable frames."""
        if not self.unrecognisable:
            return Template.of(faces)
        return Template.of(faces, (1 - faces.features @ self._nobody / _NOBODY).clip(0.03, 1))

    def directions(self, templates: Sequence[Template]) -> Floats:
        """Return the templates' means as unit rows in `space`, so that dot products are cosines."""
        means = np.array([template.mean for template in templates], np.float32)
        return unit_rows(self.space.multiply(means)) if self.space else means

    def similarity(self, first: Sequence[Template], second: Sequence[Template]) -> Floats:
        """Return pairwise cosine similarities, less the biases of low quality and of averaging."""
        one, other = (np.array([(t.quality, t.evidence) for t in own]).T for own in (first, second))
        cosines = self.directions(first) @ self.directions(second).T
        raised = self.room * bar(noise(one[1, :, None]), noise(other[1])).clip(0)
        return self.corrected(cosines, one[0, :, None], other[0]) - raised

    def corrected(self, cosines: Floats, first: Floats, second: Floats) -> Floats:
        """Return the cosines without the low-quality bias, or −1 where both faces are too poor.

        Cosines that were measured in `space` have no such bias, so nothing is subtracted from them.
        """
        bias = 0.0 if self.space else self.shared_poorness(first, second)
        return np.where(np.maximum(first, second) < TOO_POOR, -1, (cosines - bias) / (1 - bias))

    def shared_poorness(self, first: Floats, second: Floats) -> Floats:
        """Return the cosine b that two faces of these qualities have from low quality alone.

        A network pulls all poor faces toward one direction, by about 1 − quality each. Taking it
        out again leaves (cos − b) / (1 − b), which multiplies a distance by 1 / (1 − b).
        """
        return np.minimum(self.poor_bias * (1 - first) * (1 - second), 0.99)

    @cached_property
    def _nobody(self) -> Floats:
        return unit_rows(np.array(self.unrecognisable, np.float32))


def noise(evidence: Floats) -> Floats:
    """Return how far a mean with this much evidence falls short of cosine 1 with its true face."""
    return 1 - np.sqrt(evidence / (evidence + _HALF_SURE))


def bar(first: Floats, second: Floats) -> Floats:
    """Return the offset to the same-person cosine for two means of this noise, in `room` units.

    Averaging removes noise, so two people's means are more similar than their single tracks are.
    """
    noisier, surer = np.maximum(first, second), np.minimum(first, second)
    return _SURE_BAR - _ONE_NOISY * noisier + _BOTH_NOISY * surer
