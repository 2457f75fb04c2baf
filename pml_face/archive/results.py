"""An archive's result types. An id is a letter and a number: `t7`, `g3`, `p1`, `v2`, `l9`."""

from dataclasses import dataclass
from typing import Any, Literal

from pml_face.errors import ClipError
from pml_face.people.results import Change
from pml_face.timeline import Line


@dataclass(frozen=True)
class Indexed:
    """This is the summary of one run of `Archive.index`.

    `videos`, `photos` and `tracks` count the whole archive, and the rest what this run found.
    """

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
    #: The paths of the videos that were pruned.
    removed_videos: tuple[str, ...] = ()
    photos: int = 0
    #: How many of those that were `added` are photos.
    added_photos: int = 0
    #: How many faces were named from XMP.
    labels: int = 0
    #: With `speech`, how many videos were transcribed, and how many lines the archive has.
    heard: int = 0
    lines: int = 0


@dataclass(frozen=True)
class TrackInfo:
    """A track is one continuous appearance of a face in a video, or a face in a photo.

    `person` is the user's label if `confirmed`, and otherwise a guess. In a photo, `start` and
    `end` are 0.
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
    """This is a track returned by a search. `match` says whether it is within the threshold."""

    distance: float
    match: bool
    #: The probability that a match is right, if the features have one.
    confidence: float | None = None


@dataclass(frozen=True)
class TranscriptLine(Line):
    """A line of speech with its id.

    It is `checked` if the user has given it to `person`. Otherwise its face was chosen by the lips.
    """

    line: str
    checked: bool


@dataclass(frozen=True)
class Person:
    """This is a named person, or a group if `person` is None. `face` is their clearest track."""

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
    """This is a person's screen time in one video, counting both labels and guesses."""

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
    """A companion shares `seconds` of screen time, and `photos`, with a given person."""

    id: str
    person: str
    seconds: float
    videos: int
    photos: int


@dataclass(frozen=True)
class Sidecars:
    """This lists the XMP sidecars that were written, and an error message for each that failed."""

    written: tuple[str, ...]
    failures: tuple[str, ...]


@dataclass(frozen=True)
class PackedSidecars:
    """This lists the files whose sidecars are in a zip file, and a message for each that failed.

    The zip file is to be unpacked into the one of `folders`. Only Windows has one for each drive.
    """

    files: tuple[str, ...]
    failures: tuple[str, ...]
    folders: tuple[str, ...]


@dataclass(frozen=True)
class Question:
    """A question asks the user whether some tracks of one group show `person`.

    `is_guessed` says whether that name is their current guess.
    """

    person: str
    person_id: str
    tracks: tuple[TrackInfo, ...]
    seconds: float
    is_guessed: bool


@dataclass(frozen=True)
class Forgotten(Change):
    """This lists the tracks that were `erased`, or that would be in a dry run.

    The `near_misses` are kept, though they may show the person too. The likeliest comes first.
    """

    erased: tuple[TrackInfo, ...] = ()
    near_misses: tuple[TrackInfo, ...] = ()
    dry_run: bool = False
    #: How many lines of speech go too.
    lines: int = 0


@dataclass(frozen=True)
class Removed(Change):
    """This lists the paths of the removed videos, and counts the tracks removed with them."""

    videos: tuple[str, ...] = ()
    tracks: int = 0


@dataclass(frozen=True)
class VideoInfo:
    """This describes a video or a photo. `date` is its ISO recording date, if its tags have one."""

    id: str
    path: str
    duration: float
    state: Literal["present", "missing", "replaced"]
    tracks: int
    is_photo: bool = False
    date: str | None = None


@dataclass(frozen=True)
class ArchiveInfo:
    """This holds an archive's settings and counts of its contents.

    `people` maps each name to its number of tracks. `undo` describes the latest change.
    """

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
    #: How many videos have a transcript.
    heard: int = 0
    #: How many videos have minutes that are not yet transcribed.
    untranscribed: int = 0
    #: The patterns of the files that `index` skips.
    excluded: tuple[str, ...] = ()
    #: The share of strangers who may be given a name.
    false_alarm: float = 0.01
