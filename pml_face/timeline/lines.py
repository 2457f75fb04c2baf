"""What is said in a video."""

import math
from dataclasses import dataclass

#: Speech is transcribed by the minute. Each real edge is at a pause within so many seconds of that.
MINUTE, REACH = 60, 5


def minutes_in(duration: float) -> int:
    """Count the minutes in which a video is transcribed. The last takes in a brief rest."""
    return max(1, math.ceil((duration - 2 * REACH) / MINUTE))


@dataclass(frozen=True)
class Line:
    """A sentence or a subtitle. It has a `track` and its `group` if a face is seen to say it.

    `person` is that track's name: the user's label if `confirmed`, and else a guess.
    """

    video: str
    start: float
    end: float
    person: str | None
    confirmed: bool
    text: str
    track: str | None
    group: str | None
    video_id: str
