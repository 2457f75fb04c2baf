"""Following heads by their pixels through the frames in which the detector lost them."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from pml_face import progress
from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.media import Clip
from pml_face.redaction import optical_flow
from pml_face.redaction.face_search import every_frame
from pml_face.redaction.heads import HEAD, SAME_HEAD, SURE, Head, linked, seconds_seen
from pml_face.redaction.sightings import SCORE, FrameBoxes, Sightings, placed

# The seconds for which a head is followed, by its best score. Longer covers more of a turned head,
# and more of the wall that it has left. A head that was barely seen is not followed for long.
_SCORES, _SECONDS = (0.62, 0.75, 0.85), (0.2, 0.6, 2.0)
_BRIEFEST, _TIMES_SEEN = 0.15, 3
_COASTING = 0.2  # seconds for which a box keeps its speed where its pixels cannot be followed
_BEHIND = 0.3  # seconds on another head, after which it is that head's pixels that are followed


@dataclass
class _Follower:
    """A box that is followed away from a detection, through the `frames` that are left."""

    box: Floats
    speed: Floats
    frames: range
    coasted: float = 0.0
    behind: float = 0.0

    def step(self, seen: Sightings, before: Image, after: Image, detected: FrameBoxes) -> bool:
        """Move on by one frame, and return whether the head is still there and still undetected."""
        if not self.frames:
            return False
        frame, self.frames = self.frames[0], self.frames[1:]
        if (found := optical_flow.moved(before, after, self.box)) is None:
            if self.coasted >= _COASTING:
                return False
            self.coasted += seen.durations[frame]
            found = self.box + np.tile(self.speed, 2)
        self.box, self.speed = found, boxes.centres(found) - boxes.centres(self.box)
        is_in_frame = bool((boxes.sizes(found.clip(0, 1)) > 0).all())
        # Where a face is detected, this head is either that one, or behind it.
        rows, centre = detected.at(frame), boxes.centres(found)
        is_met = (boxes.iou(found, rows[:, :4]) > SAME_HEAD) | boxes.contain(rows[:, :4], centre)
        if boxes.contain(boxes.shifted(rows[rows[:, SCORE] >= SURE, :4], HEAD), centre).any():
            self.behind += seen.durations[frame]
        return is_in_frame and not is_met.any() and self.behind <= _BEHIND


def followed(clip: Clip, seen: Sightings, heads: Sequence[Head]) -> list[Head]:
    """Return the heads, followed forwards and backwards from wherever their detections end.

    Heads that this connects become one.
    """
    detected = FrameBoxes.of_rows([(head.frames, head.rows) for head in heads])
    starts = defaultdict(list)
    for frame, follower in (each for head in heads for each in _followers(seen, head)):
        starts[frame].append(follower)
    between = FrameBoxes.of(_follow(clip, seen, starts, detected) if starts else (), 4)
    merged = ((n, placed(_averaged(between.at(n)), 0)) for n in np.unique(between.frames).tolist())
    return linked(seen, detected.plus(FrameBoxes.of(merged)))


def _followers(seen: Sightings, head: Head) -> Iterator[tuple[int, _Follower]]:
    """Yield a follower, with the frame at which it starts, for each end of a run of detections."""
    by_score = float(np.interp(head.score, _SCORES, _SECONDS))
    seconds = min(by_score, _BRIEFEST + _TIMES_SEEN * seconds_seen(seen, head))
    for step in (1, -1):
        frames, found = head.frames[::step], head.rows[::step, :4].astype(float)
        gaps = np.abs(np.diff(frames, append=frames[-1] + step * len(seen.times)))
        for at in np.flatnonzero(gaps > 1).tolist():
            is_run = at > 0 and gaps[at - 1] == 1
            speed = boxes.centres(found[at]) - boxes.centres(found[at - is_run])
            if ahead := seen.within(frame := int(frames[at]), step * seconds)[: gaps[at] - 1]:
                yield frame, _Follower(found[at], speed, ahead)


def _follow(
    clip: Clip, seen: Sightings, starts: dict[int, list[_Follower]], detected: FrameBoxes
) -> Iterator[tuple[int, Floats]]:
    """Yield frame numbers with followed boxes, from one pass that keeps the latest frames."""
    ranges = [each.frames for own in starts.values() for each in own]
    wanted = sorted(set(starts).union(*ranges))
    recent, live = deque[Image](maxlen=max(map(len, ranges)) + 1), list[_Follower]()
    with (
        closing(every_frame(clip, wanted=set(wanted))) as read,
        progress.task("Following heads", len(wanted)) as update,
    ):
        for done, (number, frame) in enumerate(zip(wanted, read, strict=False), start=1):
            recent.append(optical_flow.grey(frame.image))
            live = [each for each in live if each.step(seen, recent[-2], recent[-1], detected)]
            yield from ((number, each.box[None]) for each in live)
            for each in starts.get(number, ()):
                if each.frames.step > 0:
                    live.append(each)
                    continue
                for back in range(1, len(each.frames) + 1):
                    if not each.step(seen, recent[-back], recent[-back - 1], detected):
                        break
                    yield number - back, each.box[None]
            update(done)


def _averaged(found: Floats) -> Floats:
    """Average the boxes of one frame that overlap, as both ends of a gap follow the same head."""
    is_same = boxes.pairwise_iou(found, found) > SAME_HEAD
    means = is_same @ found / is_same.sum(axis=1, keepdims=True)
    return means[is_same.argmax(axis=1) == range(len(found))]
