"""Arithmetic on stretches of time, each from its start to its end in seconds."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

Span: TypeAlias = tuple[float, float]

ALWAYS: Sequence[Span] = ((0.0, math.inf),)


def joined(spans: Iterable[Span], max_gap: float = 0.0) -> list[Span]:
    """In order, and apart from each other, as the functions below need them."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1] + max_gap:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def covered_seconds(spans: Iterable[Span]) -> float:
    """A moment that is in several spans counts once, as a face and its mirror image do."""
    return sum(end - start for start, end in joined(spans))


def gaps(spans: Sequence[Span]) -> list[Span]:
    return [(before[1], after[0]) for before, after in pairwise(spans)]


def outside(spans: Sequence[Span]) -> list[Span]:
    return gaps([(-math.inf, -math.inf), *spans, (math.inf, math.inf)])


def shared(ours: Sequence[Span], theirs: Sequence[Span]) -> list[Span]:
    found = []
    for start, end in ours:
        at = bisect_right(theirs, start, key=lambda span: span[1])
        while at < len(theirs) and theirs[at][0] < end:
            found.append((max(start, theirs[at][0]), min(end, theirs[at][1])))
            at += 1
    return found
