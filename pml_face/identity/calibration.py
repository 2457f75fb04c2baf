"""The calibration of an embedder: its typical cosine similarities for one person and for two."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from pml_face.arrays import Floats, unit_rows
from pml_face.identity.probability import (
    BY_COSINE,
    MatchModel,
    Means,
    Terms,
    for_any_network,
    sureness,
)
from pml_face.identity.template import Faces, Template
from pml_face.metric import Space

#: Two faces below this quality cannot be told from each other.
TOO_POOR = 0.2
_NOBODY = 0.85  # the cosine to the unrecognisable direction at which a face has no identity left
_FAIR = 0.35  # the quality below which two faces are alike just by being poor
_MOST_SHARED = 0.99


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
    fitted : MatchModel, optional
        The weights that ship for this network. They are looked up anew, and not stored either.
    """

    same_person: float
    knows_faces: bool = False
    poor_bias: float = 1.0
    two_people: float = 0.0
    strangers: Strangers | None = None
    unrecognisable: tuple[float, ...] = field(default=(), repr=False)
    learned: Space | None = field(default=None, repr=False, compare=False)
    fitted: MatchModel | None = None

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
        stored = (each.name for each in fields(self) if each.name not in ("learned", "fitted"))
        strangers = self.strangers and asdict(self.strangers)
        return {name: getattr(self, name) for name in stored} | {"strangers": strangers}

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

    @property
    def weights(self) -> MatchModel:
        """The weights of the log odds that two sets of faces are one person."""
        if self.fitted:
            return self.fitted
        return for_any_network() if self.unrecognisable else MatchModel(BY_COSINE, BY_COSINE)

    def directions(self, templates: Sequence[Template]) -> Floats:
        """Return the templates' means as unit rows in `space`, so that dot products are cosines."""
        return self.means(templates).learned

    def means(self, templates: Sequence[Template]) -> Means:
        """Sum up each template by its mean, with and without the footage's W."""
        raw = np.array([template.mean for template in templates], np.float32)
        learned, plain = (
            unit_rows(space.multiply(raw)) if space else raw
            for space in (self.space, self.plain_space)
        )
        scalars = np.array([(each.evidence, each.quality) for each in templates], np.float32)
        return Means(learned, plain, *scalars.T)

    def terms(self, first: Means, second: Means, is_known: bool = False) -> Terms:
        """Return what their faces say of each of the first sets with each of the second.

        The cosines lose what two faces share just by being poor. In one footage, a `space`
        takes most of that out, unless both are very poor. If the second `is_known`, as a label or
        an enrolled clip, it does not.
        """
        ours, theirs = first.quality[..., None], second.quality[..., None, :]
        shared = (1 - (np.maximum(ours, theirs) / _FAIR) ** 2).clip(0, _MOST_SHARED)
        if is_known or not self.space:
            shared = np.maximum(shared, self.shared_poorness(ours, theirs))
        learned, plain = (
            self.in_room_units((one @ other.swapaxes(-1, -2) - shared) / (1 - shared))
            for one, other in zip(first[:2], second[:2], strict=True)
        )
        one, other = sureness(first.evidence)[..., None], sureness(second.evidence)[..., None, :]
        return Terms.of(learned, plain, np.minimum(one, other))

    def in_room_units(self, cosines: Floats) -> Floats:
        """Return how far these lie above the same-person cosine, on a scale for all networks."""
        return (cosines - self.same_person) / self.room

    def shared_poorness(self, first: Floats, second: Floats) -> Floats:
        """Return the cosine b that two faces of these qualities have from low quality alone.

        A network pulls all poor faces toward one direction, by about 1 − quality each. Taking it
        out again leaves (cos − b) / (1 − b), which multiplies a distance by 1 / (1 − b).
        """
        return np.minimum(self.poor_bias * (1 - first) * (1 - second), _MOST_SHARED)

    @cached_property
    def _nobody(self) -> Floats:
        return unit_rows(np.array(self.unrecognisable, np.float32))
