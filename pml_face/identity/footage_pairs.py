"""Choose same-person and different-person pairs from unlabelled footage, to fit W to them.

Tracks that are linked at a strict threshold are one person in different poses and light, and groups
that share a frame are two people. `metric/fit_w.py` does the fit; docs/method.md explains the loop.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pml_face.arrays import Features, Floats, Integers, unit_rows
from pml_face.identity.calibration import Calibration
from pml_face.identity.groups import by_group, link
from pml_face.identity.policy import LEARNING, MERGING
from pml_face.identity.track_table import TrackTable
from pml_face.metric import Space
from pml_face.metric.fit_w import fit_to_tracks
from pml_face.metric.training_data import GroupedTracks

# pipelines/ablation.py shows what each part is worth.
#: Fewer tracks than this show too little of how a person varies.
FEWEST_TRACKS = 20
# In units of `Calibration.room`. Lower gives W more pairs to learn from, including wrong ones.
# Which frames move the unrecognisable direction, and how many frames its prior counts for.
_MIN_FRAME_COSINE, _PRIOR_FRAMES = 0.4, 5
# A direction further than this from its prior has drifted towards a person.
_MIN_PRIOR_COSINE = 0.85
# The same-person cosine is at least this many standard deviations above that of faces which share a
# frame.
_DEVIATIONS = 3.0


def learn(table: TrackTable, calibration: Calibration, people: Sequence[int] = ()) -> Calibration:
    """Return the calibration with a W fitted to these tracks, or unchanged if none can be fitted.

    That takes enough recognisable tracks, and a known unrecognisable direction.

    `people` may number the first templates by their labels, and has −1 for those that have none.
    """
    known = [at for at, each in enumerate(table.faces) if each.is_recognisable]
    if not calibration.unrecognisable or len(known) < FEWEST_TRACKS:
        return calibration
    frames = np.vstack([each.features for each in table.faces])
    direction = _unrecognisable_direction(frames, calibration)
    without = Space.without(direction)
    caution = LEARNING.log_odds - MERGING.log_odds
    groups = _with_labels(link(table, replace(calibration, learned=without), caution), people)
    shares_frame = np.zeros((len(groups),) * 2, bool)
    shares_frame[*groups[table.apart].T] = shares_frame[*groups[table.apart].T[::-1]] = True
    tracks = [unit_rows(without.multiply(table.faces[at].best)) for at in known]
    is_different = shares_frame[np.ix_(groups[known], groups[known])]
    w = fit_to_tracks(GroupedTracks(tracks, groups[known], is_different))
    learned = Space(0 * direction, without.matrix() @ w)
    return _with_stricter_threshold(replace(calibration, learned=learned), table)


def _with_stricter_threshold(calibration: Calibration, table: TrackTable) -> Calibration:
    """Raise the same-person cosine if it is too low to separate faces that share a frame."""
    is_known = np.array([each.is_recognisable for each in table.faces])
    if len(pairs := table.apart[is_known[table.apart].all(axis=1)]) < FEWEST_TRACKS:
        return calibration
    means = calibration.directions(table.faces)
    # Quantiles are robust to the pairs that are mirror images.
    usual, high = np.quantile(np.einsum("ij,ij->i", *means[pairs.T]), [0.5, 0.84])
    least = float(np.tanh(usual + _DEVIATIONS * (high - usual)))
    return replace(calibration, same_person=max(calibration.same_person, least))


def _with_labels(groups: Integers, people: Sequence[int]) -> Integers:
    """Return group numbers from 0, in which each labelled track is in its person's group.

    The rest of its old group goes with it, unless the labels in that group disagree.
    """
    keys = groups + max(people, default=0) + 1
    for group, labels in by_group(people, groups[: len(people)]).items():
        if len(named := set(labels) - {-1}) == 1:
            keys[groups == group] = named.pop()
    keys[: len(people)] = np.where(np.array(people) >= 0, people, keys[: len(people)])
    return np.unique(keys, return_inverse=True)[1]


def _unrecognisable_direction(frames: Features, calibration: Calibration) -> Floats:
    """Re-estimate the direction that unrecognisable faces share, from the footage's frames.

    Real blurs and backs of heads estimate it better than the calibration's synthetic ones.
    """
    prior = found = unit_rows(np.array(calibration.unrecognisable, np.float32))
    for _ in range(2):
        found = unit_rows(
            _PRIOR_FRAMES * prior + (frames @ found - _MIN_FRAME_COSINE).clip(0) @ frames
        )
    return found if found @ prior > _MIN_PRIOR_COSINE else prior
