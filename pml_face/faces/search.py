"""`FaceSearch`, the one way from frames to faces, and its presets for each kind of input."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeAlias

from pml_face.arrays import Image
from pml_face.faces import crops
from pml_face.faces.crops import Face
from pml_face.faces.detectors.base import Detector, Follower
from pml_face.faces.detectors.photo_search import detect_in_photo
from pml_face.faces.detectors.rotation import RotationSearch
from pml_face.media import Frame
from pml_face.threads import local_threads, prefetched

#: Each frame's faces.
Found: TypeAlias = list[list[Face]]

_THOROUGH_PROBE, _QUICK_PROBE = 1632, 320  # pixels. Many photos show nobody, and get the second


@dataclass(frozen=True)
class Preset:
    """How a kind of input is searched.

    Attributes
    ----------
    upright
        Returns the faces of a batch of images.
    rotated
        Returns a batch's faces with those that are found at other angles.
    follows
        Whether the detector's follower, if it has one, takes the place of `upright`.
    frames, pixels
        The most that a batch may hold.
    reads_ahead
        Whether later batches are searched before one is returned.
    """

    upright: Callable[[Detector, list[Image]], Found] = lambda own, images: own.detect(images)
    rotated: Callable[[RotationSearch, list[Frame], Found], Found] = RotationSearch.in_video
    follows: bool = False
    frames: int = 10
    pixels: int = 40_000_000
    reads_ahead: bool = True


def _probing_each(side: int) -> Callable[[RotationSearch, list[Frame], Found], Found]:
    return lambda search, frames, found: [
        search.in_photo(frame.image, faces, side)
        for frame, faces in zip(frames, found, strict=True)
    ]


SAMPLED_VIDEO = Preset(follows=True)
LIVE_VIDEO = replace(SAMPLED_VIDEO, frames=1, reads_ahead=False)
#: The separate pictures of one clip, each of which is expected to show a face.
STILLS = replace(SAMPLED_VIDEO, rotated=_probing_each(_THOROUGH_PROBE))
#: A photo of a library, with any number of faces, however small.
PHOTO = Preset(
    lambda detector, images: [detect_in_photo(detector, image) for image in images],
    _probing_each(_QUICK_PROBE),
    reads_ahead=False,
)


@dataclass(frozen=True)
class Batch:
    """Consecutive frames of one segment, with each one's faces."""

    segment: int
    frames: list[Frame]
    faces: Found


@dataclass(frozen=True)
class FaceSearch:
    """Finds the faces of frames, including dark and rotated ones, in batches on `threads`.

    The batches do not depend on the device, so neither do the faces, apart from rounding.
    """

    detector: Detector
    preset: Preset
    threads: int = 1

    def __call__(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Face]]]:
        """Yield each frame with its faces."""
        for batch in self.batches(frames):
            yield from zip(batch.frames, batch.faces, strict=True)

    def batches(
        self, frames: Iterable[Frame], segment_at: Callable[[float], int] = lambda time: 0
    ) -> Iterator[Batch]:
        """Yield the frames and their faces by batches. No state passes between segments."""
        with local_threads(self.threads) as pool, local_threads(1) as in_turn:

            def submitted() -> Iterator[Future[tuple[Batch, list[Frame]]]]:
                for segment, own in groupby(frames, lambda frame: segment_at(frame.time)):
                    follower = self.detector.follower() if self.preset.follows else None
                    # A follower keeps state, so its batches must run one after another.
                    submit = (in_turn if follower else pool).submit
                    for batch in in_batches(own, self.preset):
                        yield submit(self._upright, segment, batch, follower)

            ahead = prefetched(submitted(), self.threads * self.preset.reads_ahead)
            latest, rotations = None, RotationSearch(self.detector)
            for batch, brightened in (future.result() for future in ahead):
                if batch.segment != latest:
                    latest, rotations = batch.segment, RotationSearch(self.detector)
                yield replace(batch, faces=self.preset.rotated(rotations, brightened, batch.faces))

    def _upright(
        self, segment: int, frames: list[Frame], follower: Follower | None
    ) -> tuple[Batch, list[Frame]]:
        brightened = list(map(_brightened, frames))
        images = [frame.image for frame in brightened]
        faces = follower(brightened) if follower else self.preset.upright(self.detector, images)
        return Batch(segment, frames, faces), brightened


def in_batches(frames: Iterable[Frame], preset: Preset) -> Iterator[list[Frame]]:
    """Yield the frames in batches of the preset's size, reading none beyond the batch."""
    batch, pixels = list[Frame](), 0
    for frame in frames:
        batch.append(frame)
        pixels += (own := frame.image.size // 3)
        if len(batch) == preset.frames or pixels + own > preset.pixels:
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch


def _brightened(frame: Frame) -> Frame:
    image = crops.brightened_frame(frame.image)
    return frame if image is frame.image else replace(frame, image=image)
