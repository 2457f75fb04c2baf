"""Grouping tracks by person, without names. docs/probability.md explains the rule."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from pml_face.arrays import Floats, Integers, Mask, unit_rows
from pml_face.identity.calibration import Calibration
from pml_face.identity.clothes_cue import best_of, compare_clothes
from pml_face.identity.policy import JOINING, MERGING, SPLITTING
from pml_face.identity.probability import Means, Terms, log_share
from pml_face.identity.template import Template
from pml_face.identity.track_table import TrackTable

Item = TypeVar("Item")

#: The evidence of a clear track. Poorer ones differ by their pose more than by their person.
CLEAR = 0.4
#: The evidence with which a group may take in others, as two people's profiles can be alike.
FOUNDING = CLEAR / 2
_STARTS, _ROUNDS = 4, 4  # of 2-means
_ROWS_AT_ONCE = 256


def link(
    tracks: TrackTable, calibration: Calibration, caution: float = 0.0, footage: float = 0.0
) -> Integers:
    """Group tracks by person, and return for each the position of its group's first track.

    The likeliest two groups are merged, again and again. Each track then moves to the group that
    suits it best, and any group that turns out to be two people is split.

    Parameters
    ----------
    caution : float
        How much higher than usual the log odds must be.
    footage : float
        The evidence of all the footage, if these tracks are only a part of it.
    """
    groups: Integers = np.arange(len(tracks))
    if len(groups) < 2:
        return groups
    singles = Sets.of(tracks, calibration, footage)
    least = MERGING.log_odds + caution
    groups = merged(singles.grouped(groups), least, FOUNDING)
    groups = _moved(singles, groups, JOINING.log_odds + caution)
    groups = merged(singles.grouped(groups), least, FOUNDING)[groups]
    # The poor faces that no clearer group has taken may still group among themselves.
    rest = singles.grouped(groups)
    is_founded = rest.means.evidence >= FOUNDING
    rest.pairs[0, is_founded] = rest.pairs[0, :, is_founded] = 1
    groups = merged(rest, least)[groups]
    for own in by_group(range(len(groups)), groups).values():
        groups[own] = len(groups) * (1 + own[0]) + split(singles.means.at(own), calibration)
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[numbers]


def split(tracks: Means, calibration: Calibration) -> Integers:
    """Number the people among one group's tracks from 0. Most groups have only one."""
    people, halves = np.zeros(len(tracks.evidence), int), calibration.weights.halves
    if halves and (found := most_different_halves(tracks, calibration)):
        terms, is_second = found
        if halves.log_odds(terms) < SPLITTING.log_odds:
            people[~is_second] = split(tracks.at(~is_second), calibration)
            people[is_second] = people.max() + 1 + split(tracks.at(is_second), calibration)
    return people


def most_different_halves(tracks: Means, calibration: Calibration) -> tuple[Terms, Mask] | None:
    """Part the clear tracks by 2-means, and return the halves' terms and the side of every track.

    It does not use W, which may have learned from a wrong merge. With too few, it returns None.
    """
    clear = tracks.at(tracks.evidence >= CLEAR)
    if len(clear.evidence) < 2 or clear.evidence.sum() < 4 * CLEAR:
        return None
    centre = unit_rows(clear.evidence @ clear.plain)
    starts = clear.plain[np.argsort(clear.plain @ centre, kind="stable")[:_STARTS]]
    means = np.stack([np.broadcast_to(centre, starts.shape), starts], axis=1)  # (starts, 2, dim)
    for _ in range(_ROUNDS):
        sides = (means @ clear.plain.T).argmax(axis=1)
        weights = (sides[:, None] == [[0], [1]]) * clear.evidence.astype(float)
        means = unit_rows(weights @ clear.plain)
    evidence = weights.sum(axis=2)
    if not (is_enough := evidence.min(axis=1) >= 2 * CLEAR).any():
        return None
    best = np.where(is_enough, (means[:, 0] * means[:, 1]).sum(axis=1), np.inf).argmin()
    halves = Means(means[best], means[best], evidence[best], np.ones(2))
    terms = calibration.terms(halves.at([0]), halves.at([1]))
    return terms, (tracks.plain @ means[best].T).argmax(axis=1) == 1


def in_footage(
    first: Means, second: Means, known: Calibration, footage: float, is_known: bool = False
) -> Terms:
    """Return the terms, all but clothes, for tracks in footage with this much evidence."""
    larger = np.maximum(first.evidence[..., None], second.evidence[..., None, :])
    return known.terms(first, second, is_known)._replace(prior=log_share(larger, footage))


def by_group(items: Iterable[Item], groups: Iterable[int]) -> dict[int, list[Item]]:
    """Return the items of each group, in order."""
    found: dict[int, list[Item]] = {}
    for item, group in zip(items, groups, strict=True):
        found.setdefault(int(group), []).append(item)
    return found


class Sets:
    """Sets of tracks, described by sums that add up when two sets merge.

    Attributes
    ----------
    sums : array of shape (n_sets, 2 * dim + 3)
        Both directions and the quality, each times the evidence; the evidence; and the number of
        recognisable tracks.
    pairs : array of shape (2, n_sets, n_sets)
        For the tracks of each two sets: how many pairs are known to be two people, and a sum of
        what their clothes say, which `best_of` reads.
    """

    def __init__(self, sums: Floats, pairs: Floats, known: Calibration, footage: float) -> None:
        self.sums, self.pairs, self._known, self._footage = sums, pairs, known, footage
        self.means = _means_of(sums)

    @classmethod
    def of(cls, tracks: TrackTable, known: Calibration, footage: float = 0.0) -> "Sets":
        """Make a set of each track."""
        sums = _sums_of(tracks.faces, known)
        pairs = np.zeros((2, len(tracks), len(tracks)), np.float32)
        pairs[0, *tracks.apart.T] = pairs[0, *tracks.apart.T[::-1]] = 1
        learned = _means_of(sums).learned
        compare_clothes(tracks, learned @ learned.T, known, pairs)
        return cls(sums, pairs, known, max(footage, tracks.evidence))

    def grouped(self, groups: Integers) -> "Sets":
        """Return the unions of these sets, given group numbers from 0 with no gaps."""
        pairs = _summed(_summed(self.pairs, groups, axis=1), groups, axis=2)
        return Sets(_summed(self.sums, groups, axis=0), pairs, self._known, self._footage)

    def merge(self, keep: int, drop: int) -> None:
        """Add the set `drop` to the set `keep`."""
        self.sums[keep] += self.sums[drop]
        self.pairs[:, keep] += self.pairs[:, drop]
        self.pairs[:, :, keep] += self.pairs[:, :, drop]
        for column, value in zip(self.means, _means_of(self.sums[keep]), strict=True):
            column[keep] = value

    def terms(self, first: Means, second: Means, pairs: Floats) -> Terms:
        """Return the terms of each of the first sets with each of the second."""
        terms = in_footage(first, second, self._known, self._footage)
        return terms._replace(clothes=(1 - terms.weaker) * best_of(pairs[1]))

    def log_odds(self, rows: Integers, founding: float = 0.0) -> Floats:
        """Return the log odds that each of these sets is one person with each set.

        They are −∞ unless one of the two is recognisable, and has `founding` evidence.
        """
        found = self._log_odds(self.means.at(rows), self.means, self.pairs[:, rows])
        is_poor = (self.sums[:, -1] == 0) | (self.means.evidence < founding)
        found[np.ix_(is_poor[rows], is_poor)] = -np.inf
        found[range(len(rows)), rows] = -np.inf
        return found

    def log_odds_with(self, groups: Integers) -> Floats:
        """Return the log odds of each set with each group of sets, leaving it out of its own."""
        sums, pairs = _summed(self.sums, groups, 0), _summed(self.pairs, groups, 2)
        found, rows = self._log_odds(self.means, _means_of(sums), pairs), np.arange(len(groups))
        rest = sums[groups] - self.sums
        own = self.means.at((rows, None)), _means_of(rest[:, None])
        found[rows, groups] = self._log_odds(*own, pairs[:, rows, groups, None, None])[:, 0, 0]
        found[:, sums[:, -1] == 0] = -np.inf
        found[rows, groups] = np.where(rest[:, -1] > 0, found[rows, groups], -np.inf)
        return found

    def _log_odds(self, first: Means, second: Means, pairs: Floats) -> Floats:
        found = self._known.weights.tracks.log_odds(self.terms(first, second, pairs))
        return np.where(pairs[0] > 0, -np.inf, found)


def merged(sets: Sets, least: float, founding: float = 0.0) -> Integers:
    """Merge the likeliest two sets while they have these log odds, and number the unions from 0."""
    groups = np.arange(count := len(sets.sums))
    blocks = np.array_split(groups, count // _ROWS_AT_ONCE + 1)
    odds = np.vstack([sets.log_odds(rows, founding) for rows in blocks])
    best, is_closed = odds.argmax(axis=1), np.zeros(count, bool)
    while odds[first := int(odds[range(count), best].argmax()), best[first]] >= least:
        keep, drop = sorted([first, int(best[first])])
        sets.merge(keep, drop)
        groups[groups == drop], is_closed[drop] = keep, True
        row = np.where(is_closed, -np.inf, sets.log_odds(np.array([keep]), founding)[0])
        odds[keep], odds[:, keep], odds[drop], odds[:, drop] = row, row, -np.inf, -np.inf
        stale = (best == keep) | (best == drop) | (row >= odds[range(count), best])
        stale[keep] = True
        best[stale & ~is_closed] = odds[stale & ~is_closed].argmax(axis=1)
    return np.unique(groups, return_inverse=True)[1]


def _moved(singles: Sets, groups: Integers, least: float) -> Integers:
    """Move each track to the group that it suits best, if that is no smaller than its own."""
    odds, evidence = singles.log_odds_with(groups), np.bincount(groups, singles.means.evidence)
    best, moved = odds.argmax(axis=1), groups.copy()
    wants_to = (odds.max(axis=1) >= least) & (evidence[best] > evidence[groups])
    for row in sorted(np.flatnonzero(wants_to), key=lambda row: -odds[row, best[row]]):
        if not singles.pairs[0, row, moved == best[row]].any():
            moved[row] = best[row]
    return np.unique(moved, return_inverse=True)[1]


def _summed(values: Floats, groups: Integers, axis: int) -> Floats:
    order = np.argsort(groups, kind="stable")
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    sums, ends = values.take(order[firsts], axis), np.append(firsts[1:], len(order))
    # `np.add.reduceat` does the same, but very slowly if most groups have one member.
    for group in np.flatnonzero(ends - firsts > 1).tolist():
        own = values.take(order[firsts[group] : ends[group]], axis)
        sums.swapaxes(0, axis)[group] = own.swapaxes(0, axis).sum(axis=0)
    return sums


def _sums_of(faces: Sequence[Template], known: Calibration) -> Floats:
    learned, plain, evidence, quality = known.means(faces)
    weighted = np.column_stack([learned, plain, quality]) * evidence[:, None]
    return np.column_stack([weighted, evidence, [f.is_recognisable for f in faces]]).astype("f4")


def _means_of(sums: Floats) -> Means:
    learned, plain = np.split(sums[..., :-3], 2, axis=-1)
    evidence = sums[..., -2].clip(1e-12)
    return Means(unit_rows(learned), unit_rows(plain), evidence, sums[..., -3] / evidence)


def membership(
    faces: Sequence[Template], groups: Integers, known: Calibration, footage: float
) -> Floats:
    """Return the log odds, by its face alone, that each track is the person of its group.

    `groups` are numbered from 0. A track that is alone in its group is certain to be.
    """
    sums = _sums_of(faces, known)
    own, rest = (
        _means_of(each[:, None]) for each in (sums, _summed(sums, groups, 0)[groups] - sums)
    )
    found = known.weights.tracks.log_odds(in_footage(own, rest, known, footage))[:, 0, 0]
    return np.where(np.bincount(groups)[groups] > 1, found, np.inf)
