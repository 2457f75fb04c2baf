"""A track while it is still open: where the face was, and which frames are worth embedding."""

from dataclasses import dataclass, field

import numpy as np

from pml_face.arrays import Floats, unit_rows
from pml_face.faces import crops
from pml_face.faces.crops import Face
from pml_face.faces.encoder import Encoder, Sample
from pml_face.faces.track import Track
from pml_face.media import Frame

_EAGER_SAMPLES = 5  # taken from consecutive frames; after them, the pause between samples grows
_PAUSE_GROWTH = 0.4
_MOST_SAMPLES = 40
_REPEAT_ABOVE = 0.998  # a look this close to a sampled one adds nothing
_CLEAR_FACE = 0.9
_FAMILIAR_LOOKS = 16


@dataclass(eq=False)
class Sighting:
    """One face in one frame. Its features are filled in if it comes to be embedded."""

    frame: Frame
    face: Face | None
    features: Floats | None = None
    look: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.look = crops.look(self.frame.image, self.face)

    @property
    def box(self) -> Floats:
        """In pixels."""
        height, width = self.frame.image.shape[:2]
        return np.array([0.0, 0, width, height]) if self.face is None else self.face.box

    @property
    def confidence(self) -> float:
        return 1.0 if self.face is None else self.face.confidence


class Trail:
    """Collects the sightings of one face."""

    def __init__(self, first: Sighting, encoder: Encoder) -> None:
        self._encoder = encoder
        self._rows: list[tuple[float, ...]] = []  # time, confidence, box as fractions
        self._sampled_looks: list[Floats] = []
        self._familiar_looks = [first.look]
        self._next_sample = 0.0
        self._best = (-1.0, b"")
        #: Samples that await the next batch, and the features of those that have had theirs.
        self.waiting: list[Sample] = []
        self.features: list[Floats] = []
        #: Whether another known face was close by when this one was last seen.
        self.is_crowded = False
        self.box, self.velocity = first.box, np.zeros(4)
        self.last_seen, self.end = first.frame.time, first.frame.until
        self.add(first)

    @property
    def start(self) -> float:
        return self._rows[0][0]

    def expected_box(self, time: float) -> Floats:
        return self.box + self.velocity * min(time - self.last_seen, 0.5)

    def familiarity(self, sighting: Sighting) -> float:
        """How much a sighting looks like those known to be this person, up to 1."""
        return float((np.array(self._familiar_looks) @ sighting.look).max())

    def likeness(self, features: Floats) -> float:
        """The cosine between the features and this face's, overall or of late."""
        overall = unit_rows(np.mean(self.features, axis=0))
        return float(max(overall @ features, self.features[-1] @ features))

    def add(self, sighting: Sighting) -> None:
        frame = sighting.frame
        if frame.time > self.last_seen:
            moved = (sighting.box - self.box).reshape(2, 2).mean(axis=0)
            self.velocity = np.tile(moved, 2) / (frame.time - self.last_seen)
        self.box, self.last_seen, self.end = sighting.box, frame.time, frame.until
        self._rows.append(_row(sighting))
        if sighting.features is not None:
            self._familiar_looks = [*self._familiar_looks[1 - _FAMILIAR_LOOKS :], sighting.look]
        if self._is_worth_sampling(sighting):
            self._sample(sighting)

    def add_earlier(self, sighting: Sighting) -> None:
        self._rows.insert(0, _row(sighting))

    def close(self) -> Track:
        rows = np.array(self._rows)
        return Track(
            times=rows[:, 0].copy(),
            boxes=rows[:, 2:].astype(np.float32),
            end=self.end,
            features=np.array(self.features),
            confidence=float(rows[:, 1].max()),
            thumbnail=self._best[1],
        )

    def _is_worth_sampling(self, sighting: Sighting) -> bool:
        if not self._sampled_looks:
            return True
        is_due = len(self._rows) >= self._next_sample or sighting.features is not None
        return (
            is_due
            and len(self._sampled_looks) < _MOST_SAMPLES
            and sighting.confidence >= min(_CLEAR_FACE, self._best[0])
            and (np.array(self._sampled_looks) @ sighting.look).max() < _REPEAT_ABOVE
        )

    def _sample(self, sighting: Sighting) -> None:
        image = sighting.frame.image
        if sighting.features is None:
            self.waiting.append(self._encoder.sample(image, sighting.face))
        else:
            self.features.append(sighting.features)
        self._sampled_looks.append(sighting.look)
        is_eager = len(self._sampled_looks) < _EAGER_SAMPLES
        self._next_sample = len(self._rows) * (1 if is_eager else 1 + _PAUSE_GROWTH)
        if sighting.confidence > self._best[0]:
            self._best = (sighting.confidence, crops.thumbnail(image, sighting.face))


def _row(sighting: Sighting) -> tuple[float, ...]:
    fractions = sighting.box / np.tile(sighting.frame.image.shape[1::-1], 2)
    return (sighting.frame.time, sighting.confidence, *fractions.tolist())
