"""Detecting and embedding all the faces of one photo, however small."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from pml_face.errors import confined_to
from pml_face.faces import Face, Track, boxes
from pml_face.faces.search import PHOTO, FaceSearch
from pml_face.media import Frame
from pml_face.media.fingerprint import Fingerprint
from pml_face.media.orientation import TURNS
from pml_face.media.pictures import read_header, read_picture, resize_quickly
from pml_face.tracking.finder import FaceFinder
from pml_face.tracking.observer import Observer

_AMPLE_FACE = 224  # pixels. Cropping and rotating a larger one takes longer, and shows no more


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
        image, turns = read_picture(path, is_brief=True), TURNS[read_header(path).orientation]
        frame = Frame(image, 0.0, 1 / finder.settings.fps, is_last=True)
        fingerprint, faces = Fingerprint.of_picture(image, turns), list[Face | None]([None])
        if detector := finder.detector:
            ((_, found),) = FaceSearch(detector, PHOTO)([frame])
            sure = [face for face in found if face.confidence >= detector.sure]
            scale = _scale_to_embed(sure)
            size = (max(1, round(scale * each)) for each in image.shape[1::-1])
            frame = replace(frame, image=resize_quickly(image, *size)) if scale < 1 else frame
            faces = [face.scaled(scale) for face in sure]
        seen = Observer(detector, finder.encoder, finder.device).observe_faces(frame, faces)
        tracks = [replace(t, portraits=()) for batch in finder.link([seen]) for t in batch.tracks]
        return Photo(tracks, fingerprint, turns)


def _scale_to_embed(faces: list[Face]) -> float:
    """Return the power of a half to which a photo can shrink while all its faces stay ample."""
    smallest = min((boxes.sizes(face.box).min() for face in faces), default=_AMPLE_FACE)
    return 0.5 ** max(0, math.floor(math.log2(smallest / _AMPLE_FACE)))
