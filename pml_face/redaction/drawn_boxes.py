"""Following a box that the user has drawn, forwards or backwards in time, as a few keyframes."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.errors import UnreadableClipError, UsageError
from pml_face.faces import boxes
from pml_face.media import Clip
from pml_face.media.deinterlace import progressive
from pml_face.media.frame_signature import FrameSignature
from pml_face.redaction.added_boxes import Added
from pml_face.redaction.optical_flow import grey, moved
from pml_face.redaction.results import Doubt

_ROUNDING = 1e-3  # seconds
_MOST_HELD = 200_000_000  # bytes of frames that are kept to be read backwards
_PATIENCE = 0.25  # seconds for which a lost box is looked for, as after a flash
_TOLERANCE = 0.02  # how far the keyframes may stray from the path, in sizes of the box


@dataclass(frozen=True)
class Followed:
    """The path of a box, as keyframes of time, left, top, right and bottom in order of time.

    If it `is_lost`, a cut came or its pixels went, and the path ends short of what was asked for.
    """

    path: list[list[float]]
    is_lost: bool


class _Frame(NamedTuple):
    time: float
    grey: Image
    signature: FrameSignature


def follow(clip: Clip, box: Sequence[float], time: float, until: float) -> Followed:
    """Follow a box from the frame on screen at `time` to that at `until`, which may be earlier.

    The box is in fractions of the frame, and times are in seconds from the first frame.
    """
    edges = np.array(box, float)
    if clip.is_stills:
        raise UsageError("a box on a photo has nothing to follow")
    if boxes.sizes(edges.clip(0, 1)).min() <= _ROUNDING:
        raise UsageError("a box needs left before right and top before bottom, in the frame")
    with closing((_backwards if until < time else _forwards)(clip, time, until)) as frames:
        if (first := next(frames, None)) is None:
            raise UnreadableClipError(clip.name, f"there is no frame at {time:g} s")
        rows, is_lost = _path(first, frames, edges)
    return Followed(_thinned(rows[rows[:, 0].argsort()]).round(5).tolist(), is_lost)


def held_doubts(added: Iterable[Added], duration: float) -> Iterator[Doubt]:
    """Yield a doubt for each part of a box's time range in which it could not be followed."""
    for number, each in enumerate(added, start=1):
        for first, last in each.held:
            if (start := max(first, each.start)) < (end := min(last, each.end, duration)):
                box = tuple(each.at(np.array([(start + end) / 2]))[0].round(4).tolist())
                reason = f"Box {number} could not be followed here, so it holds still."
                yield Doubt(round(start, 3), round(end, 3), reason, box)


def _path(first: _Frame, frames: Iterable[_Frame], box: Floats) -> tuple[Floats, bool]:
    """Return a row for each frame in which the box was found, and whether it was then lost."""
    rows, found_in, latest = [[first.time, *box]], first, first
    for latest in frames:
        is_cut = latest.signature.is_cut_from(found_in.signature)
        there = None if is_cut else moved(found_in.grey, latest.grey, box)
        if there is not None and _is_in_frame(there):
            box, found_in = there, latest
            rows.append([latest.time, *box])
        elif abs(latest.time - found_in.time) > _PATIENCE:
            break
    return np.array(rows), latest is not found_in


def _is_in_frame(box: Floats) -> bool:
    return bool((abs(boxes.centres(box) - 0.5) < 0.5).all() and boxes.sizes(box).max() < 2)


def _forwards(clip: Clip, start: float, end: float) -> Generator[_Frame, None, None]:
    """Yield the frames that are on screen from `start` to `end`."""
    with clip.open_video() as video:
        timed, before = progressive(each[:2] for each in video.timed_frames(start)), None
        # A frame is on screen until the next one comes, whatever length it states.
        for frame, time in chain(timed, [(None, math.inf)]):
            if before and time > start + _ROUNDING:
                image = video.upright(before[0])
                yield _Frame(before[1], grey(image), FrameSignature(image))
            if frame is None or time > end + _ROUNDING:
                return
            before = frame, time


def _backwards(clip: Clip, end: float, start: float) -> Generator[_Frame, None, None]:
    """Yield those frames in reverse, decoding as many at a time as fit in `_MOST_HELD`."""
    while True:
        held = list[_Frame]()
        for frame in _forwards(clip, start, end):
            held.append(frame)
            del held[: -max(2, _MOST_HELD // frame.grey.nbytes)]
        yield from reversed(held)
        if not held or held[0].time <= start + _ROUNDING:
            return
        end = held[0].time - 2 * _ROUNDING


def _thinned(rows: Floats) -> Floats:
    """Return the rows between which linear interpolation follows all, by Douglas and Peucker."""
    kept, spans = {0, len(rows) - 1}, [(0, len(rows) - 1)]
    while spans:
        first, last = spans.pop()
        part, ends = rows[first : last + 1], rows[[first, last]]
        line = np.column_stack([np.interp(part[:, 0], ends[:, 0], edge) for edge in ends.T[1:]])
        errors = (abs(line - part[:, 1:]) / np.tile(boxes.sizes(part[:, 1:]), 2)).max(axis=1)
        if errors.max() > _TOLERANCE:
            kept.add(worst := first + int(errors.argmax()))
            spans += [(first, worst), (worst, last)]
    return rows[sorted(kept)]
