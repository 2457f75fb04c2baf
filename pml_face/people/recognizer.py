"""Training a model, asking it who is in a clip, and keeping its gallery."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from pml_face.arrays import Floats, Integers, unit_rows
from pml_face.datasets import DataSetLike, Entry, load_dataset
from pml_face.errors import (
    ClipError,
    DataError,
    NoFaceError,
    NotFoundError,
    UnreadableClipError,
    UsageError,
)
from pml_face.extraction import Example, Extractor, cache, read_examples
from pml_face.extraction.examples import failures, of_dimension, usable
from pml_face.identity import ClipFeatures, Gallery, Identifier, Member, Verification
from pml_face.identity.balanced import balanced_labels, quotas
from pml_face.media import Clip, ClipLike
from pml_face.media.clip import as_clips
from pml_face.names import listing, spelling_among
from pml_face.people import model_file
from pml_face.people.enrolment import IN_A_TABLE, WITH_FLAGS, members_of, warn_of_others
from pml_face.people.label_audit import doubtful_names
from pml_face.people.model import FORMAT_VERSION, Model, Provenance
from pml_face.people.results import Candidate, Identification, ModelInfo, Suspect
from pml_face.settings import Extraction, Overrides, Reading, Settings, Training, not_one_of

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Recognizer:
    """Names the person in a clip. Make one with `train` or `load`.

    `enroll`, `rename`, `forget` and `refit` change this object; `save` or `editing` keeps that.
    """

    def __init__(
        self, model: Model, reading: Reading | None = None, overrides: Overrides | None = None
    ) -> None:
        self.model, self._reading = model, reading or Reading()
        self._overrides = overrides or Overrides()
        #: The doubtful labels that the last fit in this process noticed.
        self.suspects: list[Suspect] = []
        #: The clips that `train` could not use.
        self.skipped: list[ClipError] = []
        #: The state of the file that this was last loaded from or saved to.
        self._file_version: object = None
        self._newer: Recognizer | None = None
        self._calibrated: tuple[Identifier, Identifier] | None = None
        self._prepared: tuple[Model, Identifier] | None = None
        #: Set by an archive. For one of its own videos, it gives the way to that one's timeline.
        self.memory: Callable[[Clip], Callable[[Any], Any] | None] | None = None
        #: The names in that memory, which may include some that the gallery has no face of.
        self.remembered: list[str] = []
        #: Set by an archive. It gives the sightings of a file's tracks, or only of ignored ones.
        self.stored_faces: Callable[[Path, bool], list[Floats]] | None = None
        #: Gives the identifier of its file or archive as that is now, or None if that has nobody.
        self.follow_store: Callable[[], Identifier | None] | None = None

    @classmethod
    def train(cls, dataset: DataSetLike, config: PathLike | None = None, **options: Any) -> Self:
        """Learn from a folder `PERSON/CLIP`, a CSV file, or a mapping from people to clips.

        `options` are the fields of `Settings`, and override the TOML file `config`.
        """
        from pml_face.learn import make_estimator
        from pml_face.people.fit import fit_gallery

        settings = Settings.resolve(config, **options)
        training, reading = settings.part(Training), settings.part(Reading)
        make_estimator(training)  # so that a wrong method fails before the long work
        entries = load_dataset(dataset)
        if not entries:
            raise DataError("training needs at least one person, and the data set has nobody")
        extractor = Extractor.of(settings)
        examples = read_examples(entries, extractor)
        read = [example for example in examples if example.is_usable]
        gallery = Gallery(members_of(read, extractor, training.views_used, remedy=IN_A_TABLE))
        has_networks = (
            extractor.extracted or extractor.cached or "embedder" in settings.model_fields_set
        )
        source = Provenance.of(extractor, reading.cropped) if has_networks else None
        fit, suspects = fit_gallery(training, gallery, source)

        recognizer = cls(Model(source, training, gallery, fit), reading)
        recognizer.extractor = extractor
        recognizer.skipped = failures(examples)
        recognizer._point_out(suspects)
        return recognizer

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> Self:
        """Open a model file. `options` say how to read clips: the fields of `Reading`.

        `false_alarm`, `threshold` and `min_face` take the place of the model's own, and are not
        saved. A model trained with an object as `detector` or `embedder` needs it again.
        """
        overrides, reading = Overrides.with_reading(options)
        version = model_file.version_of(Path(path))
        recognizer = cls(model_file.load_model(Path(path)), reading, overrides)
        recognizer._file_version = version
        recognizer.follow_store = partial(recognizer._follow_file, Path(path).absolute())
        return recognizer

    @classmethod
    @contextmanager
    def editing(cls, path: PathLike, **options: Any) -> Iterator[Self]:
        """Load a model and save it again if the block succeeds. Other editors wait their turn."""
        model_file.check_exists(Path(path))
        with model_file.lock(Path(path)):
            recognizer = cls.load(path, **options)
            yield recognizer
            recognizer.save(path)

    def save(self, path: PathLike, force: bool = False) -> None:
        """Write the model file. A reader sees the old file or the new one, never a part.

        It replaces the file that this was loaded from, if nobody has changed that meanwhile, or a
        model that was never edited. Any other file takes `force`.
        """
        Path(path).resolve().parent.mkdir(parents=True, exist_ok=True)
        with model_file.lock(Path(path)):
            version = model_file.version_of(Path(path))
            is_own = version is not None and version == self._file_version
            model_file.save_model(self.model, Path(path), force or is_own)
            self._file_version = model_file.version_of(Path(path))
        self.follow_store = partial(self._follow_file, Path(path).absolute())
        self.model = replace(self.model, format_version=FORMAT_VERSION)

    @property
    def people(self) -> list[str]:
        return list(self.model.gallery.names)

    @cached_property
    def extractor(self) -> Extractor:
        """Reads clips as the model's own were read."""
        source = self.model.source or Provenance(Extraction(), {}, {})
        settings = source.settings
        if self._overrides.min_face:
            settings = settings.model_copy(update={"min_face": self._overrides.min_face})
        return Extractor(settings, self._reading, source.weights, source.fingerprints)

    @property
    def identifier(self) -> Identifier:
        if self._prepared is None or self._prepared[0] is not self.model:
            self.identifier = self.model.identifier(self._overrides)
        assert self._prepared
        return self._prepared[1]

    @identifier.setter
    def identifier(self, identifier: Identifier) -> None:
        self._prepared = self.model, identifier

    def for_footage(self) -> Identifier:
        """An older model has no calibration, but by now its network is at hand."""
        known, source = self.identifier, self.model.source
        if source is None or source.calibration or known.calibration.learned:
            return known
        if self._calibrated is None or self._calibrated[0] is not known:
            self._calibrated = known, replace(known, calibration=self.extractor.encoder.calibration)
        return self._calibrated[1]

    def current_identifier(self) -> Identifier | None:
        """Return `for_footage`, after any change that others have made to the file or archive."""
        return self.follow_store() if self.follow_store else self.for_footage()

    def _follow_file(self, path: Path) -> Identifier | None:
        if (version := model_file.version_of(path)) == self._file_version:
            return self.for_footage()
        if version is None:
            return None
        if self._newer is None or self._newer._file_version != version:
            newer = Recognizer(model_file.load_model(path), self._reading, self._overrides)
            if not _has_same_features(newer.model.source, self.model.source):
                raise DataError(f"{path} has been trained again with other networks; start again")
            newer._file_version, newer.extractor, self._newer = version, self.extractor, newer
        return self._newer.for_footage()

    def check_reads(self, clips: Iterable[Clip]) -> None:
        """Refuse pictures, or warn of them, if they will not be read as the gallery was."""
        if all(clip.is_features for clip in clips):
            return
        if self.model.source is None:
            raise DataError("this model was trained on ready features, and reads only .npy clips")
        if self.model.source.cropped and not self._reading.cropped:
            log.warning(
                "This model was trained with --cropped, and this run detects and aligns faces "
                "instead; if these clips are face crops too, pass --cropped"
            )

    def classify(self, clip: ClipLike, *, top: int = 5, closed_set: bool = False) -> Identification:
        """Who a clip's main face is. A clip that cannot be read raises `UnreadableClipError`."""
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
        """One answer for each clip, in order. A bad clip gets a status, and stops no other.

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
        is_joint = balanced or counts is not None
        quota = quotas(self.people, counts, len(batch)) if is_joint else None
        outcomes = self._read(batch)
        read = [outcome for outcome in outcomes if isinstance(outcome, ClipFeatures)]
        answers = self._answer(read, top, closed_set, quota)
        return [_refusal(o) if isinstance(o, ClipError) else next(answers) for o in outcomes]

    def verify(self, first: ClipLike, second: ClipLike) -> Verification:
        """Whether two clips show one person, who need not be enrolled."""
        one, other = map(usable, self._read([Clip.of(first), Clip.of(second)]))
        warn_of_others([one, other], WITH_FLAGS)
        known = self.identifier
        return known.verify(*map(known.calibration.template, (one, other)))

    def enroll(self, person: str, clips: ClipLike | Iterable[ClipLike]) -> int:
        """Add clips without refitting, all or none. Returns how many were new to the person."""
        return self.enroll_all(
            [Entry(clip, spelling_among(self.people, person)) for clip in as_clips(clips)]
        )

    def enroll_all(self, dataset: DataSetLike) -> int:
        """Add a whole data set in the same way. Returns how many clips were new."""
        entries, views = load_dataset(dataset), self.model.training.views_used
        examples = list(map(Example, entries, self._read([entry.clip for entry in entries])))
        return self.add(members_of(examples, self.extractor, views, self.identifier))

    def add(self, new: Iterable[Member]) -> int:
        """The same for clips that have been read."""
        before = len(members := list(self.model.gallery.members))
        for member in new:
            person, clip = member.person, member.clip
            owners = {each.person for each in members if each.clip.identity == clip.identity}
            if person in owners:
                log.warning("%s is already enrolled as %s", clip.name, person)
                continue
            if owners:
                log.warning("%s is also filed under %s", clip.name, ", ".join(sorted(owners)))
            members.append(replace(member, is_fitted=False))
        known = set(doubtful_names(self.people))
        self.model = replace(self.model, gallery=Gallery(members), is_edited=True)
        for warning in sorted(set(doubtful_names(self.people)) - known):
            log.warning("%s", warning)
        return len(members) - before

    def rename(self, old: str, new: str) -> None:
        """Change a name. Onto a name that exists, the two people merge."""
        old, new = self.known(old), spelling_among(self.people, new)
        members = self.model.gallery.members
        gallery = Gallery([replace(m, person=new) if m.person == old else m for m in members])
        self.model = replace(self.model, gallery=gallery, is_edited=True)

    def forget(self, person: str, clip: str | None = None) -> None:
        """Remove a person, refit so that nothing learned from them stays, and empty their cache.

        With `clip`, which is a gallery clip's name or a copy's path, only that clip goes.
        """
        person, members = self.known(person), self.model.gallery.members
        doomed = [member for member in members if member.person == person]
        if clip is not None:
            digest = Clip(clip).digest() if Path(clip).exists() else None
            own, doomed = doomed, [m for m in doomed if m.clip.name == clip]
            if not (doomed := doomed or [m for m in own if m.clip.digest == digest]):
                names = listing([member.clip.name for member in own])
                raise DataError(f"{clip} is not a clip of {person}, who has {names}")
        if len(doomed) == len(members):
            raise DataError(
                f"forgetting {person} would leave nobody; "
                "delete the model file and run `pml-face cache clear` instead"
            )
        gone = set(map(id, doomed))
        self._fit(self.model.training, [member for member in members if id(member) not in gone])
        digests = {member.clip.digest for member in doomed}
        if clip is None and self.model.source:  # clips that were only asked about show them too
            faces = unit_rows(np.array([each.clip.features.mean(axis=0) for each in doomed]))
            digests |= cache.digests_with(faces, self.identifier.calibration.same_person)
        cache.drop(digests)

    def refit(self, **options: Any) -> None:
        """Learn again from the model's own gallery. `options` are the fields of `Training`."""
        before = self.model.training
        training = before.updated(options)
        if self.model.source and training.views_used not in (0, before.views_used):
            log.warning("A model holds no pictures to make new views from; for those, train again")
        self._fit(training, self.model.gallery.members)

    def info(self) -> ModelInfo:
        return self.model.info()

    def known(self, person: str) -> str:
        """The gallery's spelling of a name, or an error if it has no such person."""
        if (name := spelling_among(self.people, person)) not in self.people:
            raise NotFoundError(not_one_of("person", name, self.people))
        return name

    def _fit(self, training: Training, members: Sequence[Member]) -> None:
        from pml_face.people.fit import fit_gallery

        gallery = Gallery([replace(member, is_fitted=True) for member in members])
        fit, suspects = fit_gallery(training, gallery, self.model.source)
        self.model = Model(self.model.source, training, gallery, fit, is_edited=True)
        self._point_out(suspects)

    def _point_out(self, suspects: list[Suspect]) -> None:
        self.suspects = suspects
        for suspect in suspects:
            log.warning("%s %s", suspect.clip, suspect.message)
        for warning in doubtful_names(self.people):
            log.warning("%s", warning)

    def _read(self, clips: list[Clip]) -> list[ClipFeatures | ClipError]:
        self.check_reads(clips)
        dim = self.model.gallery.dim
        return [of_dimension(outcome, dim) for outcome in self.extractor.features(clips)]

    def _answer(
        self, clips: list[ClipFeatures], top: int, closed_set: bool, quota: Integers | None
    ) -> Iterator[Identification]:
        if not clips:
            return
        known, names = self.identifier, self.people
        templates = list(map(known.calibration.template, clips))
        found = known.distances(templates, top=top if quota is None else None)
        labels = found.nearest if quota is None else balanced_labels(found.values, quota)
        is_open = quota is None and not closed_set
        limits = found.nearest_limits.tolist()
        for clip, row, label, limit in zip(clips, found.values, labels, limits, strict=True):
            nearest = [i for i in np.argsort(row, kind="stable")[:top] if row[i] < np.inf]
            is_named = not is_open or row.min() <= limit
            yield Identification(
                clip=clip.name,
                status="identified" if is_named else "unknown",
                person=names[label] if is_named else None,
                candidates=tuple(Candidate(names[i], float(row[i])) for i in nearest),
                frames=len(clip.features),
                message="; ".join(clip.warnings) or None,
                threshold=limit if is_open else None,
            )


def _has_same_features(one: Provenance | None, other: Provenance | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.settings.embedder, one.fingerprints) == (
        other.settings.embedder,
        other.fingerprints,
    )


def _refusal(error: ClipError) -> Identification:
    if isinstance(error, NoFaceError):
        return Identification(error.clip, "no-face", message=error.reason)
    return Identification(error.clip, "unreadable", message=error.reason)
