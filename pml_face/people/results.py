"""What a recognizer returns."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Candidate:
    person: str
    distance: float


@dataclass(frozen=True)
class Identification:
    """Who a clip shows. `candidates` has one for each person, nearest first.

    `frames` is how many frames the answer rests on, and `threshold` the distance that the nearest
    candidate had to be within, if any applied.
    """

    clip: str
    status: Literal["identified", "unknown", "no-face", "unreadable"]
    person: str | None = None
    candidates: tuple[Candidate, ...] = ()
    frames: int = 0
    message: str | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class Suspect:
    """A training clip whose label deserves a second look."""

    clip: str
    person: str
    kind: Literal["duplicate", "mislabelled"]
    other_person: str | None
    message: str


@dataclass(frozen=True)
class ModelInfo:
    """A model in brief. `people` gives each person's number of clips."""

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
    """What was done or undone, and how many tracks now have another name or none.

    `id` is given if `undo` can take the change back.
    """

    summary: str
    renamed_tracks: int
    id: int | None = None
