"""Choosing a clip's main face, which is the person that the clip is about."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pml_face.arrays import Floats
from pml_face.faces import boxes
from pml_face.faces.track import Track, sharing_frames
from pml_face.identity import Calibration, Template, TrackTable, by_group, link
from pml_face.identity.probability import BY_COSINE, MatchModel
from pml_face.media import Clip

_AS_LONG, _AS_LARGE = 0.85, 0.7  # of the longest time on screen, and of the largest face
_HALF = 0.5
_WORTH_MENTIONING = 0.25  # of the main face's time on screen
# The threshold for photos, as a share of the way from two people's cosine to `same_person`.
_ACROSS_PHOTOS = 0.55  # lower takes bystanders in, and higher leaves profiles out
_POINTING_WINDOW = 1.0  # seconds
_CENTRE = np.array([0.5, 0.5])


def main_face(clip: Clip, tracks: Sequence[Track], calibration: Calibration) -> list[Track]:
    """Return the tracks of the clip's main person, in order of time.

    That is the person seen longest, and among equals the largest and most central. If the clip
    points at a face with `at`, it is that person.
    """
    if not tracks:
        return []
    if clip.is_stills and not calibration.knows_faces and clip.at is None:
        chosen = _one_in_each(tracks)  # these features cannot tell who is who across photos
    else:
        people = people_in(clip, tracks, calibration)
        chosen = _seen_longest(people) if clip.at is None else _pointed_at(clip, people)
    return sorted(chosen, key=lambda track: track.start)


def people_in(clip: Clip, tracks: Sequence[Track], calibration: Calibration) -> list[list[Track]]:
    """Cluster a clip's tracks by person, and return each person's tracks."""
    table = TrackTable(list(map(calibration.template, tracks)), sharing_frames(tracks))
    groups = link(table, _across_photos(calibration) if clip.is_stills else calibration)
    return list(by_group(tracks, groups).values())


def count_others(
    clip: Clip, chosen: list[Track], rest: Sequence[Track], calibration: Calibration
) -> int:
    """Count the other people who are seen so long that the user may have meant one of them."""

    def is_another(person: list[Track]) -> bool:
        if (np.diff(sharing_frames([*chosen, *person]) < len(chosen))).any():
            return True
        lenient = _across_photos(calibration)
        pair = [[Template.pooled(list(map(calibration.template, own)))] for own in (person, chosen)]
        is_unlike = lenient.terms(lenient.means(pair[0]), lenient.means(pair[1])).plain < 0
        return calibration.knows_faces and bool(is_unlike)

    people, least = people_in(clip, rest, calibration), _WORTH_MENTIONING * _seconds(chosen)
    return 0 if clip.at else sum(_seconds(own) >= least and is_another(own) for own in people)


def pointer_in(part: str) -> tuple[float, tuple[float, float]] | None:
    """Parse the time and (x, y) of a chosen face from `ClipFeatures.part`, or return None."""
    if found := re.fullmatch(r"(\S+) \S+ [(\[]([^,]+), ([^,]+)[)\]]", part):
        return float(found[1]), (float(found[2]), float(found[3]))
    return None


def track_at(tracks: Sequence[Track], start: float, at: tuple[float, float]) -> Track | None:
    """Return the track nearest to a point at `start` or soon after, within one face size."""
    reach, chosen = 1.0, None
    for track in tracks:
        if (first := np.searchsorted(track.times, start - 1e-3)) < len(track.times):
            box = track.boxes[first]
            off = np.abs((boxes.centres(box) - np.array(at)) / boxes.sizes(box)).max()
            late = (track.times[first] - start) / _POINTING_WINDOW
            if max(off, late) < 1 and (off + late) / 2 < reach:
                reach, chosen = (off + late) / 2, track
    return chosen


def _across_photos(calibration: Calibration) -> Calibration:
    """Lower the same-person threshold for photos, which vary more than frames of one video."""
    same, usual = calibration.same_person, calibration.two_people
    lowered = usual + _ACROSS_PHOTOS * (same - usual)
    return replace(calibration, same_person=lowered, fitted=MatchModel(BY_COSINE, BY_COSINE))


def _seen_longest(people: list[list[Track]]) -> list[Track]:
    """Return the tracks of the person who is on screen longest.

    A picture on the wall is there throughout, so a far larger face needs only half its time.
    """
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


def _one_in_each(tracks: Sequence[Track]) -> list[Track]:
    """Return the most prominent track of each photo."""
    rivals = [{at} for at in range(len(tracks))]
    for one, other in sharing_frames(tracks).tolist():
        rivals[one].add(other)
        rivals[other].add(one)
    chosen, left = [], set(range(len(tracks)))
    while left:
        own = sorted(left & rivals[min(left)])
        chosen.append(tracks[best := own[_most_prominent([tracks[at].boxes for at in own])]])
        left -= rivals[best]
    return chosen


def _most_prominent(seen: list[Floats]) -> int:
    """Return the index of the most central face among those about as large as the largest."""
    heights = np.array([boxes.sizes(own)[:, 1].mean() for own in seen])
    off_centre = [np.linalg.norm(boxes.centres(own) - _CENTRE, axis=1).mean() for own in seen]
    return int(np.where(heights >= _AS_LARGE * heights.max(), off_centre, np.inf).argmin())


def _seconds(person: Sequence[Track]) -> float:
    return sum(track.end - track.start for track in person)
