"""The writing of a redacted copy, which is searched for missed faces and then written again."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from pml_face import progress
from pml_face.arrays import Floats, Image, Integers
from pml_face.errors import UnreadableClipError
from pml_face.faces import boxes
from pml_face.media import Clip, Frame
from pml_face.media.pictures import read_header, read_picture, write_picture
from pml_face.media.video_copy import CopyOptions, write_copy
from pml_face.media.video_writer import fitted_box
from pml_face.redaction.added_boxes import Added
from pml_face.redaction.covers import Covers, cover
from pml_face.redaction.face_search import HighRecallYuNet, every_frame, search
from pml_face.redaction.plan import Plan
from pml_face.redaction.sightings import ROUNDING, FrameBoxes, Sightings, as_rows
from pml_face.redaction.styles import Style, covered_shares, paint

_MOST_CHECKS = 2  # each costs another encoding
_FOUND, _LEAST_COVERED = (
    0.6,
    0.7,
)  # the score that counts in a check, and the covered share that is too low
_SHOWN = 0.5  # a find that lies so far within a shown face is that face


@dataclass(frozen=True)
class CopyOutcome:
    """The outcome of writing one copy: its covers, and what the checks of it found.

    `late` has the faces that only a check found, and `unchecked` those that the last check found.
    """

    covers: Covers
    checks: int
    late: FrameBoxes
    unchecked: FrameBoxes


@dataclass(frozen=True)
class RedactionWriter:
    """A writer of redacted copies, which checks each one with the face detector."""

    detector: HighRecallYuNet
    style: Style
    is_mute: bool

    def copy(
        self, source: Clip, target: Path, suffix: str, plan: Plan, added: Sequence[Added]
    ) -> CopyOutcome:
        """Write a redacted copy to `target`, and again whenever a check finds an uncovered face.

        The faces that the last check finds are covered too, though that copy is not searched again.
        """
        seen, (hidden, shown) = plan.seen, plan.faces
        late = found = FrameBoxes.of((), 5)
        before: Covers | None = None
        for checks in count():
            covers = cover(seen, hidden.plus(late), shown, added)
            sizes = self._write(source, target, suffix, seen, covers.boxes)
            if checks == _MOST_CHECKS:
                break
            frames = range(len(seen.times)) if before is None else _changed(before, covers)
            found = FrameBoxes.of(self._check(Clip(target), frames, sizes, covers.boxes, shown), 5)
            if not len(found.frames):
                return CopyOutcome(covers, checks + 1, late, found)
            late, before = late.plus(found), covers
        return CopyOutcome(covers, checks, late, found)

    def _write(
        self, source: Clip, target: Path, suffix: str, seen: Sightings, covers: FrameBoxes
    ) -> Integers:
        """Write the copy with these covers, and return each source frame's width and height."""
        sizes, numbers = np.zeros((len(seen.times), 2), np.int32), iter(range(len(seen.times)))

        def draw(image: Image, time: float) -> None:
            frame = next(numbers, None)
            if frame is None or abs(seen.times[frame] - time) > ROUNDING:
                raise UnreadableClipError(source.name, "it changed while it was being redacted")
            sizes[frame] = image.shape[1::-1]
            paint(image, covers.at(frame), self.style)

        if source.is_stills:
            draw(image := read_picture(path := Path(source.name), on_white=True), 0.0)
            write_picture(image, target, suffix, read_header(path).colours)
        else:
            write_copy(source, target, draw, CopyOptions.for_publishing(suffix, self.is_mute))
        return sizes

    def _check(
        self,
        copy: Clip,
        frames: Collection[int],
        sizes: Integers,
        covers: FrameBoxes,
        shown: FrameBoxes,
    ) -> Iterator[tuple[int, Floats]]:
        """Yield each of these frames' numbers, with the faces in it that are wrongly uncovered."""
        with (
            closing(every_frame(copy, wanted=frames)) as read,
            progress.task("Checking the copy", len(frames)) as update,
        ):
            searched = zip(
                sorted(frames),
                search(self.detector, read, copy.is_stills, is_check=True),
                strict=False,
            )
            for done, (number, (frame, faces)) in enumerate(searched, start=1):
                rows = _in_source(as_rows(frame, faces), frame, sizes[number])
                rows = rows[
                    (rows[:, 4] >= _FOUND)
                    & (covered_shares(rows, covers.at(number)) < _LEAST_COVERED)
                ]
                own = shown.at(number)[:, :4]
                is_shown = (covered_shares(rows, own) > _SHOWN) | (
                    boxes.pairwise_iou(rows[:, :4], own) > _SHOWN / 2
                ).any(axis=1)
                yield number, rows[~is_shown]
                update(done)


def _changed(before: Covers, after: Covers) -> set[int]:
    """Return the numbers of the frames whose covers have changed."""
    old, new = before.boxes, after.boxes
    return {n for n in np.unique(new.frames).tolist() if not np.array_equal(old.at(n), new.at(n))}


def _in_source(rows: Floats, frame: Frame, size: Integers) -> Floats:
    """Convert boxes from the copy's frame to the source's.

    They differ where a source changes its size, and is fitted into the copy's frame.
    """
    canvas = frame.image.shape[1::-1]
    place = np.array(fitted_box(*size.tolist(), *canvas)) / np.tile(canvas, 2)
    rows[:, :4] = (rows[:, :4] - np.tile(place[:2], 2)) / np.tile(boxes.sizes(place), 2)
    return rows
