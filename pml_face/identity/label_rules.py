"""Which tracks a label on a group covers, and which groups the user's labels keep apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple


class Label(NamedTuple):
    """The user's statement that a track is a person, or with `is_them` false that it is not."""

    track: int
    person: int
    is_them: bool
    is_by_group: bool


class GroupMember(NamedTuple):
    """A track of a group, with the person whose name it has, if any."""

    track: int
    person: int | None
    is_confirmed: bool
    is_ignored: bool


def covered_by_group_label(
    members: Sequence[GroupMember], labels: Iterable[Label], person: int, is_them: bool
) -> list[int]:
    """Return the tracks that get a new label when their whole group is given one.

    A group label overrides guesses and earlier group labels, but not a track's own label. A partly
    named group is listed by its unnamed tracks, so a label on it skips confirmed tracks, and
    guesses of people whom the user has rejected for the group.
    """
    members = [each for each in members if not each.is_ignored] or members
    tracks = {each.track for each in members}
    labels = [each for each in labels if each.track in tracks]
    spared = {
        label.track
        for label in labels
        if not label.is_by_group and (label.person == person or (is_them and label.is_them))
    }
    if any(each.person is None for each in members):
        told_apart = {label.person for label in labels if not label.is_them} - {person}
        spared |= {each.track for each in members if each.is_confirmed or each.person in told_apart}
    return [each.track for each in members if each.track not in spared]


def groups_told_apart(labels: Iterable[tuple[int, int, bool]]) -> list[tuple[int, int]]:
    """Return the pairs of groups that must not merge, given rows of (group, person, is_them)."""
    are, are_not = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    for group, person, is_them in labels:
        (are if is_them else are_not)[group].add(person)
    return [
        (a, b)
        for a, b in combinations(are.keys() | are_not.keys(), 2)
        if (are[a] and are[b] and are[a] != are[b]) or are[a] & are_not[b] or are[b] & are_not[a]
    ]
