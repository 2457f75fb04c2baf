"""Grouping of a stream of tracks by person, in windows of bounded size."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from pml_face import progress
from pml_face.errors import ClipError, confined_to
from pml_face.faces import Track, TrackBatch
from pml_face.faces.track import sharing_frames
from pml_face.identity import Calibration, Cue, Template, TrackTable, by_group, learn, link
from pml_face.identity.track_table import CLOTHES
from pml_face.media import Clip

# In seconds. A longer scene gives more evidence, but people change clothes.
_LONGEST_SCENE, _BREAK = 180.0, 15.0
# Larger values find more of each person, but memory grows quadratically.
WINDOW_TRACKS, CARRIED_GROUPS, _CARRIED_FRAMES = 1000, 300, 32


@dataclass(eq=False)
class ScanProgress:
    """The progress of reading one clip. No future track starts before `horizon`."""

    clip: Clip
    reached: float = 0.0
    horizon: float = 0.0
    error: ClipError | None = None


@dataclass(frozen=True)
class Window:
    """A batch of finished tracks in order, grouped by person, with the video of each.

    The first rows of `table` are those tracks, and the rest are context: unfinished tracks and the
    groups of earlier windows. `videos` are those that were read since the last window.
    """

    tracks: list[Track]
    sources: list[ScanProgress]
    table: TrackTable
    calibration: Calibration
    videos: list[ScanProgress]


@dataclass(eq=False)
class _Pending:
    """A buffered track, with its scene number and a group number that later windows keep."""

    video: ScanProgress
    track: Track
    scene: int
    group: int


@dataclass
class Windows:
    """Buffers tracks, and groups them when a window fills or, with `is_eager`, a scene ends."""

    calibration: Calibration
    is_eager: bool = False
    most_groups: int = CARRIED_GROUPS
    _waiting: list[_Pending] = field(default_factory=list)
    _videos: list[ScanProgress] = field(default_factory=list)
    #: Tracks of earlier windows that may share a frame with one that is yet to come.
    _recent: list[_Pending] = field(default_factory=list)
    _carried: dict[int, Template] = field(default_factory=dict)
    _merged: dict[int, int] = field(default_factory=dict)
    #: The calibration fitted to the footage. A window with fewer tracks than that fit had reuses
    #: it.
    _learned: Calibration | None = None
    _learned_from: int = 0
    _numbers: Iterator[int] = field(default_factory=count)

    def over(self, streams: Iterable[tuple[Clip, Iterable[TrackBatch]]]) -> Iterator[Window]:
        """Yield grouped windows of the streams' tracks. An unreadable video gets an `error`."""
        for clip, stream in streams:
            self._videos.append(video := ScanProgress(clip))
            try:
                with confined_to(clip.name), progress.task(clip.name, clip.duration()) as update:
                    for is_over in self._read(video, stream):
                        update(video.reached)
                        if (self.is_eager and is_over) or len(self._waiting) >= WINDOW_TRACKS:
                            yield from self._release()
            except ClipError as error:
                video.error = error
            video.horizon = math.inf
            if len(self._videos) >= WINDOW_TRACKS:
                yield from self._release()
        yield from self._release()

    def final(self, group: int) -> int:
        """Return the group that an earlier window's group has since been merged into."""
        while group in self._merged:
            group = self._merged[group]
        return group

    def _read(self, video: ScanProgress, stream: Iterable[TrackBatch]) -> Iterator[bool]:
        """Buffer each batch's tracks, and yield whether the batch ends a scene."""
        scene, began, last_seen, is_stills = (
            next(self._numbers),
            math.inf,
            0.0,
            video.clip.is_stills,
        )
        for batch in stream:
            for track in batch.convincing(is_stills):
                bare = replace(track, portraits=())
                self._waiting.append(_Pending(video, bare, scene, next(self._numbers)))
                began, last_seen = min(began, track.start), max(last_seen, track.end)
            video.reached, video.horizon = batch.reached, batch.settled
            is_break = began < math.inf and batch.settled - last_seen >= _BREAK
            if is_over := is_break or batch.settled - began >= _LONGEST_SCENE:
                scene, began = next(self._numbers), math.inf
            yield is_over

    def _release(self) -> Iterator[Window]:
        order = {video: at for at, video in enumerate(self._videos)}
        held = sorted(self._waiting, key=lambda each: (order[each.video], each.track.start))
        # A track is final once every track that shared a frame with it has ended too.
        final = [each for each in held if each.track.end <= each.video.horizon]
        self._waiting = [each for each in held if each.track.end > each.video.horizon]
        if self._waiting and not final:
            return
        table = self._table(held := final + self._waiting)
        if len(table) >= self._learned_from and not self.calibration.learned:
            self._learned, self._learned_from = (
                learn(table, self.calibration),
                min(len(held), WINDOW_TRACKS),
            )
        positions = link(table, calibration := self._learned or self.calibration)
        numbers = np.array([*(each.group for each in held), *self._carried], int)
        groups = np.full(len(numbers), np.iinfo(int).max)
        np.minimum.at(groups, positions, numbers)
        now = dict(zip(numbers.tolist(), groups[positions].tolist(), strict=True))
        for each in final + self._recent:
            each.group = now[each.group]
        for each in self._waiting:
            each.video.horizon = min(each.video.horizon, each.track.start)
        self._merged |= {group: now[group] for group in self._carried if now[group] != group}
        tracks, sources = [each.track for each in final], [each.video for each in final]
        yield Window(tracks, sources, table.grouped(groups[positions]), calibration, self._videos)
        self._videos = [video for video in self._videos if video.horizon < math.inf]
        self._recent = [
            each for each in self._recent + final if each.track.end > each.video.horizon
        ]
        settled = [*range(len(final)), *range(len(held), len(numbers))]
        self._carry(by_group([table.faces[at] for at in settled], groups[positions][settled]))

    def _table(self, held: list[_Pending]) -> TrackTable:
        places = {group: at for at, group in enumerate(self._carried, start=len(held))}
        placed = [*enumerate(held), *((places[each.group], each) for each in self._recent)]
        apart = [np.empty((0, 2), int)]
        for own in by_group(placed, (id(each.video) for _, each in placed)).values():
            positions, seen = zip(*own, strict=True)
            apart.append(np.array(positions)[sharing_frames([each.track for each in seen])])
        return TrackTable(
            [*(self.calibration.template(each.track) for each in held), *self._carried.values()],
            np.vstack(apart),
            scenes=[each.scene for each in held],
            cues={CLOTHES: Cue.of([each.track.clothes for each in held])},
        )

    def _carry(self, groups: dict[int, list[Template]]) -> None:
        pooled = {group: Template.pooled(own, _CARRIED_FRAMES) for group, own in groups.items()}
        strongest = sorted(pooled, key=lambda group: -pooled[group].evidence)[: self.most_groups]
        self._carried = {g: pooled[g] for g in [*strongest, *(each.group for each in self._recent)]}
