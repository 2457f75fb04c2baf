"""The `Edit`, the one description of a sequence from which every format and the reel are made."""

import logging
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from pml_face.media.media_info import AudioStream, MediaInfo
from pml_face.media.reel import Part, write_reel
from pml_face.media.timebase import NTSC, Timebase
from pml_face.media.video_writer import Target
from pml_face.names import listing
from pml_face.report.editors.source import Marker, Source
from pml_face.report.exports import output_stems, source_of
from pml_face.timeline import Interval, spans

log = logging.getLogger(__name__)

TITLE = "Who appears when, by pml-face"
#: The frame rates that a sequence can have in every editing program.
STANDARD_RATES = (*map(Fraction, (24, 25, 30, 50, 60)), 24 * NTSC, 30 * NTSC, 60 * NTSC)
_USUAL_SIZE = (1920, 1080)


@dataclass(frozen=True)
class Event:
    """A part of a source, from `start` to `end` in seconds, with the markers that overlap it."""

    source: Source
    start: float
    end: float
    markers: Sequence[Marker]

    @cached_property
    def frames(self) -> tuple[int, int]:
        """Its first frame in the source, and the one after its last."""
        return self.source.frames_of(self.start, self.end)

    @property
    def people(self) -> list[Marker]:
        return [each for each in self.markers if isinstance(each.of, Interval)]

    @property
    def name(self) -> str:
        """The names of those who are in it."""
        return ", ".join(sorted({each.name for each in self.people}))


@dataclass(frozen=True)
class Placement:
    """An event's place in the sequence, in the sequence's frames.

    `first` is its in-point in the source's frames, and `skip` is that in the sequence's.
    """

    event: Event
    start: int
    length: int
    first: int
    skip: int


@dataclass(frozen=True)
class Edit:
    """Events of `sources` one after another, in a sequence with the timebase `record`."""

    sources: Sequence[Source]
    events: Sequence[Event]
    record: Timebase

    @classmethod
    def of_moments(cls, sources: Sequence[Source]) -> "Edit":
        """Return the sources' intervals in order of date, at the rate that most of their time has.

        Overlapping intervals are merged, so a moment with several people is there once.
        """
        dated = sorted(sources, key=lambda each: (not each.timeline.date, each.timeline.date or ""))
        events = [event for source in dated for event in _moments(source)]
        milliseconds = Counter[Fraction]()
        for each in events:
            milliseconds[each.source.rate] += round(1000 * (each.end - each.start))
        timebases = (each.source.timebase for each in events)
        usual = max(timebases, key=lambda each: milliseconds[each.rate], default=Timebase())
        start = "00:00:00;00" if usual.is_drop_frame else None
        return cls(sources, events, Timebase(usual.rate, start))

    @classmethod
    def of_videos(cls, sources: Sequence[Source]) -> "Edit":
        """Return the whole sources end to end, with the timebase of the first."""
        events = [Event(each, 0, each.timeline.duration, each.markers) for each in sources]
        return cls(sources, events, sources[0].timebase if sources else Timebase())

    @classmethod
    def of_intervals(cls, source: Source) -> "Edit":
        """Return an event for each of one source's intervals, even where they overlap."""
        events = [Event(source, each.of.start, each.of.end, [each]) for each in source.people]
        return cls([source], events, source.timebase)

    def at_standard_rate(self) -> "Edit":
        """Return the edit at one of `STANDARD_RATES`: at best a multiple of its own, or a part."""
        if (own := self.record.rate) in STANDARD_RATES:
            return self

        def misfit(rate: Fraction) -> tuple[bool, Fraction]:
            return max(rate / own, own / rate).denominator != 1, abs(rate - own)

        return replace(self, record=Timebase(min(STANDARD_RATES, key=misfit)))

    @cached_property
    def placements(self) -> list[Placement]:
        """The place of each event.

        One at another rate is rounded inwards, so that it shows no frame of the next shot or the
        one before. It has at least one frame, and starts earlier if that would outlast its source.
        """
        placed, start = [], 0
        for event in self.events:
            (first, after), scale = event.frames, self.record.rate / event.source.rate
            available = event.source.frames_at(self.record.rate)
            skip = min(math.ceil(first * scale), available - 1)
            length = min(max(1, math.floor((after - first) * scale)), available - skip)
            latest = max(0, math.floor(event.source.frames - length / scale))
            placed.append(Placement(event, start, length, min(first, latest), skip))
            start += length
        return placed

    @property
    def length(self) -> int:
        """The sequence's length in its own frames."""
        return sum(each.length for each in self.placements)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and height that most of the sequence has. This reads the sources."""
        frames = Counter[tuple[int, int]]()
        for each in self.placements:
            if media := each.event.source.media:
                frames[media.shown_size] += each.length
        return max(frames, key=lambda size: (frames[size], size), default=_USUAL_SIZE)

    def media_of(self, source: Source) -> MediaInfo:
        """Return a source's frame size and sound, or likely ones if its file cannot be read."""
        return source.media or MediaInfo(*self.size, (AudioStream(),) * source.timebase.has_sound)

    def clip_names(self) -> dict[Source, str]:
        """Return a distinct name for each source, as two cards may hold files of one name."""
        stems = output_stems([each.path for each in self.sources])
        return dict(zip(self.sources, stems, strict=True))

    def check_sources(self) -> None:
        """Warn of the sources that an editing program will not find, or that are other videos."""
        if offline := [each.timeline.video for each in self.sources if each.media is None]:
            log.warning("Relink in the editing program what is offline: %s", listing(offline, 3))
        if replaced := [each.timeline.video for each in self.sources if each.is_replaced]:
            log.warning("Index again what is no longer the same video: %s", listing(replaced, 3))

    def render(self, target: Target) -> None:
        """Encode the sequence as one video."""
        clips = {each: source_of(each.timeline) for each in {e.source: 0 for e in self.events}}
        parts = [
            Part(clips[e.source], e.start, e.end, place.length, e.source.timeline.audio_stream)
            for e, place in zip(self.events, self.placements, strict=True)
        ]
        write_reel(parts, self.record.rate, target)


def _moments(source: Source) -> Iterator[Event]:
    whole = spans.joined((each.start, each.end) for each in source.timeline.intervals)
    within: list[list[Marker]] = [[] for _ in whole]
    for marker in source.markers:
        at = bisect_right(whole, marker.of.start, key=lambda span: span[1])
        while at < len(whole) and whole[at][0] < marker.of.end:
            within[at].append(marker)
            at += 1
    return (Event(source, *span, own) for span, own in zip(whole, within, strict=True))
