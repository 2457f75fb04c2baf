"""Training a model, asking it who is in a clip, and keeping its gallery."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from pml_face.arrays import Integers, unit_rows
from pml_face.datasets import DataSetLike, Entry, load_dataset
from pml_face.errors import (
    ClipError,
    DataError,
    NoFaceError,
    NotFoundError,
    UnreadableClipError,
    UsageError,
)
from pml_face.extraction import ClipFeatures, Example, Extractor, cache, read_examples
from pml_face.extraction.examples import failures, of_dimension, with_views
from pml_face.media import Clip, ClipLike
from pml_face.media.clip import as_clips
from pml_face.names import listing, spelling_among
from pml_face.recognizer import model_file
from pml_face.recognizer.answers import Candidate, Identification, ModelInfo, Suspect, Verification
from pml_face.recognizer.audit import doubtful_names
from pml_face.recognizer.balanced import balanced_labels, quotas
from pml_face.recognizer.bystanders import (
    IN_A_TABLE,
    WITH_FLAGS,
    check_enrolment,
    warn_of_others,
    warn_of_strays,
)
from pml_face.recognizer.deciding import Decisions, Faces, Probe, decide
from pml_face.recognizer.large_gallery import Shortlister
from pml_face.recognizer.model import Gallery, Member, Model, Provenance
from pml_face.recognizer.pairs import verify_pair
from pml_face.recognizer.summary import summarise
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

    @classmethod
    def train(cls, dataset: DataSetLike, config: PathLike | None = None, **options: Any) -> Self:
        """Learn from a folder `PERSON/CLIP`, a CSV file, or a mapping from people to clips.

        `options` are the fields of `Settings`, and override the TOML file `config`.
        """
        from pml_face.learn import make_estimator
        from pml_face.recognizer.fitting import fit_gallery

        settings = Settings.resolve(config, **options)
        training, reading = settings.part(Training), settings.part(Reading)
        make_estimator(training)  # so that a wrong method fails before the long work
        entries = load_dataset(dataset)
        if not entries:
            raise DataError("training needs at least one person, and the data set has nobody")
        extractor = Extractor(settings.part(Extraction), reading)
        examples = with_views(read_examples(entries, extractor), extractor, training.views_used)
        usable = [example for example in examples if example.is_usable]
        warn_of_others((example.clip for example in usable), IN_A_TABLE)
        warn_of_strays(usable)
        source = None
        if "embedder" in settings.model_fields_set or extractor.extracted or extractor.cached:
            source = Provenance(
                extractor.settings, extractor.weights, extractor.fingerprints, reading.cropped
            )
        gallery = Gallery([Member.of(example) for example in usable])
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
            is_edit = version is not None and version == self._file_version
            model_file.save_model(self.model, Path(path), force or is_edit, is_edit)
            self._file_version = model_file.version_of(Path(path))
        self.model = replace(self.model, loaded_format=None)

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
        usable = [outcome for outcome in outcomes if isinstance(outcome, ClipFeatures)]
        answers = self._answer(usable, top, closed_set, quota)
        return [_refusal(o) if isinstance(o, ClipError) else next(answers) for o in outcomes]

    def decide(
        self, probes: Sequence[Sequence[Faces]], chances: int = 1, top: int | None = 1
    ) -> Decisions:
        """Compare probes with the gallery. Each is a list of tracks or clips of one person.

        `chances` is how many such comparisons share the false-alarm rate. In a large gallery only
        some people are measured, at least the `top` nearest; with None, everybody is.
        """
        model, weigh = self.model, self.model.training.weighs_frames
        pooled = [Probe.of(parts, weigh) for parts in probes]
        rate, threshold = self._false_alarm / chances, self._overrides.threshold
        if top is not None and model.gallery.codes is not None:
            return Shortlister(model, model.gallery.codes).decide(pooled, rate, threshold, top)
        return decide(model.index, model.fit.thresholds, pooled, rate, threshold)

    def verify(self, first: ClipLike, second: ClipLike) -> Verification:
        """Whether two clips show one person, who need not be enrolled."""
        one, other = self._read_all([Clip.of(first), Clip.of(second)])
        warn_of_others([one, other], WITH_FLAGS)
        return self.compare(one, other)

    def compare(self, one: ClipFeatures, other: ClipFeatures) -> Verification:
        """The same for clips that have been read."""
        return verify_pair(self.model, one, other, self._false_alarm, self._overrides.threshold)

    def enroll(self, person: str, clips: ClipLike | Iterable[ClipLike]) -> int:
        """Add clips without refitting, all or none. Returns how many were new to the person."""
        return self.enroll_all(
            [Entry(clip, spelling_among(self.people, person)) for clip in as_clips(clips)]
        )

    def enroll_all(self, dataset: DataSetLike) -> int:
        """Add a whole data set in the same way. Returns how many clips were new."""
        entries, members = load_dataset(dataset), list(self.model.gallery.members)
        clips, before = self._read_all([entry.clip for entry in entries]), len(members)
        examples = list(map(Example, entries, clips))
        answers = self._answer(clips, top=1, closed_set=False, quota=None)
        check_enrolment(examples, (answer.person for answer in answers))
        for example in with_views(examples, self.extractor, self.model.training.views_used):
            person, clip = example.entry.person, example.clip
            owners = {each.person for each in members if each.clip.identity == clip.identity}
            if person in owners:
                log.warning("%s is already enrolled as %s", clip.name, person)
                continue
            if owners:
                log.warning("%s is also filed under %s", clip.name, ", ".join(sorted(owners)))
            members.append(replace(Member.of(example), is_fitted=False))
        known = set(doubtful_names(self.people))
        self.model = replace(self.model, gallery=Gallery(members))
        for warning in sorted(set(doubtful_names(self.people)) - known):
            log.warning("%s", warning)
        return len(members) - before

    def rename(self, old: str, new: str) -> None:
        """Change a name. Onto a name that exists, the two people merge."""
        old, new = self.known(old), spelling_among(self.people, new)
        members = self.model.gallery.members
        gallery = Gallery([replace(m, person=new) if m.person == old else m for m in members])
        self.model = replace(self.model, gallery=gallery)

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
            digests |= cache.digests_with(faces, self.model.source.grouper.same_person)
        cache.drop(digests)

    def refit(self, **options: Any) -> None:
        """Learn again from the model's own gallery. `options` are the fields of `Training`."""
        before = self.model.training
        training = before.updated(options)
        if self.model.source and training.views_used not in (0, before.views_used):
            log.warning("A model holds no pictures to make new views from; for those, train again")
        self._fit(training, self.model.gallery.members)

    def info(self) -> ModelInfo:
        return summarise(self.model)

    def known(self, person: str) -> str:
        """The gallery's spelling of a name, or an error if it has no such person."""
        if (name := spelling_among(self.people, person)) not in self.people:
            raise NotFoundError(not_one_of("person", name, self.people))
        return name

    @property
    def _false_alarm(self) -> float:
        return self._overrides.false_alarm or self.model.training.false_alarm

    def _fit(self, training: Training, members: Sequence[Member]) -> None:
        from pml_face.recognizer.fitting import fit_gallery

        gallery = Gallery([replace(member, is_fitted=True) for member in members])
        fit, suspects = fit_gallery(training, gallery, self.model.source)
        self.model = Model(self.model.source, training, gallery, fit)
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

    def _read_all(self, clips: ClipLike | Iterable[ClipLike]) -> list[ClipFeatures]:
        found = []
        for outcome in self._read(as_clips(clips)):
            if isinstance(outcome, ClipError):
                raise outcome
            found.append(outcome)
        return found

    def _answer(
        self, clips: list[ClipFeatures], top: int, closed_set: bool, quota: Integers | None
    ) -> Iterator[Identification]:
        if not clips:
            return
        found = self.decide([[clip] for clip in clips], top=top if quota is None else None)
        names = self.people
        labels = found.nearest if quota is None else balanced_labels(found.distances, quota)
        is_open = quota is None and not closed_set
        for number, (clip, row, label) in enumerate(
            zip(clips, found.distances, labels, strict=True)
        ):
            nearest = [i for i in np.argsort(row, kind="stable")[:top] if row[i] < np.inf]
            is_named = not is_open or found.is_named[number]
            yield Identification(
                clip=clip.name,
                status="identified" if is_named else "unknown",
                person=names[label] if is_named else None,
                candidates=tuple(Candidate(names[i], float(row[i])) for i in nearest),
                frames=len(clip.features),
                message="; ".join(clip.warnings) or None,
                threshold=float(found.limits[number]) if is_open else None,
            )


def _refusal(error: ClipError) -> Identification:
    if isinstance(error, NoFaceError):
        return Identification(error.clip, "no-face", message=error.reason)
    return Identification(error.clip, "unreadable", message=error.reason)
