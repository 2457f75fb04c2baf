"""What an archive returns. An id is a letter and a number: `t7`, `g3`, `p1` or `v2`."""

from dataclasses import dataclass
from typing import Any, Literal

from pml_face.errors import ClipError
from pml_face.people.results import Change


@dataclass(frozen=True)
class Indexed:
    """`videos`, `photos` and `tracks` count the whole archive, and the rest what this run met."""

    videos: int
    added: int
    unchanged: int
    moved: int
    missing: int
    tracks: int
    missing_videos: tuple[str, ...]
    #: The paths that now hold another video. The old one's tracks are hidden until it is back.
    replaced_videos: tuple[str, ...]
    failures: tuple[ClipError, ...]
    #: What was pruned.
    removed_videos: tuple[str, ...] = ()
    photos: int = 0
    #: How many of those that were `added` are photos.
    added_photos: int = 0
    #: How many faces were named from XMP.
    labels: int = 0
    #: With `speech`, how many videos were listened to, and how many lines the archive has.
    heard: int = 0
    lines: int = 0


@dataclass(frozen=True)
class TrackInfo:
    """One face's stay on screen. `person` is the user's label if `confirmed`, and else a guess.

    In a photo, `start` and `end` are 0.
    """

    track: str
    video: str
    start: float
    end: float
    person: str | None
    confirmed: bool
    group: str
    video_id: str
    is_photo: bool


@dataclass(frozen=True)
class Found(TrackInfo):
    """`match` says whether the track is within the threshold."""

    distance: float
    match: bool


@dataclass(frozen=True)
class Person:
    """A named person, or a group whose `person` is None. `face` is their clearest track."""

    id: str
    person: str | None
    seconds: float
    tracks: int
    videos: int
    confirmed_tracks: int
    face: str | None
    photos: int = 0
    #: None if none of their videos has been transcribed.
    speaking_seconds: float | None = None


@dataclass(frozen=True)
class ScreenTime:
    """How long a person is seen in one video, by labels and guesses."""

    person: str
    video: str
    seconds: float
    tracks: int
    confirmed_tracks: int
    date: str | None
    id: str
    video_id: str
    #: None unless the whole video has been transcribed.
    speaking_seconds: float | None = None


@dataclass(frozen=True)
class Companion:
    """Somebody who is on screen with a person for `seconds`, and with them in `photos`."""

    id: str
    person: str
    seconds: float
    videos: int
    photos: int


@dataclass(frozen=True)
class Sidecars:
    """The files that were made or changed, and a line for each that could not be."""

    written: tuple[str, ...]
    failures: tuple[str, ...]


@dataclass(frozen=True)
class Question:
    """Are these tracks of one group `person`? `is_guessed` says that they carry the name now."""

    person: str
    person_id: str
    tracks: tuple[TrackInfo, ...]
    seconds: float
    is_guessed: bool


@dataclass(frozen=True)
class Forgotten(Change):
    """The tracks that were `erased`, or in a dry run would be.

    The `near_misses` stay, though they may show the person too. The likeliest comes first.
    """

    erased: tuple[TrackInfo, ...] = ()
    near_misses: tuple[TrackInfo, ...] = ()
    dry_run: bool = False


@dataclass(frozen=True)
class Removed(Change):
    """The paths of the videos that have left the archive, and how many tracks went with them."""

    videos: tuple[str, ...] = ()
    tracks: int = 0


@dataclass(frozen=True)
class VideoInfo:
    """A video or a photo. `date` is when it was recorded, in ISO form, if its tags say."""

    id: str
    path: str
    duration: float
    state: Literal["present", "missing", "replaced"]
    tracks: int
    is_photo: bool = False
    date: str | None = None


@dataclass(frozen=True)
class ArchiveInfo:
    """`people` gives each person's number of tracks, and `undo` the change that is next to go."""

    format_version: int
    embedder: str
    extraction: dict[str, Any]
    weights: dict[str, str]
    videos: int
    missing: int
    replaced: int
    tracks: int
    groups: int
    people: dict[str, int]
    labels: int
    clips: int
    ignored: int
    undo: str | None
    photos: int = 0
    #: How many videos were listened to.
    heard: int = 0
    #: How many videos have minutes that were not.
    untranscribed: int = 0
    #: The patterns of the files that `index` passes over.
    excluded: tuple[str, ...] = ()
