"""The tracks that might be left visible, and the sampling of new embeddings along them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from pml_face.arrays import Features, Floats
from pml_face.faces import Encoder, Face, boxes, crops
from pml_face.faces.detectors import Detector
from pml_face.faces.detectors.rotation import refined
from pml_face.faces.quality import face_quality
from pml_face.faces.rotation import levelled
from pml_face.media import Frame
from pml_face.redaction.heads import SAME_HEAD
from pml_face.redaction.sightings import as_rows

_PAUSE = 0.35  # seconds between samples. Longer is faster, and notices a change of person later


@dataclass(eq=False)
class CandidateTrack:
    """A track that might be left visible, with embeddings of the rows that are `sampled`.

    `rows` has a row (time, until, left, top, right, bottom) for each frame.
    """

    person: str | None
    confidence: float | None
    rows: Floats
    sampled: list[int] = field(default_factory=list)
    _features: list[Floats] = field(default_factory=list)
    _qualities: list[float] = field(default_factory=list)

    @property
    def features(self) -> Features:
        return np.array(self._features)

    @property
    def sample_qualities(self) -> Floats:
        return np.array(self._qualities)

    def due(self) -> Iterator[int]:
        """Yield the rows to sample: the first, the last, and others at regular intervals."""
        last = -np.inf
        for at, time in enumerate(self.rows[:, 0].tolist()):
            if time - last >= _PAUSE or at == len(self.rows) - 1:
                last = time
                yield at

    def add(self, row: int, features: Floats, quality: float) -> None:
        """Record the embedding and quality of the face in one of the rows."""
        self.sampled.append(row)
        self._features.append(features)
        self._qualities.append(quality)


def sampling(
    searched: Iterable[tuple[Frame, list[Face]]],
    candidates: Sequence[CandidateTrack],
    detector: Detector,
    encoder: Encoder,
) -> Iterator[tuple[Frame, list[Face]]]:
    """Yield the frames unchanged, and embed the candidates' faces that are due in them."""
    due = defaultdict(list)  # by the millisecond, as stored times have lost some digits
    for candidate in candidates:
        for row in candidate.due():
            due[_tick(candidate.rows[row, 0])].append((candidate, row))
    for frame, faces in searched:
        for candidate, row in due.pop(_tick(frame.time), []) if faces else []:
            overlaps = boxes.iou(candidate.rows[row, 2:], as_rows(frame, faces)[:, :4])
            if overlaps.max() > SAME_HEAD:
                (face,) = refined(detector, [(frame.image, faces[overlaps.argmax()])])
                quality = face_quality(frame.image, face, crops.patch(frame.image, face))
                candidate.add(row, encoder.embed([levelled(frame.image, face)])[0], quality)
        yield frame, faces


def _tick(time: float) -> int:
    """Return a time in whole milliseconds, offset so that no frame rate falls on a boundary."""
    return int(1000 * time + 0.137)
