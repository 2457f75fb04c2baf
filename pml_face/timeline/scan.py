"""Scanning of videos for who appears when."""

import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property

from pml_face import progress
from pml_face.errors import ClipError, UsageError, confined_to
from pml_face.extraction import Extractor
from pml_face.identity import Identifier, Labels, Policy, by_group, name
from pml_face.identity.policy import Use
from pml_face.media import Clip, ClipLike
from pml_face.media.file_search import find_videos
from pml_face.media.timebase import Timebase
from pml_face.people import People
from pml_face.people.stored_video import Line, NamedTrack, StoredVideo
from pml_face.timeline.intervals import Interval, IntervalBuilder
from pml_face.timeline.spans import ALWAYS, Span
from pml_face.timeline.windows import ScanProgress, Window, Windows

MAX_GAP = 3.0


@dataclass(frozen=True)
class Timeline:
    """One video's intervals in order of their start, or the error that prevented its scan."""

    video: str
    duration: float = 0.0
    intervals: tuple[Interval, ...] = ()
    error: str | None = None
    timebase: Timebase = field(default_factory=Timebase)
    #: The hashes of the files that held this video, if it was read some time ago.
    digests: tuple[str, ...] = ()
    #: The video stream that was chosen, if one was.
    stream: int | None = None
    #: The people whose intervals were asked for, if not everybody's.
    only: tuple[str, ...] = ()
    #: The source that is recorded for its exports, if that differs from the path.
    origin: str | None = None
    #: When it was recorded, if an archive knows.
    date: str | None = None
    #: Whether part of those people's screen time was filtered out too.
    is_excerpt: bool = False
    #: Its transcript, if an archive has one.
    lines: tuple[Line, ...] = ()
    #: The sound track that was chosen for its transcript, if one was.
    audio_stream: int | None = None

    @classmethod
    def of(
        cls,
        stored: StoredVideo,
        clip: Clip,
        options: "ScanOptions",
        times_of: Callable[[Interval], Sequence[Span]] = lambda interval: ALWAYS,
    ) -> "Timeline":
        """Build a timeline from a stored video, with each interval cut to its `times_of` spans."""
        builder, is_whole = options.builder(clip.name), not clip.start and clip.end is None
        span = clip.start or 0, clip.end or math.inf
        for named in stored.tracks:
            if part := named.track if is_whole else named.track.between(*span):
                options.add(replace(named, track=part), builder)
        found = [
            replace(part, date=stored.date, end=part.end if stored.duration else 0.0)
            for each in builder.close(math.inf)
            for part in each.during(times_of(each))
        ]
        return cls(
            clip.name,
            stored.duration,
            _in_order(found),
            timebase=stored.timebase,
            stream=stored.stream,
            only=options.only,
            date=stored.date,
            is_excerpt=options.min_size > 0,
            lines=tuple(stored.lines),
            audio_stream=stored.audio_stream,
        )

    @property
    def is_photo(self) -> bool:
        return self.duration == 0 and not self.error


@dataclass(frozen=True)
class ScanOptions:
    """The options that select and join a scan's intervals. See `scan_videos`."""

    max_gap: float = MAX_GAP
    person: str | None = None
    keep_boxes: bool = False
    closed_set: bool = False
    min_size: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.max_gap < math.inf:
            raise UsageError(f"max_gap must be a number of seconds from 0 up, not {self.max_gap}")
        if not 0 <= self.min_size <= 1:
            share = "a share of the frame's height from 0 to 1, such as 0.15"
            raise UsageError(f"min_size must be {share}, not {self.min_size:g}")

    @property
    def only(self) -> tuple[str, ...]:
        return (self.person,) if self.person else ()

    def builder(self, video: str) -> IntervalBuilder:
        return IntervalBuilder(video, self.max_gap, self.keep_boxes, self.min_size)

    def add(self, named: NamedTrack, builder: IntervalBuilder) -> None:
        """Add a track to the builder, after applying `closed_set` and the `person` filter."""
        if self.closed_set:
            named = replace(named, verdict=replace(named.verdict, person=named.verdict.nearest))
        if self.person in (None, named.verdict.person):
            builder.add(named)


@dataclass(frozen=True)
class Scanner:
    """Finds the face tracks of videos, names them, and joins them into intervals."""

    people: People
    #: A use that is stricter than plain naming.
    use: Use | None = None
    #: Whether features and thumbnails may be left in the cache.
    is_cached: bool = True

    @cached_property
    def identifier(self) -> Identifier:
        """The people's identifier, with the policy of this scan."""
        known = self.people.for_footage()
        if self.use is None:
            return known
        return replace(known, policy=known.policy.for_use(self.use))

    @cached_property
    def extractor(self) -> Extractor:
        """The extractor that reads the videos, without its cache unless `is_cached`."""
        return self.people.extractor if self.is_cached else self.people.extractor.without_cache()

    def intervals(self, clip: Clip, options: ScanOptions) -> Iterator[Interval]:
        """Yield one video's intervals as soon as each is complete."""
        if load := self.people.stored_video(clip):
            yield from Timeline.of(load(self._policy), clip, options).intervals
            return
        for read, closed in self._closed_intervals([clip], options, is_eager=True):
            if read.error:
                raise read.error
            yield from closed

    def timelines(
        self, sources: Iterable[str | os.PathLike[str]], options: ScanOptions
    ) -> Iterator[Timeline]:
        """Yield a timeline for each video. Those that an archive holds are not read again."""
        stored = {clip: self.people.stored_video(clip) for clip in map(Clip, find_videos(sources))}
        new = [clip for clip, load in stored.items() if load is None]
        with closing(self._new_timelines(new, options)) as scanned:
            for clip, load in stored.items():
                yield Timeline.of(load(self._policy), clip, options) if load else next(scanned)

    @property
    def _policy(self) -> Policy | None:
        return self.identifier.policy if self.use else None

    def _new_timelines(
        self, clips: Sequence[Clip], options: ScanOptions
    ) -> Generator[Timeline, None, None]:
        found: list[Interval] = []
        for video, closed in self._closed_intervals(clips, options):
            found += closed
            if video.horizon < math.inf:
                continue
            clip, intervals, found = video.clip, _in_order(found), []
            try:
                if video.error:
                    raise video.error
                with confined_to(clip.name):
                    timebase = Timebase.of(clip, self.extractor.settings.fps)
            except ClipError as error:
                yield Timeline(clip.name, error=error.reason)
            else:
                read = Timeline(clip.name, video.reached, intervals, None, timebase)
                is_excerpt = options.min_size > 0
                yield replace(read, stream=clip.stream, only=options.only, is_excerpt=is_excerpt)

    def _closed_intervals(
        self, clips: Sequence[Clip], options: ScanOptions, is_eager: bool = False
    ) -> Iterator[tuple[ScanProgress, list[Interval]]]:
        """After each window of tracks, yield each of its videos with the intervals now complete."""
        self.people.check_reads(clips)
        identifier, builders = self.identifier, dict[ScanProgress, IntervalBuilder]()
        with closing(self.extractor.tracks(clips)) as streams:
            read = progress.steps(streams, "Videos", len(clips))
            for window in Windows(identifier.calibration, is_eager).over(read):
                labels, table = self._labels(window), window.table
                verdicts = name(
                    identifier.in_footage(window.calibration, table.evidence), table, labels
                )
                builders = {
                    v: builders.get(v) or options.builder(v.clip.name) for v in window.videos
                }
                for at, (track, video) in enumerate(
                    zip(window.tracks, window.sources, strict=True)
                ):
                    if at not in labels.left_out:
                        is_confirmed = at in labels.are if self.people.keeps_tracks else None
                        named = NamedTrack(track, verdicts[at], table.groups[at], is_confirmed)
                        options.add(named, builders[video])
                yield from ((video, own.close(video.horizon)) for video, own in builders.items())

    def _labels(self, window: Window) -> Labels:
        """Collect the user's labels for the window's tracks, from all of its videos."""
        are, are_not, left_out = dict[int, str](), set[tuple[int, str]](), set[int]()
        for rows in by_group(range(len(window.tracks)), map(id, window.sources)).values():
            if not (video := window.sources[rows[0]]).error:
                labelled = self.people.labels_for(video.clip, [window.tracks[at] for at in rows])
                are |= {rows[at]: person for at, person in labelled.are.items()}
                are_not |= {(rows[at], person) for at, person in labelled.are_not}
                left_out |= {rows[at] for at in labelled.left_out}
        return Labels(are, are_not, left_out)


def scan(
    recognizer: People,
    video: ClipLike,
    max_gap: float = MAX_GAP,
    *,
    closed_set: bool = False,
    min_size: float = 0.0,
) -> Iterator[Interval]:
    """Yield who appears when in one video, in memory that does not grow with its length.

    A person's gaps of up to `max_gap` seconds are bridged. `scan_videos` explains the rest.
    """
    if closed_set:
        recognizer.for_footage().policy.check_closed_set()
    options = ScanOptions(max_gap, closed_set=closed_set, min_size=min_size)
    yield from Scanner(recognizer).intervals(Clip.of(video), options)


def scan_videos(
    recognizer: People,
    sources: Iterable[str | os.PathLike[str]],
    max_gap: float = MAX_GAP,
    *,
    person: str | None = None,
    keep_boxes: bool = False,
    closed_set: bool = False,
    min_size: float = 0.0,
) -> Iterator[Timeline]:
    """Yield a timeline for each video in these files and folders, even if some are unreadable.

    Parameters
    ----------
    person : str, optional
        Keep only this person's intervals.
    keep_boxes : bool
        Fill each interval's `boxes`, which an annotated copy and a table of boxes need.
    closed_set : bool
        Always name the nearest person, however far.
    min_size : float
        Keep only the time in which a face's box has this share of the frame's height.
    """
    if closed_set:
        recognizer.for_footage().policy.check_closed_set()
    person = person and recognizer.known(person)
    options = ScanOptions(max_gap, person, keep_boxes, closed_set, min_size)
    yield from Scanner(recognizer).timelines(sources, options)


def _in_order(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    return tuple(sorted(intervals, key=lambda each: (each.start, each.end)))
