"""The interface that a model and an archive share: who is known, and who is in a clip."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from pml_face.arrays import Integers
from pml_face.datasets import DataSetLike
from pml_face.errors import (
    ClipError,
    DataError,
    NoFaceError,
    NotFoundError,
    UnreadableClipError,
    UsageError,
)
from pml_face.extraction import Extractor
from pml_face.extraction.examples import of_dimension, usable
from pml_face.faces import Track
from pml_face.identity import ClipFeatures, Identifier, Labels, Verification
from pml_face.identity.balanced import balanced_labels, quotas
from pml_face.media import Clip, ClipLike
from pml_face.media.clip import as_clips
from pml_face.names import spelling_among
from pml_face.people.corrected_face import CorrectedFace
from pml_face.people.enrolment import WITH_FLAGS, warn_of_others
from pml_face.people.model import Provenance
from pml_face.people.results import Candidate, Change, Identification, ModelInfo
from pml_face.people.stored_video import StoredVideoLoader
from pml_face.settings import Overrides, Reading, not_one_of

log = logging.getLogger(__name__)


class People(ABC):
    """The interface to the known people of a model or an archive.

    `scan`, `watch` and `redact` take any implementation. `Recognizer` holds a model in memory, and
    `pml_face.open_people` opens a file.
    """

    #: Whether tracks and their labels are stored, so that each name is confirmed or a guess.
    keeps_tracks: ClassVar[bool] = False
    #: Extracts features with the same settings as the gallery's.
    extractor: Extractor

    def __init__(self, reading: Reading | None = None, overrides: Overrides | None = None) -> None:
        self._reading, self._overrides = reading or Reading(), overrides or Overrides()

    @property
    @abstractmethod
    def people(self) -> list[str]:
        """The names of all known people."""

    @property
    @abstractmethod
    def source(self) -> Provenance | None:
        """The record of how features are extracted, or None if they were precomputed."""

    @property
    @abstractmethod
    def identifier(self) -> Identifier:
        """The identifier that names faces. It raises `DataError` if the gallery is empty."""

    @abstractmethod
    def current_identifier(self) -> Identifier | None:
        """Return the footage identifier, updated for outside changes, or None if nobody is left."""

    @abstractmethod
    def labels_for(self, clip: Clip, tracks: Sequence[Track]) -> Labels:
        """Return the user's labels for these tracks of a clip, matched by time and position."""

    @abstractmethod
    def info(self) -> ModelInfo:
        """Describe the gallery and the fitted metric."""

    def for_footage(self) -> Identifier:
        """Return the identifier, with the calibration that is needed to group tracks."""
        return self.identifier

    def stored_video(self, clip: Clip) -> StoredVideoLoader | None:
        """Return a function that loads a clip's stored tracks, or None if it must be scanned."""
        return None

    def faces_to_cover(self, clip: Clip, besides_listed: bool) -> list[CorrectedFace]:
        """Return the stored faces of a clip, for redaction.

        With `besides_listed`, it omits those that `scan` lists and that have no rejection. For an
        excerpt or a new encoding, it returns the rejected, ignored, drawn and erased faces.
        """
        return []

    def known(self, person: str) -> str:
        """Return the stored spelling of a name, or raise `NotFoundError`."""
        if (name := spelling_among(people := self.people, person)) not in people:
            raise NotFoundError(not_one_of("person", name, people))
        return name

    def check_reads(self, clips: Iterable[Clip]) -> None:
        """Raise an error or warn if these clips would not be read the way the gallery's were."""
        if all(clip.is_features for clip in clips):
            return
        if self.source is None:
            raise DataError("this model was trained on ready features, and reads only .npy clips")
        if self.source.cropped and not self._reading.cropped:
            log.warning(
                "This model was trained with --cropped, and this run detects and aligns faces "
                "instead; if these clips are face crops too, pass --cropped"
            )

    def classify(self, clip: ClipLike, *, top: int = 5, closed_set: bool = False) -> Identification:
        """Identify a clip's main face. An unreadable clip raises `UnreadableClipError`."""
        answer = self.classify_many([clip], top=top, closed_set=closed_set)[0]
        if answer.status == "unreadable":
            raise UnreadableClipError(answer.clip, answer.message or "")
        return answer

    def classify_many(
        self,
        clips: Iterable[ClipLike],
        *,
        top: int = 5,
        closed_set: bool = False,
        balanced: bool = False,
        counts: Mapping[str, int] | None = None,
    ) -> list[Identification]:
        """Identify each clip's main face, in order. A bad clip gets a status instead of raising.

        Parameters
        ----------
        top : int
            How many candidates to list.
        closed_set : bool
            Always name the nearest person, however far.
        balanced, counts
            Label the batch jointly, so that each person gets their count, or an equal share.
        """
        if top < 1:
            raise UsageError(f"top must be at least 1, not {top}")
        batch = as_clips(clips)
        is_joint, known = balanced or counts is not None, self.identifier
        if closed_set or is_joint:
            known.policy.check_closed_set()
        quota = quotas(known.gallery.names, counts, len(batch)) if is_joint else None
        outcomes = self._read(batch)
        read = [outcome for outcome in outcomes if isinstance(outcome, ClipFeatures)]
        answers = _identified(known, read, top, closed_set, quota)
        return [_failure_result(o) if isinstance(o, ClipError) else next(answers) for o in outcomes]

    def verify(self, first: ClipLike, second: ClipLike) -> Verification:
        """Decide whether two clips show the same person, who need not be enrolled."""
        one, other = map(usable, self._read([Clip.of(first), Clip.of(second)]))
        warn_of_others([one, other], WITH_FLAGS)
        known = self.identifier
        return known.verify(*map(known.calibration.template, (one, other)))

    def _read(self, clips: list[Clip]) -> list[ClipFeatures | ClipError]:
        self.check_reads(clips)
        dim = self.identifier.gallery.dim
        return [of_dimension(outcome, dim) for outcome in self.extractor.features(clips)]


class PeopleStore(People):
    """The people of a model or archive file. It reloads on change, and saves each edit at once."""

    kind: ClassVar[Literal["model", "archive"]]

    @abstractmethod
    def summary(self) -> Any:
        """Describe the whole file, as `pml-face info` does."""

    @abstractmethod
    def enroll(self, person: str, clips: ClipLike | Iterable[ClipLike]) -> Change:
        """Enrol a new person, or add clips to a known one."""

    @abstractmethod
    def enroll_all(self, dataset: DataSetLike) -> Change:
        """Enrol every clip of a data set."""

    @abstractmethod
    def rename(self, old: str, new: str, **options: Any) -> Change:
        """Rename a person. If the new name exists, the two people are merged."""

    @abstractmethod
    def forget(self, person: str, clip: str | None = None, **options: Any) -> Change:
        """Erase a person, or one of their clips. `options` are those of `Archive.forget`."""

    @abstractmethod
    def refit(self, **options: Any) -> Change:
        """Fit the metric again. `options` are the fields of `Training`."""


def _identified(
    known: Identifier, clips: list[ClipFeatures], top: int, closed_set: bool, quota: Integers | None
) -> Iterator[Identification]:
    if not clips:
        return
    names = known.gallery.names
    templates = list(map(known.probe, clips))
    found = known.distances(templates, top=top if quota is None else None)
    labels = found.nearest if quota is None else balanced_labels(found.values, quota)
    is_open = quota is None and not closed_set
    limits = found.nearest_limits.tolist()
    for at, (clip, row, label) in enumerate(zip(clips, found.values, labels, strict=True)):
        nearest = [i for i in np.argsort(row, kind="stable")[:top] if row[i] < np.inf]
        is_named = not is_open or row.min() <= limits[at]
        confidence = known.confidence(templates[at], label) if is_named else None
        if is_open and confidence is not None and confidence < known.policy.min_confidence:
            is_named, confidence = False, None
        yield Identification(
            clip=clip.name,
            status="identified" if is_named else "unknown",
            person=names[label] if is_named else None,
            candidates=tuple(Candidate(names[i], float(row[i])) for i in nearest),
            frames=len(clip.features),
            message="; ".join(clip.warnings) or None,
            threshold=limits[at] if is_open else None,
            confidence=confidence,
        )


def _failure_result(error: ClipError) -> Identification:
    if isinstance(error, NoFaceError):
        return Identification(error.clip, "no-face", message=error.reason)
    return Identification(error.clip, "unreadable", message=error.reason)
