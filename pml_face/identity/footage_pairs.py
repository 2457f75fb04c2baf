"""Learning W from footage that has no names. docs/method.md explains the loop.

Tracks of one cautious group differ by pose and light, and groups that share a frame are two people.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pml_face.arrays import Features, Floats, Integers, unit_rows
from pml_face.identity.calibration import Calibration
from pml_face.identity.groups import Scene, by_group, link
from pml_face.metric import Space
from pml_face.metric.fit_w import fit_to_tracks
from pml_face.metric.training_data import GroupedTracks

# pipelines/ablation.py shows what each part is worth.
#: Fewer tracks than this show too little of how a person varies.
FEWEST_TRACKS = 20
_CAUTION = 0.3  # in units of the room. Less teaches W more, and then a wrong merge too
_NEAR_NOBODY, _PRIOR_FRAMES = 0.4, 5  # which frames move the unrecognisable direction, and how soon
_STRAYED = 0.85  # at a lower cosine to where it started, that direction has found a person
_DEVIATIONS = 3.0  # of those who share a frame, below the same-person cosine at the least


def learn(scene: Scene, calibration: Calibration, people: Sequence[int] = ()) -> Calibration:
    """The calibration with the map that these tracks teach, if it can be given one.

    `people` may number the first templates by their labels, and has −1 for those that have none.
    """
    known = [at for at, each in enumerate(scene.templates) if each.is_recognisable]
    if not calibration.unrecognisable or len(known) < FEWEST_TRACKS:
        return calibration
    nobody = _nobody(np.vstack([each.features for each in scene.templates]), calibration)
    without = Space.without(nobody)
    groups = _with_labels(link(scene, replace(calibration, learned=without), _CAUTION), people)
    meets = np.zeros((len(groups),) * 2, bool)
    meets[*groups[scene.apart].T] = meets[*groups[scene.apart].T[::-1]] = True
    tracks = [unit_rows(without.multiply(scene.templates[at].best)) for at in known]
    is_different = meets[np.ix_(groups[known], groups[known])]
    w = fit_to_tracks(GroupedTracks(tracks, groups[known], is_different))
    return _wary(replace(calibration, learned=Space(0 * nobody, without.matrix() @ w)), scene)


def _wary(calibration: Calibration, scene: Scene) -> Calibration:
    """With a higher bar, if faces that share a frame are more alike than it allows for."""
    is_known = np.array([each.is_recognisable for each in scene.templates])
    if len(pairs := scene.apart[is_known[scene.apart].all(axis=1)]) < FEWEST_TRACKS:
        return calibration
    means = calibration.directions(scene.templates)
    # By quantiles, as some of them are mirror images.
    usual, high = np.quantile(np.einsum("ij,ij->i", *means[pairs.T]), [0.5, 0.84])
    least = float(np.tanh(usual + _DEVIATIONS * (high - usual)))
    return replace(calibration, same_person=max(calibration.same_person, least))


def _with_labels(groups: Integers, people: Sequence[int]) -> Integers:
    """A labelled track is in its person's group, and takes its own along unless labels disagree."""
    keys = groups + max(people, default=0) + 1
    for group, said in by_group(people, groups[: len(people)]).items():
        if len(named := set(said) - {-1}) == 1:
            keys[groups == group] = named.pop()
    keys[: len(people)] = np.where(np.array(people) >= 0, people, keys[: len(people)])
    return np.unique(keys, return_inverse=True)[1]


def _nobody(frames: Features, calibration: Calibration) -> Floats:
    """The footage's own blurs and backs of heads show that direction better than made-up ones."""
    prior = found = unit_rows(np.array(calibration.unrecognisable, np.float32))
    for _ in range(2):
        found = unit_rows(_PRIOR_FRAMES * prior + (frames @ found - _NEAR_NOBODY).clip(0) @ frames)
    return found if found @ prior > _STRAYED else prior
