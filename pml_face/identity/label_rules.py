"""Which tracks a label on a group covers, and which groups the user's labels keep apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple


class Label(NamedTuple):
    """The user's word that a track is a person, or with `is_them` false that it is not."""

    track: int
    person: int
    is_them: bool
    is_by_group: bool


class GroupMember(NamedTuple):
    """A track of a group, with the person whom it is named after, if any."""

    track: int
    person: int | None
    is_confirmed: bool
    is_ignored: bool


def covered_by_group_label(
    members: Sequence[GroupMember], labels: Iterable[Label], person: int, is_them: bool
) -> list[int]:
    """Return the tracks that get a new label when their whole group is given one.

    It stands over guesses and earlier group labels, but not over a track's own. A group that has
    lost some tracks to a name is listed by the rest. A label for it then leaves alone what is
    confirmed, and the guesses from which the user has told that rest apart.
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
