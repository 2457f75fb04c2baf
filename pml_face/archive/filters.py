"""These filters select the archive's timelines by person, file and date."""

import glob
import logging
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from pml_face.archive import ids, people
from pml_face.archive.expressions import GIVEN_LINES
from pml_face.archive.listing import Lister
from pml_face.archive.results import VideoInfo
from pml_face.archive.sql import AMONG, Connection, among, column
from pml_face.errors import NotFoundError, UsageError
from pml_face.media.dates import iso_date
from pml_face.media.file_search import is_excluded
from pml_face.names import counted, person_name
from pml_face.people.stored_video import NamedTrack
from pml_face.timeline import spans
from pml_face.timeline.intervals import has_size
from pml_face.timeline.scan import ScanOptions
from pml_face.timeline.spans import Span

log = logging.getLogger(__name__)

_MAX_DETECTION_GAP = 0.45  # seconds. A face that is missed for longer may really be hidden


@dataclass(frozen=True)
class FileFilter:
    """This filter selects videos and photos by path pattern or id, and by recording date."""

    patterns: Sequence[str] = ()
    since: str | None = None
    until: str | None = None

    def __post_init__(self) -> None:
        for date in filter(None, (self.since, self.until)):
            if iso_date(date) != date or len(date) > len("2019-07-04"):
                raise UsageError(f"{date!r} is not a date such as 2019, 2019-07 or 2019-07-04")
        if self.since and self.until and not _is_in_order(self.since, self.until):
            raise UsageError(f"{self.until} is before {self.since}")

    def among(self, files: Sequence[VideoInfo]) -> list[VideoInfo]:
        """Return the files that pass the filter. Raise if a pattern matches none."""
        for pattern in self.patterns:
            if not any(_matches(each, pattern) for each in files):
                raise NotFoundError(f"no video or photo of the archive fits {pattern!r}")
        found = [
            f for f in files if any(_matches(f, p) for p in self.patterns) or not self.patterns
        ]
        if not (self.since or self.until):
            return found
        if undated := sum(not each.date for each in found):
            log.warning("Left out %s with no date", counted(undated, "file"))
        return [
            each
            for each in found
            if each.date and _is_in_order(self.since or "", each.date)
            if _is_in_order(each.date, self.until or "")
        ]


@dataclass(frozen=True)
class PeopleFilter:
    """This filter selects tracks and times by person: a name, or an unnamed group's number."""

    wanted: Collection[str | int] = ()
    together: bool = False
    without: Collection[str | int] = ()
    confirmed: bool = False
    speaking: bool = False

    @classmethod
    def of(
        cls,
        db: Connection,
        lister: Lister,
        wanted: Iterable[str],
        together: bool = False,
        without: Iterable[str] = (),
        confirmed: bool = False,
        speaking: bool = False,
    ) -> "PeopleFilter":
        """Build a filter from names and from ids of people or groups."""
        present, absent = ({_owner(db, lister, text) for text in own} for own in (wanted, without))
        if together and len(present) < 2:
            raise UsageError("together takes at least two people")
        if present & absent:
            raise UsageError("nobody can be both wanted and left out")
        return cls(present, together, absent, confirmed, speaking)

    @property
    def names(self) -> tuple[str, ...]:
        """Return the sorted names in `wanted`, without the unnamed groups."""
        return tuple(sorted(each for each in self.wanted if isinstance(each, str)))

    @property
    def owners(self) -> set[str | int]:
        """Return the people and groups whose tracks decide the result. It is empty if all do."""
        return {*self.wanted, *self.without} if self.wanted else set()

    @property
    def is_excerpt(self) -> bool:
        """Return whether the filter does more than select named people."""
        has_groups = len(self.names) < len(self.wanted)
        return any((self.together, self.confirmed, self.speaking, self.without, has_groups))

    def videos(self, db: Connection) -> set[int] | None:
        """Return the ids of the videos that a wanted person or group is in. None means all."""
        if not self.wanted:
            return None
        numbers = among(map(people.numbers_by_name(db).__getitem__, self.names))
        groups = among(each for each in self.wanted if isinstance(each, int))
        query = (
            f"SELECT video FROM screen_times WHERE person {AMONG} "
            f'UNION SELECT video FROM tracks WHERE "group" {AMONG} '
            f"UNION SELECT video FROM {GIVEN_LINES} JOIN lines ON id = line WHERE person {AMONG}"
        )
        return set(column(db, query, numbers, groups, numbers))

    def admits(self, owner: str | int | None, is_confirmed: bool | None) -> bool:
        """Return whether a track or a line of this person or group is wanted."""
        return (not self.wanted or owner in self.wanted) and bool(
            is_confirmed or not self.confirmed
        )

    def windows(self, tracks: Sequence[NamedTrack], options: ScanOptions) -> Sequence[Span]:
        """Return the time spans in which `together` and `without` are satisfied.

        Even a guessed name or a small face counts against `without`.
        """
        found: Sequence[Span] = spans.ALWAYS
        for owner in self.wanted if self.together else ():
            own = (
                t.track for t in tracks if t.owner == owner and self.admits(owner, t.is_confirmed)
            )
            seen = (
                span
                for t in own
                for span in compress(
                    zip(t.times, t.shown_until, strict=True), has_size(t, options.min_size)
                )
            )
            found = spans.shared(found, _rounded(spans.joined(seen, _MAX_DETECTION_GAP)))
        others = ((t.track.start, t.track.end) for t in tracks if t.owner in self.without)
        free = spans.outside(_rounded(spans.joined(others)))
        return spans.shared(spans.joined(found, options.max_gap), free)


def _owner(db: Connection, lister: Lister, text: str) -> str | int:
    """Resolve a name or an id to a person's name, or to an unnamed group's number."""
    is_id = re.fullmatch(r"[gpGP][0-9]+", text.strip())
    if not is_id or person_name(text) in people.numbers_by_name(db):
        return people.name_of(db, people.number_of(db, text))
    owner = lister.people.one(text)
    return owner.person or ids.number(owner.id, "g")


def _rounded(found: Iterable[Span]) -> list[Span]:
    return [(round(float(start), 3), round(float(end), 3)) for start, end in found]


def _matches(item: VideoInfo, pattern: str) -> bool:
    path = Path(item.path)
    spellings = [pattern, glob.escape(pattern), glob.escape(str(Path(pattern).absolute()))]
    return pattern == item.id or is_excluded(path, Path(path.anchor), spellings)


def _is_in_order(earlier: str, later: str) -> bool:
    """Return whether `earlier <= later` at the coarser precision, so a year covers its days."""
    return earlier[: len(later)] <= later[: len(earlier)]
