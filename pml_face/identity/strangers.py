"""A threshold for each probe, from its impostor distances. docs/threshold.md derives it."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pml_face.arrays import Clips, Floats, Integers
from pml_face.identity.calibration import Calibration
from pml_face.identity.gallery import Gallery

# The prior counts for as much as this many people of the gallery, in the mean and in the spread.
_PEOPLE_FOR_MEAN, _PEOPLE_FOR_SPREAD = 8, 40
# Fewer than the posterior has, as look-alikes keep the tail heavy however many people there are.
_DEGREES_OF_FREEDOM = 20
# How much wider the prior's spread is for a probe of no quality than for a perfect one.
_WIDENING = 0.15
_LARGEST_COSINE = 0.99


@dataclass(frozen=True)
class StrangerRule:
    """A threshold rule that models one probe's impostor cosines as normal on Fisher's scale.

    The probe's distances to all people but the nearest count as impostors, and update a conjugate
    prior. `mean` and `spread` are the prior's for identification, and `pair_*` for verification.
    They describe 1 − z, where z is Fisher's transform of the cosine.
    """

    mean: float
    spread: float
    pair_mean: float
    pair_spread: float
    basis: str

    is_measured = False

    @classmethod
    def of(cls, known: Calibration, gallery: Gallery, people_with_views: int) -> "StrangerRule":
        """Return a gallery's rule. A space learned from few people is much like plain features."""
        prior = known.strangers
        assert prior
        plain = 1 - prior.mean, prior.spread
        learned = 1 - prior.learned_mean, prior.learned_spread
        share = 1 / max(people_with_views, 1)
        mean, spread = (share * a + (1 - share) * b for a, b in zip(plain, learned, strict=True))
        # However many photos of one person there are, their mean is no shorter than this.
        length = float(max(np.linalg.norm(gallery.means, axis=1).mean(), known.same_person**0.5))
        basis = (
            "estimated for each probe, from the embedder's record and the other people's distances"
        )
        return cls(1 - (1 - mean) / length, spread / length, *plain, basis)

    def limits(self, distances: Floats, probes: Clips, qualities: Floats, rate: float) -> Floats:
        """Return each probe's threshold, given distances of shape (n_probes, n_people)."""
        others = np.partition(distances, 0, axis=1)[:, 1:].astype(float)
        return _limits(self.mean, self.spread, others, qualities, rate, distances.shape[1])

    def share_from_gallery(self, people: int) -> float:
        """Return the weight, from 0 to 1, that the gallery has against the prior."""
        return (people - 1) / (people - 1 + _PEOPLE_FOR_MEAN)

    def typical(self, people: int, rate: float) -> float:
        """Return the threshold for a probe of perfect quality, from the prior alone."""
        return _limits(self.mean, self.spread, np.empty((1, 0)), np.ones(1), rate, people).item()

    def pair_limits(self, lengths: Integers, qualities: Floats, rate: float) -> Floats:
        """Return the verification threshold for each pair of clips, from its quality."""
        nobody = np.empty((len(qualities), 0))
        return _limits(self.pair_mean, self.pair_spread, nobody, qualities, rate, people=1)


def _limits(
    mean: float, spread: float, others: Floats, qualities: Floats, rate: float, people: int
) -> Floats:
    """Return thresholds as a quantile of the posterior predictive distribution, a Student's t."""
    others = 1 - np.arctanh((1 - others).clip(-_LARGEST_COSINE, _LARGEST_COSINE))
    count, variance = others.shape[1], (spread * (1 + _WIDENING * (1 - qualities))) ** 2
    weight, freedom = _PEOPLE_FOR_MEAN + count, _PEOPLE_FOR_SPREAD + count
    centre = (_PEOPLE_FOR_MEAN * mean + others.sum(axis=1)) / weight
    squares = ((others - centre[:, None]) ** 2).sum(axis=1) + _PEOPLE_FOR_MEAN * (
        centre - mean
    ) ** 2
    scale = np.sqrt((_PEOPLE_FOR_SPREAD * variance + squares) / freedom * (1 + 1 / weight))
    each = -math.expm1(math.log1p(-rate) / people)
    return 1 - np.tanh(1 - centre - scale * t_quantile(each, _DEGREES_OF_FREEDOM))


def t_quantile(share: float, freedom: float) -> float:
    """Return a quantile of Student's t distribution, by Fisher's expansion.

    Importing SciPy's would double the start-up time of `classify`.
    """
    z = NormalDist().inv_cdf(min(max(share, 1e-300), 1 - 1e-16))
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
