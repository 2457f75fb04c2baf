"""Detection of training clips that are probably filed under the wrong name."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

import numpy as np

from pml_face.arrays import Floats, Integers, unit_rows
from pml_face.identity import Gallery
from pml_face.names import listing
from pml_face.people.results import Suspect

# On a scale from the median genuine distance (0) to the median impostor distance (1).
_MATCH_LEVEL, _IMPOSTOR_LEVEL = 0.3, 0.85
_MIN_MARGIN = 0.35
_TWIN_MARGIN = 0.15  # above the same-person cosine, which the means of look-alikes come near


def duplicates(gallery: Gallery) -> dict[int, Suspect]:
    """Return the clips that are also filed under someone else, by their index in the gallery."""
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
    """Return held-out clips that clearly match someone else, or are far from their own person."""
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
        if row.min() < _MATCH_LEVEL and own - row.min() > _MIN_MARGIN:
            other, message = nearest, f"is filed under {member.person} but looks like {nearest}"
        elif own > _IMPOSTOR_LEVEL:
            other, message = None, f"does not look like the other clips of {member.person}"
        else:
            continue
        suspects[position] = Suspect(member.clip.name, member.person, "mislabelled", other, message)
    return suspects


def twins(gallery: Gallery, same_person: float, besides: Container[int]) -> dict[int, Suspect]:
    """Return the clips of single-clip people that match another such person's clip.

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
        if 1 - distance > same_person + _TWIN_MARGIN:
            message = f"is filed under {member.person} but looks like {people[row]}"
            suspects[at] = Suspect(
                member.clip.name, member.person, "mislabelled", people[row], message
            )
    return suspects


def doubtful_names(names: Sequence[str]) -> Iterator[str]:
    """Yield warnings about names that look like mistakes, such as two that differ only in case."""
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
