"""The minutes in which a video's speech is transcribed."""

import math

#: Speech is transcribed by the minute. Each real edge is at a pause within so many seconds of that.
MINUTE, REACH = 60, 5


def minutes_in(duration: float) -> int:
    """Count the minutes in which a video is transcribed. The last takes in a brief rest."""
    return max(1, math.ceil((duration - 2 * REACH) / MINUTE))
