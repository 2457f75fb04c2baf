"""The two kinds of training data for W: labelled clips, and unlabelled tracks in groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pml_face.arrays import Clips, Features, Integers, Mask
from pml_face.metric.matcher import Index, Matcher

_SAMPLED_CLIPS, _SAMPLED_PEOPLE = 1200, 100
_SAMPLED_CLIPS_EACH = 4, 12  # the limit for one person lies between these


@dataclass(frozen=True)
class Labelled:
    """Training clips, with the person, the session group and the views of each.

    `people` are numbered from 0 with none missing. Clips of one person with the same `groups`
    value are too alike to validate each other. `views` has each clip's degraded copies, if any.
    They stay with their clip, so they never validate it or count as probes.
    """

    clips: Clips
    people: Integers
    groups: Integers
    views: Sequence[Features | None] = ()

    @classmethod
    def of(
        cls,
        clips: Clips,
        people: ArrayLike,
        groups: ArrayLike | None = None,
        views: Sequence[Features | None] = (),
    ) -> "Labelled":
        """Build training data from any labels, which are numbered in sorted order.

        By default each clip is a group.
        """
        groups = np.arange(len(clips)) if groups is None else groups
        people, groups = (np.unique(each, return_inverse=True)[1] for each in (people, groups))
        return cls(clips, people, groups, views if any(v is not None for v in views) else ())

    @property
    def n_people(self) -> int:
        return int(self.people.max()) + 1

    @property
    def n_features(self) -> int:
        return self.clips[0].shape[1]

    def clips_at(self, indices: Integers) -> list[Features]:
        return [self.clips[i] for i in indices]

    def subset(self, indices: Integers) -> "Labelled":
        """Return the clips at these indices with their views, and number their people anew."""
        views = [self.views[i] for i in indices] if self.views else ()
        return Labelled.of(
            self.clips_at(indices), self.people[indices], self.groups[indices], views
        )

    def index(self, matcher: Matcher) -> Index:
        """Return these clips and their views as a gallery that the matcher can search."""
        return matcher.index_with_views(self.clips, self.people, self.views)

    def with_views_as_clips(self) -> "Labelled":
        """Return the data with each clip's views appended as one more clip of its person."""
        viewed = [i for i, own in enumerate(self.views) if own is not None]
        order = [*range(len(self.clips)), *viewed]
        clips = [*self.clips, *(own for own in self.views if own is not None)]
        return Labelled(clips, self.people[order], self.groups[order])

    def with_lone_clips_halved(self) -> "Labelled":
        """Return the clips with each person's only one cut in two, to give a same-person pair."""
        is_alone = np.bincount(self.people)[self.people] == 1
        runs = [
            np.array_split(clip, 2 if alone and len(clip) > 1 else 1)
            for clip, alone in zip(self.clips, is_alone, strict=True)
        ]
        order = np.repeat(range(len(runs)), list(map(len, runs)))
        return Labelled(
            [run for own in runs for run in own], self.people[order], self.groups[order]
        )

    def averaged(self) -> "Labelled":
        """Return the data with each clip's mean as its only frame."""
        means = [frames.mean(axis=0, keepdims=True) for frames in self.clips]
        return Labelled(means, self.people, self.groups)

    def sample(self, seed: int, most: int = _SAMPLED_CLIPS) -> "Labelled":
        """Return at most `most` random clips, preferring people with several.

        It costs the same to search however large the data set is.
        """
        random = np.random.default_rng(seed)
        people = random.permutation(self.n_people)
        people = people[np.argsort(np.bincount(self.people)[people] < 2, kind="stable")]
        people = people[:_SAMPLED_PEOPLE]
        each = np.clip(most // len(people), *_SAMPLED_CLIPS_EACH)
        kept = [random.permutation(np.flatnonzero(self.people == one))[:each] for one in people]
        return self.subset(np.sort(np.concatenate(kept)[:most]))


@dataclass(frozen=True)
class GroupedTracks:
    """Tracks with must-link groups and cannot-link pairs, in place of names.

    Attributes
    ----------
    tracks : n arrays of shape (n_frames, dim)
    groups : array of shape (n,)
        Tracks of one group are one person. Two groups may be one person too.
    is_different : array of shape (n, n)
        Which pairs of tracks are known to be two people.
    """

    tracks: Clips
    groups: Integers
    is_different: Mask

    def members(self) -> list[Integers]:
        """Return the indices of each group's tracks, with groups in order of first appearance."""
        return [np.flatnonzero(self.groups == each) for each in dict.fromkeys(self.groups.tolist())]

    def subset(self, indices: Integers) -> "GroupedTracks":
        tracks = [self.tracks[at] for at in indices.tolist()]
        is_different = self.is_different[np.ix_(indices, indices)]
        return GroupedTracks(tracks, self.groups[indices], is_different)
