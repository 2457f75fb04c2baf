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
from pml_face.redaction.sightings import as_rows

SAME_FACE = 0.3  # the IoU above which two boxes are one face
_PAUSE = 0.35  # seconds between samples. Longer is faster, and notices a change of person later


@dataclass(eq=False)
class CandidateTrack:
    """A track that might be left visible, with embeddings sampled at `times`.

    `rows` has a row (time, until, left, top, right, bottom) for each frame.
    """

    person: str | None
    is_confirmed: bool
    rows: Floats
    times: list[float] = field(default_factory=list)
    _features: list[Floats] = field(default_factory=list)
    _qualities: list[float] = field(default_factory=list)

    @property
    def features(self) -> Features:
        return np.array(self._features)

    @property
    def sample_qualities(self) -> Floats:
        return np.array(self._qualities)

    @property
    def seconds(self) -> float:
        return float(self.rows[-1, 1] - self.rows[0, 0])

    def due(self) -> Iterator[Floats]:
        """Yield the rows to sample: the first, the last, and others at regular intervals."""
        last = -np.inf
        for row in self.rows:
            if row[0] - last >= _PAUSE or row[0] == self.rows[-1, 0]:
                last = row[0]
                yield row

    def add(self, time: float, features: Floats, quality: float) -> None:
        """Record the embedding and quality of the face sampled at `time`."""
        self.times.append(time)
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
            due[_tick(row[0])].append((candidate, row[2:]))
    for frame, faces in searched:
        for candidate, box in due.pop(_tick(frame.time), []) if faces else []:
            if (overlaps := boxes.iou(box, as_rows(frame, faces)[:, :4])).max() > SAME_FACE:
                (face,) = refined(detector, [(frame.image, faces[overlaps.argmax()])])
                quality = face_quality(frame.image, face, crops.patch(frame.image, face))
                candidate.add(frame.time, encoder.embed([levelled(frame.image, face)])[0], quality)
        yield frame, faces


def _tick(time: float) -> int:
    """Return a time in whole milliseconds, offset so that no frame rate falls on a boundary."""
    return int(1000 * time + 0.137)
