"""What a store holds of a video that it has searched: named tracks and lines of speech."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pml_face.faces import Track
from pml_face.identity import Verdict
from pml_face.media.timebase import Timebase


@dataclass(frozen=True, eq=False)
class NamedTrack:
    """A track with its verdict. Where labels are kept, `is_confirmed` says whether it has one."""

    track: Track
    verdict: Verdict
    group: int
    is_confirmed: bool | None = None

    @property
    def owner(self) -> str | int:
        """Its person's name, or else its group's number."""
        return self.verdict.person or self.group


@dataclass(frozen=True)
class Line:
    """A sentence or a subtitle. It has a `track` and its `group` if a face is seen to say it.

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
        """Its speaker's name, or else their group's number, or None if it is nobody's."""
        return self.person or (int(self.group[1:]) if self.group else None)


@dataclass(frozen=True)
class StoredVideo:
    """All that a timeline needs of a video, so that it need not be searched again."""

    duration: float
    tracks: Sequence[NamedTrack]
    lines: Sequence[Line] = ()
    timebase: Timebase = field(default_factory=Timebase)
    date: str | None = None
    #: The streams that the user has chosen, if any.
    stream: int | None = None
    audio_stream: int | None = None
