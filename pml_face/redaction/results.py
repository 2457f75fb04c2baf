"""What redaction returns. Times are seconds from the first frame."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Visible:
    """A face that was left to be seen. `person` is None for somebody who has no name."""

    person: str | None
    start: float
    end: float
    #: Where it is in the middle of that time, as fractions of the frame.
    box: tuple[float, ...]


@dataclass(frozen=True)
class Doubt:
    """A moment that a person should look at."""

    start: float
    end: float
    reason: str


@dataclass(frozen=True)
class Redacted:
    """One copy, or with an `error`, why there is none. It was searched again `checks` times."""

    source: str
    out: str
    frames: int = 0
    covered_frames: int = 0
    checks: int = 0
    visible: tuple[Visible, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    error: str | None = None
