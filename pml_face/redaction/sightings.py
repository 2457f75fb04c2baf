"""The compact record of a search of every frame: a few numbers for each frame and each face."""

from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter

from pml_face.arrays import Floats, Image, Integers, Mask
from pml_face.faces import Face
from pml_face.media import Frame
from pml_face.media.frame_signature import FrameSignature
from pml_face.redaction import optical_flow

#: In seconds. Stored times are those of frames, but have lost their last digits.
ROUNDING = 1e-3
#: The columns of a face's row, after its box: its score, and how unlike its pixels are to those
#: of the frame before and of a moment before, from 0 up. `DRIFT` is NaN where it is not known.
SCORE, CHANGE, DRIFT = range(4, _COLUMNS := 7)
_MOMENT = 0.75  # seconds, in which even a listener's head changes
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
    def of(cls, parts: Iterable[tuple[int, Floats]], columns: int = _COLUMNS) -> Self:
        """Return the table of these (frame number, rows) pairs, with `columns` numbers a row."""
        frames, numbers = array("q"), array("f")
        for frame, rows in parts:
            frames.extend([frame] * len(rows))
            numbers.frombytes(np.asarray(rows, np.float32).tobytes())
        return cls.of_rows([(np.array(frames), np.array(numbers).reshape(-1, columns))], columns)

    @classmethod
    def of_rows(cls, parts: Sequence[tuple[Integers, Floats]], columns: int = _COLUMNS) -> Self:
        """Return the table of these pairs of frame numbers and as many rows."""
        frames = np.concatenate([np.empty(0, int), *(own for own, _ in parts)])
        rows = np.vstack([np.empty((0, columns), np.float32), *(own for _, own in parts)])
        order = np.argsort(frames, kind="stable")
        return cls(frames[order], rows[order])

    def span(self, frame: int) -> slice:
        """Return the slice of the rows that belong to a frame."""
        return slice(*np.searchsorted(self.frames, [frame, frame + 1]).tolist())

    def at(self, frame: int) -> Floats:
        """Return the rows of a frame."""
        return self.rows[self.span(frame)]

    def pairs(self, frames: Integers) -> tuple[Integers, Integers]:
        """Return the indices of each of `frames` and each row of that frame, as two arrays."""
        firsts, stops = np.searchsorted(self.frames, [frames, frames + 1])
        theirs = np.repeat(np.arange(len(frames)), stops - firsts)
        return theirs, firsts[theirs] + np.arange(len(theirs)) - np.searchsorted(theirs, theirs)

    def plus(self, other: Self) -> Self:
        """Return the table of the rows of both tables."""
        parts = [(each.frames, each.rows) for each in (self, other)]
        return self.of_rows(parts, self.rows.shape[1])


@dataclass(frozen=True)
class Sightings:
    """The faces detected in every frame of a file, with the frames' times in seconds.

    `steps` say how much each frame differs from the previous one.
    """

    times: Floats
    steps: Floats
    faces: FrameBoxes

    @classmethod
    def of(cls, searched: Iterable[tuple[Frame, Sequence[Face]]]) -> "Sightings":
        """Return the record of these frames and their faces, without keeping any pixels."""
        times, steps = array("d"), array("f")

        def noted() -> Iterator[tuple[int, Floats]]:
            before: FrameSignature | None = None
            recent = deque[Image]()
            for number, (frame, faces) in enumerate(searched):
                rows, image = as_rows(frame, faces), optical_flow.grey(frame.image)
                while len(recent) > 1 and frame.time - times[1 - len(recent)] >= _MOMENT:
                    recent.popleft()
                for row in rows if recent else ():
                    row[CHANGE:] = optical_flow.unlikeness(image, row[:4], recent[-1], recent[0])
                steps.append(frame.signature.step_from(before) if before else 0)
                times.append(frame.time)
                recent.append(image)
                before = frame.signature
                yield number, rows

        faces = FrameBoxes.of(noted())
        return cls(np.array(times), np.array(steps), faces)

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

    @cached_property
    def durations(self) -> Floats:
        return self.ends - self.times

    @cached_property
    def has_history(self) -> Mask:
        """Whether each frame is far enough into its shot for `DRIFT` to have a meaning."""
        earlier = np.searchsorted(self.times, self.times - _MOMENT, side="right") - 1
        return (earlier >= 0) & (self.shots[earlier] == self.shots)

    def _parts(self, least_step: float) -> Integers:
        around = np.arange(2 * _NEIGHBOURS + 1) != _NEIGHBOURS
        rest = maximum_filter(self.steps, footprint=around, mode="constant")
        return np.cumsum(self.steps > np.maximum(least_step, _TIMES_THE_REST * rest))

    def frame_at(self, times: Floats | float) -> Integers:
        """Return the number of the frame that is on screen at each time, or else the nearest."""
        return np.maximum(np.searchsorted(self.times, np.add(times, ROUNDING)) - 1, 0)

    def during(self, start: float, end: float) -> range:
        """Return the numbers of the frames that are on screen in this time, and at least one."""
        first = int(self.frame_at(start))
        return range(first, max(first + 1, int(np.searchsorted(self.times, end - ROUNDING))))

    def within(self, frame: int, seconds: float) -> range:
        """Return the next frames of a shot for so long, or if negative the earlier ones.

        There is at least one, unless the shot ends.
        """
        first, stop = np.searchsorted(self.shots, self.shots[frame] + np.arange(2)).tolist()
        reached = int(self.frame_at(self.times[frame] + seconds))
        if seconds > 0:
            return range(frame + 1, min(max(reached, frame + 1) + 1, stop))
        return range(frame - 1, max(reached, first) - 1, -1)


def placed(found: Floats, score: float | Floats) -> Floats:
    """Return the rows of boxes whose pixels have not been compared with any others."""
    rows = np.zeros((len(found), _COLUMNS))
    rows[:, :4], rows[:, SCORE], rows[:, DRIFT] = found, score, np.nan
    return rows


def as_rows(frame: Frame, faces: Sequence[Face]) -> Floats:
    """Return a row for each face, with its box in fractions of the frame."""
    found = np.array([face.box for face in faces]).reshape(-1, 4) / (frame.image.shape[1::-1] * 2)
    return placed(found, np.array([face.confidence for face in faces]))
