"""`Lister`, through which one snapshot of the archive is listed."""

from dataclasses import dataclass
from pathlib import Path

from pml_face.archive import exclusions, history, ids, lines, schema, settings, videos
from pml_face.archive.expressions import HIDDEN, IGNORED, SHOWN
from pml_face.archive.listing.files import FileLister
from pml_face.archive.listing.people import PeopleLister
from pml_face.archive.listing.tracks import TrackLister
from pml_face.archive.metric import training_of
from pml_face.archive.results import ArchiveInfo, TrackInfo, VideoInfo
from pml_face.archive.sql import Connection, column, value
from pml_face.archive.tracks import count_tracks
from pml_face.archive.videos import Locator
from pml_face.people import Change


@dataclass(frozen=True)
class Counts:
    """This holds the numbers of videos, photos, shown `tracks` and `ignored` ones."""

    videos: int
    photos: int
    tracks: int
    ignored: int


class Lister:
    """Lists one snapshot's `people`, `tracks` and `files`, so that the parts of a page agree.

    Its own methods describe the archive as a whole, or join those lists.
    """

    def __init__(self, db: Connection, archive: Path) -> None:
        self._db, locate = db, Locator(db, archive)
        self.people = PeopleLister(db, locate)
        self.tracks = TrackLister(db, locate)
        self.files = FileLister(db, locate)

    def appearances(
        self, person: str, limit: int, offset: int
    ) -> list[tuple[VideoInfo, list[TrackInfo]]]:
        """List some of a person's videos, the newest first, each with their tracks in it."""
        page = (
            "SELECT video FROM screen_times LEFT JOIN dates USING (video) WHERE person = ? "
            "AND NOT is_photo ORDER BY date DESC, seconds DESC, video LIMIT ? OFFSET ?"
        )
        own = f"SELECT id FROM tracks WHERE person = ? AND video = ? AND {SHOWN}"
        number, found = ids.number(person, "p"), []
        for video in column(self._db, page, number, limit, offset):
            tracks = self.tracks.by_id(column(self._db, own, number, video))
            found.append((self.files.listed([video])[0], list(tracks.values())))
        return found

    def counts(self) -> Counts:
        """Count the videos, photos and tracks, which is quicker than all of `info`."""
        db = self._db
        return Counts(
            videos=videos.count(db, are_photos=False),
            photos=videos.count(db, are_photos=True),
            tracks=count_tracks(db, besides=HIDDEN),
            ignored=value(db, f"SELECT count(*) FROM {IGNORED}"),
        )

    def excluded(self) -> tuple[str, ...]:
        """Return the patterns of the files that `index` skips."""
        return tuple(exclusions.stored(self._db).patterns)

    def info(self) -> ArchiveInfo:
        """Return the archive's settings and counts of its contents."""
        db, source = self._db, settings.source_of(self._db)
        return ArchiveInfo(
            format_version=len(schema.MIGRATIONS),
            embedder=source.settings.embedder,
            extraction=source.settings.model_dump(),
            weights=dict(source.fingerprints),
            **vars(self.counts()),
            missing=value(db, "SELECT count(*) FROM videos WHERE state = 'missing'"),
            replaced=value(db, "SELECT count(*) FROM videos WHERE state = 'replaced'"),
            groups=self.people.count_groups(),
            people={each.person or "": each.tracks for each in self.people.largest(True, None, 0)},
            labels=value(db, "SELECT count(*) FROM current_labels"),
            clips=value(db, "SELECT count(*) FROM clips WHERE ended IS NULL"),
            undo=value(db, "SELECT summary FROM changes ORDER BY id DESC"),
            heard=len(lines.videos_heard(db)),
            untranscribed=len(lines.untranscribed(db)),
            false_alarm=training_of(db).false_alarm,
            excluded=self.excluded(),
        )

    def history(self, count: int) -> list[Change]:
        """List the changes that can be undone, newest first."""
        query = "SELECT summary, 0, id FROM changes ORDER BY id DESC LIMIT ?"
        return [Change(*row) for row in self._db.execute(query, (count,))]

    def revision(self) -> object:
        """Return a value that changes whenever names or faces change."""
        era = settings.read_setting(self._db, "era")
        return history.last_change(self._db), era, self.last_restore()

    def last_restore(self) -> str:
        """Return a token that changes each time a backup is restored."""
        return settings.last_restore(self._db)

    def has_speech(self) -> bool:
        return bool(column(self._db, "SELECT 1 FROM lines LIMIT 1"))
