"""What is said in a video."""

from dataclasses import dataclass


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
