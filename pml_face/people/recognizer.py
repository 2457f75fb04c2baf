"""The `Recognizer`, which trains a model, identifies clips with it and edits its gallery."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from pml_face.arrays import unit_rows
from pml_face.datasets import DataSetLike, Entry, load_dataset
from pml_face.errors import (
    ClipError,
    DataError,
)
from pml_face.extraction import Example, Extractor, cache, read_examples
from pml_face.extraction.examples import failures
from pml_face.extraction.main_face import pointer_in, track_at
from pml_face.faces import Track
from pml_face.identity import Gallery, Identifier, Labels, Member
from pml_face.media import Clip, ClipLike
from pml_face.media.clip import as_clips
from pml_face.names import listing, spelling_among
from pml_face.people import model_file
from pml_face.people.enrolment import IN_A_TABLE, members_of
from pml_face.people.label_audit import doubtful_names
from pml_face.people.model import FORMAT_VERSION, Model, Provenance
from pml_face.people.people import People
from pml_face.people.results import ModelInfo, Suspect
from pml_face.settings import Extraction, Overrides, Reading, Settings, Training

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Recognizer(People):
    """A model in memory, which identifies the person in a clip. Make one with `train` or `load`.

    `enroll`, `rename`, `forget` and `refit` change only this object. Use `save` or `editing` to
    write the changes.
    """

    def __init__(
        self, model: Model, reading: Reading | None = None, overrides: Overrides | None = None
    ) -> None:
        super().__init__(reading, overrides)
        self.model = model
        #: The suspect labels that the last fit in this process found.
        self.suspects: list[Suspect] = []
        #: The clips that `train` could not use.
        self.skipped: list[ClipError] = []
        #: The file that this was last loaded from or saved to, and its state then.
        self._file: tuple[Path, object] | None = None
        self._newer: Recognizer | None = None
        self._prepared: tuple[Model, Identifier] | None = None
        self._calibrated: tuple[Identifier, Identifier] | None = None

    @classmethod
    def train(cls, dataset: DataSetLike, config: PathLike | None = None, **options: Any) -> Self:
        """Train a model on a folder `PERSON/CLIP`, a CSV file, or a mapping of people to clips.

        `options` are the fields of `Settings`, and override the TOML file `config`. `method` may
        be an estimator of `pml_face.learn`, whose parameters are then used and saved.
        """
        from pml_face.learn.methods import check_used, with_estimator_as_settings
        from pml_face.people.fit import fit_gallery

        options = with_estimator_as_settings(options)
        settings = Settings.resolve(config, (Extraction, Reading, Training), **options)
        training, reading = settings.part(Training), settings.part(Reading)
        check_used([training], options, settings.model_fields_set)  # before the long work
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
        recognizer._report_suspects(suspects)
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
        recognizer._file = Path(path).absolute(), version
        return recognizer

    @classmethod
    @contextmanager
    def editing(cls, path: PathLike, **options: Any) -> Iterator[Self]:
        """Load a model under a file lock, and save it again if the `with` block succeeds."""
        model_file.check_exists(Path(path))
        with model_file.lock(Path(path)):
            recognizer = cls.load(path, **options)
            yield recognizer
            recognizer.save(path)

    def save(self, path: PathLike, force: bool = False) -> None:
        """Write the model file atomically.

        It replaces the file that this was loaded from, if that is unchanged, or a model that was
        never edited. Replacing any other file needs `force`.
        """
        Path(path).resolve().parent.mkdir(parents=True, exist_ok=True)
        with model_file.lock(Path(path)):
            version = model_file.version_of(Path(path))
            is_own = self._file is not None and version == self._file[1]
            model_file.save_model(self.model, Path(path), force or is_own)
            self._file, self._newer = (
                (Path(path).absolute(), model_file.version_of(Path(path))),
                None,
            )
        self.model = replace(self.model, format_version=FORMAT_VERSION)

    @property
    def people(self) -> list[str]:
        return list(self.model.gallery.names)

    @property
    def source(self) -> Provenance | None:
        return self.model.source

    @cached_property
    def extractor(self) -> Extractor:  # type: ignore[override]
        source = self.source or Provenance(Extraction(), {}, {})
        return source.extractor(self._reading, self._overrides.min_face)

    @property
    def identifier(self) -> Identifier:
        if self._prepared is None or self._prepared[0] is not self.model:
            self._prepared = self.model, self.model.identifier(self._overrides)
        return self._prepared[1]

    def for_footage(self) -> Identifier:
        """Return the identifier, with the network's own calibration if the model stores none."""
        known, source = self.identifier, self.source
        if source is None or source.calibration:
            return known
        if self._calibrated is None or self._calibrated[0] is not known:
            self._calibrated = known, replace(known, calibration=self.extractor.encoder.calibration)
        return self._calibrated[1]

    def current_identifier(self) -> Identifier | None:
        if self._file and not self._file[0].exists():
            return None
        if not (latest := self.latest()).has_features_of(self):
            raise DataError("the model has been trained again with other networks; start again")
        return latest.for_footage()

    def latest(self) -> "Recognizer":
        """Return this recognizer, or a reloaded one if its file has changed."""
        newest = self._newer or self
        if newest._file and model_file.version_of(path := newest._file[0]) != newest._file[1]:
            version, earlier = model_file.version_of(path), newest
            newest = Recognizer(model_file.load_model(path), self._reading, self._overrides)
            newest._file, self._newer = (path, version), newest
            if newest.has_features_of(earlier):  # reuse the loaded networks
                newest.extractor = earlier.extractor
        return newest

    def has_features_of(self, other: "Recognizer") -> bool:
        """Return whether the two read clips with the same settings and weights."""
        ours, theirs = (s and (s.settings, s.fingerprints) for s in (self.source, other.source))
        return ours == theirs

    def labels_for(self, clip: Clip, tracks: Sequence[Track]) -> Labels:
        """Return labels for the tracks that the user selected when enrolling from this video."""
        gallery, labels = self.model.gallery, {}
        pointed = [(at, p) for at, p in enumerate(map(pointer_in, gallery.column("part"))) if p]
        digest = clip.digest() if pointed and not clip.is_stream else None
        for member, where in ((gallery.members[at], where) for at, where in pointed):
            if member.clip.digest == digest and (track := track_at(tracks, *where)):
                labels[tracks.index(track)] = member.person
        return Labels(labels)

    def enroll(self, person: str, clips: ClipLike | Iterable[ClipLike]) -> int:
        """Enrol clips of a person without refitting, all or none, and return how many were new."""
        return self.enroll_all(
            [Entry(clip, spelling_among(self.people, person)) for clip in as_clips(clips)]
        )

    def enroll_all(self, dataset: DataSetLike) -> int:
        """Enrol a data set without refitting, all or none, and return how many clips were new."""
        entries, views = load_dataset(dataset), self.model.training.views_used
        examples = list(map(Example, entries, self._read([entry.clip for entry in entries])))
        return self.add(members_of(examples, self.extractor, views, self.identifier))

    def add(self, new: Iterable[Member]) -> int:
        """Add already extracted clips to the gallery, and return how many were new."""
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
        """Rename a person. If the new name exists, the two people are merged."""
        old, new = self.known(old), spelling_among(self.people, new)
        members = self.model.gallery.members
        gallery = Gallery([replace(m, person=new) if m.person == old else m for m in members])
        self.model = replace(self.model, gallery=gallery, is_edited=True)

    def forget(self, person: str, clip: str | None = None) -> None:
        """Remove a person, refit the model without them, and delete their cached features.

        With `clip`, which is a gallery clip's name or a copy's path, only that clip is removed.
        """
        person, members = self.known(person), self.model.gallery.members
        removed = [member for member in members if member.person == person]
        if clip is not None:
            digest = Clip(clip).digest() if Path(clip).exists() else None
            own, removed = removed, [m for m in removed if m.clip.name == clip]
            if not (removed := removed or [m for m in own if m.clip.digest == digest]):
                names = listing([member.clip.name for member in own])
                raise DataError(f"{clip} is not a clip of {person}, who has {names}")
        if len(removed) == len(members):
            raise DataError(
                f"forgetting {person} would leave nobody; "
                "delete the model file and run `pml-face cache clear` instead"
            )
        removed_ids = set(map(id, removed))
        self._fit(
            self.model.training, [member for member in members if id(member) not in removed_ids]
        )
        digests = {member.clip.digest for member in removed}
        if clip is None and self.model.source:  # clips that were only classified may show them too
            faces = unit_rows(np.array([each.clip.features.mean(axis=0) for each in removed]))
            digests |= cache.digests_with(faces, self.identifier.calibration.same_person)
        cache.drop(digests)

    def refit(self, **options: Any) -> None:
        """Fit the model again on its own gallery. `options` are the fields of `Training`."""
        from pml_face.people.fit import for_refit

        training = for_refit(before := self.model.training, options)
        if self.model.source and training.views_used not in (0, before.views_used):
            log.warning("A model holds no pictures to make new views from; for those, train again")
        self._fit(training, self.model.gallery.members)

    def info(self) -> ModelInfo:
        return self.model.info()

    def _fit(self, training: Training, members: Sequence[Member]) -> None:
        from pml_face.people.fit import fit_gallery

        gallery = Gallery([replace(member, is_fitted=True) for member in members])
        fit, suspects = fit_gallery(training, gallery, self.model.source)
        self.model = Model(self.model.source, training, gallery, fit, is_edited=True)
        self._report_suspects(suspects)

    def _report_suspects(self, suspects: list[Suspect]) -> None:
        self.suspects = suspects
        for suspect in suspects:
            log.warning("%s %s", suspect.clip, suspect.message)
        for warning in doubtful_names(self.people):
            log.warning("%s", warning)
