"""Who appears when."""

import math
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from pml_face import progress
from pml_face.errors import ClipError, UsageError, confined_to
from pml_face.extraction.main_face import pointer_in, track_at
from pml_face.identity import Gallery, Labels, name
from pml_face.media import Clip, ClipLike
from pml_face.media.file_search import find_videos
from pml_face.media.timebase import Timebase
from pml_face.names import spelling_among
from pml_face.people import Recognizer
from pml_face.timeline.intervals import Interval, IntervalBuilder, NamedTrack
from pml_face.timeline.lines import Line
from pml_face.timeline.windows import ScanProgress, Window, Windows

MAX_GAP = 3.0


@dataclass(frozen=True)
class Timeline:
    """One video's intervals in order of their start, or why it has none."""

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
    #: What its exports are remembered to have come from, if that is not simply the path.
    origin: str | None = None
    #: When it was recorded, if an archive knows.
    date: str | None = None
    #: Whether some of those people's time was left out too.
    is_excerpt: bool = False
    #: What is said in it, if an archive has heard it.
    lines: tuple[Line, ...] = ()
    #: The sound track that was chosen for its transcript, if one was.
    audio_stream: int | None = None

    @property
    def is_photo(self) -> bool:
        return self.duration == 0 and not self.error


@dataclass(frozen=True)
class ScanOptions:
    """Which intervals are wanted. See `scan_videos`."""

    max_gap: float = MAX_GAP
    person: str | None = None
    keep_boxes: bool = False
    closed_set: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.max_gap < math.inf:
            raise UsageError(f"max_gap must be a number of seconds from 0 up, not {self.max_gap}")

    @property
    def only(self) -> tuple[str, ...]:
        return (self.person,) if self.person else ()

    def builder(self, video: str) -> IntervalBuilder:
        return IntervalBuilder(video, self.max_gap, self.keep_boxes)

    def add(self, named: NamedTrack, builder: IntervalBuilder) -> None:
        if self.closed_set:
            named = replace(named, verdict=replace(named.verdict, person=named.verdict.nearest))
        if self.person in (None, named.verdict.person):
            builder.add(named)


def scan(
    recognizer: Recognizer, video: ClipLike, max_gap: float = MAX_GAP, *, closed_set: bool = False
) -> Iterator[Interval]:
    """Yield the intervals scene by scene, in memory that the video's length leaves flat.

    A person's gaps of up to `max_gap` seconds are bridged. With `closed_set`, nobody is unknown.
    """
    request = ScanOptions(max_gap, closed_set=closed_set)
    clip = Clip.of(video)
    if recall := recognizer.memory and recognizer.memory(clip):
        yield from recall(request).intervals
        return
    for read, closed in _intervals(recognizer, [clip], request, is_eager=True):
        if read.error:
            raise read.error
        yield from closed


def scan_videos(
    recognizer: Recognizer,
    sources: Iterable[str | os.PathLike[str]],
    max_gap: float = MAX_GAP,
    *,
    person: str | None = None,
    keep_boxes: bool = False,
    closed_set: bool = False,
) -> Iterator[Timeline]:
    """Scan files and whole folders. A video that cannot be read stops no other.

    Parameters
    ----------
    person : str, optional
        Keep only this person's intervals.
    keep_boxes : bool
        Fill each interval's `boxes`, which an annotated copy and a table of boxes need.
    closed_set : bool
        Always name the nearest person, however far.
    """
    if (
        person
        and (person := spelling_among(recognizer.remembered, person)) not in recognizer.remembered
    ):
        person = recognizer.known(person)
    request = ScanOptions(max_gap, person, keep_boxes, closed_set)
    clips = [Clip(video) for video in find_videos(sources)]
    recalls = [recognizer.memory and recognizer.memory(clip) for clip in clips]
    new = [clip for clip, recall in zip(clips, recalls, strict=True) if not recall]
    with closing(_timelines(recognizer, new, request)) as scanned:
        yield from (recall(request) if recall else next(scanned) for recall in recalls)


def _timelines(
    recognizer: Recognizer, clips: Sequence[Clip], request: ScanOptions
) -> Generator[Timeline, None, None]:
    found: list[Interval] = []
    for video, closed in _intervals(recognizer, clips, request):
        found += closed
        if video.horizon < math.inf:
            continue
        clip, intervals = video.clip, tuple(sorted(found, key=lambda each: (each.start, each.end)))
        found = []
        try:
            if video.error:
                raise video.error
            with confined_to(clip.name):
                timebase = Timebase.of(clip, recognizer.extractor.settings.fps)
        except ClipError as error:
            yield Timeline(clip.name, error=error.reason)
        else:
            read = Timeline(clip.name, video.reached, intervals, None, timebase)
            yield replace(read, stream=clip.stream, only=request.only)


def _intervals(
    recognizer: Recognizer, clips: Sequence[Clip], request: ScanOptions, is_eager: bool = False
) -> Iterator[tuple[ScanProgress, list[Interval]]]:
    """After each window, the videos that it has touched, with the intervals that it has closed."""
    recognizer.check_reads(clips)
    identifier, builders = recognizer.for_footage(), dict[ScanProgress, IntervalBuilder]()
    is_confirmed = False if recognizer.memory else None
    with closing(recognizer.extractor.tracks(clips)) as streams:
        read = progress.steps(streams, "Videos", len(clips))
        for window in Windows(identifier.calibration, is_eager).over(read):
            labels = _pointed_at(identifier.gallery, window)
            verdicts = name(
                identifier.in_footage(window.calibration), window.scene, window.groups, labels
            )
            builders = {v: builders.get(v) or request.builder(v.clip.name) for v in window.videos}
            for seen, verdict in zip(window.tracks, verdicts, strict=False):
                named = NamedTrack(seen.track, verdict, seen.group, is_confirmed)
                request.add(named, builders[seen.video])
            yield from ((video, own.close(video.horizon)) for video, own in builders.items())


def _pointed_at(gallery: Gallery, window: Window) -> Labels:
    """The faces that the user pointed at in these very videos, with the names that they gave."""
    pointers = enumerate(map(pointer_in, gallery.column("part")))
    pointed = [(gallery.members[at], where) for at, where in pointers if where]
    labels = {}
    for video in (each for each in window.videos if pointed and not each.error):
        digest = None if video.clip.is_stream else video.clip.digest()
        own = {each.track: at for at, each in enumerate(window.tracks) if each.video is video}
        for member, where in pointed:
            if member.clip.digest == digest and (track := track_at(list(own), *where)):
                labels[own[track]] = member.person
    return Labels(labels)
