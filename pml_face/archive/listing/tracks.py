"""Listing the archive's tracks, their pictures, and the review questions about them."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pml_face.archive import ids, summaries
from pml_face.archive.expressions import IGNORED, PRESENT, SHOWN
from pml_face.archive.listing.owners import OWNERS, existing
from pml_face.archive.people import name_of
from pml_face.archive.results import Question, TrackInfo
from pml_face.archive.sql import AMONG, Connection, among, column, decoding, value
from pml_face.archive.tracks import whole_track
from pml_face.archive.videos import Locator
from pml_face.arrays import Floats
from pml_face.errors import NotFoundError

IS_IGNORED = f"{PRESENT} AND id IN {IGNORED}"
# The questions about these groups are asked anew without some tracks, and the rest are as stored.
_QUESTIONS = f"""(
    SELECT * FROM questions WHERE "group" NOT {AMONG}
    UNION ALL SELECT * FROM ({summaries.QUESTIONS.format(f'"group" {AMONG} AND id NOT {AMONG}')})
)"""


@dataclass(frozen=True)
class Review:
    """This holds the top review questions, and the total number of uncertain `faces`."""

    questions: list[Question]
    faces: int


class TrackLister:
    """Lists tracks by their owner or their ids."""

    def __init__(self, db: Connection, locate: Locator) -> None:
        self._db, self._locate = db, locate

    def of(
        self, owner: str, confirmed: bool | None, limit: int | None, offset: int
    ) -> list[TrackInfo]:
        """List the tracks for a track, group, person or video id.

        For a group, only its unnamed tracks are listed.
        """
        kind, number = existing(self._db, owner, "tgpv")
        status = "1" if confirmed is None else "is_confirmed = ?2"
        if kind == "g" and confirmed:  # an unnamed track is never confirmed
            return []
        rows = self._db.execute(
            f"SELECT * FROM appearances WHERE {OWNERS[kind][1]} AND {status} "
            f"AND (?5 OR id NOT IN {IGNORED}) ORDER BY id LIMIT ?3 OFFSET ?4",
            (number, confirmed, -1 if limit is None else limit, offset, kind == "t"),
        )
        return list(map(self._track, rows))

    def by_id(self, numbers: Iterable[int]) -> dict[int, TrackInfo]:
        """Return these tracks by number, including those of replaced videos."""
        rows = self._db.execute(
            "SELECT tracks.*, path, name FROM tracks JOIN videos ON videos.id = video "
            f"LEFT JOIN current_names USING (person) WHERE tracks.id {AMONG} ORDER BY path, start",
            (among(numbers),),
        )
        return {row["id"]: self._track(row) for row in rows}

    def in_order(self, tracks: Sequence[str]) -> list[TrackInfo]:
        """Return these tracks in the given order, without deleted, ignored or replaced ones."""
        query = f"SELECT id FROM tracks WHERE id {AMONG} AND {SHOWN}"
        found = self.by_id(column(self._db, query, ids.among_numbers(tracks, "t")))
        return [found[n] for each in tracks if (n := ids.number(each, "t")) in found]

    def rejected(self, person: str, limit: int, offset: int) -> list[TrackInfo]:
        """List the unconfirmed tracks that are labelled as not this person, newest label first."""
        query = (
            "SELECT id FROM labels CROSS JOIN tracks ON id = track WHERE labels.person = ? "
            f"AND NOT is_them AND ended IS NULL AND NOT is_confirmed AND {SHOWN} "
            "ORDER BY made DESC, id LIMIT ? OFFSET ?"
        )
        numbers = column(self._db, query, ids.number(person, "p"), limit, offset)
        return self.in_order([f"t{number}" for number in numbers])

    def samples(self, groups: Iterable[str], are_ignored: bool = False) -> dict[str, list[str]]:
        """Return a few unnamed tracks of each group: the clearest from each stretch of its time."""
        own = f'"group" {AMONG}'
        query = f"SELECT * FROM group_samples WHERE {own}"
        query = summaries.SAMPLES.format(f"{own} AND {IS_IGNORED}") if are_ignored else query
        found = defaultdict(list)
        for group, track, _ in self._db.execute(
            f"{query} ORDER BY 3 DESC, 2", (ids.among_numbers(groups, "g"),)
        ):
            found[f"g{group}"].append(f"t{track}")
        return found

    def thumbnails(self, tracks: Iterable[str]) -> dict[str, bytes]:
        """Return the JPEG thumbnails of those of these tracks that exist, by id."""
        query = f"SELECT 't' || track, thumbnail FROM faces WHERE track {AMONG}"
        return dict(map(tuple, self._db.execute(query, (ids.among_numbers(tracks, "t"),))))

    def clearest_view(self, of: str) -> tuple[str, float, Floats]:
        """Return the video's id, the time and the box of the best sight of a track or a person."""
        kind, number = existing(self._db, of, "tp")
        if kind == "p":
            best = "SELECT face FROM person_totals WHERE person = ? AND confirmed"
            if (number := value(self._db, best, number)) is None:
                raise NotFoundError(f"{of} has no confirmed face")
        video, track = whole_track(self._db, number)
        at = int(track.qualities.argmax())
        return f"v{video}", float(track.times[at]), track.boxes[at]

    def review(self, count: int, skipped: Iterable[str] = ()) -> Review:
        """Return review questions, each about one group, ranked by screen time and uncertainty."""
        db, left_out = self._db, ids.among_numbers(skipped, "t")
        groups = among(
            column(db, f'SELECT DISTINCT "group" FROM tracks WHERE id {AMONG}', left_out)
        )
        given, questions = (groups, groups, left_out), []
        order = 'ORDER BY priority DESC, "group", person, is_guessed LIMIT ?'
        for row in db.execute(f"SELECT * FROM {_QUESTIONS} {order}", (*given, count)).fetchall():
            with decoding():
                longest = json.loads(row["tracks"])
            tracks, person = tuple(self.by_id(longest).values()), row["person"]
            seconds = round(sum(each.end - each.start for each in tracks), 3)
            asked = name_of(db, person), f"p{person}", tracks, seconds, bool(row["is_guessed"])
            questions.append(Question(*asked))
        return Review(questions, int(value(db, f"SELECT total(faces) FROM {_QUESTIONS}", *given)))

    def _track(self, row: sqlite3.Row) -> TrackInfo:
        return TrackInfo(
            track=f"t{row['id']}",
            video=self._locate(row["path"]),
            start=round(row["start"], 3),
            end=round(row["end"], 3),
            person=row["name"],
            confirmed=bool(row["is_confirmed"]),
            group=f"g{row['group']}",
            video_id=f"v{row['video']}",
            is_photo=row["end"] == 0,
        )
