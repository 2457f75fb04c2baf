"""Finding training clips that are probably filed under the wrong name."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

import numpy as np

from pml_face.arrays import Floats, Integers, unit_rows
from pml_face.identity import Gallery
from pml_face.names import listing
from pml_face.people.results import Suspect

# Positions on the way from the usual distance to one's own person (0) to that to others (1).
_LIKE_A_MATCH, _LIKE_A_STRANGER = 0.3, 0.85
_CLEAR_LEAD = 0.35
_BEYOND_DOUBT = 0.15  # above the same-person cosine, which the means of look-alikes come near


def duplicates(gallery: Gallery) -> dict[int, Suspect]:
    """Clips whose content is also filed under someone else, by position in the gallery."""
    copies = defaultdict(list)
    for member in gallery.members:
        copies[member.clip.identity].append(member)
    suspects = {}
    for position, member in enumerate(gallery.members):
        others = (copy for copy in copies[member.clip.identity] if copy.person != member.person)
        if other := next(others, None):
            message = (
                f"is filed under {member.person}, and as {other.clip.name} under {other.person}"
            )
            suspects[position] = Suspect(
                member.clip.name, member.person, "duplicate", other.person, message
            )
    return suspects


def mislabelled(
    gallery: Gallery, positions: Integers, distances: Floats, besides: Container[int]
) -> dict[int, Suspect]:
    """Held-out clips that clearly match someone else, or are as far from their own as strangers."""
    is_own = gallery.people[positions, None] == np.arange(distances.shape[1])
    right, wrong = np.median(distances[is_own]), np.median(distances[~is_own])
    if wrong <= right:
        return {}
    scaled = (distances - right) / (wrong - right)
    suspects = {}
    for position, row, own in zip(positions.tolist(), scaled, scaled[is_own], strict=True):
        member, nearest = gallery.members[position], gallery.names[row.argmin()]
        if position in besides:
            continue
        if row.min() < _LIKE_A_MATCH and own - row.min() > _CLEAR_LEAD:
            other, message = nearest, f"is filed under {member.person} but looks like {nearest}"
        elif own > _LIKE_A_STRANGER:
            other, message = None, f"does not look like the other clips of {member.person}"
        else:
            continue
        suspects[position] = Suspect(member.clip.name, member.person, "mislabelled", other, message)
    return suspects


def twins(gallery: Gallery, same_person: float, besides: Container[int]) -> dict[int, Suspect]:
    """Clips that are all a person has, and that show the same face as another person's only clip.

    No such clip can be held out, so `mislabelled` never sees it.
    """
    from sklearn.neighbors import NearestNeighbors

    alone = np.flatnonzero(np.bincount(gallery.people)[gallery.people] == 1).tolist()
    members = {at: gallery.members[at] for at in alone if at not in besides}
    if len(members) < 2:
        return {}
    means = unit_rows(np.array([each.clip.features.mean(axis=0) for each in members.values()]))
    distances, nearest = NearestNeighbors(n_neighbors=1, metric="cosine").fit(means).kneighbors()
    suspects, people = {}, [each.person for each in members.values()]
    for (at, member), distance, row in zip(
        members.items(), distances.flat, nearest.flat, strict=True
    ):
        if 1 - distance > same_person + _BEYOND_DOUBT:
            message = f"is filed under {member.person} but looks like {people[row]}"
            suspects[at] = Suspect(
                member.clip.name, member.person, "mislabelled", people[row], message
            )
    return suspects


def doubtful_names(names: Sequence[str]) -> Iterator[str]:
    """Warnings about names that look like slips in a half-edited sheet."""
    spellings = defaultdict(list)
    for name in names:
        spellings[name.casefold()].append(name)
    for alike in spellings.values():
        if alike[1:]:
            yield f"{' and '.join(alike)} differ only in case, and count as different people"
    if "unknown" in spellings:
        yield f"{spellings['unknown'][0]} counts as one person; leave strangers' clips out instead"
    if labels := [name for name in names if re.fullmatch(r"cluster-\d+", name)]:
        yield f"Cluster labels are still in use as names: {listing(labels)}"
