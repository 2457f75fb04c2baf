"""Which tracks to erase with a person, and which to leave for the user to review.

Whatever is shown under the person's name goes, guesses included, and nothing that is shown under
another. A near miss is an unnamed track that has a real chance of being them.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pml_face.identity.groups import in_footage
from pml_face.identity.identifier import Identifier
from pml_face.identity.policy import NAMING, NEAR_ERASURE
from pml_face.identity.template import Template

_LEAST_MARGIN = NEAR_ERASURE.log_odds - NAMING.log_odds


@dataclass(frozen=True)
class Erasure:
    """The ids of the tracks to erase, and of the near misses, the likeliest first."""

    sure: Sequence[int]
    near_misses: Sequence[int] = ()

    def including(self, tracks: Sequence[int]) -> "Erasure":
        """Return the erasure with these tracks among the sure ones."""
        sure = {*self.sure, *tracks}
        return Erasure(sorted(sure), [each for each in self.near_misses if each not in sure])


class Unnamed(NamedTuple):
    """A track with no name. `margin` is its own for the person, if they are its nearest."""

    track: int
    group: int
    margin: float | None


def margins_of_groups(
    known: Identifier, person: Sequence[Template], groups: Mapping[int, Template]
) -> dict[int, float]:
    """Return the margin of each group that may be this person, given all their faces.

    Their own tracks show them in this footage's light, and so find more than their photos do.
    """
    calibration, weights = known.calibration, known.calibration.weights.tracks
    theirs, others = (
        calibration.means(own) for own in ([Template.summed(person)], [*groups.values()])
    )
    margins = weights.log_odds(in_footage(theirs, others, calibration, known.footage))[0]
    found = zip(groups.items(), (margins - NAMING.log_odds).tolist(), strict=True)
    return {
        n: margin for (n, own), margin in found if margin >= _LEAST_MARGIN and own.is_recognisable
    }


def choose(
    sure: Collection[int],
    unnamed: Iterable[Unnamed],
    by_group: Mapping[int, float],
    beside: Collection[int],
) -> Erasure:
    """Rank the unnamed tracks that are near misses, by their own margin or by their group's.

    One that is `beside` the person in a frame is somebody else, unless it matches as a mirror does.
    """
    margins = {
        track: max(-math.inf if own is None else own, by_group.get(group, -math.inf))
        for track, group, own in unnamed
        if track not in sure and (track not in beside or (own is not None and own >= 0))
    }
    near = [track for track, margin in margins.items() if margin >= _LEAST_MARGIN]
    return Erasure(sorted(sure), sorted(near, key=lambda track: (-margins[track], track)))
