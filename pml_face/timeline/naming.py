"""Naming a scene's tracks from the evidence of their groups."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pml_face.faces import Track
from pml_face.recognizer import Recognizer
from pml_face.timeline.scenes import Scene

_CLEAR_MATCH = 0.7  # of the threshold


@dataclass(frozen=True, eq=False)
class NamedTrack:
    """`distance` is to the `nearest` person, whether or not that gave a name.

    Both come from the best evidence, which may be its group's. `margin` is how far within the
    threshold that was, and `is_certain` says that the track needs no other's support.
    """

    track: Track
    person: str | None
    nearest: str
    distance: float
    margin: float
    is_certain: bool = False


def name_scene(
    recognizer: Recognizer, scene: Scene, labels: Mapping[Track, str], closed_set: bool
) -> list[NamedTrack]:
    """The scene's final tracks in order. `labels` are the user's own, and stand over any guess."""
    named = {each.track: each for group in scene.groups for each in _name_group(recognizer, group)}
    for track in labels.keys() & named.keys():
        person = labels[track]
        named[track] = NamedTrack(track, person, person, named[track].distance, math.inf, True)
    if closed_set:
        return [replace(named[track], person=named[track].nearest) for track in scene.tracks]
    claims = sorted(named.values(), key=lambda each: -each.margin)

    def is_outbid(own: NamedTrack) -> bool:
        """Two faces in one frame are two people, unless each is beyond doubt, as in a mirror."""
        stronger = claims[: claims.index(own)]
        return not own.is_certain and any(
            rival.person == own.person and rival.track.meets(own.track) for rival in stronger
        )

    final = (named[track] for track in scene.tracks)
    return [replace(each, person=None) if is_outbid(each) else each for each in final]


def _name_group(recognizer: Recognizer, group: list[Track]) -> list[NamedTrack]:
    """A group is named from all its faces together, or from its best track."""
    names, alone = recognizer.people, [[track] for track in group]
    own = recognizer.decide(alone)
    # Each track is one more chance of a false alarm, so together they share the rate.
    shared = recognizer.decide(alone, chances=len(group))
    best = max(recognizer.decide([group]), shared, key=lambda each: each.margins.max())
    best_row = int(best.margins.argmax())

    def named(row: int, track: Track) -> NamedTrack:
        is_certain = own.distances[row].min() <= _CLEAR_MATCH * own.limits[row]
        dissents = shared.is_named[row] and own.nearest[row] != best.nearest[best_row]
        source, at = (own, row) if is_certain or dissents else (best, best_row)
        nearest, distance = names[source.nearest[at]], float(source.distances[at].min())
        person = nearest if source.is_named[at] else None
        return NamedTrack(track, person, nearest, distance, source.margins[at], bool(is_certain))

    return [named(row, track) for row, track in enumerate(group)]
