"""The stored results for an indexed video: its named tracks and its lines of speech."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from pml_face.faces import Track
from pml_face.identity import Policy, Verdict
from pml_face.media.timebase import Timebase


@dataclass(frozen=True, eq=False)
class NamedTrack:
    """A track with its verdict. `is_confirmed` says if it is labelled, where labels are stored."""

    track: Track
    verdict: Verdict
    group: int
    is_confirmed: bool | None = None

    @property
    def owner(self) -> str | int:
        """The name of the track's person, or else its group's number."""
        return self.verdict.person or self.group


@dataclass(frozen=True)
class Line:
    """A sentence or a subtitle, with a `track` and its `group` if the speaker is visible.

    `person` is that track's name: the user's label if `confirmed`, and else a guess.
    """

    video: str
    start: float
    end: float
    person: str | None
    confirmed: bool
    text: str
    track: str | None
    group: str | None
    video_id: str

    @property
    def owner(self) -> str | int | None:
        """The speaker's name, or else their group's number, or None if the speaker is unknown."""
        return self.person or (int(self.group[1:]) if self.group else None)


@dataclass(frozen=True)
class StoredVideo:
    """The stored data from which a video's timeline is built without scanning it again."""

    duration: float
    tracks: Sequence[NamedTrack]
    lines: Sequence[Line] = ()
    timebase: Timebase = field(default_factory=Timebase)
    date: str | None = None
    #: The streams that the user has chosen, if any.
    stream: int | None = None
    audio_stream: int | None = None


#: Loads a stored video. Given a policy, it names the tracks by that, and else as they are stored.
StoredVideoLoader: TypeAlias = Callable[[Policy | None], StoredVideo]
