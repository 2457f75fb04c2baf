"""A source video as an editing program sees it: a file with markers, counted in its own frames."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from pml_face.errors import ClipError
from pml_face.media import Clip
from pml_face.media.media_info import MediaInfo
from pml_face.media.timebase import Timebase
from pml_face.report.exports import caption, is_available, is_guess
from pml_face.report.formats import with_confidence
from pml_face.timeline import Interval, Line, Timeline

_DURATION_TOLERANCE = 0.1  # seconds, as the sound seldom ends with the last frame


@dataclass(frozen=True)
class Marker:
    """An interval or a line of speech, from frame `first` of its source to before frame `after`."""

    first: int
    after: int
    of: Interval | Line

    @property
    def name(self) -> str:
        """The person's name, or the words with their speaker's."""
        if isinstance(self.of, Interval):
            return caption(self.of)
        return f"{caption(self.of)}: {self.of.text}" if self.of.person else self.of.text

    @property
    def note(self) -> str:
        """How sure the name is, or an unnamed group's id. It holds no text of the user's."""
        if isinstance(self.of, Line):
            return "speech"
        if self.of.person is None:  # only an archive's groups have ids that `label` takes
            return "" if self.of.confirmed is None else f"group g{self.of.group}"
        if self.of.confirmed:
            return "confirmed"
        return with_confidence("guess" if is_guess(self.of) else "recognised", self.of.confidence)


@dataclass(frozen=True, eq=False)
class Source:
    """A timeline in frames. Frame 0 is the video's first, whatever its timecode."""

    timeline: Timeline

    @cached_property
    def path(self) -> Path:
        """The file's absolute path, without "..", which a URL would not follow through a link."""
        path = Path(self.timeline.video).absolute()
        return path.parent.resolve() / path.name if ".." in path.parts else path

    @property
    def timebase(self) -> Timebase:
        return self.timeline.timebase

    @property
    def rate(self) -> Fraction:
        return self.timebase.rate

    @cached_property
    def frames(self) -> int:
        """The video's length."""
        return max(1, round(self.timeline.duration * self.rate))

    @cached_property
    def people(self) -> list[Marker]:
        """A marker for each interval."""
        return [Marker(*self.frames_of(e.start, e.end), e) for e in self.timeline.intervals]

    @cached_property
    def markers(self) -> list[Marker]:
        """The markers of `people`, and then one for each line of speech."""
        lines = [Marker(*self.frames_of(e.start, e.end), e) for e in self.timeline.lines]
        return self.people + lines

    @cached_property
    def media(self) -> MediaInfo | None:
        """The file's frame size and sound, or None if it cannot be read now."""
        try:
            clip = Clip(self.path, stream=self.timeline.stream)
            return MediaInfo.of(clip, self.timeline.audio_stream)
        except ClipError:
            return None

    @property
    def is_replaced(self) -> bool:
        """Whether the file now holds another video than the one that was indexed.

        A checksum reads the whole file, so it is compared only if the header gives cause.
        """
        if (media := self.media) is None:
            return False
        is_as_long = abs((media.duration or 0) - self.timeline.duration) < _DURATION_TOLERANCE
        is_alike = is_as_long and media.timecode == self.timebase.timecode
        return not (is_alike or is_available(self.timeline))

    def frames_at(self, rate: Fraction) -> int:
        """Return the video's length in whole frames of another rate."""
        return max(1, math.floor(self.frames * rate / self.rate))

    def frames_of(self, start: float, end: float) -> tuple[int, int]:
        """Return a time range's first frame and the one after its last.

        It has at least one frame, and lies within the video.
        """
        first = min(max(0, round(start * self.rate)), self.frames - 1)
        return first, min(max(first + 1, round(end * self.rate)), self.frames)


def assign_colours(sources: Sequence[Source], palette: Sequence[str]) -> dict[str | None, str]:
    """Give each person one colour for all the sources. The unnamed get the palette's last.

    People who are seen longest choose first. Once the colours run out, a person gets the one that
    is used least in their own videos.
    """
    seconds, videos = defaultdict[str, float](float), defaultdict[str, set[Source]](set)
    for source in sources:
        for each in source.timeline.intervals:
            if each.person:
                seconds[each.person] += each.end - each.start
                videos[each.person].add(source)
    colours: dict[str | None, str] = {None: palette[-1]}
    used, used_in = Counter[str](), defaultdict[Source, Counter[str]](Counter)
    for person in sorted(seconds, key=lambda name: (-seconds[name], name)):
        beside = [used_in[source] for source in videos[person]]
        colours[person] = min(palette[:-1], key=lambda c: (sum(own[c] for own in beside), used[c]))
        for counts in (used, *beside):
            counts[colours[person]] += 1
    return colours
