"""`ArchivePeople` lets commands that take a model take an archive instead."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pml_face.archive import (
    drawn_faces,
    guesses,
    labels,
    marks,
    metric,
    recordings,
    redaction_edits,
    settings,
    timelines,
    videos,
)
from pml_face.archive.database import Database
from pml_face.archive.excerpts import Corrections
from pml_face.archive.gallery import NOBODY
from pml_face.archive.results import ArchiveInfo
from pml_face.archive.sql import Connection
from pml_face.archive.tracks import load_tracks, whole_tracks
from pml_face.datasets import DataSetLike
from pml_face.errors import ClipError, DataError
from pml_face.extraction import Extractor
from pml_face.faces import Track
from pml_face.identity import Identifier, Labels, Policy
from pml_face.media import Clip, ClipLike
from pml_face.people import Change, ModelInfo, PeopleStore
from pml_face.people.corrected_face import CorrectedFace
from pml_face.people.model import Fit, Model, Provenance
from pml_face.people.stored_video import StoredVideo, StoredVideoLoader
from pml_face.settings import Overrides, Reading

if TYPE_CHECKING:
    from pml_face.archive.archive import Archive
    from pml_face.redaction.choices import Choices


class ArchivePeople(PeopleStore):
    """This `PeopleStore` identifies faces with an archive's gallery and labels.

    For the archive's own videos, `scan` gives the stored timelines.
    """

    kind, keeps_tracks = "archive", True

    def __init__(
        self,
        archive: "Archive",
        database: Database,
        identifiers: guesses.IdentifierCache,
        extractor: Callable[[], Extractor],
        reading: Reading,
        overrides: Overrides,
    ) -> None:
        super().__init__(reading, overrides)
        self.archive, self._database, self._identifiers = archive, database, identifiers
        self._prepared: tuple[Identifier, Identifier] | None = None
        self._extractor = extractor

    @property
    def people(self) -> list[str]:
        return self.archive.names()

    @property
    def source(self) -> Provenance:
        with self._database.reading() as db:
            return settings.source_of(db)

    @property
    def extractor(self) -> Extractor:  # type: ignore[override]
        return self._extractor()

    @property
    def identifier(self) -> Identifier:
        if (known := self.current_identifier()) is None:
            raise DataError(NOBODY)
        return known

    def current_identifier(self) -> Identifier | None:
        """Return the identifier with overrides applied, or None if the gallery is empty."""
        with self._database.reading() as db:
            known, cached = self._identifiers(db), self._prepared
        if known is None:
            return None
        if cached is None or cached[0] is not known:
            cached = self._prepared = known, known.overridden(self._overrides)
        return cached[1]

    def stored_video(self, clip: Clip) -> StoredVideoLoader | None:
        """Return a function that loads a clip's tracks, unless another `min_face` was asked for."""

        def load(video: int, policy: Policy | None) -> StoredVideo:
            with self._database.reading() as db:
                known = self._identifiers(db)
                asked = known and known.overridden(self._overrides)
                asked = replace(asked, policy=policy) if asked and policy else asked
                return timelines.stored_video(db, video, clip, known, asked)

        with self._database.reading() as db:
            video = None if self._overrides.min_face else self._video_in(db, clip)
            return partial(load, video) if video and videos.is_listed(db, video) else None

    def labels_for(self, clip: Clip, tracks: Sequence[Track]) -> Labels:
        with self._database.reading() as db:
            if not (video := self._video_in(db, clip)):
                return Labels()
            stored = load_tracks(db, "video", [video], settings.base_calibration(db))
            stored_labels, ignored = guesses.labels_on(db, stored), labels.ignored_in(db, video)
            places = list(map(marks.places_of, whole_tracks(db, video)))
            erased = marks.erased_among(db, video, tracks)

        def same_as(row: int) -> list[int]:
            return [at for at, track in enumerate(tracks) if marks.is_at(track, places[row])]

        are_not = {(at, name) for row, name in stored_labels.are_not for at in same_as(row)}
        are = {
            at: n
            for row, n in stored_labels.are.items()
            for at in same_as(row)
            if (at, n) not in are_not
        }
        left_out = {at for at, track in enumerate(tracks) if track in erased}
        left_out.update(*(same_as(row) for row, track in enumerate(stored.ids) if track in ignored))
        return Labels(are, are_not, left_out)

    def faces_to_cover(self, clip: Clip, besides_listed: bool) -> list[CorrectedFace]:
        with self._database.reading() as db:
            video = self._video_in(db, clip)
            erased = list(map(CorrectedFace, marks.erased_places(db, video))) if video else []
            if video and videos.is_listed(db, video):
                return [*self._own_faces(db, video, besides_listed), *erased]
            corrections = Corrections(db, self._database)
        return [*erased, *corrections.faces_in(clip)]

    def _own_faces(self, db: Connection, video: int, besides_listed: bool) -> list[CorrectedFace]:
        unlisted = labels.ignored_in(db, video)
        if self._overrides.min_face:  # detecting again would miss drawn faces too
            unlisted |= drawn_faces.drawn_in(db, video)
        found, rejected = [], labels.rejected_in(db, video)
        for track in whole_tracks(db, video):
            if track.id in unlisted or not besides_listed:
                found.append(CorrectedFace(marks.places_of(track)))
            elif track.id in rejected:
                found.append(CorrectedFace(marks.places_of(track), *labels.said_of(db, track.id)))
        return found

    def saved_choices(self, source: Path) -> "Choices":
        """Return the choices that the Redact page has saved for the video in this file."""
        with self._database.reading() as db:
            return redaction_edits.choices_for(db, self._video_in(db, Clip(source)), source)

    def info(self) -> ModelInfo:
        with self._database.reading() as db:
            source, training = settings.source_of(db), metric.training_of(db)
        known = self.identifier
        return Model(source, training, known.gallery, Fit(known.matcher, {}, (), known.rule)).info()

    def summary(self) -> ArchiveInfo:
        return self.archive.info()

    def enroll(self, person: str, clips: ClipLike | Iterable[ClipLike]) -> Change:
        return self.archive.enroll(person, clips)

    def enroll_all(self, dataset: DataSetLike) -> Change:
        return self.archive.enroll_all(dataset)

    def rename(self, old: str, new: str, **options: Any) -> Change:
        return self.archive.rename(old, new, **options)

    def forget(self, person: str, clip: str | None = None, **options: Any) -> Change:
        return self.archive.forget(person, clip, **options)

    def refit(self, **options: Any) -> Change:
        return self.archive.refit(**options)

    def _video_in(self, db: Connection, clip: Clip) -> int | None:
        """Return the id of the indexed video that a clip contains, or None."""
        if clip.stream is None and clip.file is not None:
            clip = replace(clip, stream=self._reading.stream)
        with suppress(ClipError):
            return None if clip.is_stream else recordings.holding(db, clip)
        return None
