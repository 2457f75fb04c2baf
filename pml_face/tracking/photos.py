"""Detecting and embedding all the faces of one photo, however small."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pml_face.arrays import Image
from pml_face.errors import confined_to
from pml_face.faces import Face, Track, boxes, crops
from pml_face.faces.detectors import Detector
from pml_face.faces.detectors.base import SMALLEST_FACE
from pml_face.faces.detectors.rotation import RotationSearch
from pml_face.media import Frame
from pml_face.media.fingerprint import Fingerprint
from pml_face.media.orientation import TURNS
from pml_face.media.pictures import read_header, read_picture
from pml_face.tracking.finder import FaceFinder
from pml_face.tracking.observer import Observer

_SMALLEST_SHARE = 1 / 125  # of the shorter side. The time of a search grows with its square
_FINEST = 16  # pixels. A finer search would have to enlarge the photo
_NEAR_THE_LIMIT = 2  # a face this small says that there may be smaller ones, as in a crowd
_CLOSE_UP, _CLOSE_UP_MARGIN = 96, 2.0  # in pixels, and in faces
_PROBE_SIDE = 320  # pixels. Many photos show nobody, so other angles get only a small probe


@dataclass(frozen=True)
class Photo:
    """A photo's faces as one-frame tracks, with its fingerprint and its rotation.

    `turns` are the quarter turns, anticlockwise, with which it is shown.
    """

    tracks: list[Track]
    fingerprint: Fingerprint
    turns: int


def read_photo(finder: FaceFinder, path: Path) -> Photo:
    """Read a photo, and embed each face that the detector is sure of."""
    with confined_to(str(path)):
        image, turns = read_picture(path), TURNS[read_header(path).orientation]
        frame = Frame(image, 0.0, 1 / finder.settings.fps, is_last=True)
        faces: Sequence[Face | None] = [None]
        if detector := finder.detector:
            faces = [face for face in faces_in(detector, image) if face.confidence >= detector.sure]
        seen = Observer(detector, finder.encoder, finder.device).observe_faces(frame, faces)
        tracks = [replace(t, portraits=()) for batch in finder.link([seen]) for t in batch.tracks]
        return Photo(tracks, Fingerprint.of_picture(image, turns), turns)


def faces_in(detector: Detector, image: Image) -> list[Face]:
    """Return all the detections in a photo, including small, rotated and low-scoring ones."""
    lit = crops.brightened_frame(image)
    smallest = detector.min_face or max(SMALLEST_FACE, _SMALLEST_SHARE * min(image.shape[:2]))
    (faces,) = detector.detect([lit], smallest)
    if smallest > SMALLEST_FACE and not detector.min_face:
        small = (f for f in faces if boxes.sizes(f.box).max() < _NEAR_THE_LIMIT * smallest)
        if any(_is_sure_up_close(detector, lit, face) for face in small):
            (faces,) = detector.detect([lit], max(_FINEST, smallest / 2))
    return RotationSearch(detector, is_stills=True).in_photo(lit, faces, _PROBE_SIDE)


def _is_sure_up_close(detector: Detector, image: Image, face: Face) -> bool:
    close_up = crops.cut_box(image, boxes.squared(face.box, _CLOSE_UP_MARGIN), _CLOSE_UP)
    return any(each.confidence >= detector.sure for each in detector.detect([close_up])[0])
