"""The edits of each file's redaction: whom to keep, the boxes drawn, and the clicks on faces."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from pml_face.archive import ids, marks, people, videos
from pml_face.archive.sql import Connection, decoding, value
from pml_face.archive.tracks import turned_boxes, whole_tracks
from pml_face.arrays import Floats
from pml_face.errors import DataError
from pml_face.faces import boxes

if TYPE_CHECKING:
    from pml_face.redaction.choices import Choices

MOST_EDITS, MOST_KEYFRAMES = 10_000, 100_000
_NEAR = 2.0  # seconds by which a cover may outlast the stored track of its face
_BETWEEN_SIGHTINGS, _INSTANT = 0.3, 0.04  # seconds

Seconds = Annotated[float, Field(ge=0, le=10**7)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Edge = Annotated[float, Field(ge=-1, le=2)]  # a box that is followed may hang over the frame
Keyframes = Annotated[
    tuple[tuple[Seconds, Edge, Edge, Edge, Edge], ...], Field(max_length=MOST_KEYFRAMES)
]
Spans = Annotated[tuple[tuple[Seconds, Seconds], ...], Field(max_length=MOST_KEYFRAMES)]
Names = Annotated[
    tuple[Annotated[str, Field(min_length=1, max_length=500)], ...], Field(max_length=1000)
]


class _Strict(BaseModel, extra="forbid", frozen=True):
    """A value that refuses unknown fields, as a misspelt one could leave a face bare."""


class DrawnBox(_Strict, frozen=True):
    """An extra box to cover, in fractions of the frame, from `start` to `end` in seconds.

    With no `end` it lasts to the end of the video. A `path` takes the place of `box`. It has
    keyframes of time, left, top, right and bottom, which are interpolated linearly.

    `placed` has the keyframes that the user set, for the editor. `held` has the time ranges in
    which the box could not be followed, and is null until that has been tried.
    """

    box: tuple[Fraction, Fraction, Fraction, Fraction]
    start: Seconds = 0
    end: Seconds | None = None
    path: Keyframes = ()
    placed: Keyframes = ()
    held: Spans | None = ()

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if any(a[0] >= b[0] for own in (self.path, self.placed) for a, b in pairwise(own)):
            raise ValueError("the times of keyframes must increase")
        return self


class FaceClick(_Strict, frozen=True):
    """A decision on the face at (x, y), in fractions of the frame, at a time in seconds.

    It keeps the face visible, hides it, or deletes its cover. `span` is the time range for which
    that was asked, so that it shows no more once other people are ticked. One that `is_late` is
    on a cover that the check of a copy has added, and leaves any face under that cover alone.
    """

    action: Literal["keep", "hide", "delete"]
    time: Seconds
    x: Fraction
    y: Fraction
    span: tuple[Seconds, Seconds] | None = None
    is_late: bool = False

    def is_on(self, places: Floats, slack: float = _NEAR) -> bool:
        """Return whether it is on a face with these `places`, give or take `slack` seconds."""
        near = places[(places[:, 0] - slack <= self.time) & (self.time <= places[:, 1] + slack)]
        return bool(boxes.contain(near[:, 2:], np.array([self.x, self.y])).any())


class RedactionEdits(_Strict, frozen=True):
    """All that a user has chosen for one file's redacted copy. A null `margin` is the default."""

    keep: Names = ()
    hide: Names = ()
    style: Literal["fill", "blur", "pixels"] = "fill"
    mute: bool = False
    shape: Literal["oval", "box"] = "oval"
    margin: Annotated[float, Field(ge=0, le=2)] | None = None
    add: Annotated[tuple[DrawnBox, ...], Field(max_length=MOST_EDITS)] = ()
    decisions: Annotated[tuple[FaceClick, ...], Field(max_length=MOST_EDITS)] = ()

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        rows = (own or () for each in self.add for own in (each.path, each.placed, each.held))
        if sum(map(len, rows)) > MOST_KEYFRAMES:
            raise ValueError(f"the boxes may have {MOST_KEYFRAMES:,} keyframes in all")
        return self

    def choices(self, source: Path) -> "Choices":
        """Return the edits as `Redactor` takes them for this file."""
        # Imported here, as it would slow the start of every command on an archive.
        from pml_face.redaction import Added
        from pml_face.redaction.choices import DEFAULT_MARGIN, Choices, Decision

        def added(each: DrawnBox) -> Added:
            end = math.inf if each.end is None else each.end
            held = [(each.start, end)] if each.held is None else each.held
            return Added(source, each.box, each.start, end, each.path, held)

        return Choices(
            self.keep,
            self.hide,
            self.shape,
            DEFAULT_MARGIN if self.margin is None else self.margin,
            add=list(map(added, self.add)),
            decisions=[Decision(**each.model_dump()) for each in self.decisions],
        )


@dataclass(frozen=True)
class SavedEdits:
    """A file's edits as the archive has them. Their `version` changes whenever they do."""

    edits: RedactionEdits
    version: str


def load(db: Connection, video: int) -> SavedEdits:
    """Return a video's edits, with its people under their current names."""
    if not videos.is_listed(db, video):
        raise ids.absent("v", video)
    query = "SELECT person, is_kept FROM redaction_people WHERE video = ?"
    ticked = [(people.name_after_merges(db, p), kept) for p, kept in db.execute(query, (video,))]
    keep, hide = ({name for name, kept in ticked if kept == wanted} for wanted in (True, False))
    names = {"keep": _in_order(keep - hide), "hide": _in_order(hide)}
    if None in hide:
        # A forgotten person would pass for a stranger, and hiding only the others shows strangers.
        names["hide"] = ()
    edits = _without_names(db, video).model_copy(update=names)
    return SavedEdits(edits, hashlib.sha256(edits.model_dump_json().encode()).hexdigest()[:16])


def choices_for(db: Connection, video: int | None, source: Path) -> "Choices":
    """Return a video's edits, without its ticked people, for a file that holds it."""
    return (_without_names(db, video) if video else RedactionEdits()).choices(source)


def save(db: Connection, video: int, edits: RedactionEdits, version: str | None) -> SavedEdits:
    """Replace a video's edits. With a `version`, refuse unless that is the stored one's."""
    stored = load(db, video)
    if version not in (stored.version, None) and edits != stored.edits:
        raise DataError("nothing was saved, as those edits or their names have changed meanwhile")
    _write(db, video, edits)
    db.execute("DELETE FROM redaction_people WHERE video = ?", (video,))
    db.executemany(
        "INSERT INTO redaction_people VALUES (?, ?, ?)",
        [(video, people.number_of(db, n), n not in edits.hide) for n in {*edits.keep, *edits.hide}],
    )
    return load(db, video)


def hidden_faces(db: Connection) -> Iterator[tuple[int, Floats]]:
    """Yield the video and the places, as in a mark, of each track that a click has hidden."""
    for video, _, edits in _of_all_videos(db):
        if clicks := [each for each in edits.decisions if each.action == "hide"]:
            for places in map(marks.places_of, whole_tracks(db, video)):
                if any(each.is_on(places, _BETWEEN_SIGHTINGS) for each in clicks):
                    yield video, places


def drawn_boxes(db: Connection) -> Iterator[tuple[int, Floats]]:
    """Yield the video and the places, as in a mark, of each drawn box."""
    for video, duration, edits in _of_all_videos(db):
        for box in edits.choices(Path()).add:
            start = min(box.start, duration)
            end = max(min(box.end, duration), start + _INSTANT)
            times = np.unique(np.clip([start, *(key[0] for key in box.path), end], start, end))
            yield video, np.column_stack([times, [*times[1:], end], box.at(times)])


def erase_clicks(db: Connection, video: int, places: Floats) -> None:
    """Delete the clicks that show an erased face, whose `places` are as in a mark."""
    edits = _without_names(db, video)
    left = tuple(c for c in edits.decisions if c.action == "hide" or not c.is_on(places))
    if left != edits.decisions:
        _write(db, video, edits.model_copy(update={"decisions": left}))


def turn(db: Connection, video: int, turns: int) -> None:
    """Rotate the boxes and clicks of a video's edits by quarter turns, anticlockwise."""

    def turned(*edges: float) -> Any:
        return turned_boxes(np.array(edges), turns)[0].tolist()

    if (stored := _without_names(db, video)) == RedactionEdits():
        return
    edits = stored.model_dump()
    for each in edits["add"]:
        each["box"] = turned(*each["box"])
        for key in ("path", "placed"):
            each[key] = [(time, *turned(*box)) for time, *box in each[key]]
    for each in edits["decisions"]:
        each["x"], each["y"], *_ = turned(*[each["x"], each["y"]] * 2)
    _write(db, video, RedactionEdits(**edits))


def _in_order(names: set[str | None]) -> tuple[str, ...]:
    return tuple(sorted(filter(None, names)))


def _of_all_videos(db: Connection) -> Iterator[tuple[int, float, RedactionEdits]]:
    """Yield the id, duration and edits of each video that has any."""
    query = "SELECT id, duration FROM redactions JOIN videos ON id = video"
    for video, duration in db.execute(query).fetchall():
        yield video, duration, _without_names(db, video)


def _without_names(db: Connection, video: int) -> RedactionEdits:
    stored = value(db, "SELECT edits FROM redactions WHERE video = ?", video)
    with decoding():
        return RedactionEdits.model_validate_json(stored or "{}")


def _write(db: Connection, video: int, edits: RedactionEdits) -> None:
    stored = edits.model_dump_json(exclude={"keep", "hide"})
    db.execute("REPLACE INTO redactions VALUES (?, ?)", (video, stored))
