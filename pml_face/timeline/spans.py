"""Set operations on time spans, each a start and an end in seconds."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

Span: TypeAlias = tuple[float, float]

ALWAYS: Sequence[Span] = ((0.0, math.inf),)


def joined(spans: Iterable[Span], max_gap: float = 0.0) -> list[Span]:
    """Return the spans sorted, and merged where they overlap or are at most `max_gap` apart.

    `gaps`, `outside` and `shared` need their input in this form.
    """
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1] + max_gap:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def covered_seconds(spans: Iterable[Span]) -> float:
    """Return the duration of the spans' union, so that a face and its mirror image count once."""
    return sum(end - start for start, end in joined(spans))


def gaps(spans: Sequence[Span]) -> list[Span]:
    """Return the gaps between sorted, disjoint spans."""
    return [(before[1], after[0]) for before, after in pairwise(spans)]


def outside(spans: Sequence[Span]) -> list[Span]:
    """Return the complement of sorted, disjoint spans, from −inf to inf."""
    return gaps([(-math.inf, -math.inf), *spans, (math.inf, math.inf)])


def shared(ours: Sequence[Span], theirs: Sequence[Span]) -> list[Span]:
    """Return the intersection of two lists of sorted, disjoint spans."""
    found = []
    for start, end in ours:
        at = bisect_right(theirs, start, key=lambda span: span[1])
        while at < len(theirs) and theirs[at][0] < end:
            found.append((max(start, theirs[at][0]), min(end, theirs[at][1])))
            at += 1
    return found
