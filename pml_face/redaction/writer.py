"""The writing of a redacted copy, which is searched for missed faces and then written again."""

from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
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
from pml_face.redaction import heads
from pml_face.redaction.covers import Style, covered_shares, paint
from pml_face.redaction.face_search import HighRecallYuNet, every_frame, search
from pml_face.redaction.lost_heads import followed
from pml_face.redaction.plan import Plan
from pml_face.redaction.sightings import ROUNDING, FrameBoxes, as_rows
from pml_face.redaction.stretch import Cause, faces_of

_CHECKS: tuple[Cause, ...] = ("check", "last check")  # each costs another encoding
_ACCOUNTED_FOR = 0.6  # the share of a find that lies under covers, or on faces that need none


@dataclass(frozen=True)
class RedactionWriter:
    """A writer of redacted copies, which checks each one with the face detector."""

    detector: HighRecallYuNet
    style: Style
    is_mute: bool

    def copy(self, source: Clip, target: Path, suffix: str, plan: Plan) -> tuple[Plan, int]:
        """Write a redacted copy to `target`, and again whenever a check finds an uncovered face.

        It returns the plan that was written last, and the number of checks. The faces that the last
        check finds are covered too, though that copy is not searched again.
        """
        seen, frames = plan.searched.seen, set(range(len(plan.times)))
        for checks, cause in enumerate(_CHECKS, start=1):
            sizes = self._write(source, target, suffix, plan)
            found = FrameBoxes.of(self._check(Clip(target), frames, sizes, plan))
            late = followed(source, seen, list(heads.convincing(seen, heads.linked(seen, found))))
            before, plan = len(plan.stretches), plan.plus(late, cause)
            new = (each for each in plan.stretches[before:] if each.state == "covered")
            if not (frames := {frame for each in new for frame in each.frames}):
                return plan, checks
        self._write(source, target, suffix, plan)
        return plan, len(_CHECKS)

    def _write(self, source: Clip, target: Path, suffix: str, plan: Plan) -> Integers:
        """Write the copy with the plan's covers, and return each source frame's size."""
        sizes, numbers = np.zeros((len(plan.times), 2), np.int32), iter(range(len(plan.times)))

        def draw(image: Image, time: float) -> None:
            frame = next(numbers, None)
            if frame is None or abs(plan.times[frame] - time) > ROUNDING:
                raise UnreadableClipError(source.name, "it changed while it was being redacted")
            sizes[frame] = image.shape[1::-1]
            paint(image, plan.covers.at(frame), self.style)

        if source.is_stills:
            draw(image := read_picture(path := Path(source.name), on_white=True), 0.0)
            write_picture(image, target, suffix, read_header(path).colours)
        else:
            write_copy(source, target, draw, CopyOptions.for_publishing(suffix, self.is_mute))
        return sizes

    def _check(
        self, copy: Clip, frames: Collection[int], sizes: Integers, plan: Plan
    ) -> Iterator[tuple[int, Floats]]:
        """Yield each of these frames' numbers, with the faces that the plan does not know of."""
        bare = faces_of(each for each in plan.stretches if each.state != "covered")
        with (
            closing(every_frame(copy, wanted=frames)) as read,
            progress.task("Checking the copy", len(frames)) as update,
        ):
            found = search(self.detector, read, copy.is_stills, is_check=True)
            searched = zip(sorted(frames), found, strict=False)
            for done, (number, (frame, faces)) in enumerate(searched, start=1):
                rows, own = _in_source(as_rows(frame, faces), frame, sizes[number]), bare.at(number)
                known = np.vstack([plan.covers.at(number), np.insert(own, 4, False, axis=1)])
                is_known = covered_shares(rows, known) >= _ACCOUNTED_FOR
                is_known |= (boxes.pairwise_iou(rows[:, :4], own) > heads.SAME_HEAD).any(axis=1)
                yield number, rows[~is_known]
                update(done)


def _in_source(rows: Floats, frame: Frame, size: Integers) -> Floats:
    """Convert boxes from the copy's frame to the source's.

    They differ where a source changes its size, and is fitted into the copy's frame.
    """
    canvas = frame.image.shape[1::-1]
    place = np.array(fitted_box(*size.tolist(), *canvas)) / np.tile(canvas, 2)
    rows[:, :4] = (rows[:, :4] - np.tile(place[:2], 2)) / np.tile(boxes.sizes(place), 2)
    return rows
