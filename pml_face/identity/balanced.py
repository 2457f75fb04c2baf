"""Joint labelling of a batch of clips, when each person's number of clips is known."""

from collections.abc import Mapping, Sequence

import numpy as np

from pml_face.arrays import Floats, Integers
from pml_face.errors import DataError
from pml_face.geometry import sinkhorn_knopp_log
from pml_face.names import counted, person_name
from pml_face.settings import not_one_of

_SHARPNESS = 20  # for each standard deviation of the distances


def quotas(names: Sequence[str], counts: Mapping[str, int] | None, clips: int) -> Integers:
    """Return each person's number of clips: from `counts` (0 if unlisted), or else equal shares."""
    if counts is None:
        if clips % len(names):
            raise DataError(
                f"{counted(clips, 'clip')} cannot be shared equally among {len(names)} people; "
                "give each person's count with --counts FILE.csv"
            )
        return np.full(len(names), clips // len(names))
    counts = {person_name(person): count for person, count in counts.items()}
    for person, count in counts.items():
        if person not in names:
            raise DataError(f"the counts name an {not_one_of('person', person, list(names))}")
        if count < 0 or count != int(count):
            raise DataError(f"the count of {person} is {count}, not a whole number from 0 up")
    if (total := sum(counts.values())) != clips:
        raise DataError(f"the counts add up to {total}, but the batch has {counted(clips, 'clip')}")
    return np.array([int(counts.get(name, 0)) for name in names])


def balanced_labels(distances: Floats, quota: Integers) -> Integers:
    """Assign a person to each row of `distances`, so that nobody exceeds their quota.

    Sinkhorn-Knopp finds a soft assignment that meets all quotas, and the clips are then assigned in
    order of certainty. Quota beyond the number of rows goes to dummy clips with no preference.
    """
    affinities = np.zeros((quota.sum(), len(quota)))
    affinities[: len(distances)] = -_SHARPNESS * distances / (distances.std() or 1)
    plan = sinkhorn_knopp_log(affinities, np.ones(len(affinities)), quota, tolerance=1e-4).matrix
    labels, room = np.full(len(distances), -1), quota.copy()
    by_certainty = np.argsort(-plan[: len(distances)], axis=None, kind="stable")
    for clip, person in zip(*np.unravel_index(by_certainty, distances.shape), strict=True):
        if labels[clip] < 0 and room[person]:
            labels[clip] = person
            room[person] -= 1
    return labels
