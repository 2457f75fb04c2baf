"""Linking detections into tracks, by their embeddings wherever position leaves a doubt."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from pml_face.arrays import Floats, unit_rows
from pml_face.faces import boxes
from pml_face.faces.detectors import Detector
from pml_face.faces.encoder import Encoder
from pml_face.faces.track import Track, TrackBatch
from pml_face.faces.views import Portrait
from pml_face.identity import Template
from pml_face.tracking.association import NEW
from pml_face.tracking.observation import Observation, Sighting

# Seconds that a track outlives its face: in the open, and behind another face.
_LONGEST_MISS, _LONGEST_OCCLUSION = 1.0, 5.0
# Then a new one takes over at the next embedded face, which bounds memory and the wait for a name.
_LONGEST_TRACK = 60.0
_LONGEST_EMERGING = 2.0
_HIGHEST_IN_PLACE = 0.45  # a face network that needs more would cut a turning head into pieces
_POOR_FACE_MARGIN = (
    0.2  # by which a poor face that keeps its place may be less alike than a good one
)
_LONE_FACE_MARGIN = 0.05  # by which a lost face may be less alike, if nobody else could be meant
_NEARBY = 1.5  # face heights
_GOOD_QUALITY = 0.5  # above it, pose and blur cannot make a face unlike its own track
_FACES_REMEMBERED = 128
_MOST_WARNINGS = 3


class _OpenTrack:
    """A track that may still gain detections."""

    def __init__(self, number: int, continues: "_OpenTrack | None" = None) -> None:
        self.number = number
        self.first_number: int = continues.first_number if continues else number
        self.seen: list[tuple[Observation, Sighting]] = []
        self.is_continuation = continues is not None
        self.goes_on = False
        #: The cut with which it came, if it came with one.
        self.cut_in: float | None = None
        if continues:
            continues.goes_on = True
        #: The sum of its features, the latest of them, and the best score.
        self.total: Floats | float = continues.total if continues else 0.0
        self.latest: Floats | float = continues.latest if continues else 0.0
        self.confidence: float = continues.confidence if continues else 0.0

    @property
    def start(self) -> float:
        return self.seen[0][0].time

    def add(self, observation: Observation, sighting: Sighting) -> None:
        self.seen.append((observation, sighting))
        self.confidence = max(self.confidence, sighting.score)
        if sighting.features is not None:
            self.total, self.latest = self.total + sighting.features, sighting.features

    def similarity(self, features: Floats) -> float:
        """Return the higher cosine similarity to the track's mean or its latest embedding."""
        return float(max(unit_rows(np.asarray(self.total)) @ features, self.latest @ features))

    def strict_similarity(self, features: Floats, quality: float) -> float:
        """Return `similarity`, but to the mean embedding alone if both faces are good.

        The latest embedding may be of two faces blended in a dissolve.
        """
        if min(quality, self.seen[-1][1].quality) > _GOOD_QUALITY:
            return float(unit_rows(np.asarray(self.total)) @ features)
        return self.similarity(features)

    def distance(self, box: Floats, time: float) -> float:
        """Return a box's distance in face heights from the last or the predicted position."""
        (before, earlier), (last, latest) = self.seen[-2:][0], self.seen[-1]
        step = np.tile(boxes.centres(latest.box) - boxes.centres(earlier.box), 2)
        ahead = min(time - last.time, 0.5) / max(last.time - before.time, 1e-6)
        return float(boxes.separation(np.array([latest.box, latest.box + ahead * step]), box).min())

    def is_crowded(self) -> bool:
        """Return whether another face was near when this was last seen, and may occlude it."""
        observation, own = self.seen[-1]
        others = [each.box for each in observation.sightings if each is not own]
        return bool(others) and bool(boxes.separation(own.box, np.array(others)).min() < _NEARBY)

    def is_over(self, now: float) -> bool:
        """Return whether the face has been missing too long for the track to go on."""
        missed = now - self.seen[-1][0].until
        return missed > _LONGEST_MISS and (missed > _LONGEST_OCCLUSION or not self.is_crowded())

    def close(self) -> Track:
        frames, faces = zip(*self.seen, strict=True)
        sizes = np.array([frame.size for frame in frames], np.float32)
        points = np.array([face.points for face in faces]) / sizes[:, None]
        samples = [(frame, face) for frame, face in self.seen if face.features is not None]
        times, until, cut = np.array([(f.time, f.until, f.shown_until) for f in frames]).T.copy()
        # A jump in the picture ends a sighting early only if the face is gone after it.
        goes_on = np.append(times[1:] <= until[:-1], self.goes_on)
        shown_until = np.array(np.where(goes_on, until, cut), float)
        ends_shot = frames[-1].ends_with_cut or frames[-1].is_last
        return Track(
            times=times,
            boxes=points[:, :2].reshape(-1, 4),
            end=float(shown_until[-1]),
            features=np.array([face.features for _, face in samples]),
            confidence=self.confidence,
            thumbnail=max(samples, key=lambda sample: sample[1].quality)[1].thumbnail,
            id=self.number,
            landmarks=points[:, 2:],
            scores=np.array([face.score for face in faces]),
            qualities=np.array([face.quality for face in faces]),
            sample_times=np.array([frame.time for frame, _ in samples]),
            shown_until=shown_until,
            portraits=tuple(Portrait.of(face.thumbnail, face.points) for _, face in samples),
            clothes=unit_rows(np.array([face.clothes for _, face in samples]).mean(axis=0)),
            is_continuation=self.is_continuation,
            shot_seconds=cut[-1] - self.cut_in if ends_shot and self.cut_in is not None else 0.0,
        )


@dataclass(frozen=True)
class Evidence:
    """The thresholds on cosine similarity and detector score with which tracks are linked.

    Attributes
    ----------
    same_person : float
        The cosine at which a face joins a track that was lost nearby.
    same_track : float
        The lower cosine below which even a face that has kept its place is somebody else.
    familiar : float
        The higher cosine to a sure track at which a merely clear one counts as somebody too.
    sure, clear : float
        The detector's score thresholds of the same names.
    knows_faces : bool
        Whether the features follow the person rather than the pose and the light.
    """

    same_person: float
    same_track: float
    familiar: float
    sure: float
    clear: float
    knows_faces: bool = True

    @classmethod
    def of(cls, encoder: Encoder, detector: Detector | None) -> "Evidence":
        """Derive the thresholds from the encoder's calibration and the detector's scores."""
        same = encoder.calibration.same_person
        if detector is None:  # a clip of crops shows one person
            return cls(-1, -1, math.inf, 0, 0, knows_faces=False)
        if not encoder.knows_faces:
            return cls(same, same, math.inf, detector.sure, detector.clear, knows_faces=False)
        highest = _HIGHEST_IN_PLACE if encoder.calibration.unrecognisable else math.inf
        return cls(
            same, min(same - _POOR_FACE_MARGIN, highest), same + 0.08, detector.sure, detector.clear
        )

    def in_place(self, quality: float) -> float:
        """Return the cosine similarity that keeps a changed face on its track.

        It rises with the face's quality.
        """
        return (
            self.same_track
            + min(self.same_person - self.same_track, _POOR_FACE_MARGIN) * quality**2
        )


class Linker:
    """Links one clip's observations into tracks, without pixels or networks."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._sure_faces: deque[Floats] = deque(maxlen=_FACES_REMEMBERED)
        self._open: list[_OpenTrack] = []
        self._in_view: list[_OpenTrack] = []  # for each of the previous frame's sightings
        self._numbers = count()
        self._cut_before: float | None = None  # between the previous frame and this one

    def link(self, observations: Iterable[Observation]) -> Iterator[TrackBatch]:
        """Yield the tracks that end at each frame, as a batch that is often empty.

        The last batch carries the warnings of any damage.
        """
        began, warnings = None, dict[str, None]()
        for frame in observations:
            if began is None:
                began = self._cut_before = frame.time
            warnings |= dict.fromkeys(frame.warnings)
            closed = [t for t in self._open if frame.starts_shot or t.is_over(frame.time)]
            self._open = [track for track in self._open if track not in closed]
            closed += self._extend(frame)
            self._cut_before = frame.shown_until if frame.ends_with_cut else None
            if frame.is_last:
                closed, self._open = closed + self._open, []
            yield TrackBatch(
                tracks=tuple(map(self._close, closed)),
                settled=min([frame.until, *(track.start for track in self._open)]),
                reached=frame.until,
                warnings=tuple(warnings)[:_MOST_WARNINGS] if frame.is_last else (),
                began=began,
                sure=self._evidence.sure,
            )

    def open_tracks(self) -> tuple[Track, ...]:
        """Return the unfinished tracks so far. A continuation has the `id` of its first track."""
        return tuple(replace(track.close(), id=track.first_number) for track in self._open)

    def _close(self, finished: _OpenTrack) -> Track:
        track, evidence = finished.close(), self._evidence
        if track.confidence >= evidence.sure:
            self._sure_faces.append(Template.of(track).mean)
        elif track.confidence >= evidence.clear and self._sure_faces:
            nearest = (np.array(self._sure_faces) @ Template.of(track).mean).max()
            return replace(track, is_familiar=bool(nearest >= evidence.familiar))
        return track

    def _extend(self, frame: Observation) -> list[_OpenTrack]:
        """Assign each sighting to a track, and return the tracks ended for being too long."""
        owners, retired = self._owners(frame), []
        self._in_view = []
        for index, sighting in enumerate(frame.sightings):
            track = owners.get(index)
            is_too_long = track and frame.time - track.start >= _LONGEST_TRACK - 1e-6
            if track is None or (is_too_long and sighting.features is not None):
                if track:
                    self._open.remove(track)
                    retired.append(track)
                self._open.append(track := _OpenTrack(next(self._numbers), continues=track))
                track.cut_in = self._cut_before
            track.add(frame, sighting)
            self._in_view.append(track)
        for index, sighting in enumerate(frame.sightings):
            if sighting.features is not None and index in owners:
                self._in_view[index] = self._rejoined(self._in_view[index], frame.time)
        return retired

    def _rejoined(self, young: _OpenTrack, now: float) -> _OpenTrack:
        """Merge a new track into the one lost track that it matches, and return the result.

        A face that emerges from an occlusion can be recognised only once all of it shows.
        """
        if now - young.start > _LONGEST_EMERGING or young.is_continuation:
            return young
        first, last = young.seen[0][1], young.seen[-1][1]
        features = np.asarray(young.latest)
        earlier = [
            track
            for track in self._open
            if track.seen[-1][0].time < young.start
            and track.strict_similarity(features, last.quality) >= self._evidence.same_person
            and (track.is_crowded() or track.distance(first.box, young.start) < _NEARBY)
        ]
        if len(earlier) != 1:
            return young
        for each in young.seen:
            earlier[0].add(*each)
        self._open.remove(young)
        return earlier[0]

    def _owners(self, frame: Observation) -> dict[int, _OpenTrack]:
        """Map the index of each sighting that continues an open track to that track."""
        faces = list(enumerate(frame.sightings))
        owners = {
            index: self._in_view[face.follows]
            for index, face in faces
            if not face.is_doubtful and self._stays(face)
        }
        free = [track for track in self._open if track not in owners.values()]
        # One doubtful detection is nobody, so it is no rival for a face.
        rivals = [t for t in self._open if len(t.seen) > 1 or t.confidence >= self._evidence.sure]
        alone = rivals if len(rivals) == 1 else self._open
        is_alone = len(alone) == len(faces) == 1 and self._evidence.knows_faces
        claims = []
        for index, face in faces:
            if index in owners or face.features is None:
                continue
            in_place = None if face.follows == NEW else self._in_view[face.follows]
            for track in free:
                similarity = track.similarity(face.features)
                if track is in_place:
                    fits = self._stays(face)
                else:
                    margin = _LONE_FACE_MARGIN * (is_alone and track in alone)
                    fits = similarity >= self._evidence.same_person - margin and (
                        track.distance(face.box, frame.time) < _NEARBY or track.is_crowded()
                    )
                if fits:
                    claims.append((similarity, index, track))
        for _, index, track in sorted(claims, key=lambda claim: -claim[0]):
            if index not in owners and track not in owners.values():
                owners[index] = track
        return owners

    def _stays(self, face: Sighting) -> bool:
        """Return whether a face that is associated by position is still the same person.

        A dissolve changes the person too slowly to raise a doubt, so routine samples count too.
        """
        if face.features is None:
            return True
        track, evidence = self._in_view[face.follows], self._evidence
        quality = min(face.quality, track.seen[-1][1].quality)
        if face.is_doubtful and track.similarity(face.features) < evidence.in_place(quality):
            return False
        if not evidence.knows_faces:
            return True
        return track.strict_similarity(face.features, face.quality) >= evidence.same_track
