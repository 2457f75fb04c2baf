"""Grouping tracks by person, without names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Floats, Mask, unit_rows
from pml_face.faces.quality import TOO_POOR
from pml_face.faces.track import Track

# Both are in units of a same-person cosine's room (to 0 or to 1, whichever is less), and apply in
# full only to the poorest faces. pipelines/real_footage.py set them, amid a wide plateau.
_CLOTHES_WEIGHT = 1.5  # more finds more of a person, and merges those who dress alike
_POOLED_CAUTION = 0.3  # averaging removes noise, so two groups' means are more alike than tracks
_ALIKE_BY_CHANCE = 0.7  # clothes this alike mean nothing in any scene
# Tracks are strays if they are this little of their group, and meet at most this much of another.
_STRAY_SHARE, _MET_SHARE = 0.15, 0.5
_UNRELATED = 0.25  # of the same-person cosine: faces less alike are taken for two people


@dataclass(frozen=True)
class Grouper:
    """Groups the tracks of real footage, where most faces are poor.

    Parameters
    ----------
    same_person : float
        The cosine at which clear faces are one person.
    poor_bias : float
        The cosine that two people would have if their faces had no quality at all.
    """

    same_person: float
    poor_bias: float

    def within_scene(self, tracks: Sequence[Track]) -> list[list[Track]]:
        """By face and clothes: first the tracks, and then the groups that they formed."""
        groups, together = [[track] for track in tracks], meetings(tracks)
        faces, _ = self._similarity(groups)
        # Faces in one frame, and faces with nothing in common, show how alike people dress here.
        are_two = together | (faces < _UNRELATED * self.same_person)
        alike, is_known = _clothes(groups)
        others = alike[are_two & is_known]
        by_chance = (
            max(_ALIKE_BY_CHANCE, float(np.quantile(others, 0.8))) if len(others) else np.inf
        )
        for caution in (0, _POOLED_CAUTION):
            similarity, doubt = self._similarity(groups)
            alike, is_known = _clothes(groups)
            support, objection = (alike - by_chance).clip(0), (alike - _ALIKE_BY_CHANCE).clip(max=0)
            evidence = is_known * ((support + objection) / (1 - _ALIKE_BY_CHANCE)).clip(-1)
            similarity += doubt * (_CLOTHES_WEIGHT * evidence - caution)
            groups = self._merged_despite_strays(groups, similarity, tracks, together)
        return groups

    def across_scenes(
        self, scenes: Sequence[list[list[Track]]], recordings: Sequence[Sequence[Track]]
    ) -> list[list[Track]]:
        """Join the groups of several scenes by face alone. `recordings` has the tracks by video."""
        if not (groups := [group for scene in scenes for group in scene]):
            return []
        similarity, doubt = self._similarity(groups)
        similarity, first = similarity - _POOLED_CAUTION * doubt, 0
        for scene in scenes:  # its own groups were left apart on more evidence than this
            own = slice(first, first := first + len(scene))
            similarity[own, own] = np.minimum(similarity[own, own], self.same_person - 1e-3)
        return self._merged(groups, similarity, recordings)

    def across(self, cosines: Floats, first: Floats, second: Floats) -> Floats:
        """The similarity of groups from different scenes, given their qualities."""
        similarity, doubt = self._corrected(cosines, first, second)
        return similarity - _POOLED_CAUTION * doubt

    def _similarity(self, groups: Sequence[list[Track]]) -> tuple[Floats, Floats]:
        """Of the faces, and how much room for doubt the poorer of each pair leaves."""
        means = [sum(t.appearance * t.quality * len(t.times) ** 0.25 for t in g) for g in groups]
        appearances = unit_rows(np.array(means, np.float32))
        qualities = np.array([np.mean([t.quality for t in g]) for g in groups], np.float32)
        return self._corrected(appearances @ appearances.T, qualities[:, None], qualities)

    def _corrected(self, cosines: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        bias = shared_poorness(first, second, self.poor_bias)
        similarity = (cosines - bias) / (1 - bias)
        similarity[np.maximum(first, second) < TOO_POOR] = -1
        room = min(self.same_person, 1 - self.same_person)
        return similarity, room * (1 - np.minimum(first, second))

    def _merged_despite_strays(
        self, groups: Sequence[list[Track]], similarity: Floats, tracks: Sequence[Track], met: Mask
    ) -> list[list[Track]]:
        """One misplaced track would keep two large groups apart, so it is put out instead."""
        number = {track: index for index, track in enumerate(tracks)}
        seen = np.zeros((len(groups), len(tracks)))
        for row, group in zip(seen, groups, strict=True):
            row[[number[track] for track in group]] = [len(track.times) for track in group]
        # The share of each group's sightings whose track shares a frame with the other group.
        clashing = seen @ (met @ seen.T > 0) / seen.sum(axis=1, keepdims=True)
        is_stray = (clashing <= _STRAY_SHARE) & (clashing.T <= _MET_SHARE)
        similarity[~(is_stray | is_stray.T)] = -np.inf
        merged = []
        for merge in average_linkage(similarity, self.same_person):
            kept: list[Track] = []
            members = [track for index in merge for track in groups[index]]
            for track in sorted(members, key=lambda track: -len(track.times)):
                if met[number[track], [number[each] for each in kept]].any():
                    merged.append([track])
                else:
                    kept.append(track)
            merged.append(kept)
        return merged

    def _merged(
        self, groups: Sequence[list[Track]], similarity: Floats, videos: Sequence[Sequence[Track]]
    ) -> list[list[Track]]:
        group_of = {track: number for number, group in enumerate(groups) for track in group}
        for tracks in videos:
            for i, j in np.argwhere(meetings(tracks)):
                similarity[group_of[tracks[i]], group_of[tracks[j]]] = -np.inf
        merges = average_linkage(similarity, self.same_person)
        return [[track for number in merge for track in groups[number]] for merge in merges]


def shared_poorness(first: Floats, second: Floats, poor_bias: float) -> Floats:
    """The cosine b that two faces have just by their low qualities.

    A network pulls all poor faces toward one direction, by about 1 − quality each. Taking it out
    again leaves (cos − b) / (1 − b), which multiplies a distance by 1 / (1 − b).
    """
    return np.minimum(poor_bias * (1 - first) * (1 - second), 0.99)


def group_tracks(recordings: Sequence[Sequence[Track]], same_person: float) -> list[list[Track]]:
    """Average-linkage clustering by face alone, in which faces that share a frame stay apart.

    Parameters
    ----------
    recordings
        The tracks of each video.
    same_person
        Groups merge while the mean cosine between their tracks is at least this.
    """
    tracks = [track for recording in recordings for track in recording]
    if not tracks:
        return []
    appearances = np.array([track.appearance for track in tracks])
    similarity, first = appearances @ appearances.T, 0
    for recording in recordings:
        own = slice(first, first := first + len(recording))
        similarity[own, own][meetings(recording)] = -np.inf
    return [[tracks[i] for i in group] for group in average_linkage(similarity, same_person)]


def meetings(tracks: Sequence[Track]) -> Mask:
    """Which pairs of one video's tracks share a frame."""
    starts, ends = np.array([(track.start, track.end) for track in tracks]).reshape(-1, 2).T
    met = np.triu((starts[:, None] < ends) & (starts < ends[:, None]), k=1)
    for i, j in np.argwhere(met):
        met[i, j] = tracks[i].meets(tracks[j])
    return met | met.T


def average_linkage(similarity: Floats, least: float) -> list[list[int]]:
    """Merge groups while their mean similarity is at least `least`. The matrix is used up.

    A chain of nearest neighbours finds the same merges as the naive search, in quadratic time.
    """
    np.fill_diagonal(similarity, -np.inf)
    groups = {index: [index] for index in range(len(similarity))}
    unfinished, chain = set(groups), list[int]()
    while unfinished:
        chain = chain or [min(unfinished)]
        tip = chain[-1]
        nearest = int(similarity[tip].argmax())
        if similarity[tip, nearest] < least:
            unfinished.remove(chain.pop())
            similarity[:, tip] = -np.inf
        elif len(chain) > 1 and similarity[tip, chain[-2]] == similarity[tip, nearest]:
            keep, drop = sorted([chain.pop(), chain.pop()])
            share = len(groups[keep]) / (len(groups[keep]) + len(groups[drop]))
            merged = share * similarity[keep] + (1 - share) * similarity[drop]
            similarity[keep] = similarity[:, keep] = merged
            similarity[:, drop] = -np.inf
            groups[keep] += groups.pop(drop)
            unfinished.remove(drop)
        else:
            chain.append(nearest)
    return list(groups.values())


def _clothes(groups: Sequence[list[Track]]) -> tuple[Floats, Mask]:
    """How alike each pair's clothes are, and whether both were in the frame."""
    clothes = unit_rows(np.array([sum(track.clothes for track in group) for group in groups]))
    is_seen = np.asarray(clothes.any(axis=1))
    return clothes @ clothes.T, is_seen[:, None] & is_seen
