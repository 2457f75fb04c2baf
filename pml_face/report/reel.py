"""Reels, which put the chosen intervals one after another, as a video or as an edit list."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from pml_face.errors import OutputError
from pml_face.media.reel import Part, write_reel
from pml_face.media.video_writer import Target
from pml_face.report.exports import caption, source_of
from pml_face.timeline import Timeline, spans


@dataclass(frozen=True)
class Moment:
    """One time range of a video in a reel, in seconds, with the names of those in it."""

    timeline: Timeline
    start: float
    end: float
    caption: str


@dataclass(frozen=True)
class Reel:
    """A sequence of moments from several videos, at the frame rate that most of its time has."""

    moments: Sequence[Moment]
    rate: Fraction

    @classmethod
    def of(cls, timelines: Sequence[Timeline]) -> "Reel":
        """Return the reel of the timelines' intervals, in order of date and then as given.

        Overlapping intervals are merged, so a moment with several people is there once.
        """
        moments, seconds = list[Moment](), Counter[Fraction]()
        for timeline in sorted(timelines, key=lambda each: (not each.date, each.date or "")):
            whole = spans.joined((each.start, each.end) for each in timeline.intervals)
            names = defaultdict(set)
            for each in timeline.intervals:
                names[next(span for span in whole if span[1] >= each.end)].add(caption(each))
            moments += (Moment(timeline, *span, ", ".join(sorted(names[span]))) for span in whole)
            seconds[timeline.timebase.rate] += round(1000 * spans.covered_seconds(whole))
        if not moments:
            raise OutputError("no reel was made, as no video has such a moment")
        return cls(moments, seconds.most_common(1)[0][0])

    def frames(self, moment: Moment) -> int:
        """Return a moment's length in frames at the reel's rate, which is at least one."""
        return max(1, round((moment.end - moment.start) * self.rate))

    def write(self, target: Target) -> None:
        """Encode the reel as one video."""
        timelines = {each.timeline.video: each.timeline for each in self.moments}
        clips = {video: source_of(timeline) for video, timeline in timelines.items()}
        parts = [
            Part(clips[m.timeline.video], m.start, m.end, self.frames(m), m.timeline.audio_stream)
            for m in self.moments
        ]
        write_reel(parts, self.rate, target)
