"""Conversion of a live source into events: a face enters, is named, and leaves."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Literal

from pml_face.errors import ClipError, DataError, UnreadableClipError
from pml_face.faces import Track
from pml_face.faces.track import sharing_frames
from pml_face.identity import Identifier, TrackTable, name
from pml_face.live.feed import Feed
from pml_face.live.sources import LiveSource
from pml_face.media import Frame
from pml_face.people import People

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0  # seconds between attempts to reconnect
_NO_FRAME = "no frame can be decoded; if it is an MP4 file, give its path, or send it as MPEG-TS"


@dataclass(frozen=True)
class Event:
    """A face entering, being named or leaving, at `time` seconds from the first frame.

    A `name` event with no `person` withdraws the earlier name.
    """

    event: Literal["enter", "name", "leave"]
    track: int
    person: str | None
    time: float


def watch(recognizer: People, source: str | os.PathLike[str] | int) -> Iterator[Event]:
    """Yield events as they happen, from a camera's number, a URL, a pipe, or `-`.

    A lost camera or stream is retried indefinitely. A pipe or a file ends.
    """
    if recognizer.source is None:
        raise DataError("this model was trained on ready features, and cannot read video")
    extractor = recognizer.extractor
    recognizer.for_footage()  # raises for an archive that knows nobody
    opened = LiveSource(str(source), extractor.stream)
    extractor.warm_up()
    namer, pause, reason = _LiveNamer(recognizer), _FIRST_PAUSE, ""
    while True:
        frames_before = namer.frames
        try:
            yield from namer.follow(
                Feed(opened.connect(), extractor.settings.fps, namer.resumed()), opened.name
            )
        except ClipError as error:
            if not namer.frames:
                raise
            if error.reason != reason:
                log.warning("%s", error)
            reason = error.reason
        yield from namer.clear()
        if not namer.frames:
            raise UnreadableClipError(opened.name, _NO_FRAME)
        if opened.is_over:
            return
        if namer.frames > frames_before:
            log.warning("Lost %s; trying again until it is back", opened.name)
            pause = _FIRST_PAUSE
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


@dataclass
class _Presence:
    number: int
    person: str | None = None
    samples: int = 0


class _LiveNamer:
    """Names the faces that are on screen. It keeps no state for those that have left."""

    def __init__(self, recognizer: People) -> None:
        self._finder, self._numbers = recognizer.extractor.finder, count(1)
        self._recognizer = recognizer
        self._identifier: Identifier | None = None
        self._present: dict[int, _Presence] = {}
        self._now, self._began, self.frames = 0.0, 0.0, 0

    def resumed(self) -> float:
        """Return the start time for a new connection, which includes the time spent offline."""
        return max(self._now, time.monotonic() - self._began) if self.frames else 0.0

    def follow(self, frames: Iterable[Frame], source: str) -> Iterator[Event]:
        for number, (now, tracks) in enumerate(self._finder.follow(iter(frames))):
            if number == 0:
                log.info("Watching %s", source)
            if not self.frames:
                self._began = time.monotonic() - now
            self._now, self.frames = now, self.frames + 1
            yield from self._update(tracks)

    def clear(self) -> Iterator[Event]:
        return self._update([])

    def _reload_people(self) -> Iterator[Event]:
        """Reload the identifier if the people have changed, and withdraw names that are gone."""
        if (known := self._recognizer.current_identifier()) is self._identifier:
            return
        self._identifier = known
        for presence in self._present.values():
            presence.samples = 0
            if presence.person and not (known and presence.person in known.gallery.names):
                presence.person = None
                yield self._event("name", presence)

    def _update(self, tracks: list[Track]) -> Iterator[Event]:
        yield from self._reload_people()
        for gone in sorted(self._present.keys() - {track.id for track in tracks}):
            yield self._event("leave", self._present.pop(gone))
        for track in tracks:
            if track.id not in self._present:
                self._present[track.id] = _Presence(next(self._numbers))
                yield self._event("enter", self._present[track.id])
        is_judged = (len(track.features) == self._present[track.id].samples for track in tracks)
        if self._identifier is None or all(is_judged):
            return
        faces = list(map(self._identifier.calibration.template, tracks))
        table = TrackTable(faces, sharing_frames(tracks), groups=range(len(tracks)))
        verdicts = name(self._identifier, table)
        for track, verdict in zip(tracks, verdicts, strict=True):
            presence = self._present[track.id]
            presence.samples = len(track.features)
            # A name is kept through a near miss, so that it does not flicker.
            holds = verdict.is_near_miss and verdict.nearest == presence.person
            if verdict.person != presence.person and not holds:
                presence.person = verdict.person
                yield self._event("name", presence)

    def _event(self, kind: Literal["enter", "name", "leave"], presence: _Presence) -> Event:
        return Event(kind, presence.number, presence.person, round(self._now, 3))
