"""Who appears when."""

import math
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from pml_face import progress
from pml_face.errors import ClipError, UsageError, confined_to
from pml_face.extraction.main_face import track_at
from pml_face.faces import Track, TrackBatch
from pml_face.faces.grouping import Grouper
from pml_face.media import Clip, ClipLike
from pml_face.media.footage import find_videos
from pml_face.media.timebase import Timebase
from pml_face.recognizer import Recognizer
from pml_face.timeline.intervals import Interval, IntervalBuilder
from pml_face.timeline.naming import name_scene
from pml_face.timeline.scenes import SceneBuilder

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
    #: The one person whose intervals were asked for.
    only: str | None = None
    #: What its exports are remembered to have come from, if that is not simply the path.
    origin: str | None = None


def scan(
    recognizer: Recognizer, video: ClipLike, max_gap: float = MAX_GAP, *, closed_set: bool = False
) -> Iterator[Interval]:
    """Yield the intervals scene by scene, in memory that the video's length leaves flat.

    A person's gaps of up to `max_gap` seconds are bridged. With `closed_set`, nobody is unknown.
    """
    with closing(_streams(recognizer, [Clip.of(video)], max_gap)) as streams:
        for clip, stream in streams:
            for _, closed in _intervals(recognizer, clip, stream, max_gap, False, closed_set):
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
    wanted = None if person is None else recognizer.known(person)
    clips = [Clip(video) for video in find_videos(sources)]
    with closing(_streams(recognizer, clips, max_gap)) as streams:
        for clip, stream in progress.steps(streams, "Videos", len(clips)):
            found: list[Interval] = []
            try:
                with confined_to(clip.name), progress.task(clip.name, clip.duration()) as update:
                    for reached, closed in _intervals(
                        recognizer, clip, stream, max_gap, keep_boxes, closed_set
                    ):
                        found += [each for each in closed if wanted in (None, each.person)]
                        update(reached)
                    timebase = Timebase.of(clip, recognizer.extractor.settings.fps)
            except ClipError as error:
                yield Timeline(clip.name, error=error.reason)
            else:
                found.sort(key=lambda interval: (interval.start, interval.end))
                yield Timeline(
                    clip.name,
                    reached,
                    tuple(found),
                    None,
                    timebase,
                    stream=clip.stream,
                    only=wanted,
                )


def check_gap(max_gap: float) -> None:
    if not 0 <= max_gap < math.inf:
        raise UsageError(f"max_gap must be a number of seconds from 0 up, not {max_gap}")


def _streams(
    recognizer: Recognizer, clips: list[Clip], max_gap: float
) -> Generator[tuple[Clip, Iterator[TrackBatch]], None, None]:
    check_gap(max_gap)
    recognizer.check_reads(clips)
    return recognizer.extractor.tracks(clips)


def _intervals(
    recognizer: Recognizer,
    clip: Clip,
    stream: Iterator[TrackBatch],
    max_gap: float,
    keep_boxes: bool,
    closed_set: bool,
) -> Iterator[tuple[float, list[Interval]]]:
    """How far the clip has been read, and the intervals that this has closed."""
    encoder, is_stills = recognizer.extractor.encoder, clip.is_stills
    scenes = SceneBuilder(Grouper(encoder.same_person, encoder.poor_bias).within_scene)
    builder = IntervalBuilder(clip.name, max_gap, encoder.same_person, keep_boxes)
    pointers = _pointers(recognizer, clip)

    def advance(tracks: list[Track], settled: float) -> list[Interval]:
        if scene := scenes.add(tracks, settled):
            seen = [track for group in scene.groups for track in group]
            pointed = ((track_at(seen, *where), person) for where, person in pointers)
            labels = {track: person for track, person in pointed if track}
            for named in name_scene(recognizer, scene, labels, closed_set):
                builder.add(named)
        return list(builder.close(scenes.horizon(settled)))

    for batch in stream:
        yield batch.reached, advance(batch.convincing(is_stills), batch.settled)
    yield batch.reached, advance([], math.inf)


def _pointers(
    recognizer: Recognizer, clip: Clip
) -> list[tuple[tuple[float, tuple[float, float]], str]]:
    """When and where in this very video the user pointed at a face, and the name that they gave."""
    gallery = recognizer.model.gallery
    stretches = (gallery.members[at] for at in gallery.stretches.tolist())
    pointed = [(member, where) for member in stretches if (where := member.clip.pointer)]
    digest = clip.digest() if pointed and not clip.is_stream else None
    return [(where, member.person) for member, where in pointed if member.clip.digest == digest]
