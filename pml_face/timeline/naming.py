"""Naming a scene's tracks from the evidence of their groups."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pml_face.faces import Track
from pml_face.recognizer import Recognizer
from pml_face.recognizer.evidence import weigh_groups
from pml_face.timeline.scenes import Scene


@dataclass(frozen=True, eq=False)
class NamedTrack:
    """`distance` is to the `nearest` person, whether or not that gave a name.

    Both come from the best evidence, which may be its group's. `margin` is how far within the
    threshold that was, and `is_certain` says that the track needs no other's support.
    """

    track: Track
    person: str | None
    nearest: str | None
    distance: float
    margin: float
    is_certain: bool = False
    #: In an archive, whether the name is the user's label.
    is_confirmed: bool | None = None


def name_scene(
    recognizer: Recognizer, scene: Scene, labels: Mapping[Track, str], closed_set: bool
) -> list[NamedTrack]:
    """The scene's final tracks in order. `labels` are the user's own, and stand over any guess."""
    names, named = recognizer.people, dict[Track, NamedTrack]()
    for track, verdict in weigh_groups(recognizer.decide, scene.groups).items():
        nearest = names[verdict.nearest]
        person = nearest if verdict.margin >= 0 else None
        named[track] = NamedTrack(
            track, person, nearest, verdict.distance, verdict.margin, verdict.is_certain
        )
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
