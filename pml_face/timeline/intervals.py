"""Joining of named tracks into the intervals in which each person is on screen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from pml_face.arrays import Floats
from pml_face.faces import Track
from pml_face.identity.probability import rounded_confidence
from pml_face.people.stored_video import NamedTrack
from pml_face.timeline.spans import Span, covered_seconds, gaps, joined, outside, shared

_MIN_DURATION = 0.015  # seconds: less than any frame, and more than rounding
_JITTER = 0.5  # seconds for which a face may cross `min_size` and start or end no interval


@dataclass(frozen=True)
class Boxes:
    """One track's boxes, with a row (time, until, left, top, right, bottom) for each frame."""

    track: str
    confirmed: bool
    rows: Floats
    confidence: float | None = None

    def during(self, start: float, end: float) -> "Boxes":
        """Return the boxes clipped to the time from `start` to `end`."""
        rows = np.column_stack([self.rows[:, :2].clip(start, end), self.rows[:, 2:]])
        return replace(self, rows=rows[rows[:, 1] - rows[:, 0] > _MIN_DURATION])


@dataclass(frozen=True)
class Interval:
    """A time range in which one person is on screen, in seconds from the first frame.

    `person` is None for a stranger. `distance` is to the `nearest` enrolled person, by the
    interval's best evidence, and is infinite in an archive that knows nobody. `boxes` is filled on
    request.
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
    #: In an archive, when the video or photo was recorded, if its tags say.
    date: str | None = None
    #: The probability that the name is right, averaged over its time, if the features have one.
    confidence: float | None = None
    #: The group of one of its tracks, which tells one stranger from another.
    group: int | None = field(default=None, repr=False, compare=False)

    @property
    def is_photo(self) -> bool:
        """Whether this is a photo in an archive, which has no screen time."""
        return self.end == 0

    @property
    def sightings(self) -> Floats | None:
        """The rows of all `boxes` in one array, or None if there are none."""
        return np.vstack([each.rows for each in self.boxes]) if self.boxes else None

    @property
    def spans(self) -> list[Span]:
        """The time spans in which the person is on screen, without the bridged gaps."""
        edges = [self.start, *(edge for gap in self.gaps for edge in gap), self.end]
        return list(zip(edges[::2], edges[1::2], strict=True))

    @property
    def seconds(self) -> float:
        """The number of seconds on screen, without the bridged gaps."""
        return round(covered_seconds(self.spans), 3)

    def during(self, windows: Sequence[Span]) -> Iterator["Interval"]:
        """Yield the part of this interval that lies in each of the windows."""
        for window in shared([(self.start, self.end)], windows):
            if own := [
                span for span in shared([window], self.spans) if span[1] - span[0] > _MIN_DURATION
            ]:
                start, end = own[0][0], own[-1][1]
                parts = (each.during(start, end) for each in self.boxes)
                boxes = tuple(each for each in parts if len(each.rows))
                yield replace(self, start=start, end=end, gaps=tuple(gaps(own)), boxes=boxes)


class IntervalBuilder:
    """Joins the tracks of each person or unnamed group into intervals, across `max_gap` seconds.

    The time in which a face has under `min_size` of the frame's height is left out, not bridged.
    """

    def __init__(self, video: str, max_gap: float, keep_boxes: bool, min_size: float = 0) -> None:
        self._video, self._max_gap, self._keep_boxes = video, max_gap + 1e-6, keep_boxes
        self._min_size = min_size
        #: For each person or group: the open interval, and the quality of its thumbnail.
        self._open: dict[str | int, tuple[Interval, float]] = {}
        self._closed: list[Interval] = []
        #: For each person or group with an open interval: when their face was too small.
        self._small = defaultdict[object, list[Span]](list)

    def add(self, named: NamedTrack) -> None:
        """Add a track to its person's intervals. Tracks must come roughly in order of start."""
        track, verdict = named.track, named.verdict
        is_large = has_size(track, self._min_size)
        seen = [(round(track.start, 3), round(track.end, 3))]
        if not is_large.all():
            self._small[named.owner] += _spans_where(track, ~is_large)
            large = _spans_where(track, is_large)
            lasting = [span for span in joined(large, _JITTER) if span[1] - span[0] > _JITTER]
            if not (seen := shared(large, lasting)):
                return
        confidence = verdict.reported_confidence
        rows = np.column_stack([track.times, track.shown_until, track.boxes])[is_large]
        boxes = (
            Boxes(f"t{track.id}", bool(named.is_confirmed), rows, confidence),
        ) * self._keep_boxes
        start, end, quality = seen[0][0], seen[-1][1], track.quality
        grown = Interval(self._video, verdict.person, start, end, verdict.distance, track.thumbnail)
        grown = replace(grown, boxes=boxes, nearest=verdict.nearest, confirmed=named.is_confirmed)
        grown = replace(grown, group=named.group, confidence=confidence, gaps=tuple(gaps(seen)))
        if earlier := self._open.get(key := named.owner):
            if round(track.start, 3) - earlier[0].end > self._max_gap:
                self._closed.append(earlier[0])
            else:
                clearer = grown if quality > earlier[1] else earlier[0]
                grown, quality = (
                    _merge_intervals(earlier[0], grown, clearer),
                    max(quality, earlier[1]),
                )
        self._open[key] = grown, quality

    def close(self, horizon: float) -> list[Interval]:
        """Remove and return the intervals that no track starting at `horizon` or later extends."""
        over = [key for key, (each, _) in self._open.items() if each.end + self._max_gap < horizon]
        closed, self._closed = self._closed + [self._open.pop(key)[0] for key in over], []
        if self._min_size:
            small = {owner: joined(spans) for owner, spans in self._small.items()}
            closed = [p for e in closed for p in self._split(e, small.get(e.person or e.group, []))]
        self._small = defaultdict(list, {owner: self._small[owner] for owner in self._open})
        return sorted(closed, key=lambda each: (each.start, each.end))

    def _split(self, interval: Interval, small: Sequence[Span]) -> Iterator[Interval]:
        """Split an interval at the gaps that are too long, or in which the face was small."""

        def is_break(gap: Span) -> bool:
            seen_small = covered_seconds(shared([gap], small))
            return seen_small > _JITTER or gap[1] - gap[0] - seen_small > self._max_gap

        return interval.during(outside(list(filter(is_break, interval.gaps))))


def has_size(track: Track, share: float) -> NDArray[np.bool_]:
    """Return for each of a track's boxes whether it has this share of the frame's height."""
    return np.abs(track.boxes[:, 3] - track.boxes[:, 1]) >= share


def _spans_where(track: Track, is_kept: NDArray[np.bool_]) -> list[Span]:
    """Return the time spans of the runs of kept sightings. A miss within a run is part of it."""
    edges = np.flatnonzero(np.diff(is_kept, prepend=False, append=False))
    starts, ends = track.times[edges[::2]].tolist(), track.shown_until[edges[1::2] - 1].tolist()
    return [(round(start, 3), round(end, 3)) for start, end in zip(starts, ends, strict=True)]


def _merge_intervals(one: Interval, other: Interval, clearer: Interval) -> Interval:
    spans = joined(one.spans + other.spans)
    return replace(
        min(one, other, key=lambda each: each.distance),
        start=spans[0][0],
        end=spans[-1][1],
        thumbnail=clearer.thumbnail,
        boxes=one.boxes + other.boxes,
        confirmed=one.confirmed and other.confirmed,
        gaps=tuple(gaps(spans)),
        confidence=_mean_confidence(one, other),
    )


def _mean_confidence(one: Interval, other: Interval) -> float | None:
    if one.confidence is None or other.confidence is None:
        return None
    weights = [max(each.seconds, _MIN_DURATION) for each in (one, other)]
    mean = float(np.average([one.confidence, other.confidence], weights=weights))
    return 1.0 if one.confirmed and other.confirmed else rounded_confidence(mean)
