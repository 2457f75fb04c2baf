"""The division of a video into one-minute chunks for transcription."""

import math

#: The chunk length in seconds, and how far a boundary may move to fall on a pause.
MINUTE, REACH = 60, 5


def minutes_in(duration: float) -> int:
    """Return the number of one-minute chunks in a video. A short remainder joins the last one."""
    return max(1, math.ceil((duration - 2 * REACH) / MINUTE))
