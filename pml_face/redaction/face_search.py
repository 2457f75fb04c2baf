"""Face detection in every frame, tuned for recall."""

from collections.abc import Container, Generator, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pml_face.arrays import Image
from pml_face.faces import Face, boxes, crops
from pml_face.faces.detectors import Detector
from pml_face.faces.detectors.rotation import RotationSearch
from pml_face.faces.detectors.yunet import YuNet
from pml_face.faces.search import FaceSearch, Found, Preset
from pml_face.media import Clip, Frame
from pml_face.media.deinterlace import progressive
from pml_face.media.frame import Warn
from pml_face.media.pictures import read_picture, resize_quickly

_NATIVE = 16  # the smallest face at which YuNet searches a frame at its own size
_ZOOM, _ZOOM_UP_TO = 1.4, 720  # a small frame is enlarged by so much, up to that many pixels
_TALLEST, _TALLEST_PHOTO = 1080, 4000  # pixels. Beyond them, a smaller copy is searched
_CHECK_ZOOM = 0.7  # against the first search. At another scale, it misses other faces
# The second look is at a square of so many pixels, which is so many faces wide.
_SECOND_LOOK, _CONTEXT = 96, 3
_MIDDLE, _SAME_FACE = boxes.squared(np.array([0, 0, 1, 1]) * _SECOND_LOOK, 1 / _CONTEXT), 0.25
_LARGEST_FALL = 0.25  # of its score, so that one bad crop cannot undo a clear find
_FRAMES_IN_BATCH, _PIXELS_IN_BATCH = 8, 8_000_000


class HighRecallYuNet(YuNet):
    """YuNet with a low score threshold, which accepts false detections so as to miss few faces."""

    least_score = 0.35  # lower covers more objects, and hardly any more faces
    overhang = 0.5

    def smallest_face(self, image: Image) -> float:
        """Return the size in pixels of the smallest face to look for in this image."""
        return self.min_face or _smallest(image, _TALLEST)

    def rescored(self, images: Sequence[Image], found: Found) -> Found:
        """Average each doubtful score with that of a second look, mirrored and at a fixed scale.

        A face scores about the same again, while most objects owe their score to chance.
        """
        pictures = [
            crops.cut_box(image, boxes.squared(face.box, _CONTEXT), _SECOND_LOOK, resize_quickly)
            for image, faces in zip(images, found, strict=True)
            for face in faces
            if face.confidence < self.sure
        ]
        looks = iter(self._infer([each[:, ::-1].copy() for each in pictures]) if pictures else ())

        def again(face: Face) -> Face:
            if face.confidence >= self.sure:
                return face
            rows = next(looks)
            is_own = boxes.iou(_MIDDLE, rows[:, :4]) > _SAME_FACE
            second = rows[is_own, -1].max(initial=face.confidence - _LARGEST_FALL)
            return replace(face, confidence=(face.confidence + second) / 2)

        return [list(map(again, faces)) for faces in found]


def every_frame(
    clip: Clip, warn: Warn = lambda message: None, wanted: Container[int] | None = None
) -> Generator[Frame, None, None]:
    """Yield every frame of a video or a photo, decoded just as it is for the redacted copy.

    `wanted` may choose some frames by their numbers.
    """
    if clip.is_stills:
        yield Frame(read_picture(clip.file or b"", on_white=True), 0.0, 0.0)
        return
    with clip.open_video(warn) as video:
        timed = progressive((frame, time) for frame, time, _ in video.timed_frames())
        for number, (frame, time) in enumerate(timed):
            if wanted is None or number in wanted:
                yield Frame(video.upright(frame), time, time)


def search(
    detector: HighRecallYuNet, frames: Iterable[Frame], is_photo: bool, is_check: bool = False
) -> Iterator[tuple[Frame, list[Face]]]:
    """Yield each frame with the faces detected in it.

    The first search also looks for rotated faces. A check of a written copy does not, and searches
    at another scale.
    """

    def upright(own: Detector, images: list[Image]) -> Found:
        smallest = own.smallest_face(images[0])
        if is_photo:
            smallest = own.min_face or _smallest(images[0], _TALLEST_PHOTO)
        found = own.detect(images, smallest / _CHECK_ZOOM if is_check else smallest)
        return detector.rescored(images, found)

    def rotated(rotations: RotationSearch, batch: list[Frame], found: Found) -> Found:
        if is_check:
            return found
        if is_photo:
            return [rotations.at_every_angle(batch[0].image, found[0])]
        return rotations.in_video(batch, found)

    preset = Preset(upright, rotated, frames=_FRAMES_IN_BATCH, pixels=_PIXELS_IN_BATCH)
    return FaceSearch(detector, preset, replace(detector.device, threads=None).workers)(frames)


def _smallest(image: Image, tallest: int) -> float:
    """Return the smallest face size at which YuNet searches at a height of at most `tallest`."""
    height = min(image.shape[:2])
    return _NATIVE * height / min(max(height, min(_ZOOM * height, _ZOOM_UP_TO)), tallest)
