"""Choosing the person that a clip is about."""

from collections.abc import Sequence

import numpy as np

from pml_face.arrays import Floats, unit_rows
from pml_face.faces import boxes
from pml_face.faces.encoder import Encoder
from pml_face.faces.grouping import group_tracks
from pml_face.faces.track import Track
from pml_face.media import Clip

_AS_LONG, _AS_LARGE = 0.85, 0.7  # of the longest time on screen, and of the largest face
_HALF = 0.5
_WORTH_MENTIONING = 0.25  # of the main face's time on screen
# Shares of the same-person cosine: what one person keeps between occasions, and in any pose.
_ACROSS_PHOTOS, _IN_ANY_POSE = 0.6, 0.35
_POINTING_WINDOW = 1.0  # seconds
_CENTRE = np.array([0.5, 0.5])


def main_face(clip: Clip, tracks: Sequence[Track], encoder: Encoder) -> list[Track]:
    """The tracks of the person seen longest, in order; among equals, the largest and most central.

    If the clip points at a face, they are that person's instead.
    """
    if not tracks:
        return []
    if clip.is_stills and not encoder.knows_faces and clip.at is None:
        chosen = _one_in_each(tracks)  # these features cannot tell who is who across photos
    else:
        people = _people(clip, tracks, encoder)
        chosen = _seen_longest(people) if clip.at is None else _pointed_at(clip, people)
        if chosen and clip.is_stills and encoder.knows_faces:
            chosen = chosen + _turned_away(chosen, tracks, encoder)
    return sorted(chosen, key=lambda track: track.start)


def count_others(clip: Clip, chosen: list[Track], rest: Sequence[Track], encoder: Encoder) -> int:
    """How many other people are seen enough that the user may have meant one of them."""
    if clip.at is not None:
        return 0
    appearance, least = _appearance(chosen), _WORTH_MENTIONING * _seconds(chosen)

    def is_another(person: list[Track]) -> bool:
        if any(theirs.meets(ours) for theirs in person for ours in chosen):
            return True
        cosine = _appearance(person) @ appearance
        return encoder.knows_faces and bool(cosine < _ACROSS_PHOTOS * encoder.same_person)

    people = _people(clip, rest, encoder)
    return sum(_seconds(person) >= least and is_another(person) for person in people)


def track_at(tracks: Sequence[Track], start: float, at: tuple[float, float]) -> Track | None:
    """The track whose face is within its own size of a point, at `start` or soon after."""
    reach, chosen = 1.0, None
    for track in tracks:
        if (first := np.searchsorted(track.times, start - 1e-3)) < len(track.times):
            box = track.boxes[first]
            off = np.abs((boxes.centres(box) - np.array(at)) / boxes.sizes(box)).max()
            late = (track.times[first] - start) / _POINTING_WINDOW
            if max(off, late) < 1 and (off + late) / 2 < reach:
                reach, chosen = (off + late) / 2, track
    return chosen


def _people(clip: Clip, tracks: Sequence[Track], encoder: Encoder) -> list[list[Track]]:
    return group_tracks([tracks], encoder.same_person * (_ACROSS_PHOTOS if clip.is_stills else 1))


def _seen_longest(people: list[list[Track]]) -> list[Track]:
    """A picture on the wall is there throughout, so a far larger face needs only half its time."""
    rivals = [each for each in people if _seconds(each) >= _HALF * max(map(_seconds, people))]
    heights = [np.mean([boxes.sizes(t.boxes)[:, 1].mean() for t in each]) for each in rivals]
    people = [p for p, height in zip(rivals, heights, strict=True) if height > _HALF * max(heights)]
    longest = max(map(_seconds, people))
    equals = [person for person in people if _seconds(person) >= _AS_LONG * longest]
    return equals[_most_prominent([np.vstack([t.boxes for t in person]) for person in equals])]


def _pointed_at(clip: Clip, people: list[list[Track]]) -> list[Track]:
    assert clip.at
    track = track_at([track for person in people for track in person], clip.start or 0, clip.at)
    return next((person for person in people if track in person), [])


def _turned_away(chosen: list[Track], tracks: Sequence[Track], encoder: Encoder) -> list[Track]:
    """Photos with one face, which is not clearly another's. Two profiles may share little."""
    appearance, best = _appearance(chosen), max(track.quality for track in chosen)

    def is_alike(track: Track) -> bool:
        share = np.interp(min(best, track.quality) ** 2, [0, 1], [_IN_ANY_POSE, _ACROSS_PHOTOS])
        return bool(track.appearance @ appearance >= share * encoder.same_person)

    return [
        track
        for track in tracks
        if track not in chosen
        and is_alike(track)
        and not any(track.meets(other) for other in tracks if other is not track)
    ]


def _one_in_each(tracks: Sequence[Track]) -> list[Track]:
    chosen, left = [], list(tracks)
    while left:
        rivals = [track for track in left if track is left[0] or track.meets(left[0])]
        chosen.append(best := rivals[_most_prominent([track.boxes for track in rivals])])
        left = [track for track in left if track is not best and not track.meets(best)]
    return chosen


def _most_prominent(seen: list[Floats]) -> int:
    """Of the faces that are about as large as any, the most central."""
    heights = np.array([boxes.sizes(own)[:, 1].mean() for own in seen])
    off_centre = [np.linalg.norm(boxes.centres(own) - _CENTRE, axis=1).mean() for own in seen]
    return int(np.where(heights >= _AS_LARGE * heights.max(), off_centre, np.inf).argmin())


def _seconds(person: Sequence[Track]) -> float:
    return sum(track.end - track.start for track in person)


def _appearance(person: Sequence[Track]) -> Floats:
    return unit_rows(np.sum([track.appearance for track in person], axis=0))
