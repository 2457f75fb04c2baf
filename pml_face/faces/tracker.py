"""Following every face through a clip."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.errors import UnreadableClipError
from pml_face.faces import boxes
from pml_face.faces.crops import Face
from pml_face.faces.detector import Detector
from pml_face.faces.encoder import Encoder
from pml_face.faces.scene import Scene
from pml_face.faces.track import Track, TrackBatch
from pml_face.faces.trail import Sighting, Trail
from pml_face.limits import MAX_FACES_PER_FRAME
from pml_face.media import Frame

# Seconds between searches.
_SEARCH_WHEN_EMPTY, _SEARCH_WHEN_CHANGED, _SEARCH_ANYWAY = 0.4, 1.0, 5.0
# Seconds that a track outlives its face: in the open, and behind another face.
_LONGEST_MISS, _LONGEST_OCCLUSION = 1.0, 5.0
_LONGEST_TRACK = 60.0  # then a new one starts, which bounds memory and the wait for an answer
_NEARBY = 1.5  # face heights
_FAMILIAR, _TRACEABLE = 0.85, 0.7  # dot products of looks
_FRAMES_KEPT = 8
_BATCH = 16


class Tracker:
    """Turns one clip's frames into tracks. With no detector, each frame is one face crop.

    The whole frame is searched only now and then. In between, known faces are followed by the
    detector's last stage, and a face that a search finds is traced back to where it appeared.
    A face whose look changes is embedded at once, and stays on its track only if it is still the
    same person. That ends a track at a cut which the rest of the picture does not show.
    """

    def __init__(self, detector: Detector | None, encoder: Encoder) -> None:
        self._detector, self._encoder = detector, encoder
        self._open: list[Trail] = []
        self._closed: list[Track] = []
        self._unsearched: deque[tuple[Frame, list[Floats]]] = deque(maxlen=_FRAMES_KEPT)
        self._scene: Scene | None = None
        self._latest: tuple[Image, list[Face]] = np.empty(0), []
        self._searched: tuple[Scene, float] | None = None
        self._previous_time = self._searched_whole_at = -math.inf

    def follow(self, frames: Iterable[Frame]) -> Iterator[TrackBatch]:
        """Yield a batch, often empty, for every frame."""
        for frame in frames:
            self._close([trail for trail in self._open if _is_over(trail, frame.time)])
            if self._detector is not None:
                self._advance(self._detector, frame)
            elif self._open:
                self._open[0].add(Sighting(frame, None))
            else:
                self._open.append(Trail(Sighting(frame, None), self._encoder))
            self._previous_time = frame.time
            if frame.is_last:
                self._close(self._open)
            elif sum(len(trail.waiting) for trail in self._open) >= _BATCH:
                self._embed()
            starts = [trail.start for trail in self._open]
            starts += [earlier.time for earlier, _ in self._unsearched]
            yield TrackBatch(tuple(self._closed), min([frame.until, *starts]), frame.until)
            self._closed = []

    def _advance(self, detector: Detector, frame: Frame) -> None:
        earlier, scene = self._scene, Scene(frame.image)
        self._scene = scene
        is_upheaval = earlier is None or scene.is_upheaval_from(earlier)
        if earlier is not None and scene.is_cut_from(earlier):
            self._close(self._open)
            self._unsearched.clear()

        in_view = sum(trail.last_seen == self._previous_time for trail in self._open)
        image, faces = self._latest
        if not np.array_equal(image, frame.image):  # else boxes would jitter, and seem new looks
            faces = detector.confirm(frame.image, [t.expected_box(frame.time) for t in self._open])
        known = [face.box for face in faces]
        region = self._region_to_search(frame, scene, known, is_upheaval, len(faces) < in_view)
        if region is not None:
            faces = detector.confirm(frame.image, [*known, *detector.search(frame.image, region)])
            self._searched = (scene, frame.time)
        if len(faces) > MAX_FACES_PER_FRAME:
            limit = f"the limit of {MAX_FACES_PER_FRAME}"
            raise UnreadableClipError("", f"{len(faces)} faces in one frame is beyond {limit}")

        self._latest = frame.image, faces
        sightings = [Sighting(frame, face) for face in faces]
        for sighting in self._extend_trails(sightings, frame.time, is_upheaval):
            self._open.append(trail := Trail(sighting, self._encoder))
            self._trace_back(detector, trail, sighting)
        if region is not None:
            self._unsearched.clear()
        else:
            self._unsearched.append((frame, known))

    def _region_to_search(
        self, frame: Frame, scene: Scene, known: list[Floats], is_upheaval: bool, is_lost: bool
    ) -> Floats | None:
        """The whole frame, the part that changed since the last search, or for now nothing."""
        is_overdue = frame.time - self._searched_whole_at >= _SEARCH_ANYWAY
        if self._searched is None or is_upheaval or is_lost or is_overdue:
            self._searched_whole_at = frame.time
            return np.array([0.0, 0, *frame.image.shape[1::-1]])
        searched_scene, searched_at = self._searched
        pause = _SEARCH_WHEN_CHANGED if known else _SEARCH_WHEN_EMPTY
        is_due = frame.time - searched_at + 1e-3 >= pause or frame.is_last
        return scene.changed_region(searched_scene, known) if is_due else None

    def _extend_trails(self, sightings: list[Sighting], now: float, doubt: bool) -> list[Sighting]:
        """Give each sighting to its trail, and return those of new faces."""
        trails, unclaimed = list(self._open), list(sightings)
        if not trails or not sightings:
            return unclaimed
        expected = np.array([trail.expected_box(now) for trail in trails])
        apart = boxes.separation(expected[:, None], np.array([s.box for s in sightings])[None])
        near = [
            (trails[row], sightings[column])
            for row, column in sorted(np.argwhere(apart < _NEARBY), key=lambda at: apart[*at])
        ]
        joined: dict[Trail, Sighting] = {}

        def join(pairs: Iterable[tuple[Trail, Sighting]]) -> None:
            for trail, sighting in pairs:
                if trail not in joined and sighting in unclaimed:
                    joined[trail] = sighting
                    unclaimed.remove(sighting)

        if not doubt:
            join(pair for pair in near if pair[0].familiarity(pair[1]) >= _FAMILIAR)
        if unclaimed and len(joined) < len(trails):
            self._embed(unclaimed)
            hidden = [(t, s) for t in trails if t.is_crowded for s in unclaimed]
            likeness = {
                (trail, sighting): trail.likeness(sighting.features)
                for trail, sighting in near + hidden
                if sighting.features is not None
            }
            same = [pair for pair in likeness if likeness[pair] >= self._encoder.same_person]
            join(sorted(same, key=lambda pair: -likeness[pair]))

        seen = np.array([sighting.box for sighting in sightings])
        for trail, sighting in joined.items():
            trail.add(sighting)
            trail.is_crowded = (boxes.separation(sighting.box, seen) < _NEARBY).sum() > 1
        return unclaimed

    def _trace_back(self, detector: Detector, trail: Trail, sighting: Sighting) -> None:
        for frame, taken in reversed(self._unsearched):
            faces = detector.confirm(frame.image, [sighting.box])
            if not faces or any(boxes.separation(faces[0].box, box) < 0.5 for box in taken):
                return
            later, sighting = sighting, Sighting(frame, faces[0])
            if later.look @ sighting.look < _TRACEABLE:
                return
            trail.add_earlier(sighting)
            taken.append(sighting.box)

    def _embed(self, sightings: Sequence[Sighting] = ()) -> None:
        """Embed all waiting samples and the given sightings as one batch."""
        samples = [sample for trail in self._open for sample in trail.waiting]
        samples += [self._encoder.sample(s.frame.image, s.face) for s in sightings]
        rows = iter(self._encoder.encode(samples) if samples else ())
        for trail in self._open:
            trail.features += [next(rows) for _ in trail.waiting]
            trail.waiting = []
        for sighting in sightings:
            sighting.features = next(rows)

    def _close(self, trails: list[Trail]) -> None:
        if trails:
            self._embed()
            self._closed += [trail.close() for trail in trails]
            self._open = [trail for trail in self._open if trail not in trails]


def _is_over(trail: Trail, now: float) -> bool:
    patience = _LONGEST_OCCLUSION if trail.is_crowded else _LONGEST_MISS
    return now - trail.end > patience or now - trail.start >= _LONGEST_TRACK
