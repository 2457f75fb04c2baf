"""Agglomerative clustering of templates by person. docs/timelines.md explains the rule."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from pml_face.arrays import Floats, Integers, unit_rows
from pml_face.identity.calibration import Calibration, bar, noise
from pml_face.identity.track_table import CLOTHES, Cue, TrackTable

Item = TypeVar("Item")

_LEAST_PLAIN_BAR = 0.15  # outside a calibrated space, poor faces are similar as well as noisy
_CLOTHES_WEIGHT = 1.8  # higher finds more of a person, but merges those who dress alike
_ALIKE_BY_CHANCE = 0.7  # clothes similarity up to this is no evidence in any scene
# The less noisy two means are, the more similar they must be for clothes to count.
_FACES_OVERRULE = 1.7
# Faces this far below the same-person cosine show how similar different people's clothes are.
_UNRELATED = 0.7


def link(tracks: TrackTable, calibration: Calibration, caution: float = 0.0) -> Integers:
    """Cluster tracks by person, and return for each the index of its group's first track.

    The two groups that exceed their merge threshold by most are merged, until none do. `caution`
    raises that threshold. An unrecognisable face may then join a group, but never starts one,
    changes its mean or connects two.
    """
    groups = np.arange(len(tracks))
    if len(groups) < 2:
        return groups
    state = _Groups(tracks, calibration, caution)
    is_weak = np.array([not template.is_recognisable for template in tracks.faces])
    weak, is_closed = np.flatnonzero(is_weak), is_weak.copy()
    leads = np.vstack(
        [state.leads(rows) for rows in np.array_split(groups, len(groups) // 256 + 1)]
    )
    leads[weak], leads[:, weak] = -np.inf, -np.inf
    best = leads.argmax(axis=1)
    while leads[first := int(leads[range(len(best)), best].argmax()), best[first]] >= 0:
        keep, drop = sorted([first, int(best[first])])
        state.merge(keep, drop)
        groups[groups == drop], is_closed[drop] = keep, True
        row = np.where(is_closed, -np.inf, state.leads(np.array([keep]))[0])
        leads[keep], leads[:, keep], leads[drop], leads[:, drop] = row, row, -np.inf, -np.inf
        stale = (best == keep) | (best == drop) | (row >= leads[range(len(best)), best])
        stale[keep] = True
        best[stale & ~is_closed] = leads[stale & ~is_closed].argmax(axis=1)
    joining = np.where(is_closed, -np.inf, state.leads(weak))
    for row in np.argsort(-joining.max(axis=1), kind="stable"):
        if joining[row, home := joining[row].argmax()] >= 0:
            groups[weak[row]] = home
            joining[state.is_apart[weak[row], weak], home] = -np.inf
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[numbers]


def by_group(items: Iterable[Item], groups: Iterable[int]) -> dict[int, list[Item]]:
    """Return the items by group number, keeping their order."""
    found: dict[int, list[Item]] = {}
    for item, group in zip(items, groups, strict=True):
        found.setdefault(int(group), []).append(item)
    return found


class _Groups:
    """The running statistics of each group during clustering, at the index of its first track."""

    def __init__(self, tracks: TrackTable, calibration: Calibration, caution: float) -> None:
        self._calibration, self._caution = calibration, caution
        self._means = calibration.directions(tracks.faces)
        self._evidence = np.array([each.evidence for each in tracks.faces], np.float32)
        # Each group's face quality, and that quality capped by how recognisable the faces are.
        qualities = [each.quality for each in tracks.faces]
        self._averages = np.column_stack([qualities, np.sqrt(self._evidence).clip(max=qualities)])
        self._sums = self._means * self._evidence[:, None]
        self.is_apart = np.eye(len(self._means), dtype=bool)
        self.is_apart[*tracks.apart.T] = self.is_apart[*tracks.apart.T[::-1]] = True
        self._clothes = self._compare_clothes(tracks)

    def leads(self, rows: Integers) -> Floats:
        """Return these groups' margins over the merge threshold to all groups, in `room` units."""
        known, (qualities, clarity) = self._calibration, self._averages.T
        alike = known.corrected(self._means[rows] @ self._means.T, qualities[rows, None], qualities)
        leads = ((alike - known.same_person) / known.room - self._caution).astype(np.float32)
        raised = bar(noise(self._evidence[rows, None]), noise(self._evidence))
        leads -= raised.clip(-np.inf if known.space else _LEAST_PLAIN_BAR)
        dressed = np.flatnonzero(rows < (count := self._clothes.shape[1]))
        said, pairs = self._clothes[:, rows[dressed]]
        sureness = 1 - noise(self._evidence)
        least = _FACES_OVERRULE * known.room * sureness[rows[dressed], None] * sureness[:count]
        said = np.where(alike[dressed, :count] >= known.two_people + least, said, said.clip(max=0))
        doubt = 1 - np.minimum(clarity[rows[dressed], None], clarity[:count])
        leads[dressed, :count] += _CLOTHES_WEIGHT * doubt * said / np.maximum(pairs, 1)
        return np.where(self.is_apart[rows], -np.inf, leads)

    def merge(self, keep: int, drop: int) -> None:
        both = [keep, drop]
        self._averages[keep] = np.average(self._averages[both], 0, self._evidence[both])
        self._evidence[keep] += self._evidence[drop]
        self._sums[keep] += self._sums[drop]
        self._means[keep] = unit_rows(self._sums[keep])
        self.is_apart[keep] = self.is_apart[:, keep] = self.is_apart[both].any(axis=0)
        if drop < self._clothes.shape[1]:
            self._clothes[:, keep] = self._clothes[:, :, keep] = self._clothes[:, both].sum(axis=1)

    def _compare_clothes(self, tracks: TrackTable) -> Floats:
        """Return each pair's clothes score, from −1 to 1, and whether both have a clothes cue."""
        cue = tracks.cues.get(CLOTHES) or Cue.of([])
        found = np.zeros((2, count := len(cue.weights), count), np.float32)
        unrelated = self._calibration.same_person - _UNRELATED * self._calibration.room
        for everybody in by_group(range(count), tracks.scenes[:count]).values():
            if own := [at for at in everybody if cue.weights[at]]:
                clothes, pairs = cue.vectors[own], np.ix_(own, own)
                alike = clothes @ clothes.T
                are_two = self.is_apart[pairs] | (self._means[own] @ self._means[own].T < unrelated)
                # Pairs of different people show how similar clothes usually are in this scene.
                usual = np.quantile(alike[np.triu(are_two, 1)].tolist() or [1.0], 0.75)
                support = (alike - max(usual, _ALIKE_BY_CHANCE)).clip(0)
                said = (support + (alike - _ALIKE_BY_CHANCE).clip(max=0)) / (1 - _ALIKE_BY_CHANCE)
                found[0][pairs], found[1][pairs] = said.clip(-1), 1
        return found
