"""Thresholds that are estimated from the gallery alone, for uncalibrated features."""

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
# As shares of the way from genuine to impostor distances.
_TOWARD_IMPOSTORS, _ASSUMED_SLOPE = 1 / 2, 1 / 15


@dataclass(frozen=True)
class Level:
    """The threshold for probes of `length` distinct frames against `entries` people.

    Below it, the share of impostor distances falls by a factor of e over each `slope`.
    """

    length: int
    entries: int
    threshold: float
    slope: float

    @classmethod
    def from_strangers(cls, length: int, impostors: Floats, entries: int, rate: float) -> "Level":
        """Estimate the threshold from impostor distances, for a false-alarm rate per probe.

        The rate per comparison is often lower than the data can show, so the tail is extrapolated.
        """
        impostors = np.sort(impostors)
        size = min(len(impostors) // 4, max(_SMALLEST_TAIL, round(_TAIL_SHARE * len(impostors))))
        edge, share = impostors[size], (size + 1) / len(impostors)
        # The median is robust to a few mislabelled clips.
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
        """Set the threshold midway between genuine and impostor distances, for a small gallery.

        It never accepts more than `rate` of the gallery's own impostors, as strangers come as near.
        """
        wrong = float(np.median(nearest_others))
        right = min(float(np.median(genuine)), wrong)
        slope = (wrong - right) * _ASSUMED_SLOPE
        middle = right + _TOWARD_IMPOSTORS * (wrong - right) + slope * math.log(rate / _USUAL_RATE)
        return cls(length, entries, min(middle, float(np.quantile(nearest_others, rate))), slope)

    def at(self, entries: float) -> float:
        """Return the threshold for a gallery of `entries` people. More people make it stricter."""
        return max(0.0, self.threshold - self.slope * math.log(entries / self.entries))


@dataclass(frozen=True)
class Thresholds:
    """Thresholds by probe length, for identification (`naming`) and verification (`pairing`)."""

    naming: tuple[Level, ...]
    pairing: tuple[Level, ...]
    is_measured: bool
    basis: str
    #: The false-alarm rate that the levels were set for.
    rate: float

    @classmethod
    def assumed(cls, same_person: float, rate: float) -> "Thresholds":
        """Derive thresholds from the same-person cosine, for a gallery with no impostor pairs."""
        level = Level.between(1, np.zeros(1), np.array([2 * (1 - same_person)]), 1, rate)
        basis = "not measured: with one person, the threshold is the embedder's usual one"
        return cls((level,), (level,), is_measured=False, basis=basis, rate=rate)

    def limits(self, distances: Floats, probes: Clips, qualities: Floats, rate: float) -> Floats:
        """Return each probe's threshold, given distances of shape (n_probes, n_people)."""
        entries = distances.shape[1] * self.rate / rate
        return _interpolated(self.naming, probe_lengths(probes), entries)

    def share_from_gallery(self, people: int) -> float:
        """Return 1 if the thresholds were set from several people's distances, and else 0."""
        return float(self.naming[0].entries > 1)

    def typical(self, people: int, rate: float) -> float:
        """Return the threshold for a probe of `LONG_PROBE` frames."""
        return _interpolated(self.naming, np.array([LONG_PROBE]), people * self.rate / rate).item()

    def pair_limits(self, lengths: Integers, qualities: Floats, rate: float) -> Floats:
        """Return the verification threshold for each pair of clips, from its probe length."""
        return _interpolated(self.pairing, lengths, self.rate / rate)


def probe_lengths(clips: Clips) -> Integers:
    """Return each clip's number of linearly independent frames, up to `LONG_PROBE`."""
    return ranks(subspaces(clips, LONG_PROBE))


def pair_distance(matcher: Matcher, first: Features, second: Features) -> tuple[float, int]:
    """Return the symmetric distance of two clips, and the probe length that sets its threshold.

    The shorter clip is the probe. If they are equally long, both directions are averaged.
    """
    pair = [first, second]
    lengths = probe_lengths(pair)
    turns = np.flatnonzero(lengths == lengths.min())
    distances = [matcher.against([pair[1 - probe]])([pair[probe]]).item() for probe in turns]
    return float(np.mean(distances)), int(lengths.min())


def _interpolated(levels: tuple[Level, ...], lengths: Integers, entries: float) -> Floats:
    known = np.log([level.length for level in levels])
    return np.interp(np.log(np.maximum(lengths, 1)), known, [level.at(entries) for level in levels])
