"""The probability that two sets of faces are one person, from which every name is derived.

Its log odds are linear in a few terms. pipelines/probability.py fits their weights for a network,
and docs/probability.md explains them.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from pml_face.arrays import Floats, Integers, Mask

_HALF_SURE = 1.8  # the evidence at which a mean is half signal and half noise
_STRANGERS = -0.6  # in room units: the cosine that few strangers pass
_UNSEEN = 10.0  # the evidence of footage that is yet to come, so that a short clip is no census


class Means(NamedTuple):
    """Sets of faces, each summed up by its mean. Every array has one row for each set.

    `learned` and `plain` are unit vectors, with and without the footage's W.
    """

    learned: Floats
    plain: Floats
    evidence: Floats
    quality: Floats

    def at(self, rows: Integers | Mask | Sequence[int] | tuple[Any, ...]) -> "Means":
        """Return these rows."""
        return Means(*(column[rows] for column in self))


class Terms(NamedTuple):
    """What is known of pairs of sets. The arrays broadcast to one shape.

    Attributes
    ----------
    learned, plain
        The cosine of their means, with and without W, from the same-person cosine in room units.
    weaker
        How sure the mean with less evidence is, from 0 to 1. Averaging removes noise, so a surer
        mean must be more like another for the same odds.
    closeness
        The square of how far the cosines pass those of most strangers, who thin out ever faster.
    clothes
        What their best-matching clothes say, from −1 up, as far as their faces leave doubt.
    prior
        The logarithm of the chance that they are one person, before their faces are seen.
    amount
        How much footage a probe has, from 0 to 1. The more, the nearer a look-alike's mean comes.
    """

    learned: Floats
    plain: Floats
    weaker: Floats
    closeness: Floats
    clothes: Floats | float = 0.0
    prior: Floats | float = 0.0
    amount: Floats | float = 0.0

    @classmethod
    def of(cls, learned: Floats, plain: Floats, weaker: Floats) -> Self:
        """Return the terms that come from the faces alone."""
        return cls(learned, plain, weaker, ((learned + plain) / 2 - _STRANGERS).clip(0) ** 2)

    def shifted(self, change: Floats) -> "Terms":
        """Return the terms that the pairs would have if both cosines were so much higher."""
        faces = Terms.of(self.learned + change, self.plain + change, self.weaker)
        return Terms(*faces[:4], *self[4:])


class Weights(NamedTuple):
    """The weight of each of the `Terms` in the log odds, after a constant."""

    bias: float
    learned: float
    plain: float
    weaker: float
    closeness: float = 0.0
    clothes: float = 0.0
    prior: float = 0.0
    amount: float = 0.0

    def log_odds(self, terms: Terms) -> Floats:
        """Return the log odds that each pair is one person."""
        pairs = zip(self[1:], terms, strict=True)
        return np.asarray(sum((weight * term for weight, term in pairs), self.bias), np.float32)


@dataclass(frozen=True)
class MatchModel:
    """The fitted weights of one network, for each of the three ways in which a pair comes about.

    Attributes
    ----------
    tracks : Weights
        Two tracks or groups of the same footage.
    enrolled : Weights, optional
        A track or a group, and a known person's photos. Without them, a threshold gives names.
    halves : Weights, optional
        The two most different parts of one group's clear tracks.
    """

    tracks: Weights
    enrolled: Weights | None = None
    halves: Weights | None = None

    @classmethod
    def from_json(cls, record: dict[str, dict[str, float]]) -> Self:
        return cls(**{kind: Weights(**weights) for kind, weights in record.items()})

    def to_json(self) -> dict[str, dict[str, float]]:
        return {kind: weights._asdict() for kind, weights in vars(self).items() if weights}


#: For features of which only a same-person cosine is known. It is a rule, and no probability.
BY_COSINE = Weights(bias=1.2, learned=6, plain=6, weaker=-2, clothes=11)


#: The file of the weights for a face network that has none of its own.
ANY_NETWORK_FILE = Path(__file__).with_name("any_network.json")


@cache
def for_any_network() -> MatchModel:
    """Return the cautious weights that are fitted to SFace and EdgeFace together."""
    return MatchModel.from_json(json.loads(ANY_NETWORK_FILE.read_bytes()))


def sureness(evidence: Floats) -> Floats:
    """Return how sure a mean with this much evidence is, from 0 to 1."""
    return np.sqrt(evidence / (evidence + _HALF_SURE))


def amount(evidence: Floats) -> Floats:
    """Return the term `amount` of a probe with this much evidence."""
    return evidence / (evidence + _UNSEEN)


def log_share(evidence: Floats, footage: float, people: int = 0) -> Floats:
    """Return the log prior that a set with this much of the footage's evidence is a given person.

    Somebody who fills the footage is the likelier to be met again, and among many `people` each
    one is less likely.
    """
    return -np.log((footage + _UNSEEN) / evidence.clip(1e-9) + people)


def rounded_confidence(chance: float) -> float:
    """Round the probability of a guess for reporting. It stays below the 1 of a confirmed name."""
    return min(round(chance, 4), 0.9999)


def probability(log_odds: Floats | float) -> Floats:
    """Return the probability that has these log odds."""
    return np.exp(-np.logaddexp(0, np.negative(log_odds)))
