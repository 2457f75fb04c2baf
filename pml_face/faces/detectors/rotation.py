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
_GLANCE_SIDE = 8  # in smallest faces: a glance sees those that fill an eighth of the frame
_THOROUGH_SIDE = 1632  # pixels. A detector would shrink a larger photo anyway
_DOUBTFUL_SHARE = 0.3
_BETWEEN_GLANCES, _ANGLE_KEPT = 4.0, 6.0  # seconds
# Degrees of lean. The landmarks of a poor face are too rough to be suspected of so little.
_SUSPECT, _SETTLED = 8, 4
_MOST_STEPS = 4
_PIECE_SHAPE, _SHORTEST_PIECE = 3, 256  # its length in widths, and in pixels
_SAME_PLACE = 0.5  # face sizes


class RotationSearch:
    """Adds to what a detector found in consecutive batches of frames.

    Where it found nothing or was unsure, a small copy of one frame is glanced at from other
    angles. An angle that shows a face plainly is then searched in full, while faces are there.
    """

    def __init__(self, detector: Detector, is_stills: bool) -> None:
        self._detector, self._is_stills = detector, is_stills
        self._glanced: tuple[FrameSignature, float] | None = None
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
                for angle in self._glance(frames[middle].image, found[middle]):
                    follower = self._detector.follower(is_slanted=angle % 90 != 0)
                    self._angles[angle] = follower, frames[0].time
                    found = self._search(angle, frames, found)
        return found

    def _is_doubtful(self, faces: list[Face]) -> bool:
        return not (faces and all(map(self._is_plain, faces)))

    def _is_plain(self, face: Face) -> bool:
        return face.confidence >= (self._detector.upright or math.inf)

    def _is_due(self, frame: Frame, is_empty: bool) -> bool:
        """Now and then, and at once in a new shot with no face, such as after a title card."""
        glance = frame.glance
        if self._glanced:
            before, time = self._glanced
            is_soon = frame.time - time + 1e-3 < _BETWEEN_GLANCES
            if is_soon and not (is_empty and glance.is_upheaval_from(before)):
                return False
            if glance.changed_region(before) is None:
                return False
        self._glanced = glance, frame.time
        return True

    def in_photo(self, image: Image, faces: list[Face], side: int = _THOROUGH_SIDE) -> list[Face]:
        """With no face at all the photo may be lost, so a copy of this `side` is searched."""
        if self._detector.upright is not None and self._is_doubtful(faces):
            for angle in self._glance(image, faces, None if faces else side):
                faces = self._merged(faces, self._detect(image, angle))
        return faces

    def at_every_angle(self, image: Image, faces: list[Face]) -> list[Face]:
        """With no glance first, for when no face may be missed."""
        for angle in _ANGLES:
            clear = (f for f in self._detect(image, angle) if f.confidence >= self._detector.clear)
            sure = [face for face in faces if face.confidence >= self._detector.clear]
            faces = faces + [face for face in clear if not _rivals(face, sure)]
        return faces

    def _glance(self, image: Image, known: list[Face], side: int | None = None) -> list[int]:
        """The new angles at which some face is plain, and better than at any other."""
        wanted = side or _GLANCE_SIDE * (self._detector.min_face or SMALLEST_FACE)
        scale = min(1, wanted / min(image.shape[:2]))
        small = resize_quickly(image, *(max(1, round(n * scale)) for n in image.shape[1::-1]))
        best = [face for face in known if self._is_plain(face)]
        seen = [
            (replace(face, box=face.box / scale), angle)
            for angle in _ANGLES
            if angle not in self._angles
            for face in self._detect(small, angle)
            if self._is_plain(face)
        ]
        angles = []
        for face, angle in sorted(seen, key=lambda each: -each[0].confidence):
            if not _rivals(face, best):
                best.append(face)
                angles.append(angle)
        return list(dict.fromkeys(angles))

    def _detect(self, image: Image, angle: int) -> list[Face]:
        found = list[Face]()
        for origin, piece in _pieces(image, angle):
            turn = Rotation.of_whole(piece, angle)
            (faces,) = self._detector.detect([turn.picture(piece, cv2.BORDER_CONSTANT)])
            for face in _in_frame(faces, turn, piece):
                face = Face(face.box + np.tile(origin, 2), face.landmarks + origin, face.confidence)
                rivals = _rivals(face, found) if origin.any() else []
                if all(face.confidence > each.confidence for each in rivals):
                    found = [each for each in found if not _is_in(each, rivals)] + [face]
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
            if any(self._is_plain(face) and not _is_in(face, own) for face in merged[-1]):
                seen_at = frame.time
        if frames[-1].time - seen_at < _ANGLE_KEPT:
            self._angles[angle] = follower, seen_at
        return merged

    def _follow(
        self, angle: int, frames: Sequence[Frame], follower: Follower | None
    ) -> list[list[Face]]:
        if any(_is_too_long(frame.image, angle) for frame in frames):
            return [self._detect(frame.image, angle) for frame in frames]
        turns = [Rotation.of_whole(frame.image, angle) for frame in frames]
        turned = [
            replace(frame, image=turn.picture(frame.image, cv2.BORDER_CONSTANT))
            for frame, turn in zip(frames, turns, strict=True)
        ]
        new = follower(turned) if follower else self._detector.detect([f.image for f in turned])
        return list(map(_in_frame, new, turns, (frame.image for frame in frames)))

    def _merged(self, known: list[Face], turned: list[Face]) -> list[Face]:
        """A turned face must be sure, and takes the place of one that was seen less well."""
        faces = known
        for face in turned:
            rivals = _rivals(face, faces)
            needed = max([self._detector.sure, *(each.confidence for each in rivals)])
            if face.confidence >= needed and not any(map(self._is_plain, rivals)):
                faces = [each for each in faces if not _is_in(each, rivals)] + [face]
        return faces


def refined(detector: Detector, image: Image, face: Face) -> Face:
    """The face placed exactly. Detectors underrate a lean, so it is stood up step by step."""
    found, turn = face, Rotation.levelling(face, _SUSPECT)
    if turn is None or (face.confidence < (detector.upright or 0) and not Rotation.levelling(face)):
        return detector.refine(image, face)
    turn = turn.middle()
    for _ in range(_MOST_STEPS):
        again = detector.find_again(turn.picture(image), turn.forth(found))
        found = turn.back(again)
        turn = Rotation.around(found).middle()
        if Rotation.levelling(again, _SETTLED) is None:
            break
    if Rotation.levelling(found) is None:
        return detector.refine(image, face)
    return turn.back(detector.refine(turn.picture(image), turn.forth(found)))


def _is_too_long(image: Image, angle: int) -> bool:
    """Whether it must be slanted in pieces, as the whole would take the square of its length."""
    short, long = sorted(image.shape[:2])
    return angle % 90 != 0 and long > max(_PIECE_SHAPE * short, _SHORTEST_PIECE)


def _pieces(image: Image, angle: int) -> Iterator[tuple[Floats, Image]]:
    """Yield parts along the long side with their corners. Any face is whole in one of them."""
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


def _in_frame(faces: list[Face], turn: Rotation, image: Image) -> list[Face]:
    size = np.array(image.shape[1::-1])
    placed = map(turn.back, faces)
    return [f for f in placed if (np.abs(boxes.centres(f.box) - size / 2) < size / 2).all()]


def _rivals(face: Face, others: list[Face]) -> list[Face]:
    return [each for each in others if boxes.separation(face.box, each.box) < _SAME_PLACE]


def _is_in(face: Face, faces: list[Face]) -> bool:
    return any(each is face for each in faces)
