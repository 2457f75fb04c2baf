"""The compact record of a search of every frame: a few numbers for each frame and each face."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter

from pml_face.arrays import Floats, Integers, Mask
from pml_face.faces import Face, boxes, crops
from pml_face.media import Frame
from pml_face.media.frame_signature import FrameSignature

#: In seconds. Stored times are those of frames, but have lost their last digits.
ROUNDING = 1e-3
# A cut ends every cover, so only a plain one counts: in mean colour levels, and against the
# frames around it. A flash has two such steps, and is no cut.
_LEAST_STEP, _TIMES_THE_REST, _NEIGHBOURS = 10.0, 2.5, 4
_LEAST_JUMP = 3.0  # the same, for a cut that only has to be told from a dissolve


@dataclass(frozen=True)
class FrameBoxes:
    """A table of boxes, sorted by frame number.

    Each row starts with a box in fractions of the frame, and `frames` has its frame's number.
    """

    frames: Integers
    rows: Floats

    @classmethod
    def of(cls, parts: Iterable[tuple[int, Floats]], columns: int) -> Self:
        """Return the table of these (frame number, rows) pairs, with `columns` numbers a row."""
        frames, numbers = array("q"), array("f")
        for frame, rows in parts:
            frames.extend([frame] * len(rows))
            numbers.frombytes(np.asarray(rows, np.float32).tobytes())
        order = np.argsort(frames, kind="stable")
        return cls(np.array(frames, int)[order], np.array(numbers).reshape(-1, columns)[order])

    def span(self, frame: int) -> slice:
        """Return the slice of the rows that belong to a frame."""
        return slice(*np.searchsorted(self.frames, [frame, frame + 1]).tolist())

    def at(self, frame: int) -> Floats:
        """Return the rows of a frame."""
        return self.rows[self.span(frame)]

    def only(self, is_kept: Mask) -> Self:
        """Return the table of the rows that the mask keeps."""
        return type(self)(self.frames[is_kept], self.rows[is_kept])

    def plus(self, other: Self) -> Self:
        """Return the table of the rows of both tables."""
        order = np.argsort(frames := np.append(self.frames, other.frames), kind="stable")
        return type(self)(frames[order], np.vstack([self.rows, other.rows])[order])


@dataclass(frozen=True)
class Sightings:
    """The faces detected in every frame of a file, with the frames' times in seconds.

    Each row of `faces` is a box and its score. `steps` say how much each frame differs from the
    previous one. `changes` say how much each face differs from the one at its place in the previous
    frame, as the cosine distance of their pixel templates.
    """

    times: Floats
    steps: Floats
    faces: FrameBoxes
    changes: Floats

    @classmethod
    def of(cls, searched: Iterable[tuple[Frame, Sequence[Face]]]) -> "Sightings":
        """Return the record of these frames and their faces, without keeping any pixels."""
        times, steps, changes = array("d"), array("f"), array("f")

        def noted() -> Iterator[tuple[int, Floats]]:
            before: tuple[FrameSignature, Floats, Floats] | None = None
            for number, (frame, faces) in enumerate(searched):
                signature, rows = frame.signature, as_rows(frame, faces)
                templates = np.array([crops.template(frame.image, face) for face in faces])
                steps.append(signature.step_from(before[0]) if before else 0)
                changes.extend(
                    _changes(rows, templates, *before[1:]) if before else [0] * len(rows)
                )
                times.append(frame.time)
                before = signature, rows, templates
                yield number, rows

        faces = FrameBoxes.of(noted(), 5)
        return cls(np.array(times), np.array(steps), faces, np.array(changes))

    @cached_property
    def shots(self) -> Integers:
        """The shot number of each frame, counting only clear cuts."""
        return self._parts(_LEAST_STEP)

    @cached_property
    def takes(self) -> Integers:
        """The shot number of each frame, counting slight cuts too.

        An example is a cut between two people in one studio.
        """
        return self._parts(_LEAST_JUMP)

    @cached_property
    def ends(self) -> Floats:
        """The time at which each frame leaves the screen."""
        return np.append(self.times[1:], 2 * self.times[-1] - self.times[-2:][0])

    def nearest(self, times: Floats) -> Integers:
        """Return the number of the first frame at or after each time, or else of the last frame."""
        return np.searchsorted(self.times, times - ROUNDING).clip(max=len(self.times) - 1)

    def _parts(self, least_step: float) -> Integers:
        around = np.arange(2 * _NEIGHBOURS + 1) != _NEIGHBOURS
        rest = maximum_filter(self.steps, footprint=around, mode="constant")
        return np.cumsum(self.steps > np.maximum(least_step, _TIMES_THE_REST * rest))

    def between(self, start: float, end: float) -> range:
        """Return the numbers of the frames that appear from `start` on, and before `end`."""
        return range(*np.searchsorted(self.times, [start - ROUNDING, end - ROUNDING]).tolist())


def as_rows(frame: Frame, faces: Sequence[Face]) -> Floats:
    """Return a row for each face, with its box in fractions of the frame and its score."""
    rows = np.array([[*face.box, face.confidence] for face in faces]).reshape(-1, 5)
    return rows / [*frame.image.shape[1::-1] * 2, 1]


def _changes(rows: Floats, templates: Floats, earlier: Floats, theirs: Floats) -> list[float]:
    if not (len(rows) and len(earlier)):
        return [1.0] * len(rows)
    nearest = boxes.pairwise_iou(rows[:, :4], earlier[:, :4]).argmax(axis=1)
    return (1 - np.einsum("ij,ij->i", templates, theirs[nearest])).tolist()
