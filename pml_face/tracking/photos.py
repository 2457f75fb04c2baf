"""Detecting and embedding all the faces of one photo, however small."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pml_face.errors import confined_to
from pml_face.faces import Face, Track
from pml_face.faces.search import PHOTO, FaceSearch
from pml_face.media import Frame
from pml_face.media.fingerprint import Fingerprint
from pml_face.media.orientation import TURNS
from pml_face.media.pictures import read_header, read_picture
from pml_face.tracking.finder import FaceFinder
from pml_face.tracking.observer import Observer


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
            ((_, found),) = FaceSearch(detector, PHOTO)([frame])
            faces = [face for face in found if face.confidence >= detector.sure]
        seen = Observer(detector, finder.encoder, finder.device).observe_faces(frame, faces)
        tracks = [replace(t, portraits=()) for batch in finder.link([seen]) for t in batch.tracks]
        return Photo(tracks, Fingerprint.of_picture(image, turns), turns)
