"""The results that `redact` returns. Times are seconds from the first frame."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Visible:
    """A time range in which a face was left uncovered.

    `person` is None for somebody who has no name.
    """

    person: str | None
    start: float
    end: float
    #: Where it is in the middle of that time, as fractions of the frame.
    box: tuple[float, ...]


@dataclass(frozen=True)
class Doubt:
    """A time range of a copy that the user should review, and the reason why."""

    start: float
    end: float
    reason: str
    #: Where to look in the middle of that time, as fractions of the frame, if at one place.
    box: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Redacted:
    """The result of redacting one file, or the `error` that prevented its copy.

    `checks` is how many times the written copy was searched for faces that were missed.
    """

    source: str
    out: str
    frames: int = 0
    covered_frames: int = 0
    checks: int = 0
    visible: tuple[Visible, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    error: str | None = None
