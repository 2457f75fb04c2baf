"""Finding faces that are sideways, upside down or tilted, at little cost to upright footage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.faces.crops import Face, Located
from pml_face.faces.detectors.base import SMALLEST_FACE, Detector, Follower
from pml_face.faces.rotation import Rotation
from pml_face.media import Frame
from pml_face.media.frame_signature import FrameSignature
from pml_face.media.pictures import resize_quickly

_ANGLES = (90, -90, 180, 45, -45)  # detectors cope with the 25° to either side of each
_PROBE_SIDE = 8  # in smallest faces: a probe finds those that fill an eighth of the frame
_DOUBTFUL_SHARE = 0.3
_BETWEEN_PROBES, _ANGLE_KEPT = 4.0, 6.0  # seconds
# Degrees of roll. The landmarks of a poor face are too rough to be suspected of so little.
_SUSPECT, _SETTLED = 8, 4
_MOST_STEPS = 4
_PIECE_SHAPE, _SHORTEST_PIECE = 3, 256  # its length in widths, and in pixels
_SAME_PLACE = 0.5  # face sizes
_PIXELS_IN_BATCH = 2_000_000  # of rotated copies, before they are rotated


class RotationSearch:
    """Adds rotated faces to a detector's results, over consecutive batches of frames.

    Where the detector found nothing or was unsure, a downscaled copy of one frame is probed at
    other angles. An angle that gives a confident detection is then searched at full size, for as
    long as it shows faces.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._probed: tuple[FrameSignature, float] | None = None
        #: For each angle in use, its follower and when it last showed a face.
        self._angles: dict[int, tuple[Follower | None, float]] = {}

    def in_video(self, frames: Sequence[Frame], found: list[list[Face]]) -> list[list[Face]]:
        """Return the faces of a video's next frames, with any that are found at other angles."""
        if self._detector.upright is None:
            return found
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

    def in_photo(self, image: Image, faces: list[Face], side: int) -> list[Face]:
        """Return a photo's faces, with any that are found at other angles.

        With no face at all the photo would be lost, so the probe then uses a larger copy, whose
        shorter side is `side` pixels.
        """
        if self._detector.upright is not None and self._is_doubtful(faces):
            angles = self._probe_angles(image, faces, None if faces else side)
            faces = reduce(self._merged, self._detect(image, angles), faces)
        return faces

    def at_every_angle(self, image: Image, faces: list[Face]) -> list[Face]:
        """Return `faces` and those of a full search at every angle, when none may be missed."""
        for rotated in self._detect(image, _ANGLES):
            clear = (face for face in rotated if face.confidence >= self._detector.clear)
            sure = [face for face in faces if face.confidence >= self._detector.clear]
            faces = faces + [face for face in clear if not _at_same_place(face, sure)]
        return faces

    def _probe_angles(self, image: Image, known: list[Face], side: int | None = None) -> list[int]:
        """Return the new angles at which a downscaled copy shows a confident face best."""
        wanted = side or _PROBE_SIDE * (self._detector.min_face or SMALLEST_FACE)
        scale = min(1, wanted / min(image.shape[:2]))
        small = resize_quickly(image, *(max(1, round(n * scale)) for n in image.shape[1::-1]))
        best = [face for face in known if self._is_confident(face)]
        new = [angle for angle in _ANGLES if angle not in self._angles]
        seen = [
            (replace(face, box=face.box / scale), angle)
            for angle, faces in zip(new, self._detect(small, new), strict=True)
            for face in faces
            if self._is_confident(face)
        ]
        angles = []
        for face, angle in sorted(seen, key=lambda each: -each[0].confidence):
            if not _at_same_place(face, best):
                best.append(face)
                angles.append(angle)
        return list(dict.fromkeys(angles))

    def _detect(self, image: Image, angles: Sequence[int]) -> list[list[Face]]:
        """Return the faces that are found at each angle, in the image's own pixels."""
        found: dict[int, list[Face]] = {angle: [] for angle in angles}
        pieces = ((angle, *each) for angle in angles for each in _pieces(image, angle))
        while batch := list(islice(pieces, max(1, 3 * _PIXELS_IN_BATCH // image.size))):
            rotations = [Rotation.of_whole(piece, angle) for angle, _, piece in batch]
            rotated = [
                rotation.picture(piece, cv2.BORDER_CONSTANT)
                for rotation, (*_, piece) in zip(rotations, batch, strict=True)
            ]
            for (angle, origin, piece), rotation, faces in zip(
                batch, rotations, self._detector.detect(rotated), strict=True
            ):
                found[angle] = _with_piece(found[angle], _in_frame(faces, rotation, piece), origin)
        return list(found.values())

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
            return [self._detect(frame.image, [angle])[0] for frame in frames]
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


def refined(detector: Detector, located: Sequence[Located]) -> list[Face]:
    """Return each face with an exact box and landmarks, even if it is rotated."""
    close_ups, rotations = list(located), _upright_rotations(detector, located)
    for index, (rotation, face) in rotations.items():
        close_ups[index] = rotation.picture(located[index][0]), rotation.to_rotated(face)
    return [
        rotations[index][0].to_frame(face) if index in rotations else face
        for index, face in enumerate(detector.refine(close_ups))
    ]


def _upright_rotations(
    detector: Detector, located: Sequence[Located]
) -> dict[int, tuple[Rotation, Face]]:
    """Return the rotation that makes each tilted face upright, and the face as it then was found.

    Detectors underestimate roll, so the faces are rotated and detected again in steps.
    """
    tilted = {
        index: (rotation.middle(), face)
        for index, (_, face) in enumerate(located)
        if (rotation := Rotation.if_tilted(face, _SUSPECT))
        and (face.confidence >= (detector.upright or 0) or Rotation.if_tilted(face))
    }
    unsettled = dict(tilted)
    for _ in range(_MOST_STEPS):
        guesses = [(r.picture(located[n][0]), r.to_rotated(f)) for n, (r, f) in unsettled.items()]
        for index, again in zip(list(unsettled), detector.find_again(guesses), strict=True):
            found = tilted[index][0].to_frame(again)
            tilted[index] = unsettled[index] = Rotation.around(found).middle(), found
            if Rotation.if_tilted(again, _SETTLED) is None:
                del unsettled[index]
    return {index: each for index, each in tilted.items() if Rotation.if_tilted(each[1])}


def _with_piece(found: list[Face], faces: list[Face], origin: Floats) -> list[Face]:
    """Add the faces of the piece at `origin`. Where pieces overlap, the best detection stays."""
    for face in (each.moved(origin) for each in faces):
        duplicates = _at_same_place(face, found) if origin.any() else []
        if all(face.confidence > each.confidence for each in duplicates):
            found = [each for each in found if not _is_in(each, duplicates)] + [face]
    return found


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
