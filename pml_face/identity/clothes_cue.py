"""What the clothes of two tracks in one scene say about their being one person."""

import numpy as np

from pml_face.arrays import Floats
from pml_face.identity.calibration import Calibration
from pml_face.identity.track_table import CLOTHES, TrackTable

_ALIKE_BY_CHANCE = 0.7  # clothes this alike mean nothing in any scene
_USUAL = 0.75  # the quantile of two people's likeness that one person's must pass
_SHARPNESS = 12  # the power at which a sum of pairs is nearly their maximum
_UNRELATED = 0.7  # so far below the same-person cosine, in room units, two faces are two people


def compare_clothes(tracks: TrackTable, cosines: Floats, known: Calibration, pairs: Floats) -> None:
    """Fill in the second plane of `Sets.pairs`, given its first and the faces' cosines.

    Each pair says from −1 to 1. The strangers of a scene show how alike people dress in it.
    """
    if (cue := tracks.cues.get(CLOTHES)) is None:
        return
    scenes = np.array(tracks.scenes[: len(cue.weights)])
    for scene in np.unique(scenes):
        if len(own := np.flatnonzero((scenes == scene) & (cue.weights > 0))) < 2:
            continue
        alike, both = cue.vectors[own] @ cue.vectors[own].T, np.ix_(own, own)
        are_two = (pairs[0][both] > 0) | (known.in_room_units(cosines[both]) < -_UNRELATED)
        usual = np.quantile(alike[np.triu(are_two, 1)].tolist() or [1.0], _USUAL)
        support = (alike - max(usual, _ALIKE_BY_CHANCE)).clip(0)
        said = (support + (alike - _ALIKE_BY_CHANCE).clip(max=0)) / (1 - _ALIKE_BY_CHANCE)
        pairs[1][both] = (1 + said).clip(0.01) ** _SHARPNESS * (1 - np.eye(len(own)))


def best_of(sums: Floats) -> Floats:
    """Return about the most that any pair says, from a sum of pairs, and 0 if there are none.

    A person's turned or half-hidden tracks differ, so one pair that matches tells more than their
    average does.
    """
    return np.where(sums > 0, sums ** (1 / _SHARPNESS) - 1, 0)
