"""Getting one clip's observations from the cache, from workers, or from this process."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from pml_face.errors import ClipError
from pml_face.extraction.cache import CacheEntry
from pml_face.tracking.finder import FaceFinder
from pml_face.tracking.observation import Observation
from pml_face.tracking.segments import Segments


@dataclass(eq=False)
class SegmentSource:
    """Provides a clip's observations by segment, from the cache, workers or this process.

    With no `entry`, nothing is cached.
    """

    segments: Segments
    entry: CacheEntry | None
    #: Whether any of it had to be decoded.
    is_extracted: bool = False
    #: The segments at which tasks start that workers have yet to finish.
    awaited: set[int] = field(default_factory=set)
    #: What workers gave and the cache did not take, by segment.
    _held: dict[int, list[Observation] | ClipError] = field(default_factory=dict)

    def observations(
        self, finder: FaceFinder, wait: Callable[[], None], first: int = 0
    ) -> Iterator[Observation]:
        """Yield the observations in order, from segment `first` on.

        `wait` must block until a worker has finished any task.
        """
        segment = first
        while True:
            while segment in self.awaited:
                wait()
            if (ready := self._load(segment)) is None:
                break
            yield from ready
            if ready and ready[-1].is_last:
                return
            segment += 1
        self.is_extracted = True
        found = finder.observe(self.segments.clip, segment)
        yield from self._caching(found, segment) if self.entry else found

    def first_with(self, time: float) -> int:
        """Return the cached segment that holds `time`, or the last if the clip ends before."""
        wanted = range(self.segments.at(time), 0, -1)
        return next((segment for segment in wanted if self.entry and self.entry.has(segment)), 0)

    def receive(self, first: int, outcome: list[Observation] | ClipError) -> None:
        """Cache a worker's result as soon as it arrives, even out of order."""
        self.is_extracted = True
        self.awaited.remove(first)
        if isinstance(outcome, ClipError):
            self._held[first] = outcome
            return
        parts: dict[int, list[Observation]] = {first: []}
        for observation in outcome:
            parts.setdefault(self.segments.at(observation.time), []).append(observation)
        for segment in range(first, max(parts) + 1):
            own = parts.get(segment, [])
            if not (self.entry and self.entry.store(segment, own)):
                self._held[segment] = own

    def _load(self, segment: int) -> list[Observation] | None:
        if isinstance(held := self._held.pop(segment, None), ClipError):
            # Under the name that the user gave, and not a worker's.
            raise type(held)(self.segments.clip.name, held.reason) from held
        return self.entry.load(segment) if held is None and self.entry else held

    def _caching(self, found: Iterable[Observation], segment: int) -> Iterator[Observation]:
        """Yield the observations, and cache each segment as soon as it is complete."""
        assert self.entry
        own: list[Observation] = []
        for observation in found:
            while segment < self.segments.at(observation.time):
                self.entry.store(segment, own)
                segment, own = segment + 1, []
            own.append(observation)
            if observation.is_last:
                self.entry.store(segment, own)
            yield observation


def up_to(observations: Iterable[Observation], end: float) -> Iterator[Observation]:
    """Yield observations until one reaches `end`, and mark that one as the last."""
    for observation in observations:
        if observation.until >= end:
            yield replace(observation, is_last=True)
            return
        yield observation
