"""Face detection in every frame, tuned for recall."""

from collections.abc import Container, Generator, Iterable, Iterator
from dataclasses import replace

from pml_face.arrays import Image
from pml_face.faces import Face
from pml_face.faces.detectors import Detector
from pml_face.faces.detectors.rotation import RotationSearch
from pml_face.faces.detectors.yunet import YuNet
from pml_face.faces.search import FaceSearch, Found, Preset
from pml_face.media import Clip, Frame
from pml_face.media.deinterlace import progressive
from pml_face.media.frame import Warn
from pml_face.media.pictures import read_picture

_NATIVE = 16  # the smallest face at which YuNet searches a frame at its own size
_ZOOM, _ZOOM_UP_TO = 1.4, 720  # a small frame is enlarged by so much, up to that many pixels
_TALLEST, _TALLEST_PHOTO = 1080, 4000  # pixels. Beyond them, a smaller copy is searched
_CHECK_ZOOM = 0.7  # against the first search. At another scale, it misses other faces
_FRAMES_IN_BATCH, _PIXELS_IN_BATCH = 8, 8_000_000


class HighRecallYuNet(YuNet):
    """YuNet with a low score threshold, which accepts false detections so as to miss few faces."""

    least_score = 0.35  # lower covers more objects, and hardly any more faces
    overhang = 0.5

    def smallest_face(self, image: Image) -> float:
        """Return the size in pixels of the smallest face to look for in this image."""
        return self.min_face or _smallest(image, _TALLEST)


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
        return own.detect(images, smallest / _CHECK_ZOOM if is_check else smallest)

    def rotated(rotations: RotationSearch, batch: list[Frame], found: Found) -> Found:
        if is_check:
            return found
        if is_photo:
            return [rotations.at_every_angle(batch[0].image, found[0])]
        # A face that is found at another angle is added, and takes no other's place.
        return [
            faces + [each for each in more if not any(each is face for face in faces)]
            for faces, more in zip(found, rotations.in_video(batch, found), strict=True)
        ]

    preset = Preset(upright, rotated, frames=_FRAMES_IN_BATCH, pixels=_PIXELS_IN_BATCH)
    return FaceSearch(detector, preset, replace(detector.device, threads=None).workers)(frames)


def _smallest(image: Image, tallest: int) -> float:
    """Return the smallest face size at which YuNet searches at a height of at most `tallest`."""
    height = min(image.shape[:2])
    return _NATIVE * height / min(max(height, min(_ZOOM * height, _ZOOM_UP_TO)), tallest)
