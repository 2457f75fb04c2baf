"""Joining named tracks into intervals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from pml_face.arrays import Floats, unit_rows
from pml_face.timeline.naming import NamedTrack

Span: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Boxes:
    """One track's sightings: a row (time, until, left, top, right, bottom) for each frame."""

    track: str
    confirmed: bool
    rows: Floats


@dataclass(frozen=True)
class Interval:
    """One person on screen, in seconds from the first frame. `person` is None for a stranger.

    `distance` is to the `nearest` enrolled person, by the interval's best evidence, and infinite
    in an archive that knows nobody. `boxes` is filled on request.
    """

    video: str
    person: str | None
    start: float
    end: float
    distance: float
    thumbnail: bytes = field(default=b"", repr=False, compare=False)
    boxes: tuple[Boxes, ...] = field(default=(), repr=False, compare=False)
    nearest: str | None = None
    #: In an archive, whether the user has labelled all its tracks.
    confirmed: bool | None = None
    #: The gaps that were bridged, each from its start to its end.
    gaps: tuple[Span, ...] = field(default=(), repr=False)

    @property
    def sightings(self) -> Floats | None:
        """The rows of all its `boxes`."""
        return np.vstack([each.rows for each in self.boxes]) if self.boxes else None

    @property
    def spans(self) -> list[Span]:
        """When the person really was on screen."""
        edges = [self.start, *(edge for gap in self.gaps for edge in gap), self.end]
        return list(zip(edges[::2], edges[1::2], strict=True))

    @property
    def seconds(self) -> float:
        """The time on screen, without the gaps."""
        return round(covered_seconds(self.spans), 3)


def covered_seconds(spans: Iterable[Span]) -> float:
    """A moment that is in several spans counts once, as a face and its mirror image do."""
    return sum(end - start for start, end in _joined(spans))


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


class _Presence:
    """An interval that may still grow."""

    def __init__(self, named: NamedTrack, keep_boxes: bool) -> None:
        self.person, self.start, self.end = named.person, named.track.start, named.track.end
        self.distance, self.thumbnail = named.distance, named.track.thumbnail
        self.nearest, self.quality = named.nearest, named.track.quality
        self.confirmed, self.spans = named.is_confirmed, [(self.start, self.end)]
        self.appearance = named.track.appearance * len(named.track.times)
        self.boxes = [_boxes(named)] if keep_boxes else []

    def absorb(self, other: "_Presence") -> None:
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        if other.distance < self.distance:
            self.distance, self.nearest = other.distance, other.nearest
        if other.quality > self.quality:
            self.quality, self.thumbnail = other.quality, other.thumbnail
        self.confirmed = self.confirmed and other.confirmed
        self.appearance = self.appearance + other.appearance
        self.boxes += other.boxes
        self.spans = _joined(self.spans + other.spans)


class IntervalBuilder:
    """Bridges a person's gaps up to `max_gap`. Strangers are told apart by their appearance."""

    def __init__(self, video: str, max_gap: float, same_person: float, keep_boxes: bool) -> None:
        self._video, self._same_person, self._keep_boxes = video, same_person, keep_boxes
        self._max_gap = max_gap + 1e-6
        self._open: list[_Presence] = []

    def add(self, named: NamedTrack) -> None:
        grown = _Presence(named, self._keep_boxes)
        for other in [other for other in self._open if self._belong_together(grown, other)]:
            if self._belong_together(grown, other):  # two strangers at once may both have fitted
                self._open.remove(other)
                grown.absorb(other)
        self._open.append(grown)

    def close(self, horizon: float) -> Iterator[Interval]:
        """The intervals that no track starting from `horizon` on could extend."""
        for each in [each for each in self._open if each.end + self._max_gap < horizon]:
            self._open.remove(each)
            yield Interval(
                self._video,
                each.person,
                round(each.start, 3),
                round(each.end, 3),
                each.distance,
                each.thumbnail,
                tuple(each.boxes),
                each.nearest,
                each.confirmed,
                tuple((round(a[1], 3), round(b[0], 3)) for a, b in pairwise(each.spans)),
            )

    def _belong_together(self, a: _Presence, b: _Presence) -> bool:
        gap = max(a.start, b.start) - min(a.end, b.end)
        if a.person != b.person or gap > self._max_gap:
            return False
        cosine = float(unit_rows(a.appearance) @ unit_rows(b.appearance))
        return a.person is not None or (gap > -1e-6 and cosine >= self._same_person)


def _boxes(named: NamedTrack) -> Boxes:
    track = named.track
    rows = np.column_stack([track.times, track.shown_until, track.boxes])
    return Boxes(f"t{track.id}", bool(named.is_confirmed), rows)
