"""Training a model, asking it who is in a clip, and keeping its gallery."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from pml_face.arrays import Integers
from pml_face.data import ClipFeatures, DataSetLike, Extractor, cache, load_dataset, read_examples
from pml_face.data.examples import failures, of_dimension
from pml_face.errors import ClipError, DataError, NoFaceError, UnreadableClipError, UsageError
from pml_face.media import Clip, ClipLike
from pml_face.media.clip import ONE_CLIP
from pml_face.names import person_name
from pml_face.recognizer import model_file
from pml_face.recognizer.answers import Candidate, Identification, ModelInfo, Suspect, Verification
from pml_face.recognizer.audit import doubtful_names
from pml_face.recognizer.balanced import balanced_labels, quotas
from pml_face.recognizer.model import Gallery, Member, Model, Source
from pml_face.recognizer.threshold import LONG_PROBE, pair_distance
from pml_face.settings import STAGES, Extraction, Reading, Settings, Training, not_one_of

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Recognizer:
    """Names the person in a clip. Make one with `train` or `load`.

    `enroll`, `rename`, `forget` and `refit` change this object; `save` or `editing` keeps that.
    """

    def __init__(self, model: Model, reading: Reading | None = None) -> None:
        self.model, self._reading = model, reading or Reading()
        #: The doubtful labels that the last fit in this process noticed.
        self.suspects: list[Suspect] = []
        #: The clips that `train` could not use.
        self.skipped: list[ClipError] = []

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
        if len(people := {entry.person for entry in entries}) < 2:
            found = f"only {people.pop()!r}" if people else "nobody"
            raise DataError(f"training needs at least two people, and the data set has {found}")
        extractor = Extractor(settings.part(Extraction), reading)
        examples = read_examples(entries, extractor)
        source = None
        if "embedder" in settings.model_fields_set or extractor.extracted or extractor.cached:
            source = Source(
                extractor.settings, extractor.weights, extractor.fingerprints, reading.cropped
            )
        gallery = Gallery([Member.of(example) for example in examples if example.is_usable])
        fit, suspects = fit_gallery(training, gallery)

        recognizer = cls(Model(source, training, gallery, fit), reading)
        recognizer.extractor = extractor
        recognizer.skipped = failures(examples)
        recognizer._point_out(suspects)
        return recognizer

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> Self:
        """Open a model file. `options` say how to read clips: the fields of `Reading`.

        A model that was trained with an object as `detector` or `embedder` needs it again here.
        """
        objects = [key for key in STAGES if not isinstance(options.get(key, ""), str)]
        if fixed := [key for key in options if key not in [*Reading.model_fields, *objects]]:
            raise UsageError(not_one_of("reading option", fixed[0], list(Reading.model_fields)))
        return cls(model_file.load_model(Path(path)), Settings.resolve(**options).part(Reading))

    @classmethod
    @contextmanager
    def editing(cls, path: PathLike, **options: Any) -> Iterator[Self]:
        """Load a model and save it again if the block succeeds. Other editors wait their turn."""
        model_file.check_exists(Path(path))
        with model_file.lock(Path(path)):
            recognizer = cls.load(path, **options)
            yield recognizer
            recognizer.save(path, force=True)  # it has just opened as a model

    def save(self, path: PathLike, force: bool = False) -> None:
        """Write the model file. A reader sees the old file or the new one, never a part.

        A file that is not a model is replaced only with `force`.
        """
        model_file.save_model(self.model, Path(path), force)
        self.model = replace(self.model, loaded_format=None)

    @property
    def people(self) -> list[str]:
        return list(self.model.gallery.names)

    @cached_property
    def extractor(self) -> Extractor:
        """Reads clips as the model's own were read."""
        source = self.model.source or Source(Extraction(), {}, {})
        return Extractor(source.settings, self._reading, source.weights, source.fingerprints)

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
        batch = _as_clips(clips)
        is_joint = balanced or counts is not None
        quota = quotas(self.people, counts, len(batch)) if is_joint else None
        outcomes = self._read(batch)
        usable = [outcome for outcome in outcomes if isinstance(outcome, ClipFeatures)]
        answers = self._answer(usable, top, closed_set, quota)
        return [_refusal(o) if isinstance(o, ClipError) else next(answers) for o in outcomes]

    def verify(self, first: ClipLike, second: ClipLike) -> Verification:
        """Whether two clips show one person, who need not be enrolled."""
        pair = [clip.features for clip in self._read_all([first, second])]
        distance, length = pair_distance(self.model.fit.matcher, *pair)
        threshold = float(self.model.fit.thresholds.to_pair(np.array([length]))[0])
        return Verification(distance <= threshold, distance, threshold)

    def enroll(self, person: str, clips: ClipLike | Iterable[ClipLike]) -> int:
        """Add clips without refitting, all or none. Returns how many were new to the person."""
        person, members = person_name(person), list(self.model.gallery.members)
        before = len(members)
        for clip in self._read_all(clips):
            owners = {each.person for each in members if each.clip.identity == clip.identity}
            if person in owners:
                log.warning("%s is already enrolled as %s", clip.name, person)
                continue
            if owners:
                log.warning("%s is also filed under %s", clip.name, ", ".join(sorted(owners)))
            members.append(Member(person, clip, is_fitted=False))
        self.model = replace(self.model, gallery=Gallery(members))
        return len(members) - before

    def rename(self, old: str, new: str) -> None:
        """Change a name. Onto a name that exists, the two people merge."""
        old, new = self.known(old), person_name(new)
        members = self.model.gallery.members
        gallery = Gallery([replace(m, person=new) if m.person == old else m for m in members])
        if len(gallery.names) < 2:
            raise DataError(f"merging {old} into {new} would leave one person; a model needs two")
        self.model = replace(self.model, gallery=gallery)

    def forget(self, person: str) -> None:
        """Remove a person, refit so that nothing learned from them stays, and empty their cache."""
        person, members = self.known(person), self.model.gallery.members
        if len(self.people) <= 2:
            raise DataError(
                f"forgetting {person} would leave one person, and a model needs two; "
                "delete the model file and run `pml-face cache clear` instead"
            )
        self._fit(self.model.training, [member for member in members if member.person != person])
        cache.drop(member.clip.digest for member in members if member.person == person)

    def refit(self, **options: Any) -> None:
        """Learn again from the model's own gallery. `options` are the fields of `Training`."""
        if other := [key for key in options if key not in Training.model_fields]:
            raise UsageError(not_one_of("training option", other[0], list(Training.model_fields)))
        given = {key: value for key, value in options.items() if value is not None}
        training = Settings.resolve(**self.model.training.model_dump() | given).part(Training)
        self._fit(training, self.model.gallery.members)

    def info(self) -> ModelInfo:
        model, source, thresholds = self.model, self.model.source, self.model.fit.thresholds
        members = model.gallery.members
        return ModelInfo(
            format_version=model.loaded_format or model_file.FORMAT_VERSION,
            method=model.training.method,
            chosen=dict(model.fit.chosen),
            embedder=source.settings.embedder if source else None,
            extraction=source.settings.model_dump() if source else None,
            weights=dict(source.fingerprints) if source else {},
            feature_dim=model.gallery.dim,
            people=dict(sorted(Counter(member.person for member in members).items())),
            clips=len(members),
            enrolled_since_fit=sum(not member.is_fitted for member in members),
            seed=model.training.seed,
            threshold=float(thresholds.to_name(np.array([LONG_PROBE]), len(self.people))[0]),
            false_alarm=model.training.false_alarm,
            false_alarm_measured=thresholds.is_measured,
            threshold_basis=thresholds.basis,
            cropped=bool(source and source.cropped),
        )

    def known(self, person: str) -> str:
        """The gallery's spelling of a name, or an error if it has no such person."""
        if (name := person_name(person)) not in self.people:
            raise DataError(not_one_of("person", name, self.people))
        return name

    def _fit(self, training: Training, members: Sequence[Member]) -> None:
        from pml_face.recognizer.fitting import fit_gallery

        gallery = Gallery([replace(member, is_fitted=True) for member in members])
        fit, suspects = fit_gallery(training, gallery)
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
        for outcome in self._read(_as_clips(clips)):
            if isinstance(outcome, ClipError):
                raise outcome
            found.append(outcome)
        return found

    def _answer(
        self, clips: list[ClipFeatures], top: int, closed_set: bool, quota: Integers | None
    ) -> Iterator[Identification]:
        if not clips:
            return
        probes, names = [clip.features for clip in clips], self.people
        distances = self.model.index.distances(probes)
        labels = distances.argmin(axis=1) if quota is None else balanced_labels(distances, quota)
        is_open = quota is None and not closed_set
        limits = self.model.thresholds_for(probes).tolist() if is_open else [None] * len(clips)
        for clip, row, label, limit in zip(clips, distances, labels, limits, strict=True):
            nearest = np.argsort(row, kind="stable")[:top]
            is_named = limit is None or row[label] <= limit
            yield Identification(
                clip=clip.name,
                status="identified" if is_named else "unknown",
                person=names[label] if is_named else None,
                candidates=tuple(Candidate(names[i], float(row[i])) for i in nearest),
                frames=len(clip.features),
                message="; ".join(clip.warnings) or None,
                threshold=limit,
            )


def _as_clips(clips: ClipLike | Iterable[ClipLike]) -> list[Clip]:
    listed: Any = [clips] if isinstance(clips, ONE_CLIP) else clips
    return [Clip.of(clip) for clip in listed]


def _refusal(error: ClipError) -> Identification:
    if isinstance(error, NoFaceError):
        return Identification(error.clip, "no-face", message=error.reason)
    return Identification(error.clip, "unreadable", message=error.reason)
