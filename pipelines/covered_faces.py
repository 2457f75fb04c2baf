"""Measures of how well a redacted copy, or its plan, covers the listed faces of a show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from shows import Show

from pml_face import Clip
from pml_face.evaluation.footage import OBJECT
from pml_face.faces import boxes
from pml_face.files.table import read_table
from pml_face.media.pictures import resize
from pml_face.networks.device import Device
from pml_face.redaction.covers import paint
from pml_face.redaction.face_search import HighRecallYuNet, every_frame
from pml_face.redaction.plan import Plan

_EDGES = ("left", "top", "right", "bottom")
_MIDDLE = np.array([0.25, 0.25, -0.25, -0.25])
_NOISE = 12  # colour levels that encoding adds to a flat fill
_WHOLLY, _HARDLY = 0.99, 0.1  # of the pixels, as encoding leaves a few strays


@dataclass(frozen=True)
class ListedFace:
    """A face in pixels, with its eyes, nose and mouth if the detector finds it."""

    person: str
    box: np.ndarray
    landmarks: np.ndarray


@dataclass(frozen=True)
class ListedFrame:
    video: Path
    number: int
    shape: tuple[int, ...]
    faces: Sequence[ListedFace]


@dataclass(frozen=True)
class Covering:
    """The pixels of a frame that have the covers' colour, and those of them that were changed."""

    frame: ListedFrame
    filled: np.ndarray
    changed: np.ndarray

    def covers(self, face: ListedFace) -> bool:
        """Whether the middle half of its box in each direction is covered, and its landmarks."""
        middle = _part(self.filled, boxes.shifted(face.box, _MIDDLE))
        points = (_part(self.filled, np.append(each, each + 1)) for each in face.landmarks)
        return middle.sum() >= _WHOLLY * middle.size and all(each.all() for each in points)

    def shows(self, face: ListedFace) -> bool:
        return bool(_part(self.changed, face.box).mean() <= _HARDLY)

    @property
    def area_ratio(self) -> float:
        """The changed pixels, as a multiple of those in the listed faces' boxes."""
        listed = np.zeros_like(self.changed)
        for face in self.frame.faces:
            _part(listed, face.box)[:] = True
        return float(self.changed.sum() / listed.sum())


def listed_in(show: Show) -> Iterator[ListedFrame]:
    """Yield the frames that have listed faces, including faces that are marked as unclear."""
    found = defaultdict(list)
    for row in read_table(show.folder / "faces.csv", ["time", "person", *_EDGES]):
        box = np.array([row.number(edge, is_signed=True) for edge in _EDGES])
        if row.text("person") != OBJECT:
            video = row.path("video") if row.has("video") else show.footage
            found[video].append((row.seconds("time"), row.text("person"), box))
    for video, own in sorted(found.items()):
        with Clip(video).open_video() as opened:
            times = np.array([time for _, time, _ in opened.timed_frames()])
        yield from listed_frames(video, ((np.abs(times - t).argmin(), p, b) for t, p, b in own))


def listed_frames(
    video: Path, faces: Iterable[tuple[int, str, np.ndarray]]
) -> Iterator[ListedFrame]:
    """Yield the frames of these faces, which are a frame's number, a name and a relative box."""
    by_frame, detector = defaultdict(list), HighRecallYuNet(Device(threads=1))
    for number, person, box in faces:
        by_frame[int(number)].append(ListedFace(person, box, np.empty((0, 2))))
    read = every_frame(Clip(video), wanted=by_frame)
    for number, frame in zip(sorted(by_frame), read, strict=True):
        (found,) = detector.detect([frame.image], detector.smallest_face(frame.image))
        own = []
        for face in by_frame[number]:
            box = face.box * np.tile(frame.image.shape[1::-1], 2)
            same = (each.landmarks for each in found if boxes.iou(box, each.box) > 0.5)
            own.append(replace(face, box=box, landmarks=next(same, face.landmarks)))
        yield ListedFrame(video, number, frame.image.shape, own)


def as_planned(plan: Plan, frames: Iterable[ListedFrame]) -> Iterator[Covering]:
    """Yield the covers of a plan, exactly, before any check of the copy adds to them."""
    for frame in frames:
        image = np.full(frame.shape[:2], 255, np.uint8)
        paint(image, plan.covers.at(frame.number), "fill")
        yield Covering(frame, is_covered := image < 128, is_covered)


def as_written(copy: Path, fill: int, frames: Sequence[ListedFrame]) -> Iterator[Covering]:
    """Yield the covers that a copy's pixels show."""
    wanted = {frame.number for frame in frames}
    pairs = (every_frame(Clip(each), wanted=wanted) for each in (frames[0].video, copy))
    for frame, before, after in zip(frames, *pairs, strict=True):
        images = before.image, resize(after.image, *frame.shape[1::-1])  # deface rounds the size
        source, written = (each.astype(np.int16) for each in images)
        is_filled = np.abs(written - fill).max(axis=2) <= _NOISE
        yield Covering(
            frame, is_filled, is_filled & (np.abs(written - source).max(axis=2) > _NOISE)
        )


def _part(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top, right, bottom = box.round().astype(int).clip(0)
    return image[top:bottom, left:right]
