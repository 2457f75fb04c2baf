"""A stream of tracks as groups of one person each, a scene at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, starmap

from pml_face.faces import Track, TrackBatch
from pml_face.faces.grouping import Grouper
from pml_face.media import Clip

# In seconds. A longer scene gives more evidence, but people change clothes, and names come later.
_LONGEST_SCENE, _CONTEXT, _BREAK = 180.0, 60.0, 15.0
_MOST_TRACKS = 500


@dataclass(frozen=True)
class Scene:
    """`tracks` are now final. `groups` hold them, and their neighbours in time as evidence."""

    tracks: list[Track]
    groups: list[list[Track]]


class SceneBuilder:
    """Holds tracks back until nobody has been seen for a while, or the scene has grown long."""

    def __init__(self, group: Callable[[list[Track]], list[list[Track]]]) -> None:
        self._group = group
        self._waiting: list[Track] = []
        self._context: list[Track] = []

    def add(self, tracks: list[Track], settled: float) -> Scene | None:
        """Take the tracks that have closed. No later one starts before `settled`."""
        self._waiting += tracks
        if not self._waiting:
            return None
        is_break = settled - max(track.end for track in self._waiting) >= _BREAK
        is_long = settled - self.horizon(settled) >= _LONGEST_SCENE
        if not (is_break or is_long or len(self._waiting) > _MOST_TRACKS):
            return None
        # Every track that was on screen with one of these has closed too.
        if not (ready := [track for track in self._waiting if track.end <= settled]):
            return None
        groups = self._group(self._context + self._waiting)
        self._waiting = [track for track in self._waiting if track.end > settled]
        since = math.inf if is_break else min(settled - _CONTEXT, self.horizon(settled))
        self._context = [t for t in self._context + ready if t.end > since][-_MOST_TRACKS:]
        return Scene(sorted(ready, key=lambda track: track.start), groups)

    def horizon(self, settled: float) -> float:
        """No track that is yet to be released starts before this."""
        return min([settled, *(track.start for track in self._waiting)])


def scene_groups(
    clip: Clip, stream: Iterable[TrackBatch], grouper: Grouper
) -> Iterator[list[list[Track]]]:
    """For each scene of a clip, its tracks in groups. Every track is in exactly one."""
    scenes, is_stills = SceneBuilder(grouper.within_scene), clip.is_stills
    arrivals = ((batch.convincing(is_stills), batch.settled) for batch in stream)
    for scene in filter(None, starmap(scenes.add, chain(arrivals, [([], math.inf)]))):
        final = ([track for track in group if track in scene.tracks] for group in scene.groups)
        yield list(filter(None, final))
