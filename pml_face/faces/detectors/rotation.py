"""Finding faces that are sideways, upside down or tilted, at little cost to upright footage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.faces.crops import Face
from pml_face.faces.detectors.base import SMALLEST_FACE, Detector, Follower
from pml_face.faces.rotation import Rotation
from pml_face.media import Frame
from pml_face.media.frame_signature import FrameSignature
from pml_face.media.pictures import resize_quickly

_ANGLES = (90, -90, 180, 45, -45)  # detectors cope with the 25° to either side of each
_PROBE_SIDE = 8  # in smallest faces: a probe finds those that fill an eighth of the frame
_THOROUGH_SIDE = 1632  # pixels. A detector would shrink a larger photo anyway
_DOUBTFUL_SHARE = 0.3
_BETWEEN_PROBES, _ANGLE_KEPT = 4.0, 6.0  # seconds
# Degrees of roll. The landmarks of a poor face are too rough to be suspected of so little.
_SUSPECT, _SETTLED = 8, 4
_MOST_STEPS = 4
_PIECE_SHAPE, _SHORTEST_PIECE = 3, 256  # its length in widths, and in pixels
_SAME_PLACE = 0.5  # face sizes


class RotationSearch:
    """Adds rotated faces to a detector's results, over consecutive batches of frames.

    Where the detector found nothing or was unsure, a downscaled copy of one frame is probed at
    other angles. An angle that gives a confident detection is then searched at full size, for as
    long as it shows faces.
    """

    def __init__(self, detector: Detector, is_stills: bool) -> None:
        self._detector, self._is_stills = detector, is_stills
        self._probed: tuple[FrameSignature, float] | None = None
        #: For each angle in use, its follower and when it last showed a face.
        self._angles: dict[int, tuple[Follower | None, float]] = {}

    def __call__(self, frames: Sequence[Frame], found: list[list[Face]]) -> list[list[Face]]:
        if self._detector.upright is None:
            return found
        if self._is_stills:
            return [self.in_photo(f.image, own) for f, own in zip(frames, found, strict=True)]
        for angle in list(self._angles):
            found = self._search(angle, frames, found)
        doubtful = [index for index, faces in enumerate(found) if self._is_doubtful(faces)]
        if len(doubtful) >= _DOUBTFUL_SHARE * len(frames):
            middle = doubtful[len(doubtful) // 2]
            if self._is_due(frames[middle], is_empty=not any(found)):
                for angle in self._probe_angles(frames[middle].image, found[middle]):
                    follower = self._detector.follower(is_slanted=angle % 90 != 0)
                    self._angles[angle] = follower, frames[0].time
                    found = self._search(angle, frames, found)
        return found

    def _is_doubtful(self, faces: list[Face]) -> bool:
        return not (faces and all(map(self._is_confident, faces)))

    def _is_confident(self, face: Face) -> bool:
        """Return whether a detection scores so high that it must be the right way up."""
        return face.confidence >= (self._detector.upright or math.inf)

    def _is_due(self, frame: Frame, is_empty: bool) -> bool:
        """Return whether to probe now: periodically, and at once in a new shot with no face.

        Such a shot may follow a title card.
        """
        signature = frame.signature
        if self._probed:
            before, time = self._probed
            is_soon = frame.time - time + 1e-3 < _BETWEEN_PROBES
            if is_soon and not (is_empty and signature.is_large_change_from(before)):
                return False
            if signature.changed_region(before) is None:
                return False
        self._probed = signature, frame.time
        return True

    def in_photo(self, image: Image, faces: list[Face], side: int = _THOROUGH_SIDE) -> list[Face]:
        """Return a photo's faces, with any that are found at other angles.

        With no face at all the photo would be lost, so the probe then uses a larger copy, whose
        shorter side is `side` pixels.
        """
        if self._detector.upright is not None and self._is_doubtful(faces):
            for angle in self._probe_angles(image, faces, None if faces else side):
                faces = self._merged(faces, self._detect(image, angle))
        return faces

    def at_every_angle(self, image: Image, faces: list[Face]) -> list[Face]:
        """Return `faces` and those of a full search at every angle, when none may be missed."""
        for angle in _ANGLES:
            clear = (f for f in self._detect(image, angle) if f.confidence >= self._detector.clear)
            sure = [face for face in faces if face.confidence >= self._detector.clear]
            faces = faces + [face for face in clear if not _at_same_place(face, sure)]
        return faces

    def _probe_angles(self, image: Image, known: list[Face], side: int | None = None) -> list[int]:
        """Return the new angles at which a downscaled copy shows a confident face best."""
        wanted = side or _PROBE_SIDE * (self._detector.min_face or SMALLEST_FACE)
        scale = min(1, wanted / min(image.shape[:2]))
        small = resize_quickly(image, *(max(1, round(n * scale)) for n in image.shape[1::-1]))
        best = [face for face in known if self._is_confident(face)]
        seen = [
            (replace(face, box=face.box / scale), angle)
            for angle in _ANGLES
            if angle not in self._angles
            for face in self._detect(small, angle)
            if self._is_confident(face)
        ]
        angles = []
        for face, angle in sorted(seen, key=lambda each: -each[0].confidence):
            if not _at_same_place(face, best):
                best.append(face)
                angles.append(angle)
        return list(dict.fromkeys(angles))

    def _detect(self, image: Image, angle: int) -> list[Face]:
        found = list[Face]()
        for origin, piece in _pieces(image, angle):
            rotation = Rotation.of_whole(piece, angle)
            (faces,) = self._detector.detect([rotation.picture(piece, cv2.BORDER_CONSTANT)])
            for face in _in_frame(faces, rotation, piece):
                face = Face(face.box + np.tile(origin, 2), face.landmarks + origin, face.confidence)
                duplicates = _at_same_place(face, found) if origin.any() else []
                if all(face.confidence > each.confidence for each in duplicates):
                    found = [each for each in found if not _is_in(each, duplicates)] + [face]
        return found

    def _search(
        self, angle: int, frames: Sequence[Frame], found: list[list[Face]]
    ) -> list[list[Face]]:
        follower, seen_at = self._angles.pop(angle)
        merged = []
        for frame, own, faces in zip(
            frames, found, self._follow(angle, frames, follower), strict=True
        ):
            merged.append(self._merged(own, faces))
            if any(self._is_confident(face) and not _is_in(face, own) for face in merged[-1]):
                seen_at = frame.time
        if frames[-1].time - seen_at < _ANGLE_KEPT:
            self._angles[angle] = follower, seen_at
        return merged

    def _follow(
        self, angle: int, frames: Sequence[Frame], follower: Follower | None
    ) -> list[list[Face]]:
        if any(_is_too_long(frame.image, angle) for frame in frames):
            return [self._detect(frame.image, angle) for frame in frames]
        rotations = [Rotation.of_whole(frame.image, angle) for frame in frames]
        rotated = [
            replace(frame, image=rotation.picture(frame.image, cv2.BORDER_CONSTANT))
            for frame, rotation in zip(frames, rotations, strict=True)
        ]
        new = follower(rotated) if follower else self._detector.detect([f.image for f in rotated])
        return list(map(_in_frame, new, rotations, (frame.image for frame in frames)))

    def _merged(self, known: list[Face], rotated: list[Face]) -> list[Face]:
        """Merge in the confident rotated faces, each replacing weaker ones at its place."""
        faces = known
        for face in rotated:
            duplicates = _at_same_place(face, faces)
            needed = max([self._detector.sure, *(each.confidence for each in duplicates)])
            if face.confidence >= needed and not any(map(self._is_confident, duplicates)):
                faces = [each for each in faces if not _is_in(each, duplicates)] + [face]
        return faces


def refined(detector: Detector, image: Image, face: Face) -> Face:
    """Return the face with an exact box and landmarks, even if it is rotated.

    Detectors underestimate roll, so the face is rotated upright and detected again in steps.
    """
    found, rotation = face, Rotation.if_tilted(face, _SUSPECT)
    if rotation is None or (
        face.confidence < (detector.upright or 0) and not Rotation.if_tilted(face)
    ):
        return detector.refine(image, face)
    rotation = rotation.middle()
    for _ in range(_MOST_STEPS):
        again = detector.find_again(rotation.picture(image), rotation.to_rotated(found))
        found = rotation.to_frame(again)
        rotation = Rotation.around(found).middle()
        if Rotation.if_tilted(again, _SETTLED) is None:
            break
    if Rotation.if_tilted(found) is None:
        return detector.refine(image, face)
    return rotation.to_frame(detector.refine(rotation.picture(image), rotation.to_rotated(found)))


def _is_too_long(image: Image, angle: int) -> bool:
    """Return whether an image must be rotated in pieces, as its canvas would be too large.

    At an oblique angle, the canvas grows with the square of the image's length.
    """
    short, long = sorted(image.shape[:2])
    return angle % 90 != 0 and long > max(_PIECE_SHAPE * short, _SHORTEST_PIECE)


def _pieces(image: Image, angle: int) -> Iterator[tuple[Floats, Image]]:
    """Yield the origin and pixels of overlapping pieces, one of which holds any face whole."""
    if not _is_too_long(image, angle):
        yield np.zeros(2), image
        return
    short, long = sorted(image.shape[:2])
    length = max(_PIECE_SHAPE * short, _SHORTEST_PIECE)
    for start in range(0, long - short, length - short):
        if len(image) == long:
            yield np.array([0.0, start]), image[start : start + length]
        else:
            yield np.array([start, 0.0]), image[:, start : start + length]


def _in_frame(faces: list[Face], rotation: Rotation, image: Image) -> list[Face]:
    """Map faces from the rotated image back to the frame, and drop those centred outside it."""
    size = np.array(image.shape[1::-1])
    placed = map(rotation.to_frame, faces)
    return [f for f in placed if (np.abs(boxes.centres(f.box) - size / 2) < size / 2).all()]


def _at_same_place(face: Face, others: list[Face]) -> list[Face]:
    """Return those of `others` that are at the same place as `face`."""
    return [each for each in others if boxes.separation(face.box, each.box) < _SAME_PLACE]


def _is_in(face: Face, faces: list[Face]) -> bool:
    return any(each is face for each in faces)
