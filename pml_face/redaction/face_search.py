"""Face detection in every frame, tuned for recall."""

from collections import deque
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from pml_face.arrays import Image
from pml_face.faces import Face, crops
from pml_face.faces.detectors.rotation import RotationSearch
from pml_face.faces.detectors.yunet import YuNet
from pml_face.media import Clip, Frame
from pml_face.media.deinterlace import progressive
from pml_face.media.frame import Warn
from pml_face.media.pictures import read_picture

Item = TypeVar("Item")
Result = TypeVar("Result")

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

    def upright(batch: list[Frame]) -> tuple[list[Frame], list[Frame], list[list[Face]]]:
        brightened = [
            Frame(crops.brightened_frame(each.image), each.time, each.until) for each in batch
        ]
        smallest = detector.smallest_face(image := brightened[0].image)
        if is_photo:
            smallest = detector.min_face or _smallest(image, _TALLEST_PHOTO)
        return (
            batch,
            brightened,
            detector.detect(
                [each.image for each in brightened],
                smallest / _CHECK_ZOOM if is_check else smallest,
            ),
        )

    rotations = RotationSearch(detector, is_photo)
    for batch, brightened, found in _threaded_map(
        upright, _batches(frames), replace(detector.device, threads=None).workers
    ):
        if is_check:
            yield from zip(batch, found, strict=True)
        elif is_photo:
            yield batch[0], rotations.at_every_angle(brightened[0].image, found[0])
        else:  # a face that is found at another angle is added, and takes no other's place
            for frame, faces, more in zip(batch, found, rotations(brightened, found), strict=True):
                yield frame, faces + [each for each in more if not any(each is f for f in faces)]


def _threaded_map(
    job: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Yield `job(item)` in order from a thread pool, reading only a few items ahead."""
    pool, running = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            running.append(pool.submit(job, item))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (each.result() for each in running)
    finally:
        pool.shutdown(cancel_futures=True)


def _smallest(image: Image, tallest: int) -> float:
    """Return the smallest face size at which YuNet searches at a height of at most `tallest`."""
    height = min(image.shape[:2])
    return _NATIVE * height / min(max(height, min(_ZOOM * height, _ZOOM_UP_TO)), tallest)


def _batches(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    for first in (rest := iter(frames)):
        count = min(_FRAMES_IN_BATCH, 3 * _PIXELS_IN_BATCH // first.image.size)
        yield [first, *islice(rest, max(0, count - 1))]
