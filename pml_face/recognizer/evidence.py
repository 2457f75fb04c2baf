"""Judging tracks together with the others that show the same person in their scene."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from pml_face.recognizer.deciding import Decisions, Faces

Seen = TypeVar("Seen", bound=Faces)
#: From probes, and the number of comparisons that share the false-alarm rate.
Decide: TypeAlias = Callable[[Sequence[Sequence[Faces]], int], Decisions]

_CLEAR_MATCH = 0.7  # of the threshold


@dataclass(frozen=True)
class Verdict:
    """The `distance` to the `nearest` person by the best evidence, which may be the group's.

    `margin` is how far within the threshold that is. `is_certain` says that the track needs no
    other's support.
    """

    nearest: int
    distance: float
    margin: float
    is_certain: bool


def weigh_groups(decide: Decide, groups: Sequence[Sequence[Seen]]) -> dict[Seen, Verdict]:
    """A group is judged by all its faces together, or by its best track."""
    by_size = defaultdict(list)
    for group in groups:
        by_size[len(group)].append(group)
    found: dict[Seen, Verdict] = {}
    for size, alike in by_size.items():
        tracks = [track for group in alike for track in group]
        alone = [[track] for track in tracks]
        own = shared = pooled = _verdicts(decide(alone, 1))
        if size > 1:
            # Each track is one more chance of a false alarm, so together they share the rate.
            shared, pooled = _verdicts(decide(alone, size)), _verdicts(decide(alike, 1))
        for number, together in enumerate(pooled):
            rows = slice(number * size, (number + 1) * size)
            best = max([together, *shared[rows]], key=lambda each: each.margin)
            for track, itself, strictly in zip(tracks[rows], own[rows], shared[rows], strict=True):
                dissents = strictly.margin >= 0 and itself.nearest != best.nearest
                supported = Verdict(best.nearest, best.distance, best.margin, is_certain=False)
                found[track] = itself if itself.is_certain or dissents else supported
    return {track: found[track] for group in groups for track in group}


def _verdicts(found: Decisions) -> list[Verdict]:
    distances = found.distances.min(axis=1)
    columns = found.nearest, distances, found.margins, distances <= _CLEAR_MATCH * found.limits
    return list(map(Verdict, *(column.tolist() for column in columns)))
