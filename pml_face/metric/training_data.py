"""The two kinds of training data for W: labelled clips, and unlabelled tracks in groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pml_face.arrays import Clips, Features, Integers, Mask
from pml_face.metric.matcher import Index, Matcher

_SAMPLED_PEOPLE, _SAMPLED_CLIPS_EACH = 100, 12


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

    def sample(self, seed: int) -> "Labelled":
        """Return a random subset of bounded size, preferring people with several clips.

        It costs the same to search however large the data set is.
        """
        random = np.random.default_rng(seed)
        people = random.permutation(self.n_people)
        people = people[np.argsort(np.bincount(self.people)[people] < 2, kind="stable")]
        kept = [
            random.permutation(np.flatnonzero(self.people == person))[:_SAMPLED_CLIPS_EACH]
            for person in people[:_SAMPLED_PEOPLE]
        ]
        return self.subset(np.sort(np.concatenate(kept)))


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

    def split(self) -> tuple[Integers, Integers]:
        """Return indices to train on and to hold out: every third of a group, from its second."""
        is_held_out = np.zeros(len(self.groups), bool)
        for own in self.members():
            is_held_out[own[1::3]] = True
        return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)

    def subset(self, indices: Integers) -> "GroupedTracks":
        tracks = [self.tracks[at] for at in indices.tolist()]
        is_different = self.is_different[np.ix_(indices, indices)]
        return GroupedTracks(tracks, self.groups[indices], is_different)
