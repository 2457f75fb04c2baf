"""Thresholds that are set from the gallery alone, for features of which nothing is known."""

import math
from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Clips, Features, Floats, Integers
from pml_face.geometry import ranks, subspaces
from pml_face.metric import Matcher

LONG_PROBE = 10
_TAIL_SHARE, _SMALLEST_TAIL = 0.01, 40
_SLOPE_IN_SPREADS = (0.2, 0.9)  # a normal curve has 0.3 there
_USUAL_RATE = 0.01
_TOWARD_IMPOSTORS, _ASSUMED_SLOPE = 1 / 2, 1 / 15  # of the way from right answers to wrong ones


@dataclass(frozen=True)
class Level:
    """The threshold for probes of `length` different frames against `entries` people.

    Strangers' distances thin out exponentially below it, by a factor of e over each `slope`.
    """

    length: int
    entries: int
    threshold: float
    slope: float

    @classmethod
    def from_strangers(cls, length: int, impostors: Floats, entries: int, rate: float) -> "Level":
        """From the distances between strangers and people, for a false-alarm rate for each probe.

        The rate for each comparison is often finer than the data, so the tail is extrapolated.
        """
        impostors = np.sort(impostors)
        size = min(len(impostors) // 4, max(_SMALLEST_TAIL, round(_TAIL_SHARE * len(impostors))))
        edge, share = impostors[size], (size + 1) / len(impostors)
        # By the median, so that a few mislabelled clips do not bend it.
        slope = float(np.median(edge - impostors[: size + 1])) / math.log(2)
        # Few scores put the edge near the bulk, where a bell-shaped curve falls off more slowly.
        slope *= math.sqrt(math.log(share / 2) / math.log(_TAIL_SHARE / 2))
        # A few look-alikes must not steepen it far beyond what the bulk's own spread implies.
        bulk = float(np.subtract(*np.quantile(impostors, [0.5, 0.16])))
        slope = float(np.clip(slope, *np.multiply(_SLOPE_IN_SPREADS, bulk)))
        each = 1 - (1 - rate) ** (1 / entries)
        if each >= share:
            return cls(length, entries, float(np.quantile(impostors, each)), slope)
        return cls(length, entries, float(edge) - slope * math.log(share / each), slope)

    @classmethod
    def between(
        cls, length: int, genuine: Floats, nearest_others: Floats, entries: int, rate: float
    ) -> "Level":
        """Halfway from right answers to wrong ones, for too few people to measure a rate on."""
        wrong = float(np.median(nearest_others))
        right = min(float(np.median(genuine)), wrong)
        slope = (wrong - right) * _ASSUMED_SLOPE
        middle = right + _TOWARD_IMPOSTORS * (wrong - right)
        return cls(length, entries, middle + slope * math.log(rate / _USUAL_RATE), slope)

    def at(self, entries: float) -> float:
        """More people give a stranger more chances, so the threshold tightens."""
        return max(0.0, self.threshold - self.slope * math.log(entries / self.entries))


@dataclass(frozen=True)
class Thresholds:
    """Levels by probe length, for naming a clip and for comparing two, and what they rest on."""

    naming: tuple[Level, ...]
    pairing: tuple[Level, ...]
    is_measured: bool
    basis: str
    #: The false-alarm rate that the levels were set for.
    rate: float

    @classmethod
    def assumed(cls, same_person: float, rate: float) -> "Thresholds":
        """One person shows nothing of strangers, so all rests on the same-person cosine."""
        level = Level.between(1, np.zeros(1), np.array([2 * (1 - same_person)]), 1, rate)
        basis = "not measured: with one person, the threshold is the embedder's usual one"
        return cls((level,), (level,), is_measured=False, basis=basis, rate=rate)

    def limits(self, distances: Floats, probes: Clips, qualities: Floats, rate: float) -> Floats:
        """For distances of shape (n_probes, n_people), the one that each nearest must be within."""
        entries = distances.shape[1] * self.rate / rate
        return _interpolated(self.naming, probe_lengths(probes), entries)

    def share_from_gallery(self, people: int) -> float:
        return float(self.naming[0].entries > 1)

    def typical(self, people: int, rate: float) -> float:
        """The limit for a long probe."""
        return _interpolated(self.naming, np.array([LONG_PROBE]), people * self.rate / rate).item()

    def pair_limits(self, lengths: Integers, qualities: Floats, rate: float) -> Floats:
        return _interpolated(self.pairing, lengths, self.rate / rate)


def probe_lengths(clips: Clips) -> Integers:
    """How many different frames each clip has, up to `LONG_PROBE`."""
    return ranks(subspaces(clips, LONG_PROBE))


def pair_distance(matcher: Matcher, first: Features, second: Features) -> tuple[float, int]:
    """The distance between two clips in either order, and the length that sets its threshold.

    The shorter clip is the probe. Of two equally long, each takes its turn.
    """
    pair = [first, second]
    lengths = probe_lengths(pair)
    turns = np.flatnonzero(lengths == lengths.min())
    distances = [matcher.against([pair[1 - probe]])([pair[probe]]).item() for probe in turns]
    return float(np.mean(distances)), int(lengths.min())


def _interpolated(levels: tuple[Level, ...], lengths: Integers, entries: float) -> Floats:
    known = np.log([level.length for level in levels])
    return np.interp(np.log(np.maximum(lengths, 1)), known, [level.at(entries) for level in levels])
