"""The result types that a recognizer returns."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Candidate:
    """A known person, and their distance from the clip that was classified."""

    person: str
    distance: float


@dataclass(frozen=True)
class Identification:
    """The result of classifying a clip. `candidates` has one entry per person, nearest first.

    `frames` is how many frames were used, and `threshold` is the distance that the nearest
    candidate had to be within, if any applied.
    """

    clip: str
    status: Literal["identified", "unknown", "no-face", "unreadable"]
    person: str | None = None
    candidates: tuple[Candidate, ...] = ()
    frames: int = 0
    message: str | None = None
    threshold: float | None = None
    #: The probability that the name is right, if there is one and the features have a calibration.
    confidence: float | None = None


@dataclass(frozen=True)
class Suspect:
    """A training clip whose label may be wrong."""

    clip: str
    person: str
    kind: Literal["duplicate", "mislabelled"]
    other_person: str | None
    message: str


@dataclass(frozen=True)
class ModelInfo:
    """A summary of a model. `people` gives each person's number of clips."""

    format_version: int
    method: str
    chosen: dict[str, Any]
    embedder: str | None
    extraction: dict[str, Any] | None
    weights: dict[str, str]
    feature_dim: int
    people: dict[str, int]
    clips: int
    enrolled_since_fit: int
    seed: int
    threshold: float
    false_alarm: float
    false_alarm_measured: bool
    threshold_basis: str
    cropped: bool
    views: int


@dataclass(frozen=True)
class Change:
    """A summary of an edit or an undo, with the number of tracks whose name it changed or removed.

    `id` is set if `undo` can revert the change.
    """

    summary: str
    renamed_tracks: int
    id: int | None = None
