"""The frames in which a head stays visible, given the evidence of the samples that lie on it."""

from collections.abc import Iterable, Sequence

import numpy as np

from pml_face.arrays import Floats, Integers, Mask
from pml_face.identity.visibility import Evidence

_REACH = 2.0  # seconds for which a head stays visible with no further evidence, as it turns away
# Seconds before and after another person. In a dissolve, a wipe or a crossing, a face still matches
# the kept person when much of the other one shows.
_TRANSITION = 0.7


def between_samples(count: int, sampled: Sequence[int], evidence: Integers) -> Integers:
    """Return the evidence of all rows of a track. Between samples, it is what both agree on."""
    rows = np.arange(count)
    last, following = np.searchsorted(sampled, [rows + 1, rows])
    pairs = evidence[np.clip([last - 1, following], 0, len(sampled) - 1)]
    return np.asarray(np.clip(Evidence.NONE, pairs.min(axis=0), pairs.max(axis=0)))


def is_visible(times: Floats, takes: Integers, parts: Integers, evidence: Integers) -> Mask:
    """Return whether a head may be seen in each of its frames, for which each array has a value.

    It must be near a sample that speaks for it, in the same part. The frames from a sample that
    speaks against it up to the next strong one for it are covered, and so is the transition.
    """
    is_for, is_against = evidence == Evidence.FOR, evidence == Evidence.AGAINST
    is_shown = _seconds_from(times, parts, evidence > Evidence.NONE) <= _REACH
    is_shown &= _seconds_from(times, takes, is_against) > _TRANSITION
    for latest in _neighbours(takes, is_for | is_against):
        is_shown &= (latest < 0) | is_for[latest]
    return is_shown


def _seconds_from(times: Floats, parts: Integers, is_marked: Mask) -> Floats:
    """Return each frame's time from the nearest marked one of its part, which may be infinite."""
    each_way = _neighbours(parts, is_marked)
    return np.min([np.where(at < 0, np.inf, np.abs(times - times[at])) for at in each_way], axis=0)


def _neighbours(parts: Integers, is_marked: Mask) -> Iterable[Integers]:
    """Yield the index of the last marked frame of each frame's part, then of the next, or −1."""
    marked, frames = np.append(np.flatnonzero(is_marked), -1), np.arange(len(parts))
    last, following = np.searchsorted(marked[:-1], [frames + 1, frames])
    for at in (marked[last - 1], marked[following]):
        yield np.where((at >= 0) & (parts[at] == parts), at, -1)
