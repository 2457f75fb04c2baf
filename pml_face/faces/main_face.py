"""Choosing the person that a clip is about."""

from collections.abc import Sequence

import numpy as np

from pml_face.arrays import Floats
from pml_face.faces import boxes
from pml_face.faces.encoder import Encoder
from pml_face.faces.grouping import group_tracks
from pml_face.faces.track import Track
from pml_face.media import Clip

_AS_LONG = 0.85  # of the longest time on screen
_ACROSS_PHOTOS = 0.6  # share of the same-person cosine that one person keeps between occasions
_POINTING_WINDOW = 1.0  # seconds
_CENTRE = np.array([0.5, 0.5])


def main_face(clip: Clip, tracks: Sequence[Track], encoder: Encoder) -> list[Track]:
    """The tracks of the person seen longest, in order; among equals, of the most central.

    If the clip points at a face, they are that person's instead.
    """
    if not tracks:
        return []
    if clip.is_stills and not encoder.knows_faces and clip.at is None:
        chosen = _most_central(tracks)  # these features cannot tell who is who across photos
    else:
        same_person = encoder.same_person * (_ACROSS_PHOTOS if clip.is_stills else 1)
        people = group_tracks([tracks], same_person)
        chosen = _seen_longest(people) if clip.at is None else _pointed_at(clip, people)
    return sorted(chosen, key=lambda track: track.start)


def _seen_longest(people: list[list[Track]]) -> list[Track]:
    seen = [sum(track.end - track.start for track in person) for person in people]
    equals = [p for p, time in zip(people, seen, strict=True) if time >= _AS_LONG * max(seen)]
    return min(equals, key=lambda person: _off_centre(np.vstack([t.boxes for t in person])))


def _pointed_at(clip: Clip, people: list[list[Track]]) -> list[Track]:
    """The person whose face is within its own size of the point, early in the clip."""
    reach, chosen = 1.0, []
    for person in people:
        for track in person:
            box = track.boxes[0]
            off = np.abs((boxes.centres(box) - np.array(clip.at)) / boxes.sizes(box)).max()
            late = (track.start - (clip.start or 0)) / _POINTING_WINDOW
            if max(off, late) < 1 and (off + late) / 2 < reach:
                reach, chosen = (off + late) / 2, person
    return chosen


def _most_central(tracks: Sequence[Track]) -> list[Track]:
    chosen: list[Track] = []
    for track in sorted(tracks, key=lambda track: _off_centre(track.boxes)):
        if not any(track.meets(other) for other in chosen):
            chosen.append(track)
    return chosen


def _off_centre(seen: Floats) -> float:
    return float(np.linalg.norm(boxes.centres(seen) - _CENTRE, axis=1).mean())
