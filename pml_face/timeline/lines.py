"""The division of a video into chunks for transcription, and the matching of lines by time."""

import math
from collections.abc import Sequence

from pml_face.timeline.spans import Span

#: The chunk length in seconds, and how far a boundary may move to fall on a pause.
MINUTE, REACH = 60, 5
_SAME_IOU = 0.8  # of two hearings of one line, which a line that is said over it seldom reaches


def minutes_in(duration: float) -> int:
    """Return the number of one-minute chunks in a video. A short remainder joins the last one."""
    return max(1, math.ceil((duration - 2 * REACH) / MINUTE))


def same_speech(line: Span, heard: Sequence[Span], may_be_longer: bool) -> list[int]:
    """Return the indices of the spans of a new hearing that stand for an earlier line.

    That is the one with about its times, or else all that lie mostly within it. Failing those, and
    if it `may_be_longer`, it is the one within which the line mostly lies.
    """
    shared = [min(line[1], end) - max(line[0], start) for start, end in heard]
    lengths, length = [end - start for start, end in heard], line[1] - line[0]
    near = [at for at, seconds in enumerate(shared) if seconds > 0]
    ious = {at: shared[at] / (lengths[at] + length - shared[at]) for at in near}
    best = sorted(ious, key=lambda at: -ious[at])[:1]
    if best and ious[best[0]] >= _SAME_IOU:
        return best
    within = [at for at in near if 2 * shared[at] >= lengths[at]]
    return within or [at for at in best if may_be_longer and 2 * shared[at] >= length]
