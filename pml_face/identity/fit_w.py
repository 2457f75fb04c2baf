"""Learning W from footage that has no names. docs/method.md explains the loop.

Tracks of one cautious group differ by pose and light, and groups that share a frame are two people.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pml_face.arrays import Features, Floats, Integers, Mask, spread, unit_rows
from pml_face.geometry import subspaces
from pml_face.identity.calibration import Calibration
from pml_face.identity.groups import by_group, link
from pml_face.identity.track_table import TrackTable
from pml_face.metric import Space
from pml_face.metric.distance_cost import learn_by_distance
from pml_face.metric.significance import beats_chance
from pml_face.metric.whitening import Variation, across

# pipelines/ablation.py shows what each part is worth.
#: Fewer tracks than this show too little of how a person varies.
FEWEST_TRACKS = 20
#: With fewer held-out tracks, even a clear gain of the descent is too often luck.
FEWEST_CASES = 50
_CAUTION = 0.3  # in units of the room. Less teaches W more, and then a wrong merge too
_SHRINKAGE = 0.35  # toward the identity. Less trusts a few groups' variation further
_NEAR_NOBODY, _PRIOR_FRAMES = 0.4, 5  # which frames move the unrecognisable direction, and how soon
_STRAYED = 0.85  # at a lower cosine to where it started, that direction has found a person
_DEVIATIONS = 3.0  # of those who share a frame, below the same-person cosine at the least
# These bound the time that the descent takes.
_AXES, _RANK, _MOST_TRACKS, _STEPS = 64, 2, 300, 10


def learn(scene: TrackTable, calibration: Calibration, people: Sequence[int] = ()) -> Calibration:
    """The calibration with the map that these tracks teach, if it can be given one.

    `people` may number the first templates by their labels, and has −1 for those that have none.
    """
    known = [at for at, each in enumerate(scene.faces) if each.is_recognisable]
    if not calibration.unrecognisable or len(known) < FEWEST_TRACKS:
        return calibration
    nobody = _nobody(np.vstack([each.features for each in scene.faces]), calibration)
    without = Space.without(nobody)
    groups = _with_labels(link(scene, replace(calibration, learned=without), _CAUTION), people)
    meets = np.zeros((len(groups),) * 2, bool)
    meets[*groups[scene.apart].T] = meets[*groups[scene.apart].T[::-1]] = True
    tracks = [unit_rows(without.multiply(scene.faces[at].best)) for at in known]
    w = _Pairs(tracks, groups[known], meets[np.ix_(groups[known], groups[known])]).w()
    return _wary(replace(calibration, learned=Space(0 * nobody, without.matrix() @ w)), scene)


def _wary(calibration: Calibration, scene: TrackTable) -> Calibration:
    """With a higher bar, if faces that share a frame are more alike than it allows for."""
    is_known = np.array([each.is_recognisable for each in scene.faces])
    if len(pairs := scene.apart[is_known[scene.apart].all(axis=1)]) < FEWEST_TRACKS:
        return calibration
    means = calibration.directions(scene.faces)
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


@dataclass(frozen=True)
class _Pairs:
    """The frames of some tracks, the group of each, and which tracks are two people."""

    tracks: list[Features]
    groups: Integers
    are_two: Mask

    def w(self) -> Floats:
        """The whitening start, and the descent from it if held-out tracks say that it helps."""
        start, turns = self._start(), np.zeros(len(self.groups), int)
        for own in by_group(range(len(turns)), self.groups).values():
            turns[own] = np.arange(len(own))
        if len(held_out := np.flatnonzero(turns % 3 == 1)) < FEWEST_CASES:
            return start
        trial = (training := self._part(np.flatnonzero(turns % 3 != 1)))._start()
        gains = self._errors(trial, held_out) - self._errors(training._descended(trial), held_out)
        return self._descended(start) if beats_chance(gains) else start

    def _part(self, kept: Integers) -> "_Pairs":
        tracks = [self.tracks[at] for at in kept.tolist()]
        return _Pairs(tracks, self.groups[kept], self.are_two[np.ix_(kept, kept)])

    def _start(self) -> Floats:
        """A poor face fades along its person's mean. To damp that would damp the person."""
        people = [np.vstack(own) for own in by_group(self.tracks, self.groups).values()]
        residuals = np.vstack([across(frames, frames.mean(axis=0)) for frames in people])
        return Variation.of(residuals, len(people)).whitening(_SHRINKAGE)

    def _descended(self, start: Floats) -> Floats:
        """W moves within the leading axes of the whitened frames, and keeps all others."""
        part = self._part(spread(len(self.groups), _MOST_TRACKS))
        frames = np.vstack(part.tracks) @ start
        axes = np.linalg.eigh(frames.T @ frames)[1][:, -_AXES:]
        into_axes = start @ axes
        bases = subspaces([own @ into_axes for own in part.tracks], _RANK, np.float32)
        are_one = part.groups[:, None] == part.groups
        pairs = are_one & ~np.eye(len(bases), dtype=bool), part.are_two & ~are_one
        core = learn_by_distance(bases, *pairs, np.eye(axes.shape[1]), _STEPS).w
        return start @ Space(0 * start[0], axes, core).matrix()

    def _errors(self, w: Floats, held_out: Integers) -> Floats:
        """For each held-out track, how near it is to being taken for another group than its own."""
        means = unit_rows(np.array([frames.mean(axis=0) for frames in self.tracks]) @ w)
        members = np.unique(self.groups)[:, None] == self.groups
        members[:, held_out] = False
        cosines = means[held_out] @ unit_rows(members.astype(np.float32) @ means).T
        is_own = self.groups[held_out, None] == np.unique(self.groups)
        if not (others := cosines[~is_own]).size:
            return np.zeros(len(held_out))
        rivals = self.are_two[held_out] @ members.T & ~is_own
        nearest = np.where(rivals, cosines, others.mean()).max(axis=1)
        return np.logaddexp(0, 2 + (nearest - cosines[is_own]) / (others.std() + 1e-6))
